"""An erasure takes what its preview says, and reads each file once."""

import json
from collections import Counter

import pytest

from memkit.store.disk import Disk
from memkit.store.store import Store
from memkit.tools.admin.erase.run import erase as carry_out
from memkit.tools.admin.erase.run import preview_target
from memkit.tools.admin.erase.targets import Conversation, ExactText
from support.erasing import Transcript, assert_sound, holding, is_found
from support.history import recalled
from support.machine import SAMPLES

PHRASES = [json.loads(line)["phrase"] for line in (SAMPLES / "expected.jsonl").read_text().splitlines()]


def facts(machine, queries):
    keys = ("evidenceId", "eventTimestamp", "entryId", "parentId", "sessionId", "branchState")
    hits = [hit for query in queries for hit in machine.json("recall", query, "-n", 20)["candidates"]]
    return {tuple(hit[key] for key in keys) for hit in hits if "*" not in hit["excerpt"]}


def test_a_year_that_someone_typed_goes_and_every_clients_times_and_file_names_stay(machine):
    machine.add_samples()
    Transcript(machine, machine.home).say("my pin is 2026")
    queries = [" ".join(PHRASES[start::4]) for start in range(4)]
    before, files = facts(machine, queries), machine.json("status")["files"]
    report = machine.json("erase", "--text", "2026", "--yes")
    assert recalled(machine, "pin") == ["my pin is ****"] and report["coincidences"] > 100
    after = facts(machine, queries)
    assert len(after) > 40 and after <= before
    assert machine.json("status")["files"] == files
    assert_sound(machine.store)


@pytest.mark.parametrize("text", ["beef", "stamp", "Meta", "1772", "2026-03-01"])
def test_an_id_a_field_name_or_a_number_that_holds_the_text_by_chance_stays(machine, text):
    shop = machine.repository("shop")
    talk = Transcript(machine, shop).say("an opening remark", uuid="0000beef-0000-4000-8000-000000000000")
    talk.say("an innocent remark", isMeta=False, elapsed=1772359200000).say(f"never mention {text} again")
    before = facts(machine, ["remark"])
    machine.run("record", "Keep it", "--cite", next(iter(before))[0], cwd=shop)
    brief = machine.json("brief", cwd=shop)
    assert "only part of a time" in machine.run("erase", "--text", text, "--yes").stdout
    assert recalled(machine, "mention") == [f"never mention {'*' * len(text)} again"]
    assert facts(machine, ["remark"]) == before and machine.json("brief", cwd=shop) == brief
    talk.path.unlink()
    machine.run("restore", talk.session)
    assert [json.loads(line) for line in talk.path.read_text().splitlines()][:2] == [
        record | {"sessionId": talk.session} for record in talk.records[:2]
    ]


def test_a_time_or_an_id_that_is_part_of_a_message_goes_with_its_copies(machine):
    arguments = {"born": "1980-05-06T00:00:00Z", "card": 4000198012341234, "of1980": "x"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": arguments}
    Transcript(machine, machine.home).say([call], "assistant").add(
        {"type": "call-started", "input": arguments}
    )
    machine.run("capture")
    machine.run("erase", "--text", "1980", "--yes")
    assert holding(machine.store, "1980-05", "400019801", "of1980") == []


def test_the_name_of_a_field_that_dates_messages_is_refused(machine):
    Transcript(machine, machine.home).say("about the timestamp")
    machine.run("capture")
    assert "structure" in machine.run("erase", "--text", "timestamp", "--yes", code=2).stderr


class CountingDisk(Disk):
    def __init__(self):
        self.reads = Counter()

    def read(self, path, *where):
        self.reads[path] += 1
        return super().read(path, *where)


@pytest.mark.parametrize("by", ["text", "conversation"])
def test_a_write_after_the_preview_is_covered_without_reading_the_old_files_again(machine, by):
    talk = Transcript(machine, machine.home).say("the vault code is Quokka7Zephyr")
    for number in range(5):
        Transcript(machine, machine.home).say(f"bystander {number}")
    disk = CountingDisk()
    machine.run("capture")
    bystanders = [machine.store / path for path in holding(machine.store, "bystander") if "blobs" in path]
    target = ExactText("Quokka7Zephyr") if by == "text" else Conversation(talk.session)
    preview = preview_target(store := Store(machine.store, disk), target)
    assert len(bystanders) == 5 and all(disk.reads[path] for path in bystanders)

    talk.fork().say("only in the fork")
    talk.say("once more, Quokka7Zephyr")
    machine.run("capture")
    disk.reads.clear()
    assert len(carry_out(store, preview).transcripts) == 2
    assert not any(disk.reads[path] for path in bystanders)
    assert is_found(machine.store, "only in the fork") and holding(machine.store, "Quokka7Zephyr") == []
