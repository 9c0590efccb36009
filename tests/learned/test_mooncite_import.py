"""`memkit import` of a database with the tables and columns that Mooncite writes."""

import sqlite3
import uuid
from contextlib import closing
from hashlib import sha256

import pytest

from support.history import Chat

TIME = "2026-03-01T09:00:00.000Z"
FIRST, SECOND, THIRD = (f"mooncite-memory:{uuid.UUID(int=n, version=4)}" for n in range(3))


def add(path, table, **row):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
        db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values()))


def add_revision(path, memory, revision, text, kind="unanchored", time=TIME):
    facts = {"scope_project": None, "derived_at": time, "mooncite_version": "4.0.6", "provenance_kind": kind}
    facts["provenance_note"] = "a hunch" if kind == "unanchored" else None
    add(path, "learned_memory_revisions", memory_id=memory, revision=revision, interpretation=text, **facts)


def add_anchor(path, memory, chat, words):
    session, entry = (sha256(name.encode()).hexdigest()[:24] for name in (chat.session, chat.last))
    row = {
        "evidence_id": f"mooncite:claude-code:{'0' * 24}:{session}:{entry}:0",
        "evidence_uri": f"mooncite://claude-code/{'0' * 24}/{chat.session}/{chat.last}/0",
        "source_origin": "claude-code",
        "source_root_digest": "0" * 64,
        "source_project": f"project:shop-{'0' * 16}",
        "source_session_id": f"claude-code:{'0' * 64}:{chat.session}",
        "expected_span_digest": sha256(words.encode()).hexdigest(),
        **dict.fromkeys(("expected_record_digest", "expected_context_digest"), "0" * 64),
        **dict.fromkeys(("expected_role", "expected_source_kind"), "user"),
        "expected_parent_id": None,
        "expected_branch_state": "current",
        "expected_compaction_state": "none",
    }
    add(path, "learned_memory_evidence", memory_id=memory, revision=1, position=0, **row)


@pytest.fixture
def database(machine):
    path, skill = machine.home / "a #1?.sqlite", f"mooncite-skill-candidate:{uuid.uuid4()}"
    add(path, "memory_metadata", key="schema_version", value="2")
    add_revision(path, FIRST, 1, "Prices are cents", "verified")
    add_anchor(path, FIRST, Chat(machine).user("Keep prices in cents"), "Keep prices in cents")
    add_revision(path, SECOND, 1, "Deploy on Friday")
    add_revision(path, SECOND, 2, "Deploy on Monday", "derived")
    add(path, "learned_memory_heads", memory_id=FIRST, current_revision=1)
    add(path, "learned_memory_heads", memory_id=SECOND, current_revision=2)
    child = {"child_memory_id": SECOND, "child_revision": 2, "position": 0}
    parent = {"parent_memory_id": FIRST, "parent_revision": 1, "relation_kind": "refines", "reason": "Why"}
    add(path, "learned_memory_relations", **child, **parent)
    use = {"salience": 80, "last_activation_at": TIME, "reinforcement_count": 1, "archived_at": None}
    add(path, "learned_memory_lifecycle", memory_id=SECOND, state="active", metadata_version=2, **use)
    artifact = {"skill_name": "ship", "description": "How", "instructions": "So", "created_at": TIME}
    review = {"review_state": "approved", "review_note": "Good", "reviewed_at": TIME}
    add(path, "learned_skill_candidates", candidate_id=skill, **artifact, **review)
    add(path, "learned_skill_candidate_sources", candidate_id=skill, position=0, memory_id=FIRST, revision=1)
    return path


def test_memories_come_whole_and_only_once_and_the_file_is_only_read(machine, learner, database):
    before = database.read_bytes()
    said = machine.run("import", database).stdout
    assert "2 memories, 3 revisions, 1 relation, 1 anchor, 1 lifecycle, 1 skill candidate, 1 review" in said
    assert "0 memories; 4 already present" in machine.run("import", database).stdout
    assert database.read_bytes() == before

    first, second = (learner.inspect({"memoryId": name}) for name in (FIRST, SECOND))
    assert (first["provenanceOutcome"], first["derivedAt"]) == ("verified", TIME)
    assert (second["revision"], second["lifecycle"]["salience"]) == (2, 80)
    assert learner.inspect({"memoryId": SECOND}, revision=1)["interpretation"] == "Deploy on Friday"
    [found] = learner.call("recall", query="monday", related_limit=8)["candidates"]
    assert [(one["relation"], one["interpretationExcerpt"]) for one in found["related"]] == [
        ("refines", "Prices are cents")
    ]

    add_revision(database, THIRD, 1, "Added later")
    assert "1 memory, 1 revision;" in machine.run("import", database).stdout


def test_a_row_that_cannot_be_carried_over_is_named_and_costs_no_other(machine, learner, database):
    add_revision(database, THIRD, 1, "Bad time", time="last week")
    add_revision(database, THIRD, 2, "No anchor", "verified")
    done = machine.run("import", database, code=None)
    said = done.stdout + done.stderr
    assert f"{THIRD}, 1" in said and "derived_at" in said and f"{THIRD}, 2" in said and "anchor of it" in said
    assert learner.found("monday") == ["Deploy on Monday"] and learner.found("anchor") == []


def test_another_database_or_a_cut_one_is_refused(machine, database):
    add(machine.home / "other.sqlite", "notes", text="Hello")
    assert "not Mooncite's" in machine.run("import", "other.sqlite", code=1).stderr
    database.write_bytes(database.read_bytes()[:5000])
    assert "nothing was imported" in machine.run("import", database, code=1).stderr
