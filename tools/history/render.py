"""History results as text for a model.

Each rendering has a line `memkit <tool>: <outcome>; conclusive=<bool>;`, by which it is known for an
echo when it turns up in a transcript.
"""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from msgspec import UNSET, UnsetType

from memkit.projections.evidence.query import Query
from memkit.tools.common.text import cut_to_bytes
from memkit.tools.history.excerpt import cut_around
from memkit.tools.history.hits import Candidate
from memkit.tools.history.recall import Recall
from memkit.tools.history.results import Next, SpanFacts

if TYPE_CHECKING:
    from memkit.tools.history.inspect import Inspection

_TEXT_BYTES_MAX = 19_000
_MORE = " …"
# Five compact hits and their closing lines fit in 3 KB.
_COMPACT_BYTES, _COMPACT_HITS = 2990, 5
# The least and the most for a hit's excerpt and answer together.
_WORDS_BYTES = (120, 480)


class _Held(Protocol):
    source_origin: str
    machine: str | UnsetType


def verdict(tool: str, outcome: str, conclusive: bool) -> str:
    return f"memkit {tool}: {outcome}; conclusive={str(conclusive).lower()};"


def project_name(token: str) -> str:
    from urllib.parse import unquote

    return unquote(token.removeprefix("project:").rpartition("-")[0])


def bare_session(session_id: str) -> str:
    return session_id.split(":", 2)[-1]


def client(held: _Held) -> str:
    return f"{held.source_origin} on {held.machine}" if held.machine else held.source_origin


def speaker(facts: SpanFacts) -> str:
    """The role, and whatever about the span should change how it is read."""
    notes = [
        {"reasoning": "reasoning", "tool_call": "tool call"}.get(facts.channel),
        "subagent" if facts.is_subagent else None,
        "abandoned branch" if facts.branch_state == "off_branch" else None,
    ]
    return facts.role + (f" ({', '.join(filter(None, notes))})" if any(notes) else "")


def remarks(hit: Candidate) -> list[str]:
    found = []
    if hit.match.kind == "terms" and hit.match.missing_terms:
        found.append(f"{hit.match.band} match, lacks: {cut_to_bytes(' '.join(hit.match.missing_terms), 40)}")
    if hit.match.via_neighbour and hit.match.band != "strong":
        found.append("ranked by nearby messages")
    if hit.is_echo:
        found.append("memkit's own output")
    for event in (hit.cited_by or [])[:2]:
        found.append(f"cited by event {event['eventId']}{' (superseded)' if event['superseded'] else ''}")
    return found


def short_excerpt(hit: Candidate, query: Query, bytes_max: int) -> str:
    text, omitted = cut_around(hit.excerpt, query.anchor, bytes_max)
    return " ".join(text.split()) + (_MORE if omitted or hit.omitted_bytes else "")


def advice(result: Recall, team_search: str) -> list[str]:
    """Where else to look. `team_search` is what the reader calls the search of team memory."""
    lines = [f"Did you mean: {result.did_you_mean}"] if result.did_you_mean else []
    if result.team_matches:
        titles = "; ".join(f'"{match.title}" ({match.event_id[:8]})' for match in result.team_matches)
        lines.append(f"Team memory has a match ({team_search}): {titles}")
    return lines


def recall_text(result: Recall, *, compact: bool) -> str:
    lines = [f"{verdict('recall', result.outcome, result.conclusive)} {result.meaning}"]
    lines += [f"Warning: {warning}" for warning in result.warnings]
    step = "memkit_inspect(evidence_id) verifies one and shows its context."
    lines += advice(result, "search_project_memory")
    lines.append(f"Next: {step if compact and result.candidates else next_text(result.next)}")
    closing, blocks, used = "\n".join(lines), list[str](), 0
    findings = (_finding(number, hit) for number, hit in enumerate(result.candidates, 1))
    for block in _compact_findings(result, closing) if compact else findings:
        if (used := used + len(block.encode())) > _TEXT_BYTES_MAX - 1500:
            left_out = len(result.candidates) - len(blocks)
            blocks.append(f"{left_out} more findings left out. Narrow the search to see them.")
            break
        blocks.append(block)
    return "\n\n".join([*blocks, closing])


