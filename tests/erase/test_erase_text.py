import json
import shutil

import pytest

from memkit.projections.cache import discard_caches
from memkit.store.disk import Disk
from memkit.store.erasure import erasing
from memkit.store.erasure.filler import fill
from memkit.store.erasure.marks import AllMarks, Marks
from memkit.store.erasure.masking import mask_again
from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.tools.admin.erase.needle import Needle
from memkit.tools.admin.erase.run import erase as carry_out
from memkit.tools.admin.erase.run import preview_target
from memkit.tools.admin.erase.targets import ExactText
from memkit.tools.admin.fsck import FsckRequest, check_store
from support.erasing import Transcript, assert_sound, erase, hits, holding, is_found, locator, outcome
from support.learned import Learner
from support.team import Caller

MARKER = "Quokka7Zephyr"


def test_a_marker_in_every_kind_of_record_is_gone_and_the_rest_still_verifies(machine):
    machine.git(machine.home, "config", "--global", "user.name", f"Person {MARKER}")
    folder = machine.repository(f"shop-{MARKER}")
    talk = Transcript(machine, folder).say(f"the codeword is {MARKER} for now").say("an innocent remark")
    talk.add({"type": "last-prompt", "lastPrompt": f"noise with {MARKER}"})
    talk.add({"type": "ai-title", "aiTitle": f"About {MARKER}"})
    side = talk.path.with_suffix("") / "tool-results" / f"{MARKER}.txt"
    side.parent.mkdir(parents=True)
    side.write_text(f"first line\nlong output with {MARKER}\n")
    cited, innocent = locator(machine.store, "codeword is"), locator(machine.store, "innocent remark")
    team = Caller.owner(machine.store, folder)
    sources = [{"kind": "evidence", "ref": ref} for ref in (cited, innocent)]
    event = team.record(f"Chose {MARKER}", details=f"Because of {MARKER}.", source_refs=sources)
    (folder / "guide.md").write_text(f"# Guide\n\nUse {MARKER} daily.\n")
    machine.run("doc", "add", "guide.md", "--title", f"Guide to {MARKER}", cwd=folder)
    machine.run("token", "create", f"bot-{MARKER.lower()}", cwd=folder)
    machine.run("exclude", machine.home / f"private-{MARKER}")
    learner = Learner(machine)
    learner.create(f"They use {MARKER}", {"kind": "verified", "evidence_ids": [cited]})
    assert team.found(MARKER) and learner.call("recall", query=MARKER)
    spaces = {path.split("/")[0] for path in holding(machine.store, MARKER)}
    assert spaces >= {"history", "projects", "access", "learned", "cache"}

    refused = machine.run("erase", "--text", "-", stdin=MARKER + "\n", code=2)
    assert "--yes" in refused.stderr and is_found(machine.store, MARKER)
    done = machine.run("erase", "--text", "-", "--yes", stdin=MARKER + "\n")
    machine.run("erase", "--text", MARKER.lower(), "--yes")

    assert MARKER not in refused.stdout + done.stdout
    assert str(talk.path) in done.stdout.partition("still hold it")[2] and "rotate" in done.stdout
    assert holding(machine.store, MARKER) == []
    assert MARKER in talk.path.read_text()
    assert (outcome(machine.store, cited), outcome(machine.store, innocent)) == ("erased", "verified")
    assert is_found(machine.store, "the codeword is ************* for now")
    assert team.read(event)["details"] == "Because of *************."
    assert "Use ************* daily." in machine.run("show", "guide", cwd=folder).stdout
    assert "Erase text from" in machine.run("log", "--all", cwd=folder).stdout
    assert "They use *************" in machine.run("log", "--space", "learned").stdout
    machine.run("rebuild")
    assert holding(machine.store, MARKER) == []
    assert_sound(machine.store)


