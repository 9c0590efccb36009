import base64
import json
import random
import re
from datetime import UTC, datetime

import pytest

from memkit.projections.evidence.locator import mooncite_hash
from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.tools.admin.erase.targets import Conversation, Event, History, Message, WholeProject
from memkit.tools.history.arguments import InspectRequest
from memkit.tools.history.inspect import inspect
from support.erasing import Transcript, assert_sound, erase, hits, holding, is_found, locator, outcome
from support.learned import Learner
from support.machine import SAMPLES
from support.team import Caller

SENTENCE = "the merger closes on the ninth of never"


def test_a_message_goes_with_its_copies_in_noise_forks_and_pins(machine):
    folder = machine.repository("shop")
    talk = Transcript(machine, folder).say("yes").say(SENTENCE).say("yes").say("an innocent remark")
    talk.add({"type": "last-prompt", "lastPrompt": SENTENCE[:30] + "…"})
    talk.fork().say("said only in the fork")
    cited, innocent = locator(machine.store, SENTENCE), locator(machine.store, "innocent remark")
    team = Caller.owner(machine.store, folder)
    event = team.record(details=f"They said: {SENTENCE}.", source_refs=[{"kind": "evidence", "ref": cited}])
    machine.run("erase", cited, "--yes")
    talk.fork().say("said in a later fork")
    assert is_found(machine.store, "only in the fork") and is_found(machine.store, "in a later fork")
    assert holding(machine.store, "merger") == []
    assert (outcome(machine.store, cited), outcome(machine.store, innocent)) == ("erased", "verified")
    assert team.read(event)["citations"][0]["state"] == "erased"
    assert_sound(machine.store)


def test_a_mooncite_locator_names_a_message_and_a_script_is_told_what_may_remain(machine):
    talk = Transcript(machine, machine.home).say(SENTENCE).say("an innocent remark")
    cited = locator(machine.store, SENTENCE)
    session, entry = mooncite_hash(talk.session), mooncite_hash(talk.records[0]["uuid"])
    assert (
        "no archived" in machine.run("erase", f"mooncite:pi:{entry}:{entry}:{entry}:0", "-y", code=1).stderr
    )
    done = machine.run("erase", f"mooncite:claude-code:{'0' * 24}:{session}:{entry}:0", "--yes", "--json")
    assert outcome(machine.store, cited) == "erased" and is_found(machine.store, "innocent remark")
    excerpts, backups = json.loads(done.stdout)["caveats"]
    assert "other conversations" in excerpts and "rotate" in backups and backups in done.stderr
    assert "A new message" in machine.run("erase", "--text", "innocent", "--yes").stdout


def test_a_message_that_names_the_working_directory_goes_and_the_directory_stays(machine):
    folder = machine.repository("a-project-with-a-long-name")
    Transcript(machine, folder).say(str(folder)).say("an innocent remark")
    cited, innocent = locator(machine.store, "long-name"), locator(machine.store, "innocent remark")
    project = inspect(Store(machine.store), InspectRequest(innocent)).target.project
    erase(machine.store, Message(cited))
    assert outcome(machine.store, cited) == "erased"
    assert inspect(Store(machine.store), InspectRequest(innocent)).target.project == project


def test_the_same_few_words_in_another_message_stay(machine):
    talk = Transcript(machine, machine.home).say("go ahead")
    first = locator(machine.store, "go ahead")
    talk.say("go ahead", time="2026-03-02T10:00:00.000Z")
    erase(machine.store, Message(first))
    Transcript(machine, machine.home).say("go ahead", time="2026-03-03T10:00:00.000Z")
    hits(machine.store, "go ahead")
    assert outcome(machine.store, first) == "erased"
    assert len(holding(machine.store / "history", "go ahead")) == 2


