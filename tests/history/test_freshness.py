"""Servers, captures and caches living side by side."""

import random
import shutil
import sys

import pytest

from memkit.projections.cache import Unusable
from memkit.projections.evidence import shards
from memkit.projections.evidence.cache import Evidence
from memkit.store.errors import StoreUnavailable
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.admin.capture import capture
from memkit.tools.capture.run import Capture
from support.history import Chat, call, excerpts, recalled

pytestmark = pytest.mark.anyio


async def test_two_servers_share_a_store_and_an_old_hit_hides_no_new_message(machine):
    chat = Chat(machine).user("ledger 0")
    async with machine.serve() as one, machine.serve() as two:
        assert await excerpts(one, "ledger") == ["ledger 0"]
        for number in range(1, 7):
            (chat if number % 3 else Chat(machine, f"/home/dev/new{number}")).user(f"ledger {number}")
            if number == 4:
                shutil.rmtree(machine.store / "cache")
            for session in (one, two)[:: 1 if number % 2 else -1]:
                assert len(await excerpts(session, "ledger", limit=20)) == number + 1
    assert len(machine.run("log", "--oneline").stdout.splitlines()) == 7


async def test_a_server_answers_during_a_long_first_capture_and_says_so(machine):
    Chat(machine).user("early words")
    machine.run("capture")
    Chat(machine).write(b'{"type":"mode","note":"%s"}\n' % (b"x" * 100_000) * 300).user("late words")
    with Store(machine.store).history.write(Actor()):
        # The capture cannot finish while this holds the lock.
        async with machine.serve() as session:
            found, missed = [await call(session, "recall", query=query) for query in ("early", "late")]
    assert (found["outcome"], found["coverage"]) == ("matches", "partial")
    assert (missed["outcome"], missed["conclusive"]) == ("inconclusive", False)
    assert recalled(machine, "late") == ["late words"]


def test_results_do_not_depend_on_the_batches_in_which_text_arrived(machine):
    rng, store = random.Random(3), Store(machine.store)
    words = "alpha beta gamma delta epsilon zeta eta theta".split()
    chats = [Chat(machine, f"/home/dev/p{n % 2}").user("start") for n in range(4)]
    for _ in range(40):
        chat = rng.choice(chats)
        for _ in range(rng.randrange(1, 9)):
            rng.choice([chat.user, chat.assistant, chat.tool])(" ".join(rng.choices(words, k=3)))
        if rng.random() < 0.2:
            lines = chat.path.read_bytes().splitlines(keepends=True)
            chat.path.write_bytes(b"".join(lines[:1] + lines[3:]))
        run = Capture(store)
        run.look()
        list(run.run())
        store.shared(Evidence).advance()
    queries = [("alpha",), ("beta gamma zeta",), ('"eta theta"',), ("delta eta", "--order", "newest")]
    before = [machine.json("recall", *query, "-n", 20) for query in queries]
    machine.run("rebuild")
    assert [machine.json("recall", *query, "-n", 20) for query in queries] == before


def test_a_death_between_catalogue_and_index_costs_no_rebuild(machine, monkeypatch):
    chat, store = Chat(machine).user("ledger one"), Store(machine.store)
    machine.run("capture")
    chat.user("ledger two")
    run = Capture(store)
    run.look()
    list(run.run())
    monkeypatch.setattr(shards, "publish", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        store.shared(Evidence).view(lambda view: None)
    build = store.shared(Evidence).folder
    assert sorted(recalled(machine, "ledger")) == ["ledger one", "ledger two"]
    assert build.exists()


def test_a_cache_that_is_newer_than_its_restored_log_is_dropped(machine):
    chat = Chat(machine).user("ledger one")
    machine.run("capture")
    shutil.copytree(machine.store / "history", machine.home / "saved")
    chat.user("ledger two")
    machine.run("capture")
    chat.path.unlink()
    shutil.rmtree(machine.store / "history")
    (machine.home / "saved").rename(machine.store / "history")
    assert recalled(machine, "ledger") == ["ledger one"]


def test_a_fault_that_every_rebuild_meets_is_reported_and_not_tried_for_ever(machine, monkeypatch):
    def publish(db, tier, build, works=shards.publish):
        if tier == "activity":
            raise Unusable("it always fails")
        works(db, tier, build)

    Chat(machine).user("ledger").tool("output")
    monkeypatch.setattr(shards, "publish", publish)
    with pytest.raises(StoreUnavailable, match="it always fails"):
        capture(Store(machine.store))
    assert recalled(machine, "output")