@pytest.mark.parametrize("text", ['pa"ss\\wörd/😀', "two\nlines", "ends in \\", "<tag>&more", "nine tails"])
def test_every_escaping_of_a_text_is_found_and_json_stays_valid(text):
    inner = json.dumps({"note": f"a\n{text}\nb"})
    spellings = [
        json.dumps({"v": f"x{text}y"}),
        json.dumps({"v": f"x{text}y"}, ensure_ascii=False).replace("/", "\\/"),
        json.dumps({"v": inner}),
        json.dumps({"v": json.dumps({"v": inner})}),
        '{"v":"' + "".join(f"\\u{unit.hex().upper()}" for unit in _utf16_units(text)) + '"}',
    ]
    needle = Needle(text)
    for spelling in map(str.encode, spellings):
        masked = fill(spelling, needle.find([spelling], is_json=True).ranges)
        assert masked != spelling and not needle.is_in(masked)
        assert "*" in json.loads(masked)["v"]


def _utf16_units(text):
    data = text.encode("utf-16-be")
    return [data[i : i + 2] for i in range(0, len(data), 2)]


@pytest.mark.parametrize(("text", "separator"), [(MARKER, b","), (MARKER, b"\n"), ("ends\nbegins", b"\n")])
def test_every_occurrence_in_a_large_stream_is_found_and_masked_again(text, separator):
    is_json = text == MARKER
    unit = b'{"a":"%b %b"}' % (b"x" * 9000, text.encode()) if is_json else b"begins %b ends" % (b"x" * 9000)
    content = separator.join([unit] * 600) + b"\n"
    blocks = [content[start : start + 300_001] for start in range(0, len(content), 300_001)]
    found = Needle(text).find(blocks, is_json=is_json)
    masked = fill(content, found.ranges)
    assert masked.count(b"*") == content.count(text.encode()) * len(text.replace("\n", ""))
    again = b"".join(mask_again(AllMarks([Marks(holders=list(found.holders))]), blocks))
    assert len(again) == len(content) and text.encode() not in again


def test_text_in_a_number_or_across_fields_leaves_valid_json():
    line = b'{"card":4000123412341234,"user":"me","pass":"word"}'
    for text, left in [
        ("4000123412341234", {"card": 9999999999999999, "user": "me", "pass": "word"}),
        ('"me","pass":"wo', {"card": 4000123412341234, "user": "**", "****": "**rd"}),
    ]:
        assert json.loads(fill(line, Needle(text).find([line], is_json=True).ranges)) == left


def test_text_that_crosses_a_chunk_boundary_or_lies_in_an_old_snapshot_goes(machine):
    talk = Transcript(machine, machine.home).say("an opening remark")
    line = talk.line(talk.message(f"the key is {MARKER} today"))
    cut = line.index(MARKER.encode()) + 6
    for half in (line[:cut], line[cut:]):
        with talk.path.open("ab") as file:
            file.write(half)
        hits(machine.store, "anything")
    assert holding(machine.store / "history", MARKER) == [] != holding(machine.store, MARKER[:6])
    talk.rewrite(talk.records)
    erase(machine.store, ExactText(MARKER))
    assert is_found(machine.store, "the key is ************* today")
    assert holding(machine.store, MARKER[:6], MARKER[6:]) == []
    assert_sound(machine.store)


def test_a_fork_a_rewrite_and_a_line_written_in_halves_do_not_bring_it_back(machine):
    talk = Transcript(machine, machine.home).say("an opening remark").say(f"the key is {MARKER} today é")
    assert is_found(machine.store, MARKER)
    erase(machine.store, ExactText(MARKER))
    talk.fork().say("said only in the fork")
    talk.rewrite(talk.records[::-1])
    slow = Transcript(machine, machine.home).say("a slow writer")
    line = slow.line(talk.records[0])
    for half in (line[: line.index(b" today")], line[line.index(b" today") :]):
        with slow.path.open("ab") as file:
            file.write(half)
        assert is_found(machine.store, "said only in the fork")
    assert holding(machine.store, MARKER) == []
    assert is_found(machine.store, "the key is ************* today")
    assert_sound(machine.store)


