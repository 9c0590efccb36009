"""Records whose hashes hold and whose content is wrong, as a faulty release or a remote could write."""

import json
import random
from contextlib import suppress

import msgspec
import pytest

from memkit.store import event
from memkit.store.blobs import hash_of
from memkit.store.errors import Damaged
from memkit.tools.team.document_files import sha256_of
from support.fixture_store import DRIVERS, open_copy, put, rewrite, tour
from support.history import Chat

ODD_TEXT = "x" + "".join(DRIVERS) + "y"
VALUES = [None, True, 0, -1, 7, 2**31, 2**62 - 1, 2**63, 1.5, [], [None], [[]], {}, {"": {}}]
VALUES += [
    "",
    " ",
    ODD_TEXT,
    "\0",
    "../../x",
    "é" * 3000,
    "0" * 64,
    "9999-99-99",
    "0000-01-01T00:00:00+00:00",
]
TIMES = ["0000-00-00T00:00:00Z", "9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z", "2026-03-01T........Z"]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def spoil(value, choose):
    """Mostly with a value of the same type, which gets past the decoder to the code behind it."""
    if found := list(places(value)):
        holder, key = choose.choice(found)
        alike = [other for other in VALUES if type(other) is type(holder[key])]
        if choose.random() < 0.1:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(choose.choice(alike if choose.random() < 0.8 else VALUES)))


def edited_blob(space, name, edit):
    with suppress(Damaged, ValueError):
        value = json.loads(space.read(name))
        edit(value)
        return put(space, json.dumps(value).encode())
    return name


def vouch_for(space, fields):
    """Mend the hashes inside a record too, as its writer would have."""
    with suppress(Damaged, msgspec.ValidationError, IndexError, TypeError, ValueError):
        if fields["kind"] == "event":
            header, body = msgspec.convert(fields["data"], event.Header), fields["blobs"][0]
            payload = event.payload_of(header, space.read_as(body, event.Body))
            fields["data"]["payload_hash"] = event.canonical_hash(payload)
        elif fields["kind"] == "document":
            digest = sha256_of(space.read(fields["blobs"][1]).decode())
            fields["blobs"][0] = edited_blob(
                space, fields["blobs"][0], lambda item: dict.update(item, sha256=digest)
            )


def spoil_record(space, fields, choose):
    blobs, way = fields["blobs"], choose.random()
    index = choose.choice([0, 0, len(blobs) - 1])
    if way < 0.4 and blobs:
        blobs[index] = edited_blob(space, blobs[index], lambda value: spoil(value, choose))
    elif way < 0.45 and blobs:
        blobs[index] = put(space, choose.choice([b"", b"null", b"[]", b"{}", b"\xff\xfe", b"[" * 5000]))
    elif way < 0.55:
        fields["blobs"] = choose.choice([[], blobs[:1], blobs * 2, blobs[::-1], [hash_of(b"absent")]])
    elif way < 0.6:
        fields["time"] = choose.choice(TIMES)
    elif way < 0.65:
        fields["actor"] = edited_blob(space, fields["actor"], lambda value: spoil(value, choose))
    else:
        spoil(fields["data"], choose)
    vouch_for(space, fields)


def driving(outputs):
    return [(name, output) for name, _, output in outputs if any(driver in output for driver in DRIVERS)]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 12))])
def test_no_record_crashes_a_verb_tool_or_page(machine, seed):
    desk, choose = open_copy(machine), random.Random(seed)
    rewrite(
        machine.store, lambda space, fields: choose.random() < 0.4 and spoil_record(space, fields, choose)
    )
    assert driving(tour(machine, desk)) == []


@pytest.mark.parametrize(
    "data", [{"lengths": [2**61]}, {"kept": 2**61}, {"lengths": [[]]}, {"modified_ms": 2**63}]
)
def test_a_snapshot_of_an_impossible_size_is_damage_and_costs_no_time(machine, data):
    desk = open_copy(machine)
    rewrite(machine.store, lambda space, fields: fields["kind"] == "snapshot" and fields["data"].update(data))
    assert not machine.json("recall", "orders")["candidates"]
    assert "malformed_record" in {problem["code"] for problem in desk.json("fsck", code=1)["damage"]}


def test_records_that_lack_their_blobs_are_still_listed(machine):
    desk = open_copy(machine)
    count = len(desk.json("log", "--all"))
    rewrite(machine.store, lambda space, fields: fields.update(blobs=[]))
    assert len(desk.json("log", "--all")) == count


def test_no_stored_text_drives_a_terminal(machine):
    texts = """person client conversation title summary details ref branch text role name repository path root
        member folder identity client_id interpretation note description instructions
        source_repository""".split()

    def taint(value):
        for holder, key in places(value):
            if key in texts and isinstance(holder[key], str):
                holder[key] += f" {ODD_TEXT}"

    def change(space, fields):
        fields["actor"] = edited_blob(space, fields["actor"], taint)
        if fields["kind"] == "document":
            fields["blobs"][1] = put(space, space.read(fields["blobs"][1]) + ODD_TEXT.encode())
        if fields["blobs"] and not space.erasures().touches(fields["blobs"][0]):
            count = 1 if fields["kind"] in ("snapshot", "document") else len(fields["blobs"])
            fields["blobs"][:count] = [edited_blob(space, name, taint) for name in fields["blobs"][:count]]
            vouch_for(space, fields)

    desk = open_copy(machine)
    rewrite(machine.store, change)
    chat = Chat(machine, f"/src/{ODD_TEXT}", f"session {ODD_TEXT}")
    chat.user(f"More orders {ODD_TEXT}", uuid=ODD_TEXT).tool(f"orders {ODD_TEXT}", ODD_TEXT)
    chat.write(json.dumps({"type": "summary", "summary": ODD_TEXT, "leafUuid": chat.last}).encode() + b"\n")
    chat.write(b"not a record\n").path.with_name(f"{ODD_TEXT}.jsonl").write_text(f"{ODD_TEXT}\n")
    outputs = list(tour(machine, desk))
    outputs.append(("recall", True, "".join(desk.run("recall", "more orders")[1:])))
    for hit in desk.json("recall", "more orders")["candidates"]:
        for args in (
            ["show", hit["evidenceId"]],
            ["show", hit["sessionId"]],
            ["erase", "-n", hit["evidenceId"]],
        ):
            outputs.append((args[0], True, "".join(desk.run(*args, code=None)[1:])))
    assert driving(outputs) == []
    escaped = {name.split()[0] for name, _, output in outputs if "[2J" in output}
    # Recall shows a text as it was seen, which is without its codes.
    assert escaped >= {"log", "show", "brief", "search", "status", "doc", "erase", "hook"}
