"""A conversation as Markdown for a pull request.

Pasted there, stored text must not notify anyone, close an issue, load an image or end a fold. So a text that
could is put in a code block.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memkit.projections.formats.registry import origin_named
from memkit.tools.common.text import count
from memkit.tools.history.dialogue import Dialogue, Exchange
from memkit.tools.history.digest import Digest, Room
from memkit.tools.history.quotes import Quote
from memkit.tools.history.render import bare_session
from memkit.tools.history.sessions_text import speaker_of, utc

ROOM = Room(text_bytes=4000, items=50)
# GitHub refuses a description of more than 65,536 characters.
PAGE_BYTES = 55_000

_ACTS = re.compile(r"(?<!\w)@\w|[#!][0-9]|\bGH-[0-9]|/(?:issues|pull)/[0-9]|^\s*/[a-z]|\[\^", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|$]|^\s*(?:[#=+-]|[0-9]+[.)])|^[ \t]", re.MULTILINE)
_PARSER = MarkdownIt("commonmark").enable("table")


def markdown_of(dialogue: Dialogue) -> str:
    turns = [block for turn in dialogue.turns for block in _turn(turn)]
    if dialogue.next_turn:
        left = count(dialogue.turn_count - dialogue.next_turn + 1, "later turn")
        turns.append(f"*Left out for length: {left}.*")
    if dialogue.digest is None:
        return "\n\n".join(turns)
    fold = f"<details>\n<summary>The dialogue ({count(dialogue.turn_count, 'turn')})</summary>"
    return "\n\n".join([*_digest(dialogue.digest), fold, *turns, "</details>"])


def _digest(digest: Digest) -> Iterator[str]:
    yield f"## {_inline(digest.title or 'Untitled')}"
    names = (_code(name) for name in (digest.model, digest.branch) if name)
    facts = [origin_named(digest.source_origin).title, *names, utc(digest.last_at)[:10]]
    yield " · ".join([*filter(None, facts), f"conversation {_code(bare_session(digest.session_id))}"])
    if digest.last_answer:
        yield from ("### Last answer", _quotation(digest.last_answer, is_markdown=True))
    if plan := digest.plan:
        yield "### Plan"
        yield from [_quotation(plan.prose, is_markdown=True)] if plan.prose else []
        steps = [
            f"[{'x' if step.status == 'completed' else ' '}] {_inline(step.text)}"
            + " (cancelled)" * (step.status == "cancelled")
            for step in plan.steps
        ]
        yield from _list(None, steps, plan.step_count)
    # A path outside the project would tell strangers about the author's home folder.
    inside = [file for file in digest.files if not file.path.startswith(("/", "~"))]
    files = [f"{_code(file.path)} (+{file.lines_added} -{file.lines_removed})" for file in inside]
    yield from _list("Files edited", files, digest.file_count)
    yield from _list(
        "Commits", [f"{c.hash} {_inline(c.subject)}" for c in digest.commits], digest.commit_count
    )


def _list(heading: str | None, items: list[str], total: int) -> Iterator[str]:
    if total:
        yield from [f"### {heading}"] if heading else []
        more = [f"*{total - len(items):,} not shown*"] * (total > len(items))
        yield "\n".join(f"- {item}" for item in [*items, *more])


def _turn(turn: Exchange) -> Iterator[str]:
    for said in filter(None, (turn.prompt, *turn.typed)):
        yield f"**{speaker_of(said)}**{' (abandoned)' * turn.is_abandoned}"
        yield _quotation(said, is_markdown=said.role != "user")
    if turn.answer:
        yield from ("**Agent**", _quotation(turn.answer, is_markdown=True))


def _quotation(said: Quote, *, is_markdown: bool) -> str:
    """What a person typed is shown as typed. An agent writes Markdown."""
    line_end = "\n" if is_markdown else "  \n"
    block = line_end.join(f"> {line}" for line in said.text.split("\n"))
    if (not is_markdown and _MARKUP.search(said.text)) or _may_act(block):
        fence = _backticks(said.text, 3)
        block = f"{fence}text\n{said.text}\n{fence}"
    cut = f"\n\n*{said.omitted_bytes:,} bytes left out.*" if said.omitted_bytes else ""
    return f"<!-- {said.evidence_id} -->\n{block}{cut}"


def _may_act(markdown: str) -> bool:
    def acts(token: Token) -> bool:
        if token.type in ("html_block", "html_inline", "image"):
            return True
        words = token.content if token.type == "text" else str(token.attrs.get("href", ""))
        return bool(_ACTS.search(words)) or any(map(acts, token.children or ()))

    # A link's definition would hold for the whole page.
    definitions: dict[str, object] = {}
    return any(map(acts, _PARSER.parse(markdown, definitions))) or bool(definitions)


def _inline(line: str) -> str:
    return _code(line) if _MARKUP.search(line) or _ACTS.search(line) else line


def _code(line: str) -> str:
    ticks, space = _backticks(line, 1), " " * ("`" in line)
    return f"{ticks}{space}{line}{space}{ticks}"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
