"""Limits tried just past their bounds, by a real process with capped memory and time."""

import gzip
import io
import json
import random
import zipfile

import pytest
import zstandard

from memkit.projections.formats.model import RECORD_BYTES_MAX
from memkit.store.blobs import BLOB_BYTES_MAX
from memkit.store.logfile import LINE_BYTES_MAX
from memkit.store.store import Store
from memkit.tools.capture.content import ZIP_NESTING_MAX
from memkit.tools.capture.watch import DEPTH_MAX
from support.caps import MEMORY_BYTES_MAX, MIB, capped, caps_on
from support.history import Chat, archive_bytes, recalled, states
from support.machine import MEMKIT
from support.serving import piped
from support.usage import usage_of
from support.viewer import viewer


def sources(number):
    return [word for index in range(number) for word in ("--source", f"ci:{index}")]


@pytest.mark.parametrize(
    ("bound", "arguments"),
    [
        (160, lambda n: ["record", "t" * n]),
        (1000, lambda n: ["record", "Title", "-m", "s" * n]),
        (8000, lambda n: ["record", "Title", "--details", "d" * n]),
        (8, lambda n: ["record", "Title", *sources(n)]),
        (500, lambda n: ["record", "Title", "--source", "ci:" + "r" * n]),
        (120, lambda n: ["token", "create", "n" * n]),
        (2000, lambda n: ["recall", "q" * n]),
    ],
    ids=["title", "summary", "details", "sources", "ref", "token", "query"],
)
def test_an_argument_is_taken_at_its_bound_and_refused_past_it(machine, bound, arguments):
    machine.git(machine.home, "init")
    machine.git(machine.home, "commit", "--allow-empty", "-m", "Start")
    code, output = capped(machine, *arguments(bound + 1))
    assert code and str(bound) in output.replace(",", ""), output
    assert not any(space.exists() for space in Store(machine.store).spaces())
    assert capped(machine, *arguments(bound))[0] == 0


@pytest.mark.parametrize(
    ("name", "bound", "arguments"),
    [
        ("guide.md", 512_000, ["doc", "add", "guide.md"]),
        ("registry/projects.json", 16 * MIB, ["registry", "load", "registry"]),
        ("principals.json", 4 * MIB, ["registry", "load", "registry", "--principals", "principals.json"]),
        ("bridge.json", 64 * 1024, ["bridge", "--config", "bridge.json"]),
    ],
    ids=["document", "registry", "principals", "bridge"],
)
def test_a_file_past_its_bound_is_refused_without_being_loaded(machine, name, bound, arguments):
    if "registry" in arguments:
        machine.run("registry", "example", "registry")
    path = machine.home / name
    path.touch(0o600)
    path.write_bytes(b" " * (bound + 1))
    code, just_past = capped(machine, *arguments)
    assert code and any(word in just_past for word in ("bytes", "KiB", "MiB", "large")), just_past
    with path.open("r+b") as file:
        file.truncate(2 * MEMORY_BYTES_MAX)
    assert capped(machine, *arguments) == (code, just_past)


@pytest.mark.full
def test_transcripts_past_a_bound_are_named_and_cost_only_themselves(machine):
    chat = Chat(machine)
    chat.user("x" * (RECORD_BYTES_MAX + 1)).write(b'{"a":' * 100_000 + b"\n").user("The kettle is broken.")
    Chat(machine, "/deep", root=".claude/projects" + "/d" * DEPTH_MAX).user("Too deep.")
    Chat(machine, "/long").user("A kettle with a long id.", sessionId="s" * 257, uuid="u" * 257)
    exports = machine.home / "incoming/chatgpt-share-archive"
    exports.mkdir(parents=True)
    packed, name = b"[]", "conversations.json"
    for _ in range(ZIP_NESTING_MAX + 1):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr(name, packed)
        packed, name = buffer.getvalue(), "conversations.zip"
    (exports / "nested.zip").write_bytes(packed)
    bomb = machine.home / ".omp/agent/archive/sessions/project/bomb.jsonl.gz"
    bomb.parent.mkdir(parents=True)
    header = json.dumps({"type": "session", "version": 3, "id": "bomb", "cwd": "/src"}).encode() + b"\n"
    bomb.write_bytes(gzip.compress(header) + gzip.compress(bytes(16 * MIB)) * 128)
    capped(machine, "capture")
    found = states(machine)
    assert all(found[name][1] for name in (chat.path.name, "nested.zip", "bomb.jsonl.gz", "-deep")), found
    assert len(recalled(machine, "kettle")) == 2


