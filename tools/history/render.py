"""History results as text for a model.

Each rendering has a line `memkit <tool>: <outcome>; conclusive=<bool>;`, by which it is known for an
echo when it turns up in a transcript.
"""

import json
from typing import TYPE_CHECKING

from msgspec import UNSET

from memkit.projections.evidence.query import Query
from memkit.tools.common.text import cut_to_bytes
from memkit.tools.history.excerpt import excerpt
from memkit.tools.history.recall import Candidate, Recall
from memkit.tools.history.results import Next, SpanFacts

if TYPE_CHECKING:
    from memkit.tools.history.inspect import Inspection

_TEXT_BYTES_MAX = 19_000
_COMPACT_EXCERPT_BYTES = 280


def verdict(tool: str, outcome: str, conclusive: bool) -> str:
    return f"memkit {tool}: {outcome}; conclusive={str(conclusive).lower()};"


def project_name(token: str) -> str:
    from urllib.parse import unquote

    return unquote(token.removeprefix("project:").rpartition("-")[0])


def bare_session(session_id: str) -> str:
    return session_id.split(":", 2)[-1]


def client(facts: SpanFacts) -> str:
    return f"{facts.source_origin} on {facts.machine}" if facts.machine else facts.source_origin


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
    if hit.match.via_neighbour:
        found.append("ranked by nearby messages")
    if hit.is_echo:
        found.append("memkit's own output")
    for event in (hit.cited_by or [])[:2]:
        found.append(f"cited by event {event['eventId']}{' (superseded)' if event['superseded'] else ''}")
    return found


def short_excerpt(hit: Candidate, query: Query, bytes_max: int) -> str:
    text, omitted = excerpt(hit.excerpt, query.anchor, bytes_max)
    return " ".join(text.split()) + (" …" if omitted or hit.omitted_bytes else "")


def recall_text(result: Recall, *, compact: bool) -> str:
    query, blocks, used = Query(result.query), [], 0
    for number, hit in enumerate(result.candidates, 1):
        if compact:
            where = (
                f"{client(hit)}, {cut_to_bytes(project_name(hit.project), 30)}, "
                f"{(hit.event_timestamp or 'undated')[:16]}"
            )
            lines = [
                "; ".join([f"{number}. {speaker(hit)}", where, *remarks(hit)]),
                short_excerpt(hit, query, _COMPACT_EXCERPT_BYTES),
                f"evidence_id={hit.evidence_id} session_id={bare_session(hit.session_id)}",
            ]
        else:
            lines = [
                "; ".join([f"Finding {number}", *remarks(hit)]),
                f"Source: {client(hit)}, {hit.project}, session {bare_session(hit.session_id)}",
                f"Role: {speaker(hit)}",
                f"Time: {hit.event_timestamp or 'unknown'}",
                f"Excerpt: {_indented(hit.excerpt)}",
                f"Evidence ID: {hit.evidence_id}",
                f"Evidence URI: {hit.evidence_uri}",
            ]
        used += len((block := "\n".join(lines)).encode())
        if used > _TEXT_BYTES_MAX - 1500:
            blocks.append(
                f"{len(result.candidates) - number + 1} more findings "
                f"left out. Narrow the search to see them."
            )
            break
        blocks.append(block)
    closing = [f"{verdict('recall', result.outcome, result.conclusive)} {result.meaning}"]
    closing += [f"Warning: {warning}" for warning in result.warnings]
    step = "memkit_inspect(evidence_id) verifies one and shows its context." if compact and blocks else None
    return "\n\n".join([*blocks, "\n".join([*closing, f"Next: {step or next_text(result.next)}"])])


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