def _finding(number: int, hit: Candidate) -> str:
    lines = [
        "; ".join([f"Finding {number}", *remarks(hit)]),
        f"Source: {client(hit)}, {hit.project}, session {bare_session(hit.session_id)}",
        *([f"Conversation: {_conversation(hit, 200)}"] if hit.title or hit.branch else []),
        f"Role: {speaker(hit)}",
        f"Time: {hit.event_timestamp or 'unknown'}",
        f"Excerpt: {_indented(hit.excerpt)}",
        *([f"Closing answer: {_short_answer(hit, 400)}"] if hit.answer else []),
        f"Evidence ID: {hit.evidence_id}",
        f"Evidence URI: {hit.evidence_uri}",
    ]
    return "\n".join(lines)


def _compact_findings(result: Recall, closing: str) -> Iterator[str]:
    """The words get the room that the facts leave. What one hit does not use goes to the next."""
    query, hits, frames = Query(result.query), result.candidates, []
    for number, hit in enumerate(hits, 1):
        where = f"{client(hit)}, {cut_to_bytes(project_name(hit.project), 30)}"
        facts = [f"{number}. {speaker(hit)}", f"{where}, {(hit.event_timestamp or 'undated')[:16]}"]
        heading = "; ".join(filter(None, [*facts, _conversation(hit, 44), *remarks(hit)]))
        frames.append((heading, f"evidence_id={hit.evidence_id} session_id={bare_session(hit.session_id)}"))
    room = _COMPACT_BYTES * max(len(hits), _COMPACT_HITS) // _COMPACT_HITS - len(closing.encode())
    room -= sum(len(f"{heading}\n\n{ids}\n\n".encode()) for heading, ids in frames)
    shown = {hit.evidence_id for hit in hits}
    for number, (hit, (heading, ids)) in enumerate(zip(hits, frames, strict=True)):
        share, answer = min(max(_WORDS_BYTES[0], room // (len(hits) - number)), _WORDS_BYTES[1]), ""
        if hit.answer and hit.answer.evidence_id not in shown:
            shown.add(hit.answer.evidence_id)
            answer = "\nanswer: " + _short_answer(
                hit, max(share * 2 // 5, share - len(hit.excerpt.encode())) - 17
            )
        words = short_excerpt(hit, query, share - len(answer.encode()) - len(_MORE.encode())) + answer
        room -= len(words.encode())
        yield f"{heading}\n{words}\n{ids}"


def _conversation(hit: Candidate, title_bytes_max: int) -> str:
    title = hit.title and f'in "{_shortened(hit.title, title_bytes_max)}"'
    return " ".join(
        filter(None, [title, hit.branch and f"on {_shortened(hit.branch, title_bytes_max * 3 // 4)}"])
    )


def _short_answer(hit: Candidate, bytes_max: int) -> str:
    text, omitted = (" ".join(hit.answer.text.split()), hit.answer.omitted_bytes) if hit.answer else ("", 0)
    cut = cut_to_bytes(text, bytes_max)
    return cut + (_MORE if omitted or cut != text else "")


def _shortened(text: str, bytes_max: int) -> str:
    return text if (cut := cut_to_bytes(text, bytes_max)) == text else f"{cut.rstrip()}…"


def inspection_text(result: "Inspection") -> str:
    lines = [f"{verdict('inspection', result.outcome, result.conclusive)} {result.meaning}"]
    lines.append(f"Evidence ID: {result.evidence_id}")
    if target := result.target:
        lines.append(f"Source: {client(target)}, {target.project}, session {bare_session(target.session_id)}")
    for span in result.window:
        name = "TARGET" if span.relation == "target" else f"{span.relation} {span.evidence_id}"
        text = (
            span.text if span.relation == "target" else cut_to_bytes(span.text, 11_000 // len(result.window))
        )
        more = f" … [{span.omitted_bytes + len(span.text.encode()) - len(text.encode())} bytes left out]"
        heading = f"[{name}] {speaker(span)}, {span.event_timestamp or 'undated'}"
        lines.append(f"\n{heading}\n{text}{more if span.omitted_bytes or text != span.text else ''}")
    if result.message is not UNSET and result.message != result.meaning:
        lines.append(f"\n{result.message}")
    return "\n".join([*lines, f"\nNext: {next_text(result.next)}"])


def next_text(step: Next | None) -> str:
    if step is None:
        return "none"
    arguments = (
        ""
        if step.arguments is UNSET
        else " " + cut_to_bytes(json.dumps(step.arguments, ensure_ascii=False), 600)
    )
    return f"{step.action} {step.target}{arguments}. {step.reason}"


def _indented(text: str) -> str:
    # So that stored text cannot pass for a line of the rendering.
    return text.replace("\n", "\n  ")