def test_a_log_line_or_a_blob_past_its_bound_costs_only_itself(machine):
    machine.run("record", "Before")
    [space] = [space for space in Store(machine.store).spaces() if space.name.startswith("projects")]
    [file] = [file for file in space.log.files() if not file.label.endswith("-rules")]
    with file.path.open("ab") as log:
        log.write(b"x" * (LINE_BYTES_MAX + 1))
    assert capped(machine, "record", "After")[0] == 0
    body = space.blobs.path(next(file.records()).record.blobs[0])
    body.write_bytes(zstandard.compress(bytes(BLOB_BYTES_MAX + 1)))
    assert "After" in capped(machine, "brief")[1]
    code, output = capped(machine, "fsck")
    assert code == 1 and "no record" in output and body.name in output


def test_a_text_to_erase_is_refused_past_either_bound(machine):
    machine.run("record", "Title")
    assert [capped(machine, "erase", "-n", "--text", "z" * n)[0] == 2 for n in (3, 20_000, 20_001)] == [
        True,
        False,
        True,
    ]


def test_erasure_reaches_as_far_as_stated_and_no_further(machine):
    def nested(levels):
        text = f'level "{levels}" deep'
        for _ in range(levels - 1):
            text = json.dumps({"inner": text})
        return text

    quotes = {size: f"quote{size} ".ljust(size, "q") for size in (23, 24, 2000, 2001)}
    chat = Chat(machine, session="abcdef12-0000-4000-8000-000000000001")
    for quote in quotes.values():
        chat.user(quote)
    for levels in (5, 6):
        chat.tool(nested(levels))
    locators = {
        size: machine.json("recall", f"quote{size}")["candidates"][0]["evidenceId"] for size in quotes
    }
    for quote in quotes.values():
        chat.user(f"{'Someone else wrote these words. ' * 200}{quote}, they said.")
    machine.run("capture")

    def messages_reached(locator):
        report, _ = json.JSONDecoder().raw_decode(capped(machine, "erase", "-n", "--json", locator)[1])
        return report["transcripts"][0]["messages"]

    assert {size: messages_reached(locators[size]) for size in quotes} == {23: 1, 24: 2, 2000: 2, 2001: 1}
    found = [
        "abcdef12" in capped(machine, "erase", "-n", "--json", "--text", f'level "{n}" deep')[1]
        for n in (5, 6)
    ]
    assert found == [True, False]
    code, output = capped(machine, "erase", "-n", "--conversation", "abcde")
    assert code == 2 and "too little of an id" in output
    assert capped(machine, "erase", "-n", "--conversation", "abcdef")[0] == 0


@pytest.mark.full
def test_an_erasure_with_too_much_to_remember_is_refused_and_changes_nothing(machine):
    chat = Chat(machine)
    # Each string costs 68 bytes of marks: 64.2 MiB in all.
    for line in range(99):
        chat.user("A list.", strings=[f"zqzq {line:02} {number:04}" for number in range(10_000)])
    assert capped(machine, "capture")[0] == 0
    before = archive_bytes(machine)
    code, output = capped(machine, "erase", "--yes", "--text", "zqzq")
    assert code and "in parts" in output, output
    assert archive_bytes(machine) == before


