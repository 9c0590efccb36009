import json
import uuid

import pytest

from memkit.projections.evidence.locator import Locator, record_digest
from memkit.tools.history.cited_by import citing_events
from memkit.tools.team.pins import with_pins
from support.team import Caller, arguments, copy_records, token_holder

SECRET = "gh" + "p_" + "Zx81kQp0aB" * 3 + "Zx81kQ"


def say(machine, folder, text):
    """Write a conversation of one message, and return its file and locator."""
    session = str(uuid.uuid4())
    line = json.dumps(
        {
            "type": "user",
            "uuid": str(uuid.uuid4()),
            "parentUuid": None,
            "sessionId": session,
            "cwd": str(folder),
            "timestamp": "2026-03-14T09:30:00.000Z",
            "message": {"role": "user", "content": text},
        }
    )
    path = machine.home / ".claude/projects/some-project" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(line + "\n")
    return path, str(Locator("claude-code", record_digest(line.encode()), "message.content"))


def evidence(locator):
    return {"source_refs": [{"kind": "evidence", "ref": locator}]}


def stored_bytes(space):
    return b"".join(
        [*map(space.blobs.read, space.blobs.names()), *(record.line for record in space.records())]
    )


def test_only_the_cited_words_are_pinned_and_a_teammate_reads_them(machine, shop, agent):
    path, locator = say(machine, shop, "Private aside. Orders need transactions. Another aside.")
    reply = agent.reply("record_project_memory", **arguments(**evidence(f"{locator}#15-40")))
    event = reply.result["event"]
    [cited] = event["citations"]
    assert (cited["text"], cited["state"], cited["role"]) == ("Orders need transactions.", "verified", "user")
    assert "> Orders need transactions." in reply.text
    assert b"aside" not in stored_bytes(agent.space) and bytes(machine.home) not in stored_bytes(agent.space)
    assert agent.found("transaction") == ["A title"]

    path.unlink()
    assert agent.read(event)["citations"] == [cited | {"state": "archived"}]
    assert "> Orders need transactions." in machine.run("show", event["id"][:13], cwd=shop).stdout
    teammate = Caller.owner(machine.home / "other-store", shop)
    copy_records(agent.space, teammate.space)
    over_http = token_holder(agent.store, {event["project"]: None})
    for reader in (teammate, over_http):
        assert reader.read(event, project_id=event["project"])["citations"] == [cited | {"state": "pinned"}]
    assert teammate.brief() == agent.brief()
    assert "Another aside" in machine.run("show", locator).stdout
    shown = machine.run("--store", teammate.store.path, "show", locator).stdout
    assert "> Orders need transactions." in shown and "aside" not in shown


def test_recall_says_that_a_hit_is_cited_and_whether_that_still_holds(machine, shop, agent):
    _, locator = say(machine, shop, "Orders need transactions.")
    assert citing_events(agent.store, [locator]) == {}
    event = agent.record("Use PostgreSQL", **evidence(f"{locator}#0-6"))
    expected = {
        "eventId": event["id"],
        "projectId": event["project"],
        "title": "Use PostgreSQL",
        "superseded": False,
    }
    assert citing_events(agent.store, [locator, "other"]) == {locator: [expected]}
    agent.correct(event)
    assert machine.json("recall", "transactions")["candidates"][0]["citedBy"] == [
        expected | {"superseded": True}
    ]


def test_another_projects_conversation_is_cited_only_with_a_persons_consent(machine, shop, agent):
    _, locator = say(machine, machine.repository("blog"), "Words of the blog.")
    assert agent.code("record_project_memory", **arguments(**evidence(locator))) == "EVIDENCE_OUTSIDE_PROJECT"
    assert (
        "> Words of the blog."
        in machine.run("record", "Borrowed", "--cite", locator, cwd=shop, code=2).stderr
    )
    assert agent.timeline()["events"] == []
    event = machine.json("record", "Borrowed", "--cite", locator, "--yes", cwd=shop)["event"]
    assert event["citations"][0]["text"] == "Words of the blog."


def test_a_conversation_from_before_the_repository_had_a_remote_is_its_own(machine):
    folder = machine.repository("young")
    _, locator = say(machine, folder, "Early words.")
    machine.run("capture")
    machine.git(folder, "remote", "add", "origin", "git@git.example:acme/young")
    assert Caller.owner(machine.store, folder).record(**evidence(locator))["citations"]


