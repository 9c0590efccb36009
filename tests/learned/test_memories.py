"""Writing, finding and deleting learned memories and skill candidates."""

import shutil

import pytest
import zstandard

from memkit.tools.learned.status import learned_status
from support.learned import GLOBAL, UNANCHORED, Learner, guards, parent

SKILL = {"name": "deploy", "description": "How to ship", "instructions": "1. Build\n2. Ship zebrawood"}


def derived(*parents):
    return {"kind": "derived", "parents": list(parents), "evidence_ids": []}


def propose(learner, memory):
    sources = [{"memory_id": memory["memoryId"], "revision": memory["revision"]}]
    return learner.call("write", operation="propose_skill_candidate", sources=sources, artifact=SKILL)[
        "candidate"
    ]


def stored_bytes(machine):
    files = [file.read_bytes() for file in machine.store.rglob("*") if file.is_file()]
    unpack = zstandard.ZstdDecompressor().decompressobj
    return b"".join(unpack().decompress(data) if data[:4] == b"\x28\xb5\x2f\xfd" else data for data in files)


def test_a_revision_replaces_its_predecessor_in_search_and_leaves_it_readable(learner):
    first = learner.create("  Deploys happen on Friday  ")
    second = learner.revise(first, "Deploys happen on Monday")
    assert (second["outcome"], second["revision"], second["scope"]) == ("revised", 2, GLOBAL)
    assert second["provenance"] == {"kind": "unanchored", "basisNote": "a hunch"}
    assert learner.found("friday") == []
    assert learner.found("deploying") == learner.found(first["memoryId"]) == ["Deploys happen on Monday"]
    old = learner.inspect(first, revision=1)
    assert (old["interpretation"], old["isCurrent"], old["currentRevision"]) == (
        "Deploys happen on Friday",
        False,
        2,
    )
    assert old["provenanceOutcome"] == old["provenanceState"] == "not_evidence_backed"


def test_a_stale_write_quotes_what_was_expected_and_what_is(learner):
    memory = learner.create("one")
    learner.revise(memory, "two")
    message = learner.refusal("write", operation="archive", **guards(memory, 7))
    assert "expected revision 1, but the current revision is 2" in message
    assert "expected metadata version 7, but the current metadata version is 1" in message
    assert "Stale" in learner.refusal("delete", kind="memory", **guards(memory))


def test_an_archived_memory_is_hidden_and_frozen_until_it_is_activated(learner):
    memory = learner.create("leases expire")
    archived = learner.call("write", operation="archive", **guards(memory))["lifecycle"]
    assert (archived["state"], archived["metadataVersion"], "archivedAt" in archived) == ("archived", 2, True)
    assert (learner.found("lease"), learner.found("lease", include_archived=True)) == ([], ["leases expire"])
    assert "archived" in learner.refusal("write", operation="reinforce", salience=5, **guards(memory, 2))
    active = learner.call("write", operation="activate", **guards(memory, 2))["lifecycle"]
    assert active.pop("lastActivatedAt")
    assert active == {"state": "active", "metadataVersion": 3, "salience": 0, "reinforcementCount": 0}
    assert learner.found("lease") == ["leases expire"]


def test_salience_lifts_a_memory_but_never_makes_it_match(learner):
    older = learner.create("cache keys hold the locale")
    learner.create("cache keys hold the version")
    assert learner.found("cache keys")[0].endswith("version")
    learner.call("write", operation="reinforce", salience=80, **guards(older))
    assert learner.found("cache keys")[0].endswith("locale")
    assert learner.found("version") == ["cache keys hold the version"]


@pytest.mark.parametrize("query", ["the", "округление", "金额", "roundHalf", 'half" OR ('])
def test_any_kind_of_word_finds_a_memory(learner, query):
    learner.create("the roundHalf helper: ошибка в округлении, 购物车的金额不对")
    [found] = learner.call("recall", query=query)["candidates"]
    assert found["relevance"]["matchedTerms"]


