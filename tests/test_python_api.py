"""The public Python API: what it promises, and that its page is true."""

import inspect
import re
import subprocess
import sys
from datetime import UTC, datetime

import msgspec
import pytest

import memkit
from support.history import Chat
from support.inprocess import Desk
from support.machine import CHECKOUT

# A promise for ever: add to these, and never take away.
EXPORTS = """Brief Dialogue Event Inspection Listing
    Matches MemkitError MemoryStore Recall Recorded Refusal StoreUnavailable
    TimelinePage UsageError Why open_store"""
PROJECT = "project_id=None, application_id=None"
SIGNATURES = {
    "open_store": "path=None, *, folder='.'",
    "close": "self",
    "sessions": "self, *, project=None, branch=None, file=None, source_origin=None, after=None, before=None, "
    "limit=10, offset=0",
    "session": "self, session_id, *, turn=None, limit=10",
    "recall": "self, query, *, limit=5, project=None, session_id=None, after=None, before=None, role=None, "
    "source_origin=None, order='relevance', file=None, branch=None",
    "why": "self, target",
    "close_event": "self, event_id, why=None, *, project_id=None",
    "set_standing": "self, event_id, standing=True, *, project_id=None",
    "settle": "self, event_id, payload_hash=None, *, project_id=None",
    "inspect": "self, evidence_id, *, window=2, offset=0",
    "record": "self, *, event_type, title, summary, shared_safe, details=None, event_status='observed', "
    "supersedes_id=None, standing=None, "
    f"source_refs=None, request_id=None, occurred_at=None, {PROJECT}",
    "brief": f"self, *, {PROJECT}",
    "timeline": f"self, *, cursor=0, limit=20, event_type=None, kind=None, {PROJECT}",
    "search": f"self, query, *, limit=10, {PROJECT}",
}
EVENT = {"event_type": "decision", "title": "Go", "summary": "Now", "shared_safe": True}
EXAMPLES = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL)


def python(machine, code, cwd=None):
    command = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(command, cwd=cwd or machine.home, env=machine.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_exports_and_their_parameters_are_pinned():
    def parameters(function):
        bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
        return str(inspect.Signature(bare))[1:-1]

    assert [getattr(memkit, name).__name__ for name in memkit.__all__] == EXPORTS.split()
    public = {name: member for name, member in vars(memkit.MemoryStore).items() if name[0] != "_"}
    assert {
        name: parameters(f) for name, f in (public | {"open_store": memkit.open_store}).items()
    } == SIGNATURES


def test_importing_the_package_loads_nothing_else(machine):
    code = "import sys; before = set(sys.modules); import memkit; print(*set(sys.modules) - before)"
    assert python(machine, code) == "memkit\n"


def test_the_examples_run(machine):
    shop = machine.repository("shop")
    Chat(machine, shop).assistant("Prices belong in integer minor units.")
    assert python(machine, "".join(EXAMPLES), shop).splitlines() == [
        "matches Prices belong in integer minor units.",
        "verified",
        "Keep money in integer minor units 1",
        "1 None",
        "PROJECT_NOT_AVAILABLE",
    ]


def test_results_are_those_of_the_tools(machine):
    shop, path, noon = (
        machine.repository("shop"),
        machine.home / "other",
        datetime(2001, 1, 1, 12, tzinfo=UTC),
    )
    Chat(machine, shop).assistant("A quokka.")
    machine.git(shop, "config", "user.name", "Test Author")
    with memkit.open_store(path, folder=shop) as store:
        event = store.record(**EVENT, occurred_at=noon).event
        brief, found = store.brief(), store.recall("quokka", after=noon)
        assert store.recall("quokka", before=noon).candidates == []
    assert (event.occurred_at, brief.decisions) == (noon.isoformat(), [event])
    assert event.actor == "Test Author via python" and not machine.store.exists()
    assert msgspec.to_builtins(brief) == Desk(path, shop).call("get_project_brief")
    assert msgspec.to_builtins(found) == Desk(path, shop).call("memkit_recall", query="quokka")


def test_mistakes_raise_public_errors_and_store_nothing(machine):
    (machine.home / "file").touch()
    with pytest.raises(memkit.StoreUnavailable, match="is a file"):
        memkit.open_store("file")
    with pytest.raises(memkit.UsageError, match="not a folder"):
        memkit.open_store(folder="file")
    with pytest.raises(memkit.StoreUnavailable, match="too long"):
        memkit.open_store("x" * 300)
    with memkit.open_store() as store:
        with pytest.raises(memkit.UsageError, match="limit"):
            store.recall("quokka", limit=0)
        with pytest.raises(memkit.Refusal, match="MEMORY_TIMESTAMP_REQUIRES_TIMEZONE"):
            store.record(**EVENT, occurred_at=datetime(2001, 1, 1))
        with pytest.raises(memkit.Refusal, match="POSSIBLE_SECRET_REFUSED"):
            store.record(**EVENT, details="password=" + "Zq8vN3xLp0Rt7YwB")
    with pytest.raises(memkit.UsageError, match="closed"):
        store.brief()
    assert not machine.store.exists()