def test_a_citation_that_cannot_be_shared_is_refused(machine, shop, agent):
    _, secret = say(machine, shop, f"Use {SECRET} to push.")
    _, long = say(machine, shop, "word " * 2000)
    for ref, code in [
        (secret, "POSSIBLE_SECRET_REFUSED"),
        (f"{secret}#10-30", "POSSIBLE_SECRET_REFUSED"),
        (long, "INVALID_MEMORY_SOURCE"),
        (f"{long}#5-99999", "INVALID_MEMORY_SOURCE"),
        (f"memkit:codex:{'0' * 24}:payload", "INVALID_MEMORY_SOURCE"),
        ("yesterday's chat", "INVALID_MEMORY_SOURCE"),
    ]:
        assert agent.code("record_project_memory", **arguments(**evidence(ref))) == code
    advice = agent.reply("record_project_memory", **arguments(**evidence(f"{secret}#10-30"))).text
    assert "at characters 4-44 (github-token)" in advice
    assert not agent.space.exists()


def test_a_remote_caller_sends_its_own_pin_and_never_reaches_the_hosts_history(machine, shop, agent):
    _, locator = say(machine, shop, "Words of the host.")
    project = agent.record(**evidence(locator))["project"]
    remote = token_holder(agent.store, {project: None})
    given = arguments(project_id=project, **evidence(locator))
    unknown = given | evidence(f"memkit:codex:{'0' * 24}:payload")
    assert remote.code("record_project_memory", **given) == "INVALID_MEMORY_SOURCE"
    assert remote.reply("record_project_memory", **given) == remote.reply("record_project_memory", **unknown)

    sent = json.loads(json.dumps(with_pins(agent.store, shop, given | {"pins": "made up"})))
    event = remote.call("record_project_memory", **sent)["event"]
    assert (event["branch"], event["citations"][0]["claimed"], event["citations"][0]["state"]) == (
        "main",
        True,
        "pinned",
    )
    assert agent.read(event)["citations"][0]["state"] == "verified"

    def altered(**changes):
        return sent | {"pins": [sent["pins"][0] | changes]}

    misquoted = remote.call("record_project_memory", **altered(text="Other words."))["event"]
    assert agent.read(misquoted)["citations"][0]["state"] == "pinned"
    assert remote.code("record_project_memory", **altered(text=SECRET)) == "POSSIBLE_SECRET_REFUSED"
    for changes in (
        {"text": "x" * 8001},
        {"locator": f"{locator}#0-1"},
        {"role": "a b"},
        {"time": "/home"},
        {"path": "x"},
    ):
        assert remote.code("record_project_memory", **altered(**changes)) == "INVALID_MEMORY_SOURCE"
    assert agent.code("record_project_memory", **sent) == "INVALID_MEMORY_SOURCE"


@pytest.mark.parametrize(
    ("quote", "pinned"),
    [
        ("Orders need", "Orders need"),
        ("orders need real transactions.", "Orders need\n  real transactions."),
        ('"…it\'s settled"', "it’s settled"),
    ],
)
def test_a_quote_pins_those_words_as_they_were_said(machine, shop, agent, quote, pinned):
    path, locator = say(
        machine, shop, "Private aside 🧾. Orders need\n  real transactions. So it’s settled. Bye."
    )
    source = {"kind": "evidence", "ref": locator, "quote": quote}
    given = arguments(source_refs=[source], request_id=str(uuid.uuid4()))
    result = agent.call("record_project_memory", **given)
    [cited] = result["event"]["citations"]
    assert (cited["text"], cited["state"], result["project_name"]) == (pinned, "verified", "shop")
    assert b"aside" not in stored_bytes(agent.space)
    [sent] = with_pins(agent.store, shop, given)["pins"]
    assert (sent["locator"], sent["text"]) == (cited["locator"], pinned)
    path.unlink()
    assert agent.call("record_project_memory", **given)["replayed"]


def test_words_that_were_never_said_cannot_be_quoted(machine, shop, agent):
    _, locator = say(machine, shop, "Orders need transactions.")
    refused = machine.run("record", "Title", "--cite", locator, "--quote", "need no", cwd=shop, code=None)
    assert refused.returncode and "quote" in refused.stderr and not agent.space.exists()
