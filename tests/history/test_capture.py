import base64
import gzip
import io
import os
import random
import shutil
import zipfile

import pytest
import zstandard

from memkit.projections.archive import Archive
from memkit.store.snapshot import read_chunks
from memkit.store.store import Store
from memkit.tools.capture import archiver
from memkit.tools.capture.run import Capture
from support.history import Chat, archive_bytes, recalled, states
from support.machine import MEMKIT, SAMPLES
from support.usage import usage_of

EXPORT = (SAMPLES / "home/Downloads/chatgpt-2025/conversations.json").read_bytes()


def capture(store):
    run = Capture(store)
    run.look()
    return list(run.run())


def archived(store):
    archive = store.shared(Archive)
    return {f.path: b"".join(read_chunks(store.history, archive.chunks(f.key))) for f in archive.files()}


def zipped(name, data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
        archive.writestr("user.json", '{"email": "private"}')
    return buffer.getvalue()


def test_the_first_run_says_what_goes_where_and_takes_the_newest_first(machine):
    chats = [Chat(machine).user("hello") for _ in range(3)]
    for age, chat in enumerate(chats):
        os.utime(chat.path, (1e9 - age, 1e9 - age))
    first = machine.run("capture")
    assert str(machine.store) in first.stderr and str(machine.home / ".claude/projects") in first.stderr
    order = machine.run("log", "--oneline").stdout.splitlines()[::-1]
    assert [chat.session in line for chat, line in zip(chats, order, strict=True)] == [True] * 3
    again = machine.run("capture")
    assert (again.stdout, again.stderr) == ("Nothing new to archive.\n", "")


def test_an_unchanged_file_is_not_opened_even_after_the_cache_is_gone(machine, monkeypatch):
    Chat(machine).user("hello")
    machine.run("capture")
    shutil.rmtree(machine.store / "cache")
    monkeypatch.delattr(archiver, "open_contents")
    assert capture(Store(machine.store)) == []


def test_the_archive_equals_the_file_after_any_series_of_changes(machine, monkeypatch):
    monkeypatch.setattr(archiver, "SNAPSHOT_BYTES_MAX", 100_000)
    rng, chat, store = random.Random(7), Chat(machine).user("start"), Store(machine.store)
    for step in range(40):
        data, at = chat.path.read_bytes(), rng.random()
        line = chat.line("user", rng.randbytes(rng.choice([20, 300_000])).hex())
        cut = max(300, int(len(data) * at))
        changed = rng.choice(
            [
                data + line,
                data + line[:50],
                data[:cut],
                data[:cut] + b"#" + data[cut + 1 :],
                data[:cut] + line + data[cut:],
            ]
        )
        chat.path.write_bytes(changed)
        os.utime(chat.path, (step, step))
        capture(store)
        assert list(archived(store).values()) == [changed]
    shutil.rmtree(machine.store / "cache")
    assert list(archived(store).values()) == [changed]
    machine.run("fsck")


def test_an_interrupted_capture_goes_on_from_its_last_snapshot(machine, monkeypatch):
    monkeypatch.setattr(archiver, "SNAPSHOT_BYTES_MAX", 500_000)
    chat, store, rng = Chat(machine), Store(machine.store), random.Random(1)
    for _ in range(400):
        chat.user(rng.randbytes(5000).hex())
    run, seen = Capture(store), []

    def interrupt(count):
        seen.append(count)
        if sum(seen) > 2_000_000:
            raise KeyboardInterrupt

    run.look()
    with pytest.raises(KeyboardInterrupt):
        list(run.run(interrupt))
    [partial] = archived(store).values()
    assert sum(batch.bytes for batch in capture(store)) == chat.path.stat().st_size - len(partial) > 0
    assert list(archived(store).values()) == [chat.path.read_bytes()]


def test_a_hundred_captured_appends_grow_the_archive_by_under_a_fifth(machine):
    chat, store, rng = Chat(machine), Store(machine.store), random.Random(1)
    words = [rng.randbytes(3).hex() for _ in range(500)]
    chat.write(b"".join(chat.line("user", " ".join(rng.choices(words, k=250))) for _ in range(5000)))
    capture(store)
    before = archive_bytes(machine)
    for number in range(100):
        chat.user(f"line {number}")
        capture(store)
    assert chat.path.stat().st_size > 10_000_000
    assert archive_bytes(machine) < 1.2 * before
    assert list(archived(store).values()) == [chat.path.read_bytes()]


@pytest.mark.parametrize("copies", [20, pytest.param(200, marks=pytest.mark.full)])
def test_a_repeated_image_is_stored_about_once(machine, copies):
    image = base64.b64encode(random.Random(1).randbytes(3_750_000)).decode()
    chat = Chat(machine)
    for number in range(copies):
        chat.user([{"type": "text", "text": "look " * number}, {"type": "image", "source": {"data": image}}])
    capture(Store(machine.store))
    chat.path.unlink()
    assert archive_bytes(machine) < 1.5 * 3_750_000


def test_whole_records_survive_the_damage_seen_in_the_wild(machine):
    chat = Chat(machine)
    line = [
        chat.line("user", f"survivor {name}")
        for name in "bom crlf nul glued1 glued2 spliced LONE last".split()
    ]
    chat.write(
        b"\xef\xbb\xbf" + line[0] + line[1][:-1] + b"\r\n" + b"\0" * 99 + line[2] + line[3][:-1] + line[4]
    )
    chat.write(
        chat.line("user", "lost")[:90] + line[5] + line[6].replace(b"LONE", b"lone \\ud83d") + line[7][:60]
    )
    assert len(recalled(machine, "survivor", "-n", 20)) == 7
    chat.write(line[7][60:])
    hits = machine.json("recall", "survivor", "-n", 20)["candidates"]
    assert [machine.json("show", hit["evidenceId"])["outcome"] for hit in hits] == ["verified"] * 8


def test_bad_files_are_named_and_stop_no_other(machine):
    folder = Chat(machine).user("the good one").path.parent
    exports = machine.home / "incoming/chatgpt-share-archive"
    exports.mkdir(parents=True)
    nested = EXPORT
    for name in ("conversations.json", "a.zip", "b.zip", "c.zip"):
        nested = zipped(name, nested)
    files = {
        folder / "empty.jsonl": (b"", "unrecognised", "empty"),
        folder / "foreign.jsonl": (b"\x89PNG\r\n" * 99, "unrecognised", "not a claude-code transcript"),
        folder / "cut.jsonl.gz": (gzip.compress(EXPORT)[:200], "failed", "truncated"),
        folder / "cut.jsonl.zst": (zstandard.compress(EXPORT)[:200], "failed", "truncated"),
        folder / "bomb.jsonl.zst": (zstandard.compress(bytes(2**26 + 1)), "failed", "over 500 times"),
        exports / "cut.zip": (zipped("conversations.json", EXPORT)[:300], "failed", "truncated zip"),
        exports / "bomb.zip": (zipped("conversations.json", bytes(2**26 + 1)), "failed", "over 500 times"),
        exports / "deep.zip": (nested, "failed", "over 3 deep"),
        exports / "good.zip": (zipped("inner.zip", zipped("conversations.json", EXPORT)), "archived", ""),
    }
    for path, (data, _, _) in files.items():
        path.write_bytes(data)
    os.mkfifo(folder / "pipe.jsonl")
    found, shown = states(machine), machine.run("status").stdout
    for path, (_, state, reason) in files.items():
        assert found[path.name][0] == state and reason in found[path.name][1]
        assert (path.name in shown) == (state != "archived")
    assert found["pipe.jsonl"] == ("unrecognised", "is not a regular file")
    assert recalled(machine, "good one")[0] == "the good one"
    assert "pottery" in recalled(machine, "pottery webshop")[0]
    assert not any(b"private" in data for data in archived(Store(machine.store)).values())


def test_odd_file_names_are_archived_and_verified(machine):
    chat = Chat(machine).user("oddly named")
    chat.path.rename(chat.path.with_name(os.fsdecode(b"caf\xe9 %41\n\x1b.jsonl")))
    [hit] = machine.json("recall", "oddly")["candidates"]
    assert machine.json("show", hit["evidenceId"])["outcome"] == "verified"
    assert "\x1b" not in machine.run("status", "--all").stdout + machine.run("log").stdout


def test_symbolic_links_are_never_followed(machine):
    outside = Chat(machine, root="outside").user("outside words")
    folder = Chat(machine).user("inside words").path.parent
    (folder / "link.jsonl").symlink_to(outside.path)
    (folder.parent / "linked").symlink_to(outside.path.parent)
    (machine.home / "alias").symlink_to(machine.home / "outside")
    assert recalled(machine, "words") == ["inside words"]
    assert "symbolic link" in states(machine)["link.jsonl"][1]
    assert "symbolic link" in machine.run("source", "add", "pi", "alias", code=2).stderr
    assert "overlaps the store" in machine.run("source", "add", "pi", machine.home, code=2).stderr


def test_added_roots_stand_beside_automatic_ones_and_overrides_are_honoured(machine):
    for root in (".claude/projects", "extra", "moved/projects"):
        Chat(machine, root=root).user(f"from {root}")
    assert [machine.json("source", "add", "claude-code", "extra")["added"] for _ in "12"] == [True, False]
    assert recalled(machine, "from", env={"MEMKIT_AUTO_SOURCES": "0"}) == ["from extra"]
    assert len(recalled(machine, "from")) == 2
    assert len(recalled(machine, "from", env={"CLAUDE_CONFIG_DIR": str(machine.home / "moved")})) == 3
    before = machine.json("recall", "from")["candidates"]
    machine.run("source", "add", "claude-code", ".claude/projects")
    assert machine.json("recall", "from")["candidates"] == before
    assert len(machine.json("source", "list")["configured"]) == 2


def test_an_excluded_project_is_archived_by_no_route(machine):
    secret = machine.repository("client", "https://example.invalid/acme/client")
    clone = machine.repository("second", "git@example.invalid:acme/client.git")
    machine.run("exclude", secret)
    main = Chat(machine, secret / "src").user("private main")
    (side := main.path.with_suffix("") / "tool-results/big.txt").parent.mkdir(parents=True)
    side.write_text("private side file")
    Chat(machine, clone).user("private clone")
    Chat(machine, secret, root="extra").user("private in an added root")
    machine.run("source", "add", "claude-code", "extra")
    Chat(machine, secret).write(b'{"type":"queue-operation","content":"private, with no cwd yet"}\n')
    wanderer = Chat(machine).user("public start")
    machine.run("capture")
    wanderer.user("private detour", cwd=str(secret)).user("private thought on returning")
    assert recalled(machine, "private") == []
    assert {state for state, _ in states(machine).values()} == {"excluded"}
    assert not any(b"private" in data for data in archived(Store(machine.store)).values())
    assert str(secret) in machine.run("exclude").stdout
    machine.run("exclude", "--remove", secret)
    assert len(recalled(machine, "private", "-n", 20)) == 6


@pytest.mark.full
def test_a_50_mb_line_and_a_2_gb_file_are_archived_in_under_400_mb(machine):
    chat, rng = Chat(machine).user("first words"), random.Random(1)
    chat.user(rng.randbytes(25_000_000).hex())
    noise = b"".join(
        b'{"type":"cost-state","note":"%s"}\n' % rng.randbytes(2000).hex().encode() for _ in range(2500)
    )
    for number in range(200):
        chat.write(noise).user(f"between {number}")
    chat.user("last words")
    peak_mb, size = usage_of(machine, MEMKIT, "capture").peak_mb, chat.path.stat().st_size
    chat.path.unlink()
    assert peak_mb < 400
    assert machine.json("status")["archivedBytes"] == size > 2_000_000_000
    assert sorted(recalled(machine, "words")) == ["first words", "last words"]


def test_status_counts_records_of_unknown_kinds_that_hold_words(machine):
    chat = Chat(machine).user("hello there")
    assert "Unknown" not in machine.run("status").stdout
    spoken = b'{"type": "voice-note", "said": "please feed the walrus before you go home tonight"}\n'
    chat.write(spoken * 2 + b'{"type": "heartbeat", "count": 3}\n').assistant("still read")
    status = machine.json("status")
    assert status["unknownKinds"] == [{"origin": "claude-code", "kind": "voice-note", "count": 2}]
    assert (status["outcome"], status["errors"], status["evidenceSpans"]) == ("ready", 0, 2)
    assert (
        "2 records with text, archived but not searched: claude-code voice-note 2"
        in machine.run("status").stdout
    )
