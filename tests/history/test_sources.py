"""Roots that hold more, or less, than their origin says; and files that fail."""

import errno
import gzip
import json
import os
import shutil
import zipfile

import pytest

from memkit.store.store import Store
from memkit.tools.admin.status import status
from support.history import Chat, recalled, states
from support.machine import SAMPLES
from support.released import released
from support.transcripts import jsonl

KEY = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"


def origins(machine):
    return {origin for origin, files in machine.json("status")["sourceFilesByOrigin"].items() if files}


def test_removing_a_root_hides_every_origin_that_it_held(machine):
    shutil.copytree(SAMPLES / "home/Downloads", machine.home / "exports")
    for verb, shown in (("add", True), ("remove", False), ("add", True)):
        machine.run("source", verb, "chatgpt", "exports")
        assert origins(machine) == ({"chatgpt", "claude-ai"} if shown else set())
    assert not machine.json("source", "remove", "codex", "exports")["removed"]


def test_a_copied_home_gives_each_origin_only_its_own_files(machine):
    shutil.copytree(SAMPLES / "home", machine.home / "old")
    machine.run("source", "add", "claude-code", "old")
    rollouts = [state for name, state in states(machine).items() if name.startswith("rollout-")]
    assert {state for state, _ in rollouts} == {"unrecognised"}
    assert sum("source add codex" in reason for _, reason in rollouts) > 5
    machine.run("source", "add", "codex", "old")
    assert {state for name, (state, _) in states(machine).items() if name.startswith("rollout-")} == {
        "archived"
    }
    assert recalled(machine, '"loyalty tier is one small table"', "--origin", "codex")


def test_a_root_that_vanishes_is_reported_and_stays_searchable(machine):
    chat = Chat(machine).user("kept words")
    assert machine.json("status")["outcome"] == "ready"
    shutil.rmtree(chat.path.parents[1])
    report = machine.json("status")
    assert (report["outcome"], report["coverage"]) == ("degraded", "complete")
    assert report["errorGroups"] == [
        {"origin": "claude-code", "reason": "source_root_unavailable", "count": 1, "fatalCount": 0}
    ]
    assert recalled(machine, "kept") == ["kept words"]


def test_a_file_or_folder_that_may_not_be_read_is_tried_again(machine, monkeypatch):
    closed_file, closed_folder = Chat(machine).user("one"), Chat(machine, "/src/other").user("two")
    Chat(machine).user("three")

    def refusing(real, name):
        def call(path, *args, **options):
            if str(path).endswith(name):
                raise PermissionError(errno.EACCES, "Permission denied")
            return real(path, *args, **options)

        return call

    store = Store(machine.store)
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing(os.open, closed_file.path.name))
        patch.setattr(os, "scandir", refusing(os.scandir, closed_folder.path.parent.name))
        report = status(store)
    reasons = [group.reason for group in report.error_groups]
    assert reasons == ["source_discovery_failure", "source_read_or_parse_failure"]
    assert report.evidence_spans == 1
    report = status(store)
    assert (report.outcome, report.evidence_spans) == ("ready", 3)


def test_a_transcript_saved_as_an_array_makes_a_miss_inconclusive_until_it_is_converted(machine):
    Chat(machine).user("other")
    chat = Chat(machine)
    line = chat.line("user", "wrapped words")
    chat.write(b"[" + line.strip() + b"]")
    assert machine.json("recall", "wrapped")["outcome"] == "inconclusive"
    assert "JSON array" in states(machine)[chat.path.name][1]
    chat.path.write_bytes(line)
    assert recalled(machine, "wrapped") == ["wrapped words"]
    assert machine.json("status")["outcome"] == "ready"


def test_an_excluded_transcript_stays_out_when_packed_or_moved_and_so_do_its_side_files(machine):
    chat = Chat(machine).user("private words")
    machine.run("exclude", chat.path)
    (side := chat.path.with_suffix("") / "tool-results/a.txt").parent.mkdir(parents=True)
    side.write_text("private output")
    (moved := chat.path.parents[1] / "elsewhere" / f"{chat.path.name}.gz").parent.mkdir()
    moved.write_bytes(gzip.compress(chat.path.read_bytes()))
    assert [state for state, _ in states(machine).values()] == ["excluded"] * 3