def test_the_other_parts_of_a_record_keep_their_locators_through_two_erasures(machine):
    blocks = [{"type": "text", "text": text} for text in (f"one {MARKER}", "two Wombat9", "three stays put")]
    Transcript(machine, machine.home).say(blocks, "assistant")
    one, two, three = (locator(machine.store, words) for words in (MARKER, "Wombat9", "three stays put"))
    erase(machine.store, ExactText(MARKER))
    assert [outcome(machine.store, cited) for cited in (one, two, three)] == [
        "erased",
        "verified",
        "verified",
    ]
    erase(machine.store, ExactText("Wombat9"))
    assert [outcome(machine.store, cited) for cited in (one, two, three)] == ["erased", "erased", "verified"]
    assert locator(machine.store, "three stays put") == three


def test_a_pin_that_quotes_only_a_fragment_of_the_text_goes(machine):
    folder = machine.repository("shop")
    Transcript(machine, folder).say(f"the word is {MARKER} today")
    cited = locator(machine.store, "the word is")
    sources = [{"kind": "evidence", "ref": f"{cited}#{span}"} for span in ("0-8", "0-20")]
    team = Caller.owner(machine.store, folder)
    event = team.record(source_refs=sources)
    erase(machine.store, ExactText(MARKER))
    assert holding(machine.store, MARKER[:8]) == []
    assert team.read(event)["citations"][0]["text"] == "the word"


def test_text_that_is_part_of_the_structure_is_refused(machine):
    Transcript(machine, machine.home).say("an innocent remark")
    assert is_found(machine.store, "innocent remark")
    with pytest.raises(UsageError, match="structure"):
        erase(machine.store, ExactText("content"))
    assert is_found(machine.store, "innocent remark")


@pytest.mark.anyio
async def test_a_running_server_stops_returning_it(machine):
    Transcript(machine, machine.home).say(f"the codeword is {MARKER}")
    async with machine.serve() as session:
        before = await session.call_tool("memkit_recall", {"query": "codeword"})
        assert not before.is_error, before
        erase(machine.store, ExactText(MARKER))
        after = await session.call_tool("memkit_recall", {"query": "codeword"})
        assert holding(machine.store, MARKER) == []
    assert MARKER in before.model_dump_json() and MARKER not in after.model_dump_json()
    assert "the codeword is ***" in after.model_dump_json()


class Killed(BaseException):
    pass


class DyingDisk(Disk):
    steps_left = None

    def __init__(self):
        for name in ("create", "append", "overwrite", "flush", "rename", "remove", "make_folder"):
            setattr(self, name, self._counted(getattr(self, name)))

    def _counted(self, step):
        def counted(*arguments):
            if self.steps_left == 0:
                raise Killed
            self.steps_left = self.steps_left and self.steps_left - 1
            step(*arguments)

        return counted


def test_a_crash_at_any_step_leaves_it_untouched_or_hidden_and_then_gone(machine, tmp_path):
    folder = machine.repository("shop")
    talk = Transcript(machine, folder).say(f"the codeword is {MARKER}").say("an innocent remark")
    cited = locator(machine.store, "codeword is")
    Caller.owner(machine.store, folder).record(MARKER, source_refs=[{"kind": "evidence", "ref": cited}])
    talk.path.unlink()
    untouched = finished = 0
    for steps in range(1000):
        path = shutil.copytree(machine.store, tmp_path / f"store-{steps}")
        disk = DyingDisk()
        preview = preview_target(store := Store(path, disk), ExactText(MARKER))
        disk.steps_left = steps
        try:
            carry_out(store, preview)
            break
        except Killed:
            store = Store(path)
        readable = [
            MARKER.encode() in space.read(r.blobs[-1])
            for space in store.spaces()
            for r in space.records()
            if r.kind in ("snapshot", "event")
        ]
        if all(readable):
            untouched += 1
            assert not finished
            continue
        assert not any(readable)
        finished += 1
        if steps % 16:
            erasing.finish(store, discard_caches)
        else:
            machine.run("--store", path, "log")
        assert holding(path, MARKER) == []
        checkup = check_store(store, FsckRequest())
        assert checkup.ok and {note.code for note in checkup.notes} <= {"tip"}, checkup
        assert [
            sum(r.kind == "erasure" for r in s.records()) for s in store.spaces() if s.name != "library"
        ] == [1, 1]
    assert untouched and finished > 20
    assert is_found(path, "innocent remark")
