"""results.txt has a line for each key that a verb's `--json` or a tool has returned. To add new ones:

EXTEND_SURFACE=1 .venv/bin/pytest tests/compatibility/test_results.py
"""

from pathlib import Path

from support import every_kind
from support.fixture_store import cases_of, open_copy
from support.history import Chat
from support.machine import OUTER_ENV

SNAPSHOT = Path(__file__).with_name("results.txt")
VERBS = f"""status; secrets; capture; source list; source add pi ~/extra; source remove pi ~/extra
    memory status; memory disable; memory enable; search guide --documents; project conflicts; doc diff guide
    show guide; show {every_kind.SESSION}; restore {every_kind.SESSION}; exclude /srv/private
    record Switch --supersedes {every_kind.CORRECTION}; doc add ~/notes.md; doc approve notes
    doc settle guide 1.0.0; doc deprecate guide; token create robot; token revoke robot; sync ~/remote
    sync --forget; backup ~/backup; backup --verify-only ~/backup; backup --restore ~/backup
    backup --adopt ~/backup; project link demo --join; erase --text kettle --yes; erase --confirm
    fsck --repair; rebuild; install --dry-run; disable --dry-run; uninstall --dry-run; purge --yes"""


def answers(machine):
    desk = open_copy(machine)
    Chat(machine, desk.folder).user("Deploy with password=" + "Zq8vN3xLp0Rt7YwB").assistant("Deployed.")
    (machine.home / "extra").mkdir()
    (machine.home / "notes.md").write_text("# Notes\n")
    for case in cases_of():
        yield case.get("tool") or f"memkit {case['verb'][0]}", desk.ask(case)
    [hit] = desk.call("memkit_recall", query="deployed", role="assistant")["candidates"]
    memory = {
        "interpretation": "It runs",
        "provenance": {"kind": "verified", "evidence_ids": [hit["evidenceId"]]},
    }
    event = {"event_type": "decision", "title": "Go", "summary": "Now", "shared_safe": True}
    for tool, arguments in [
        ("memkit_recall", {"query": "deploy", "debug_timing": True}),
        ("memkit_recall", {"query": "deploy", "session_id": "unknown"}),
        ("memkit_inspect", {"evidence_id": hit["evidenceId"], "debug_timing": True}),
        ("memkit_status", {}),
        ("record_project_memory", event | {"source_refs": [{"kind": "evidence", "ref": hit["evidenceId"]}]}),
        ("read_project_memory", {"request_id": every_kind.DECISION}),
        ("get_project_brief", {}),
        ("search_project_memory", {"query": "postgresql"}),
        ("search_knowledge", {"query": "release"}),
    ]:
        yield tool, desk.call(tool, **arguments)
    yield "memkit_memory_write", (written := desk.call("memkit_memory_write", operation="create", **memory))
    doomed = {"memory_id": written["memoryId"], "expected_revision": 1, "expected_metadata_version": 1}
    yield "memkit_memory_delete", desk.call("memkit_memory_delete", kind="memory", **doomed)
    for line in VERBS.replace("\n", ";").split(";"):
        words = line.replace("~", str(machine.home)).split()
        has_subcommand = words[0] in ("source", "memory", "project", "doc", "token")
        yield f"memkit {' '.join(words[: 1 + has_subcommand])}", desk.json(*words)


def keys_of(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_of(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")


def test_no_key_of_a_result_disappears(machine):
    present = {key for name, answer in answers(machine) for key in keys_of(answer, f"{name} ")}
    released = set(SNAPSHOT.read_text().splitlines())
    assert sorted(released - present) == []
    if OUTER_ENV.get("EXTEND_SURFACE"):
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(present)))
    else:
        assert sorted(present - released) == [], __doc__