def test_a_project_excluded_by_name_is_archived_from_no_client(machine):
    machine.add_samples()
    machine.run("exclude", "shop")
    files = machine.json("status")["files"]
    for origin in ("gemini", "opencode", "pi"):
        assert {f["state"] for f in files if f["origin"] == origin and not f.get("isRoutine")} == {"excluded"}
    assert not recalled(machine, "the", "--project", "/home/dev/src/shop")


def test_a_secret_is_masked_in_titles_paths_and_the_query(machine):
    folder = machine.home / "incoming/chatgpt-share-archive" / KEY
    folder.mkdir(parents=True)
    message = {
        "id": "m",
        "author": {"role": "user"},
        "content": {"content_type": "text", "parts": [f"use {KEY}"]},
    }
    export = [{"id": "talk-one", "title": f"Rotate {KEY}", "mapping": {"m": {"message": message}}}]
    (folder / "conversations.json").write_bytes(jsonl(export))
    (folder / "conversations-1.json").touch()
    answer = machine.json("recall", f"use {KEY}")
    shown = [
        answer,
        machine.json("recall", KEY, "--session", "unknown", code=2),
        machine.json("show", answer["candidates"][0]["evidenceId"]),
        machine.json("show", "talk-one"),
        machine.json("status")["problems"],
    ]
    assert answer["outcome"] == "matches" and all(shown)
    assert KEY[4:].lower() not in json.dumps(shown).lower()


def test_a_transcript_that_opens_like_another_clients_is_still_read(machine):
    Chat(machine).write(jsonl({"type": "session", "id": "new"})).user("own words")
    assert recalled(machine, "own") == ["own words"]


def test_odd_characters_in_settings_and_file_names_break_nothing(machine):
    chat = Chat(machine).user("still here")
    chat.path.with_name("a\x1b[2J\nNext: b.jsonl").touch()
    (settings := machine.home / ".pi/agent/settings.json").parent.mkdir(parents=True)
    settings.write_text(json.dumps({"sessionDir": "/a\0b"}))
    setting, problem = machine.json("status")["problems"]
    assert "sessionDir that is not a path" in setting["reason"]
    assert problem["path"].endswith("a\\u{1b}[2J\\u{a}Next: b.jsonl")
    (sources := machine.home / ".config/memkit/sources.json").parent.mkdir(parents=True, exist_ok=True)
    sources.write_text(json.dumps({"sources": [{"origin": "pi", "root": "/a\0b"}]}))
    assert "needs an absolute path" in machine.json("status")["error"]


@pytest.mark.parametrize("name", ["export (1).ZIP", "conversations.json"])
def test_an_export_is_added_without_the_folder_that_it_lies_in(machine, name):
    export = machine.home / "Downloads" / name
    export.parent.mkdir()
    sample = SAMPLES / "home/Downloads/claude-export/conversations.json"
    if name.endswith(".json"):
        shutil.copy(sample, export)
    else:
        with zipfile.ZipFile(export, "w") as archive:
            archive.write(sample, "data/conversations.json")
    (export.parent / "taxes.zip").write_bytes(b"not for memkit")
    assert machine.json("source", "add", "claude-ai", export)["source"]["root"] == str(export)
    assert not machine.json("source", "add", "claude-ai", export)["added"]
    [hit] = machine.json("recall", '"breakage was two percent"')["candidates"]
    assert machine.json("show", hit["evidenceId"])["outcome"] == "verified"
    assert states(machine) == {name: ("archived", "")}
    assert f"found    {export}" in machine.run("source", "list").stdout
    assert released(machine).json("recall", "breakage")["candidates"]
    export.unlink()
    assert machine.json("status")["outcome"] == "ready"
    assert machine.json("show", hit["evidenceId"])["outcome"] == "archived"
    machine.run("source", "remove", "claude-ai", export)
    assert machine.json("recall", "breakage", code=None)["candidates"] == []


def test_a_zip_that_is_no_export_is_refused_with_the_cause(machine):
    cut, photos = machine.home / "cut.zip", machine.home / "photos.zip"
    with zipfile.ZipFile(photos, "w") as archive:
        archive.writestr("cat.jpg", "meow")
    cut.write_bytes(photos.read_bytes()[:40])
    for origin, file, cause in [
        ("chatgpt", cut, "damaged or truncated"),
        ("chatgpt", photos, "holds no conversations"),
        ("chatgpt", machine.home / "absent.zip", "Check the path"),
        ("codex", photos, "is not a folder"),
    ]:
        assert cause in machine.run("source", "add", origin, file, code=2).stderr
    assert machine.json("source", "list")["configured"] == []