def test_relations_are_one_hop_outgoing_first_and_hide_nothing(learner):
    a, b = learner.create("apples"), learner.create("pears")
    parents = [parent(a, "supersedes"), parent(b)]
    both = learner.call(
        "write",
        operation="consolidate",
        interpretation="fruit",
        parents=parents,
        evidence_ids=[],
        scope=GLOBAL,
    )
    assert (both["outcome"], both["provenance"]["kind"]) == ("consolidated", "derived")
    learner.create("jam", derived(parent(both, "refines")))
    learner.call("write", operation="archive", **guards(b))
    [found] = learner.call("recall", query="fruit", related_limit=8)["candidates"]
    assert [(r["direction"], r["relation"], r["interpretationExcerpt"]) for r in found["related"]] == [
        ("outgoing", "supersedes", "apples"),
        ("incoming", "refines", "jam"),
    ]
    assert learner.found("apples") == ["apples"]


def test_a_project_sees_its_own_memories_and_global_ones(learner, machine):
    shop, blog = ({"kind": "project", "project": str(machine.repository(name))} for name in ("shop", "blog"))
    mine, theirs = learner.create("rule one", scope=shop), learner.create("rule two", scope=blog)
    learner.create("rule three")
    for project in (shop["project"], mine["scope"]["project"]):
        assert sorted(learner.found("rule", project=project)) == ["rule one", "rule three"]
    assert learner.create("child", derived(parent(mine)), None)["scope"] == mine["scope"]
    mixed = {
        "operation": "create",
        "interpretation": "x",
        "provenance": derived(parent(mine), parent(theirs)),
    }
    assert "`scope` is needed" in learner.refusal("write", **mixed)
    assert "every anchor and parent" in learner.refusal("write", **mixed, scope=shop)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"interpretation": " "}, "is empty"),
        ({"interpretation": "я" * 4097}, "8194 bytes"),
        ({"interpretation": "a\x1b[2J"}, "control character"),
        ({"interpretation": "\ud800"}, "control character"),
        ({"surprise": 1}, "unknown field `surprise`"),
        ({"operation": "forget"}, "forget"),
        ({"provenance": {"kind": "verified", "evidence_ids": []}}, "evidence_ids"),
        ({"provenance": {"kind": "verified", "evidence_ids": ["nonsense"]}}, "not an evidence_id"),
        ({"provenance": derived(parent({"memoryId": "x", "revision": 1}))}, "not a memory's id"),
        ({"scope": {"kind": "project", "project": "project:bad"}}, "malformed"),
    ],
)
def test_bad_arguments_are_refused_by_name_and_write_nothing(learner, change, cause):
    arguments = {"operation": "create", "interpretation": "x", "provenance": UNANCHORED, "scope": GLOBAL}
    assert cause in learner.refusal("write", **arguments | change)
    assert not learner.store.space("learned").exists()


def test_a_skill_candidate_is_reviewed_once_and_never_installed(learner):
    memory = learner.create("ship on Monday")
    skill = propose(learner, memory)
    assert (skill["artifact"], skill["review"]) == (SKILL, {"state": "pending_review"})
    review = {"candidate_id": skill["candidateId"], "expected_state": "pending_review", "review_note": "fine"}
    reviewed = learner.call("write", operation="review_skill_candidate", decision="approved", **review)[
        "candidate"
    ]
    assert (reviewed["review"]["state"], reviewed["review"]["note"], reviewed["installed"]) == (
        "approved",
        "fine",
        False,
    )
    assert "approved" in learner.refusal(
        "write", operation="review_skill_candidate", decision="rejected", **review
    )
    assert learner.call("inspect", kind="skill_candidate", candidate_id=skill["candidateId"]) == reviewed
    assert learner.inspect(memory)["skillCandidates"] == [reviewed]


