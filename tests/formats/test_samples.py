"""What the real clients wrote is read as `expected.jsonl` says."""

import json
import random
from functools import cache
from itertools import pairwise

import pytest

from memkit.projections.formats.model import Revert, settle
from memkit.projections.formats.registry import ORIGINS, origin_named, reader_for
from support.more_clients import TRANSCRIPTS
from support.transcripts import SAMPLES, abandoned, entries, evidence, flaws, sample_files, scan, titles

EXPECTED = [json.loads(line) for line in (SAMPLES / "expected.jsonl").read_bytes().splitlines()]


@cache
def scanned():
    return [(file, origin, path, scan(origin, data, path)) for file, origin, path, data in sample_files()]


def is_undone(entry, path, found):
    reverts = [item for *_, items in scanned() for item in items if isinstance(item, Revert)]
    return entry in abandoned(found) or any(
        path.endswith(f"{revert.segment}.jsonl") and entry.offset >= revert.offset for revert in reverts
    )


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["phrase"])
def test_phrase_is_read_once_with_its_role_and_flags(expected):
    hits = [
        (origin, path, found, entry, text)
        for file, origin, path, found in scanned()
        if file == expected["file"]
        for entry in entries(found)
        for text in entry.texts
        if expected["phrase"] in text.text
    ]
    assert hits
    assert {text.echo for *_, text in hits} == {expected.get("echo", False)}
    if expected.get("echo"):
        return
    hits = [hit for hit in hits if not hit[-1].repeat]
    if not expected.get("tool_call"):
        # `echo words` prints its words, and a subagent's prompt is also the call that starts it.
        hits = [hit for hit in hits if hit[-1].channel != "tool_call"]
    [(origin, path, found, entry, text)] = hits
    assert origin == expected["origin"]
    # The list counts a subagent's brief as a prompt, but no person typed it.
    is_brief = expected["role"] == "user" and expected.get("subagent")
    assert text.role.removesuffix("Result") == ("system" if is_brief else expected["role"])
    assert (text.channel == "reasoning") == expected.get("thinking", False)
    assert (text.channel == "tool_call") == expected.get("tool_call", False)
    assert bool(entry.session.agent) == expected.get("subagent", False)
    assert is_undone(entry, path, found) == expected.get("abandoned", False)


def test_every_origin_is_read_without_a_flaw():
    assert {origin for _, origin, _, _ in scanned()} == set(ORIGINS) - set(TRANSCRIPTS)
    assert [flaw for *_, found in scanned() for flaw in flaws(found)] == []


def test_context_that_clients_inject_is_not_evidence():
    said = "\n".join(text for *_, found in scanned() for _, text in evidence(found))
    for noise in (
        *("memkit hook context", "vendor text omitted", "run the linter before", "HIDDEN-PROFILE", "Warmup"),
        *("<environment_context>", "<command-name>", "Thought for 4", "not supported on your", "turn0search"),
        *("This session is being continued", "Another language model"),
    ):
        assert noise not in said


def test_records_are_the_bytes_at_their_offsets_and_read_the_same_alone():
    for _, origin, path, data in sample_files():
        reader = reader_for(origin, path)
        for entry in entries(scan(origin, data, path)):
            assert data[entry.offset : entry.offset + len(entry.raw)] == entry.raw
            again = reader.reread(entry.raw)
            assert {(t.part, t.text, t.seen) for t in entry.texts} <= {
                (t.part, t.text, t.seen) for t in again.texts
            }
            assert list(entry.actions) in ([], list(again.actions))
            if reader.links_in_record:
                assert (again.id, again.parent) == (entry.id, entry.parent)


@pytest.mark.parametrize("seed", range(5))
def test_chunks_and_resumed_runs_do_not_change_the_result(seed):
    rng = random.Random(seed)
    for _, origin, path, data in sample_files():
        reader, found = reader_for(origin, path), []
        line_ends = [n for n in range(len(data)) if data[n] == 10 and rng.random() < 0.3]
        stops = sorted([*line_ends, *rng.choices(range(len(data)), k=5)]) if reader.resumable else []
        for stop in [*stops, len(data)]:
            cuts = sorted([reader.position, *(rng.randint(reader.position, stop) for _ in range(6)), stop])
            found += reader.scan(data[start:end] for start, end in pairwise(cuts))
            reader = reader_for(origin, path, reader.save())
        assert settle(found) == scan(origin, data, path), path


def test_declared_folders_are_those_of_the_entries():
    for _, origin, path, data in sample_files():
        if origin not in ("chatgpt", "claude-ai"):
            folders = {entry.folder for entry in entries(scan(origin, data, path))} - {None}
            assert set(origin_named(origin).folders_named(data)) == folders, path


def test_side_files_belong_to_the_session_of_their_transcript():
    sessions = {path: entries(found)[0].session.id for _, _, path, found in scanned()}
    side_files = [
        (origin, path) for _, origin, path, _ in scanned() if path.endswith((".txt", ".log", ".md"))
    ]
    assert len(side_files) == 5
    for origin, path in side_files:
        assert sessions[path] == sessions[origin_named(origin).owner_of(path)]


def test_a_session_continued_by_claude_code_1_shares_a_family_with_its_original():
    families = [
        entries(found)[0].session.forked_from
        for *_, found in scanned()
        if ("user", "explain the gift card design") in evidence(found)
    ]
    assert len(families) == 2
    assert families[0] == families[1] is not None


def test_titles_are_read():
    found = {title for *_, found in scanned() for title in titles(found)}
    assert found >= {"Cart rounding", "Admin dashboard", "Carriers", "Search tuning", "Shop names"}
