"""Make a small store that holds every kind of record, with the answers that it must give for ever.

    .venv/bin/python tests/compatibility/make_store.py NAME

It goes to tests/fixtures/NAME. A released fixture is never made again: when a release adds a kind of
record, teach support/every_kind.py to write it, and make another.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import every_kind
from support.inprocess import Desk
from support.machine import CHECKOUT, Machine

# A store names the folders that it archived, so it is made under one that tells nothing of this machine.
NEUTRAL = Path("/tmp/memkit-example")
# What was recorded. Scores, order, wording and anything that depends on today's date may change.
FACTS = set(
    """candidates evidenceId evidenceUri sourceOrigin role entryId parentId eventTimestamp text target window
    citedBy eventId superseded event events results decisions id project application_id event_type title
    summary details event_status occurred_at recorded_at source_refs kind ref supersedes_id superseded_by
    payload_hash actor branch state citations locator origin time documents required_documents version
    versions sha256 content lists default projects name repository aliases applications tokens client_id
    scopes excluded path identity memoryId revision interpretation candidateId artifact instructions review
    note space ok damage provenanceOutcome anchors salience standing""".split()
)


def questions(ids):
    """Each is a verb's arguments, or a tool and its arguments."""
    events = [every_kind.DECISION, every_kind.CORRECTION, every_kind.HANDOFF, every_kind.ERASED_EVENT]
    events += [every_kind.TWICE_ERASED, every_kind.ADOPTED]
    verbs = ["fsck", "log --all", "brief", "doc list --all", "project list", "token list", "exclude"]
    verbs += [f"recall {word}" for word in ("transactions", "migrations", "kettle", "кэшируются", "invoices")]
    verbs += ["recall hour", "search warehouse", *(f"show {event}" for event in events)]
    tools = [
        *(("memkit_inspect", {"evidence_id": ids[name]}) for name in ("cited", "rewritten", "zipped")),
        ("get_project_timeline", {}),
        ("get_work_context", {}),
        ("read_document", {"document_id": "guide"}),
        ("read_document", {"document_id": "guide", "version": "1.0.0"}),
        ("read_document", {"document_id": "standard"}),
        ("memkit_memory_recall", {"query": "orders"}),
        ("memkit_memory_inspect", {"kind": "revision", "memory_id": ids["memory"], "revision": 1}),
        ("memkit_memory_inspect", {"kind": "skill_candidate", "candidate_id": ids["candidate"]}),
    ]
    return [{"verb": verb.split()} for verb in verbs] + [{"tool": n, "arguments": a} for n, a in tools]


def facts_of(value):
    if isinstance(value, dict):
        return {key: facts_of(item) for key, item in value.items() if key in FACTS}
    return [facts_of(item) for item in value] if isinstance(value, list) else value


def absences(ids):
    """What was erased, hidden, excluded, superseded, quarantined or deleted."""
    words = ("heliotrope", "marmalade", "gramophone", "zeppelin")
    cases = [{"verb": ["recall", word], "facts": {"candidates": []}} for word in words]
    cases += [{"verb": ["search", word], "facts": {"results": []}} for word in ("mysql", "walrus")]
    inspect = {"tool": "memkit_inspect"}
    return [
        *cases,
        inspect | {"arguments": {"evidence_id": ids["erased"]}, "facts": {"outcome": "erased"}},
        inspect | {"arguments": {"evidence_id": ids["cited"]}, "facts": {"outcome": "archived"}},
        {
            "tool": "memkit_memory_inspect",
            "arguments": {"kind": "revision", "memory_id": ids["quarantined"]},
            "facts": {"provenanceOutcome": "quarantined"},
        },
        {"tool": "memkit_memory_recall", "arguments": {"query": "narwhal"}, "facts": {"candidates": []}},
    ]


def enter(name):
    machine = Machine(NEUTRAL / name)
    os.environ.clear()
    os.environ.update(machine.env)
    return machine


def main(target):
    target.mkdir(parents=True)
    NEUTRAL.mkdir()
    try:
        with mock.patch("pwd.getpwuid", return_value=SimpleNamespace(pw_name="dev")):
            writer = enter("writer")
            _, ids = every_kind.fill(writer)
        shutil.copytree(writer.store, target / "store", ignore=shutil.ignore_patterns("cache", "lock", "tmp"))
        shutil.rmtree(writer.home)
        reader = enter("reader")
        shutil.copytree(target / "store", reader.store)
        desk = Desk(reader.store, reader.repository("shop", every_kind.ORIGIN))
        desk.run("memory", "enable")
        cases = [case | {"facts": facts_of(desk.ask(case))} for case in questions(ids)] + absences(ids)
    finally:
        shutil.rmtree(NEUTRAL)
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    (target / "answers.json").write_text(f"[\n{lines}\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main(CHECKOUT / "tests/fixtures" / sys.argv[1])