def test_deletion_waits_for_dependants_and_then_leaves_no_byte(learner, machine):
    first = learner.create("quokkaberry one")
    child, skill = learner.create("child", derived(parent(first))), propose(learner, first)
    memory = learner.revise(first, "quokkaberry two", derived(parent(first, "refines")))
    learner.create("bystander")
    blocked = learner.call("delete", kind="memory", **guards(memory))
    assert (blocked["outcome"], blocked["dependencyCount"]) == ("blocked", 2)
    assert blocked["dependencies"] == [
        {"kind": "relation", "memoryId": child["memoryId"], "revision": 1},
        {"kind": "skill_candidate", "candidateId": skill["candidateId"]},
    ]
    assert b"quokkaberry" in stored_bytes(machine)
    learner.call("delete", kind="memory", **guards(child))
    learner.call(
        "delete", kind="skill_candidate", candidate_id=skill["candidateId"], expected_state="pending_review"
    )
    assert learner.call("delete", kind="memory", **guards(memory))["deletedRevisions"] == 2
    assert learner.found("quokkaberry bystander") == ["bystander"]
    assert b"quokkaberry" not in stored_bytes(machine)
    assert b"zebrawood" not in stored_bytes(machine)
    assert "was deleted" in learner.refusal("inspect", kind="revision", memory_id=memory["memoryId"])
    machine.run("fsck")
    assert learner.create("quokkaberry one")["interpretation"] == "quokkaberry one"


def test_revisions_written_to_two_copies_of_a_store_are_both_kept(learner, machine, tmp_path):
    memory = learner.create("base")
    other = Learner(type(machine)(tmp_path / "other"))
    shutil.copytree(machine.store, other.store.path)
    learner.revise(memory, "here")
    other.revise(memory, "there")
    source, target = other.store.space("learned"), learner.store.space("learned")
    [record] = [record for record in source.records() if record.clock > 1]
    with target.write(source.actor_of(record)) as writer:
        writer.put(source.read(record.blobs[0]))
        writer.adopt([record])
    texts = [learner.inspect(memory, revision=n)["interpretation"] for n in (2, 3)]
    assert sorted(texts) == ["here", "there"]
    shutil.rmtree(machine.store / "cache")
    assert learner.found("here there base") == texts[1:]


def test_a_damaged_memory_costs_only_itself_and_can_be_deleted(learner):
    broken = learner.create("topic one")
    space = learner.store.space("learned")
    [record] = space.records()
    learner.create("topic two")
    space.blobs.path(record.blobs[0]).unlink()
    result = learner.call("recall", query="topic")
    assert [found["interpretation"] for found in result["candidates"]] == ["topic two"]
    assert "damaged" in result["warnings"][0]
    assert (
        learner.reply("inspect", kind="revision", memory_id=broken["memoryId"]).result["outcome"]
        == "unavailable"
    )
    learner.call("delete", kind="memory", **guards(broken))
    assert learned_status(learner.store).memories == 1


def test_a_damaged_log_never_passes_for_an_empty_one(learner, machine):
    learner.create("first")
    learner.create("second")
    [file] = learner.store.space("learned").log.files()
    file.path.write_bytes(file.path.read_bytes().replace(b"unanchored", b"xxxxxxxxxx", 1))
    shutil.rmtree(machine.store / "cache")
    assert learner.found("second") == ["second"]
    assert learner.call("recall", query="first")["warnings"] == [learned_status(learner.store).message]
    for path in file.path.parent.iterdir():
        path.write_bytes(b"garbage")
    assert learner.reply("recall", query="second").result["outcome"] == "unavailable"
    assert learned_status(learner.store).error_code == "unavailable"


def test_secrets_are_masked_and_a_rendering_stays_small(learner):
    token = "ghp_" + "a1B2" * 9
    for n in range(4):
        assert token not in str(learner.create(f"{token} note {n} " + "word " * 1600))
    reply = learner.reply("recall", query="note", limit=20)
    assert token not in str(reply)
    assert len(reply.text.encode()) < 20_000
    assert reply.text.count("memkit-memory:") == 4