def test_a_conversation_goes_whole_and_one_that_shares_its_chunks_is_unharmed(machine):
    data = base64.b64encode(random.Random(1).randbytes(150_000)).decode()
    image = {"type": "image", "source": {"type": "base64", "data": data}}
    talk = Transcript(machine, machine.home).say([image, {"type": "text", "text": SENTENCE}])
    side = talk.path.with_suffix("") / "tool-results" / "long.txt"
    side.parent.mkdir(parents=True)
    side.write_text("figures of the merger\n")
    other = Transcript(machine, machine.home).say([image, {"type": "text", "text": "an innocent remark"}])
    cited, innocent = locator(machine.store, SENTENCE), locator(machine.store, "innocent remark")
    Learner(machine).create(f"They said: {SENTENCE}", {"kind": "verified", "evidence_ids": [cited]})
    other.path.unlink()
    report = erase(machine.store, Conversation(talk.session[:8]))
    assert report.shared_blobs > 0
    assert (outcome(machine.store, cited), outcome(machine.store, innocent)) == ("erased", "archived")
    assert holding(machine.store, "merger") == holding(machine.store / "history", talk.session) == []
    talk.say("said after the erasure")
    assert is_found(machine.store, "said after the erasure")
    assert holding(machine.store, "merger") == []
    assert_sound(machine.store)


def test_one_conversation_of_an_export_goes_and_stays_gone_in_the_next_export(machine):
    def conversation(name, text):
        message = {"id": f"{name}-message", "author": {"role": "user"}, "create_time": 1.7e9}
        message["content"] = {"content_type": "text", "parts": [text]}
        mapping = {message["id"]: {"id": message["id"], "message": message, "parent": None, "children": []}}
        return {"title": f"Title{name}", "mapping": mapping, "conversation_id": f"{name}-conversation"}

    export = machine.home / "incoming/chatgpt-share-archive/conversations.json"
    export.parent.mkdir(parents=True)
    both = [conversation("Private", SENTENCE), conversation("Public", "an innocent remark")]
    export.write_text(json.dumps(both))
    innocent = locator(machine.store, "innocent remark")
    erase(machine.store, Conversation("Private-conversation"))
    export.write_text(json.dumps([conversation("Later", "a later remark"), *both]))
    assert is_found(machine.store, "later remark") and outcome(machine.store, innocent) == "verified"
    assert holding(machine.store, "merger", "TitlePrivate") == [] != holding(machine.store, "TitlePublic")


def test_before_a_date_takes_old_messages_and_leaves_the_rest_of_their_conversation(machine):
    Transcript(machine, machine.home).say("ancient walrus", time="2024-01-01T00:00:00Z")
    talk = Transcript(machine, machine.home).say("elderly narwhal", time="2024-06-01T00:00:00Z")
    talk.add({"type": "last-prompt", "lastPrompt": "elderly narwhal"}).say("youthful otter")
    recent = locator(machine.store, "youthful otter")
    erase(machine.store, History(before=datetime(2025, 1, 1, tzinfo=UTC)))
    assert outcome(machine.store, recent) == "verified"
    assert holding(machine.store, "walrus", "narwhal") == []


def test_a_project_loses_its_conversations_and_memory_and_another_keeps_them(machine):
    shop, blog = machine.repository("shop"), machine.repository("blog")
    for folder, word in ((shop, "walrus"), (blog, "otter")):
        Transcript(machine, folder).say(f"talk of the {word}")
        Caller.owner(machine.store, folder).record(f"Decided on the {word}")
    erase(machine.store, WholeProject("shop", machine.home, history_only=True))
    assert {path.split("/")[0] for path in holding(machine.store, "walrus")} <= {"projects", "cache"}
    assert Caller.owner(machine.store, shop).found("walrus")
    Learner(machine).create("Mind the walrus", scope={"kind": "project", "project": str(shop)})
    machine.run("erase", "--project", ".", "--yes", cwd=shop)
    assert is_found(machine.store, "talk of the otter") and Caller.owner(machine.store, blog).found("otter")
    assert holding(machine.store, "walrus") == []
    assert_sound(machine.store)


def test_exclude_offers_to_erase_what_is_archived_already(machine):
    shop = machine.repository("shop")
    Transcript(machine, shop).say("talk of the walrus")
    Transcript(machine, machine.repository("blog")).say("talk of the otter")
    assert is_found(machine.store, "walrus")
    assert "memkit exclude --erase" in machine.run("exclude", shop).stderr
    assert is_found(machine.store, "walrus")
    machine.run("exclude", "--erase", shop, "--yes")
    assert is_found(machine.store, "otter") and holding(machine.store, "walrus") == []


