"""`restore` puts archived conversations back, and harms nothing on the way."""

import gzip
import json
import os
import shutil
import time

import pytest
import zstandard

from memkit.store.blobs import hash_of
from memkit.store.record import Actor
from memkit.store.snapshot import Snapshot, Source, add_snapshot
from memkit.store.store import Store
from memkit.tools.admin.restore.write import RestoreRequest, restore
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from support.history import add_gemini_subagent
from support.machine import SAMPLES

CLAUDE = "11111111-1111-4111-8111-111111111111"
SHOP = ".claude/projects/-home-dev-src-shop"
CLIENT_FOLDERS = (".claude", ".codex", ".pi", ".omp", ".gemini")


@pytest.fixture
def captured(machine):
    machine.add_samples()
    for path in machine.home.rglob("*.jsonl"):
        os.utime(path, (path.stat().st_mtime - 40 * 86400,) * 2)
    machine.run("capture")
    return machine


def delete_transcripts(machine):
    for name in CLIENT_FOLDERS:
        shutil.rmtree(machine.home / name, ignore_errors=True)


def restored_files(machine):
    paths = (path for name in CLIENT_FOLDERS for path in (machine.home / name).rglob("*") if path.is_file())
    return {str(path.relative_to(machine.home)): path.read_bytes() for path in paths}


def samples(*patterns):
    paths = [path for pattern in patterns for path in (SAMPLES / "home").glob(pattern) if path.is_file()]
    return {str(path.relative_to(SAMPLES / "home")): path.read_bytes() for path in paths}


def test_every_clients_conversation_comes_back_byte_for_byte_with_what_it_needs(captured):
    cases = [
        (CLAUDE, "claude --resume", samples(f"{SHOP}/{CLAUDE}.jsonl", f"{SHOP}/{CLAUDE}/tool-results/*")),
        (
            "54a08472",
            "claude --resume 54a08472-e0fd",
            samples(f"{SHOP}/54a*.jsonl", f"{SHOP}/54a*/*/*.jsonl"),
        ),
        ("01a2ac76-cb60", "codex resume 01a2ac76-cb60-76a0-a913-b3d25e3fed2f", samples(".codex/**/*-cb60-*")),
        # A fork only points into its parent.
        ("01a2ac76-dbe7", "codex resume", samples(".codex/**/*-dbe7-*", ".codex/**/*-a06c-*")),
        ("01a2ac78-4769", "pi --session", samples(".pi/**/*-4769-*")),
        ("01a2ac77-6b4b", "omp --resume", samples(".omp/**/*-6b4b-*", ".omp/**/*-6b4b-*/*")),
        ("61c6db26-92bb", "gemini --resume 61c6db26-92bb-4484", samples(".gemini/**/*.jsonl")),
    ]
    for session, command, expected in cases:
        delete_transcripts(captured)
        assert (
            f"cd /home/dev/src/shop && {command}"
            in restore(Store(captured.store), RestoreRequest(session)).command
        )
        assert restored_files(captured) == expected
        assert all(time.time() - (captured.home / name).stat().st_mtime < 3600 for name in expected)


def test_files_that_a_client_moved_aside_or_compressed_return_to_where_it_resumes_them(captured):
    delete_transcripts(captured)
    for session in ("01a2ac76-e589", "01a2ac78-7ecf", "01a2ac78-a56a"):
        restore(Store(captured.store), RestoreRequest(session))
    [(moved, plain)] = samples(".codex/archived_sessions/*").items()
    [(zst, packed)] = samples(".codex/**/*.zst").items()
    [(gz, zipped)] = samples(".omp/**/*.gz").items()
    assert restored_files(captured) == {
        moved.replace("archived_sessions", "sessions/2026/12/25"): plain,
        zst.removesuffix(".zst"): zstandard.ZstdDecompressor().stream_reader(packed).read(),
        gz.replace("archive/", "").removesuffix(".gz"): gzip.decompress(zipped),
    }


def test_a_store_from_another_machine_restores_into_this_ones_client(captured):
    session = captured.json("recall", "the", "--session", CLAUDE)["candidates"][0]["evidenceId"]
    elsewhere = captured.home / "new-claude"
    captured.run("restore", session, env={"CLAUDE_CONFIG_DIR": str(elsewhere)})
    name = f"projects/-home-dev-src-shop/{CLAUDE}.jsonl"
    assert (elsewhere / name).read_bytes() == (captured.home / ".claude" / name).read_bytes()


