"""The answer of `why` as text."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from memkit.tools.common.text import count
from memkit.tools.history.render import bare_session, client
from memkit.tools.why.results import Conversation, Lines, TeamEvent, Turn, Why

_RANGES_MAX = 6
_COMMITS_MAX = 3
SPEAKERS = {
    "prompt": "The person asked",
    "proposal": "They then said yes to",
    "remark": "They added",
    "before": "The agent, just before",
    "after": "The agent, just after",
    "answer": "The turn's closing answer",
}
LINKS = {
    "cites_turn": "cites this turn",
    "names_line": "names this line",
    "names_commit": "names the commit",
    "recorded_at_commit": "recorded while the commit was checked out",
}


class Row(NamedTuple):
    """A line of the answer. Each face styles and wraps it in its own way."""

    kind: Literal["heading", "plain", "detail", "quotation", "warning"]
    text: str = ""


class Block(NamedTuple):
    """Lines of a file that follow each other, and have one conversation or none."""

    conversation: Conversation | None
    first: int
    text: list[str]


def rows(result: Why) -> Iterator[Row]:
    yield Row("heading", heading(result))
    for commit in result.commits[:_COMMITS_MAX]:
        name = "" if result.target.kind == "commit" else f"Commit {commit.hash[:10]} "
        yield Row("detail", f'{name}"{commit.subject}", {commit.author}, {day(commit.time)}')
        if commit.made_in and not any(
            c.session_id == commit.made_in.session_id for c in result.conversations
        ):
            made = commit.made_in
            yield Row("detail", f'  Committed from "{made.title}", by {made.evidence_id}')
    if more := len(result.commits[_COMMITS_MAX:]):
        yield Row("detail", f"And {count(more, 'more commit')}.")
    if result.uncommitted:
        yield Row("detail", f"Not committed yet: {ranges_text(result.uncommitted, result)}")
    for conversation in result.conversations:
        yield from (Row("plain"), *conversation_rows(conversation, result))
        for turn in conversation.turns:
            yield from _turn_rows(turn, result, is_alone=len(conversation.turns) == 1)
        if conversation.turns_omitted:
            yield Row(
                "detail",
                f"  Not quoted: {count(conversation.turns_omitted, 'more turn')}. Ask about fewer lines.",
            )
    yield from closing_rows(result)


def closing_rows(result: Why) -> Iterator[Row]:
    for event in result.events:
        yield from (Row("plain"), *_event_rows(event, result))
    yield from (Row("warning", f"Warning: {warning}") for warning in result.warnings)


def subject_name(result: Why) -> str:
    target = result.target
    name = f"commit {(target.revision or '')[:10]}" if target.kind == "commit" else target.path or ""
    if target.kind == "lines":
        name += f":{target.start}" + (f"-{target.end}" if target.end != target.start else "")
    return name


def heading(result: Why) -> str:
    name = subject_name(result)
    name = name.capitalize() if result.target.kind == "commit" else name
    if not result.conversations:
        return f"{name}: {result.meaning[0].lower()}{result.meaning[1:]}"
    if result.line_count <= 1:
        return name
    return f"{name}: {result.lines_matched:,} of {count(result.line_count, 'line')} traced to a conversation"


def conversation_rows(conversation: Conversation, result: Why) -> Iterator[Row]:
    facts = [client(conversation), conversation.model, day(conversation.time)]
    yield Row("heading", f'"{conversation.title}" ({", ".join(filter(None, facts))})')
    lines = (
        f"; {ranges_text(conversation.lines, result)}" if result.line_count > 1 and conversation.lines else ""
    )
    yield Row("detail", f"  Session {bare_session(conversation.session_id)}{lines}")
    grounds = " ".join(ground.detail for ground in conversation.evidence)
    yield Row("plain", f"  {conversation.confidence.capitalize()} confidence. {grounds}")


def blocks(result: Why) -> list[Block]:
    owners = {
        number: conversation
        for conversation in result.conversations
        for lines in conversation.lines
        for number in range(lines.start, lines.end + 1)
    }
    found: list[Block] = []
    for number, line in enumerate(result.text or (), result.target.start or 1):
        # A blank line is not worth breaking a run for.
        if not found or (line.strip() and found[-1].conversation is not owners.get(number)):
            found.append(Block(owners.get(number), number, []))
        found[-1].text.append(line)
    return found


def ranges_text(ranges: list[Lines], result: Why) -> str:
    """Of a commit, by file."""
    if result.target.kind == "commit":
        lead, names = "in", list(dict.fromkeys(lines.path for lines in ranges))
    else:
        names = [str(r.start) if r.start == r.end else f"{r.start}-{r.end}" for r in ranges]
        lead = "line" if len(names) == 1 and names[0].isdigit() else "lines"
    more = f" and {len(names) - _RANGES_MAX} more" if names[_RANGES_MAX:] else ""
    return f"{lead} {', '.join(names[:_RANGES_MAX])}{more}"


def day(time: str | None) -> str:
    """In local time."""
    try:
        return datetime.fromisoformat(time or "").astimezone().date().isoformat()
    except (ValueError, OverflowError):
        return "undated"


def _turn_rows(turn: Turn, result: Why, *, is_alone: bool) -> Iterator[Row]:
    if not is_alone:
        yield from (Row("plain"), Row("plain", f"  One turn, {ranges_text(turn.lines, result)}:"))
    for name, quotation in turn.quotations().items():
        yield Row("detail", f"  {SPEAKERS[name]}: {quotation.evidence_id}")
        yield Row("quotation", quotation.text + (" …" if quotation.omitted_bytes else ""))
    yield Row("detail", f"  The {'edit' if turn.lines else 'command'}: {turn.edit_id}")


def _event_rows(event: TeamEvent, result: Why) -> Iterator[Row]:
    yield Row("heading", f'Team {event.event_type}, {event.standing}: "{event.title}"')
    yield Row(
        "detail", f"  Event {event.event_id[:8]}, {event.actor}, {day(event.time)}; {LINKS[event.link]}"
    )
    if event.summary and event.summary != event.title:
        yield Row("quotation", event.summary)
    # The lines of a whole file are printed without quotations.
    turns = [turn for c in result.conversations for turn in c.turns if result.target.kind != "file"]
    quoted = {quotation.evidence_id for turn in turns for quotation in turn.quotations().values()}
    for words in event.cited:
        is_above = words.evidence_id in quoted
        yield Row("detail", f"  It cites {words.evidence_id}{', quoted above' if is_above else ''}")
        yield from [] if is_above else [Row("quotation", words.text)]
