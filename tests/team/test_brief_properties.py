"""Three replicas that write at random and sync now and then, against a model that only reads the log."""

import json
import random
import re
from collections import Counter, defaultdict

import pytest

from memkit.store.errors import Refusal
from memkit.tools.faces.hook.brief import brief_text
from memkit.tools.team import ending
from memkit.tools.team.briefing import briefing
from memkit.tools.team.conflicts import conflicts
from support.team import SOURCES, Caller, arguments, copy_records, numbered

LISTS = ("standing_rules", "decisions", "handoffs", "proposals", "recent_events")
OMISSION = re.compile(r"(\d+) more [^.:]+[.:] get_project_timeline\((.*)\)")


class Model:
    def __init__(self, caller):
        records = sorted(caller.space.records(), key=lambda record: record.order)
        self.events = {r.data["id"]: r.data for r in records if r.kind == "event"}
        self.marks = {r.data["event"]: r.data["standing"] for r in records if r.kind == "event.standing"}
        self.closed = {e.get("supersedes_id") for e in self.events.values() if e["status"] == "confirmed"}
        self.open = [i for i, e in self.events.items() if i not in self.closed and not e.get("close")]

    def kinds(self):
        """Of each event that is in force or proposed."""
        return {event_id: kind for event_id in self.open if (kind := self._kind(self.events[event_id]))}

    def forks(self):
        """The sides of each."""
        heads = defaultdict(set)
        for event_id in self.open:
            root = self.events[event_id]
            while root["status"] == "confirmed" and "supersedes_id" in root:
                root = self.events[root["supersedes_id"]]
            heads[root["id"]].add(event_id)
        return {frozenset(sides) for sides in heads.values() if len(sides) > 1}

    def _kind(self, event):
        is_dispute = event["type"] == "correction" and "supersedes_id" in event
        if event["status"] == "proposed" or (is_dispute and event["status"] != "confirmed"):
            return None if event.get("supersedes_id", "") in self.closed else "proposal"
        category, is_standing = self._inherited(event)
        return "standing" if is_standing else category

    def _inherited(self, event):
        category, is_standing = event["type"], False
        if (category, event["status"]) == ("correction", "confirmed") and "supersedes_id" in event:
            category, is_standing = self._inherited(self.events[event["supersedes_id"]])
        is_standing = self.marks.get(event["id"], event.get("standing", is_standing))
        return category, is_standing and category in ("decision", "correction")


def act(chance, writer, number):
    known = sorted(Model(writer).events) if writer.space.exists() else []
    # A few old events draw most of the corrections, so that chains grow and fork.
    target = chance.choice(known[: chance.choice([6, 20, 200])] + known[-3:]) if known else None
    given = arguments(
        f"Event {number}",
        summary="word " * chance.randint(1, 150),
        request_id=numbered(number),
        event_type=chance.choice(["decision"] * 5 + ["handoff", "handoff", "incident"]),
        event_status=chance.choice(["confirmed"] * 5 + ["observed", "proposed"]),
        occurred_at=f"2026-01-0{chance.randint(1, 9)}T00:00:00Z",
        source_refs=SOURCES,
    )
    action = chance.choice(["new"] * 7 + ["rule"] + ["correct"] * 5 + ["close", "mark"]) if target else "new"
    if action == "mark":
        try:
            ending.set_standing(writer.store, writer.principal, None, target, chance.random() < 0.7)
        except Refusal as refusal:
            assert refusal.code in ("MEMORY_NOT_IN_FORCE", "INVALID_MEMORY_TYPE_OR_STATUS")
        return
    given |= {
        "new": {},
        "rule": {"event_type": "decision", "standing": True},
        "correct": {"event_type": chance.choice(["correction"] * 3 + ["decision"]), "supersedes_id": target},
        "close": {"event_status": "confirmed", "supersedes_id": target, "close": True},
    }[action]
    reply = writer.reply("record_project_memory", **given)
    assert not reply.is_error or reply.text.startswith("MEMORY_NOT_IN_FORCE"), reply.text


def returned_by(caller, given):
    found = set()
    while True:
        page = caller.timeline(**given)
        found |= {event["id"] for event in page["events"]}
        if page["next_cursor"] is None:
            return found
        given = given | {"cursor": page["next_cursor"]}


def check_omissions(caller, kinds, shown, omissions):
    """`omissions` holds a count, and the arguments of the call that returns them."""
    missing = {event_id: kind for event_id, kind in kinds.items() if event_id not in shown}
    assert shown <= kinds.keys()
    assert {given["kind"]: count for count, given in omissions} == Counter(missing.values())
    returned = {i for _, given in omissions for i in returned_by(caller, given)}
    assert missing.keys() <= returned <= kinds.keys()


def omissions_in(text):
    return [
        (int(count), {name: json.loads(value) for name, value in re.findall(r"(\w+)=([^,]+)", given)})
        for count, given in OMISSION.findall(text)
    ]


def check(caller, folder):
    model, reply = Model(caller), caller.reply("get_project_brief")
    kinds, brief = model.kinds(), reply.result
    listed = {event["id"]: event["kind"] for name in LISTS for event in brief[name]}
    assert listed.items() <= kinds.items()
    check_omissions(caller, kinds, set(listed), [(o["count"], o["arguments"]) for o in brief["omitted"]])
    printed = set(re.findall(r"^  ([0-9a-f-]{36}) ", reply.text, re.MULTILINE))
    check_omissions(caller, kinds, printed, omissions_in(reply.text))
    injected = brief_text(briefing(caller.store, folder, 6000), 6000)
    check_omissions(caller, kinds, set(re.findall(r"\(id ([0-9a-f-]{36})", injected)), omissions_in(injected))
    assert len(injected) <= 6000 and (len(injected) > 5700 or "Not shown" not in injected)

    found = conflicts(caller.store, brief["project"]["id"])
    forks = {frozenset(side.id for side in c.sides) for c in found if c.kind == "corrections"}
    assert forks == model.forks() and brief["conflict_count"] == len(found)
    counted = sum(map(int, re.findall(r"(\d+) more conflicts? ", injected)))
    assert injected.count("\nConflict: ") + counted == len(found)
    return brief, found


@pytest.mark.parametrize("seed", range(3))
def test_all_in_force_is_shown_or_counted_and_every_fork_is_reported(machine, shop, seed):
    chance = random.Random(seed)
    writers = [Caller.owner(machine.home / f"store-{n}", shop, replica=f"{n:016x}") for n in range(3)]

    def sync_all():
        for source, target in ((0, 1), (1, 2), (2, 0), (0, 1)):
            copy_records(writers[source].space, writers[target].space)

    for number in range(1, 111):
        act(chance, writer := chance.choice(writers), number)
        if number > 10 and chance.random() < 0.15:
            copy_records(chance.choice([w for w in writers if w is not writer]).space, writer.space)
        if number % 30 == 0:
            check(writer, shop)
    sync_all()
    brief, found = check(writers[0], shop)
    assert brief["omitted"] and found
    assert writers[1].brief() == writers[2].brief() == writers[0].brief()

    winners = {chance.choice(conflict.sides).id for conflict in found}
    for winner in sorted(winners):
        settler = chance.choice(writers)
        ending.settle(settler.store, settler.principal, None, winner)
    sync_all()
    assert check(writers[1], shop)[1] == []
    assert {side.id for conflict in found for side in conflict.sides} & set(Model(writers[1]).open) == winners