def test_a_different_file_is_never_overwritten_and_a_longer_one_is_left(captured):
    transcript, side_folder = captured.home / SHOP / f"{CLAUDE}.jsonl", captured.home / SHOP / CLAUDE
    original = transcript.read_bytes()
    shutil.rmtree(side_folder)
    transcript.write_bytes(b"something else\n")
    assert "differs from the archived copy" in captured.run("restore", CLAUDE, code=1).stderr
    assert transcript.read_bytes() == b"something else\n"
    assert not side_folder.exists()

    transcript.write_bytes(original + b"{}\n")
    assert [file["state"] for file in captured.json("restore", CLAUDE)["files"]] == ["restored", "present"]
    assert transcript.read_bytes() == original + b"{}\n"
    assert "codex unarchive" in captured.run("restore", "01a2ac76-e589", code=1).stderr


def test_an_unknown_or_ambiguous_id_is_explained(captured):
    assert "fits" in captured.run("restore", "01a2ac76", code=2).stderr
    assert "no archived conversation" in captured.run("restore", "ffffffff", code=2).stderr
    hit = captured.json("recall", "the", "--origin", "opencode")["candidates"][0]
    assert "memkit show" in captured.run("restore", hit["evidenceId"], code=1).stderr


def test_erased_text_is_not_brought_back_and_the_user_is_told(captured):
    captured.run("erase", "--text", "spam folder", "--yes")
    delete_transcripts(captured)
    assert "Text was erased" in captured.run("restore", "61c6db26").stderr
    [content] = restored_files(captured).values()
    assert b"spam folder" not in content and b"land in the ****" in content


def test_damage_restores_nothing(captured):
    delete_transcripts(captured)
    blobs = Store(captured.store).history.blobs
    blobs.path(next(name for name in blobs.names() if b"spam folder" in blobs.read(name))).write_bytes(
        b"junk"
    )
    assert "memkit fsck" in captured.run("restore", "61c6db26", code=1).stderr
    assert restored_files(captured) == {}


@pytest.mark.parametrize(
    "path",
    [
        "../../abcd.jsonl",
        "%2E%2E/%2E%2E/abcd.jsonl",
        "p%2F..%2F..%2F../abcd.jsonl",
        "/abcd.jsonl",
        "link/abcd.jsonl",
    ],
)
def test_a_stored_path_cannot_lead_out_of_the_clients_folder(machine, path):
    root = machine.home / ".claude/projects"
    root.mkdir(parents=True)
    (root / "link").symlink_to(machine.home)
    source = Source("claude-code", str(root), path)
    with Store(machine.store).history.write(Actor()) as writer:
        data = b'{"type":"user","uuid":"u","sessionId":"abcd","message":{"content":"hello"}}\n'
        snapshot = Snapshot(source.key, None, 0, [len(data)], hash_of(data), 0, "whole")
        add_snapshot(writer, source, snapshot, [writer.put(data)])
    assert "othing was restored" in machine.run("restore", "abcd", code=1).stderr
    assert not list(machine.home.parent.rglob("abcd.jsonl"))


def test_a_hit_in_a_subagent_restores_it_with_its_conversation_in_every_client(machine):
    machine.add_samples()
    phrases = {add_gemini_subagent(machine)[1]: "Nine seals lie on the rock"}
    listed = map(json.loads, (SAMPLES / "expected.jsonl").read_bytes().splitlines())
    phrases |= {machine.home / said["file"]: said["phrase"] for said in listed if said.get("subagent")}
    contents = {file: file.read_bytes() for file in phrases}
    machine.run("capture")
    store = Store(machine.store)
    for file, phrase in phrases.items():
        file.unlink()
        for hit in recall(store, RecallRequest(f'"{phrase}"', limit=20)).candidates:
            restored = restore(store, RestoreRequest(hit.evidence_id))
            # Claude Code 1.0 wrote a subagent into its parent's file.
            assert len(restored.files) > 1 or "blog" in str(file)
            assert restored.files[-1].path != str(file) or "blog" in str(file)
        assert file.read_bytes() == contents[file]
    clients = {file.relative_to(machine.home).parts[0] for file in phrases}
    assert clients == {".claude", ".codex", ".omp", ".gemini"}


def test_a_transcript_of_which_nothing_can_be_read_is_still_restored(machine):
    file = machine.home / SHOP / f"{CLAUDE}.jsonl"
    file.parent.mkdir(parents=True)
    file.write_text(content := '{"schema": 9, "frame": "a format that is yet to come"}\n')
    machine.run("capture")
    file.unlink()
    machine.run("restore", CLAUDE[:8])
    assert file.read_text() == content