def test_erasing_a_correction_does_not_revive_what_it_corrected(machine):
    team = Caller.owner(machine.store, machine.repository("shop"))
    wrong = team.record("Use the walrus")
    correction = team.correct(wrong, "Use the narwhal")
    erase(machine.store, Event(correction["id"][:8]))
    assert team.read(correction)["state"] == "erased"
    assert "walrus" not in json.dumps(team.brief()) and holding(machine.store, "narwhal") == []
    assert_sound(machine.store)


def test_one_version_of_a_document_goes(machine):
    folder = machine.repository("shop")
    for word, version in (("walrus", "1.0.0"), ("otter", "2.0.0")):
        (folder / "guide.md").write_text(f"# Guide\n\nFeed the {word}.\n")
        machine.run("doc", "add", "guide.md", "--version", version, cwd=folder)
    machine.run("erase", "--document", "guide@1.0.0", "--yes", cwd=folder)
    assert holding(machine.store, "walrus") == []
    assert "otter" in machine.run("show", "guide", cwd=folder).stdout


def test_a_large_erasure_by_a_teammate_only_hides_until_it_is_confirmed(machine):
    folder, remote = machine.repository("shop"), machine.home / "remote"
    theirs, ours = machine.home / "theirs", machine.store
    remote.mkdir()
    teammate = Caller.owner(theirs, folder)
    for number in range(12):
        teammate.record(f"Feed walrus {number}")
    for store in (theirs, ours):
        machine.run("--store", store, "sync", remote, cwd=folder)
    erase(theirs, WholeProject(".", folder))
    for store in (theirs, ours):
        machine.run("--store", store, "sync", remote, cwd=folder)
    assert not Caller.owner(ours, folder).found("walrus") and holding(ours, "walrus")
    assert "Erase 12 blobs" in machine.run("erase", "--confirm", code=2).stdout
    machine.run("erase", "--confirm", "--yes")
    assert holding(ours, "walrus") == []
    assert_sound(ours)


def test_a_mistaken_request_changes_nothing_and_says_why(machine):
    for name in ("abcdef-1", "abcdef-2"):
        Transcript(machine, machine.home, name).say(f"a remark in {name}")
    hits(machine.store, "remark")
    with pytest.raises(UsageError, match="abcdef-1, abcdef-2"):
        erase(machine.store, Conversation("abcdef"))
    assert "one of" in machine.run("erase", "--text", "a remark", "--event", "1", code=2).stderr
    assert "nothing in the store matches" in machine.run("erase", "--text", "absent", "-y", code=1).stderr
    assert machine.json("erase", "--text", "a remark", "--dry-run")["transcripts"][0]["messages"] == 1
    assert len(hits(machine.store, "remark")) == 2


SAMPLES_SAID = [json.loads(line) for line in (SAMPLES / "expected.jsonl").read_text().splitlines()]


@pytest.mark.full
@pytest.mark.parametrize("by", ["locator", "conversation"])
def test_what_real_clients_wrote_is_erased_from_every_record_that_repeats_it(machine, by):
    machine.add_samples()
    machine.run("source", "add", "chatgpt", machine.home / "Downloads")
    said = [sample for sample in SAMPLES_SAID if not sample.get("echo")]
    repeated = [sample for sample in said if re.search("repeat|start of a big", sample.get("note", ""))]
    erased = set()
    for sample in repeated + said[::9]:
        phrase = sample["phrase"]
        while found := [cited for cited, excerpt in hits(machine.store, f'"{phrase}"') if phrase in excerpt]:
            session = inspect(Store(machine.store), InspectRequest(found[0])).target.session_id
            erase(machine.store, Message(found[0]) if by == "locator" else Conversation(session))
            assert outcome(machine.store, found[0]) == "erased"
            erased.add(sample["origin"])
        assert holding(machine.store, phrase) == [], sample
    assert len(erased) > 4
    assert_sound(machine.store)