def test_a_word_is_found_up_to_its_bound_and_a_longer_one_hides_no_neighbour(machine):
    chat, words = Chat(machine), {}
    for say, letters in [(chat.user, "mж"), (chat.tool, "tф")]:
        for letter in letters:
            for size in (129, 130):
                words[word := letter * (128 // len(letter.encode())) + "x" * (size - 128)] = size
                say(f"before {word} after")
    assert capped(machine, "capture")[0] == 0
    with piped(machine, "serve") as server, caps_on(server.process):
        server.initialize()

        def hits(query):
            result = server.call("memkit_recall", query=query, limit=20)["structuredContent"]
            return [hit["excerpt"] for hit in result["candidates"]]

        found = {word: any(f" {word} " in excerpt for excerpt in hits(word)) for word in words}
        assert found == {word: size == 129 for word, size in words.items()}
        assert len(hits("after")) == len(words)


def test_cited_words_are_taken_at_their_bound_and_refused_past_it(machine):
    shop = machine.repository("shop")
    Chat(machine, shop).user("kettle ".ljust(8001, "ж"))
    locator = machine.json("recall", "kettle")["candidates"][0]["evidenceId"]
    code, output = capped(machine, "record", "Title", "--cite", locator, cwd=shop)
    assert code and "8,000" in output and "quote" in output, output
    assert capped(machine, "record", "Title", "--cite", f"{locator}#0-8000", cwd=shop)[0] == 0
    assert len(machine.json("brief", cwd=shop)["recent_events"]) == 1


def test_a_hook_takes_input_up_to_its_bound_and_names_what_is_past_it(machine):
    chat = Chat(machine).user("The kettle is broken.")
    opening = json.dumps({"hook_event_name": "Stop", "transcript_path": str(chat.path)})[:-1].encode()
    for size in (64 * MIB + 1, 65 * MIB):
        with piped(machine, "hook") as hook, caps_on(hook.process):
            # A hook that stopped reading would break this pipe.
            hook.process.stdin.write(opening.ljust(size - 1) + b"}")
            hook.process.stdin.close()
            assert hook.process.wait() == 0
    assert (machine.home.parent / "piped.log").read_text().count("over 64 MiB") == 2
    assert not machine.store.exists()
    code, output = capped(machine, "hook", stdin=opening.ljust(64 * MIB - 1) + b"}")
    assert code == 0 and "standard input" not in output, output


def test_the_viewer_searches_the_start_of_a_long_query(machine):
    Chat(machine).user("The 電 is broken.")
    machine.run("capture")
    with viewer(machine) as running, caps_on(running.process):
        pages = [running.open("/search", q="電".rjust(n, ".")) for n in (500, 501, 30_000)]
    assert ["is broken" in page.text for page in pages] == [True, False, False]


@pytest.mark.full
def test_a_conversation_of_an_export_is_read_up_to_its_bound_and_named_past_it(machine):
    def conversation(name, size):
        texts = [f"The {name} kettle.", *["filler words " * 80_000] * (size // MIB)]
        messages = [{"uuid": f"{name}{n}", "sender": "human", "text": text} for n, text in enumerate(texts)]
        return json.dumps({"uuid": name, "chat_messages": messages})[:-1].ljust(size - 1) + "}"

    sizes = {"fitting": 128 * MIB, "oversized": 128 * MIB + 1, "small": 0}
    export = machine.home / "incoming/chatgpt-share-archive/conversations.json"
    export.parent.mkdir(parents=True)
    export.write_text(f"[{','.join(conversation(*item) for item in sizes.items())}]")
    capped(machine, "capture")
    assert "128 MiB" in states(machine)[export.name][1]
    assert sorted(recalled(machine, "kettle")) == ["The fitting kettle.", "The small kettle."]


@pytest.mark.full
def test_a_message_of_cjk_text_near_the_bound_of_a_line_is_searchable(machine):
    characters = random.Random(0).choices([chr(code) for code in range(0x4E00, 0x5E00)], k=5_000_000)
    Chat(machine).user("".join(characters) + "電話")
    assert usage_of(machine, MEMKIT, "capture").peak_mb < 400
    code, output = capped(machine, "recall", "電話", "--json")
    assert code == 0 and "電話" in json.JSONDecoder().raw_decode(output)[0]["candidates"][0]["excerpt"]
