"""What `memkit recall` prints: one form for a terminal, and one that scripts can rely on."""

import re
import shutil
import textwrap
from collections.abc import Iterator

import click

from memkit.projections.evidence.query import Query
from memkit.tools.common.text import one_line
from memkit.tools.faces.cli.output import local_time
from memkit.tools.history import render
from memkit.tools.history.excerpt import cut_around
from memkit.tools.history.hits import Candidate
from memkit.tools.history.recall import Recall

_EXCERPT_BYTES = 360
_LINES_MAX = 8
_WIDTH_MAX = 110
_INDENT = "    "


def for_script(result: Recall) -> Iterator[str]:
    """A hit's words are on one line, for grep."""
    query = Query(result.query)
    for hit in result.candidates:
        yield hit.evidence_id
        yield _facts(hit, (hit.event_timestamp or "undated")[:16].replace("T", " "))
        yield _INDENT + render.short_excerpt(hit, query, _EXCERPT_BYTES)
        yield ""
    yield from _closing(
        result, f"{render.verdict('recall', result.outcome, result.conclusive)} {result.meaning}"
    )


def for_person(result: Recall) -> Iterator[str]:
    query, width = Query(result.query), min(shutil.get_terminal_size().columns, _WIDTH_MAX)
    for hit in result.candidates:
        yield click.style(hit.title or "Untitled", fg="yellow")
        yield click.style(_facts(hit, local_time(hit.event_timestamp), hit.branch), dim=True)
        yield from (_INDENT + _emphasised(line, hit) for line in _words(hit, query, width - len(_INDENT)))
        if hit.answer:
            yield _INDENT + one_line(f"Answer: {hit.answer.text}", max(40, width - len(_INDENT)))
        yield _INDENT + click.style(hit.evidence_id, dim=True)
        yield ""
    yield from _closing(result, "" if result.outcome == "matches" else result.meaning)


def _facts(hit: Candidate, when: str, branch: str | None = None) -> str:
    facts = [when, render.speaker(hit), render.client(hit), render.project_name(hit.project)]
    return " · ".join([*facts, *filter(None, [branch]), *render.remarks(hit)])


def _words(hit: Candidate, query: Query, width: int) -> list[str]:
    """The lines around the match, with their indentation."""
    text, omitted = cut_around(hit.excerpt, query.anchor, _EXCERPT_BYTES)
    lines = textwrap.dedent(text.replace("\\u{d}\n", "\n").expandtabs(4)).split("\n")
    matched = text.count("\n", 0, query.anchor(text))
    first = max(0, sum(bool(line.strip()) for line in lines[:matched]) - 2)
    lines = [line.rstrip() for line in lines if line.strip()]
    shown = lines[first : first + _LINES_MAX] or [""]
    if omitted or hit.omitted_bytes or len(shown) < len(lines):
        shown[-1] += " …"
    wrapper = textwrap.TextWrapper(max(width, 20), break_long_words=False, break_on_hyphens=False)
    return [part for line in shown for part in wrapper.wrap(line)]


def _emphasised(line: str, hit: Candidate) -> str:
    terms = "|".join(map(re.escape, sorted(hit.match.matched_terms, key=len, reverse=True)))
    return re.sub(terms, lambda found: click.style(found[0], bold=True), line, flags=re.I) if terms else line


def _closing(result: Recall, verdict: str) -> Iterator[str]:
    yield from (click.style(f"Warning: {warning}", fg="red") for warning in result.warnings)
    yield from render.advice(result, "memkit search")
    yield from [verdict] if verdict else []
    if result.candidates:
        yield f"To verify a hit and read around it: memkit show {result.candidates[0].evidence_id}"
    elif result.outcome == "unavailable":
        yield "`memkit source list` shows where memkit looks; `memkit source add` adds a folder."
