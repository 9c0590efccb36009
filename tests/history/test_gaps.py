"""Whatever may hold conversations is either archived, or named wherever memkit says how things stand."""

import json
import sqlite3
from contextlib import closing

import pytest

from support.history import Chat, recalled
from support.transcripts import jsonl
from support.viewer import viewer


def put(path, data=b"{}"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def pi_session(path, folder, text):
    header = {"type": "session", "version": 3, "id": "abcdef-1", "cwd": str(folder)}
    message = {"type": "message", "id": "e1", "parentId": None, "message": {"role": "user", "content": text}}
    put(path, jsonl(header, message))


def database(path, *statements):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(";".join(statements))
    return path


OPENCODE = (
    "CREATE TABLE session (id, directory); CREATE TABLE message (id, session_id, time_created, data)",
    "CREATE TABLE part (id, message_id, session_id, time_created, data)",
    """INSERT INTO session VALUES ('ses_1', '/srv'); INSERT INTO message VALUES ('m', 'ses_1', 1, '{}')""",
    """INSERT INTO part VALUES ('p', 'm', 'ses_1', 1, '{"type": "text", "text": "an avocet"}')""",
)


def test_a_clients_folder_that_moves_behind_a_link_stays_the_same_source(machine):
    chat = Chat(machine).user("an avocet")
    [before] = machine.json("recall", "avocet")["candidates"]
    (machine.home / ".claude").symlink_to((machine.home / ".claude").rename(machine.home / "dotfiles"))
    event = {"hook_event_name": "Stop", "transcript_path": str(chat.user("a bunting").path)}
    machine.run("hook", stdin=json.dumps(event))
    assert machine.json("capture")["archivedFiles"] == 0 and recalled(machine, "bunting")
    assert machine.json("recall", "avocet")["candidates"] == [before]
    assert machine.json("show", before["evidenceId"])["outcome"] == "verified"
    assert machine.json("status")["outcome"] == "ready"
    machine.run("source", "remove", "claude-code", machine.home / "dotfiles/projects")
    assert not recalled(machine, "avocet")
    machine.run("source", "add", "claude-code", machine.home / ".claude/projects")
    assert recalled(machine, "avocet") == ["an avocet"]


def linked_project(machine):
    chat = Chat(machine, "/srv/other", root="elsewhere").user("an avocet")
    (link := machine.home / ".claude/projects/linked").symlink_to(chat.path.parent)
    return link


def dangling_root(machine):
    (machine.home / ".codex").symlink_to(machine.home / "unmounted")
    return machine.home / ".codex/sessions"


def newer_database(machine):
    newer = "CREATE TABLE message_v9 (data); INSERT INTO message_v9 VALUES ('x')"
    return database(machine.home / ".local/share/opencode/opencode.db", *OPENCODE, newer)


GAPS = {
    "linked project": linked_project,
    "dangling root": dangling_root,
    "newer tables": newer_database,
    "unknown database": lambda m: database(
        m.home / ".local/share/opencode/opencode.db", "CREATE TABLE t (a)"
    ),
    "packed": lambda m: put(m.home / ".claude/projects/old.tar.xz"),
    "another client's": lambda m: put(m.home / ".claude/projects/a/b.jsonl", jsonl({"type": "session_meta"})),
    "Cursor": lambda m: put(m.home / ".cursor/projects/a/agent-transcripts/b/b.jsonl").parents[3],
    "VS Code": lambda m: put(m.home / ".config/Code/User/workspaceStorage/a/chatSessions/b.json").parents[2],
    "old OpenCode": lambda m: put(m.home / ".local/share/opencode/storage/session/p/ses_9.json").parents[2],
}


@pytest.mark.parametrize("gap", GAPS)
def test_what_is_passed_over_is_named_and_no_miss_is_conclusive_until_it_is_excluded(machine, gap):
    Chat(machine).user("a bunting")
    path = GAPS[gap](machine)
    shown = str(path.relative_to(machine.home))
    machine.add_program()
    assert shown in machine.run("install", "--yes", "--client", "claude-code").stdout
    assert shown in machine.run("status").stdout
    assert machine.json("status")["outcome"] == "degraded"
    assert machine.json("recall", "corncrake")["outcome"] == "inconclusive"
    if gap != "another client's":
        assert machine.json("recall", "corncrake", "--origin", "pi")["outcome"] == "no_match"
    machine.run("exclude", path)
    assert machine.json("recall", "corncrake")["outcome"] == "no_match"


def test_what_holds_no_unread_conversation_is_no_gap(machine):
    chat = Chat(machine).user("a bunting")
    (chat.path.parent / "memory").symlink_to(put(machine.home / "notes/MEMORY.md").parent)
    (chat.path.parents[1] / "renamed").symlink_to(chat.path.parent)
    put(machine.home / ".config/Code/User/workspaceStorage/a/workspace.json")
    put(machine.home / ".local/share/opencode/storage/session/p/ses_1.json")
    database(machine.home / ".local/share/opencode/opencode.db", *OPENCODE, "CREATE TABLE message_v9 (a)")
    assert machine.json("recall", "corncrake")["outcome"] == "no_match"
    assert machine.json("status")["problems"] == []


def test_the_clients_other_folders_are_found(machine):
    cowork = "Library/Application Support/Claude/local-agent-mode-sessions/a/b/local_1"
    Chat(machine, root=f"{cowork}/.claude/projects").user("flock cowork")
    Chat(machine, root=f"{cowork}/uploads").user("flock upload")
    message = {"id": "m", "type": "user", "content": "flock sandbox"}
    put(machine.home / ".cache/.gemini/tmp/a/chats/session-1.jsonl", jsonl({"projectHash": "a"}, message))
    pi_session(machine.home / ".omp/profiles/work/agent/sessions/-a/1.jsonl", "/a", "flock profile")
    pi_session(machine.home / ".local/share/omp/profiles/home/sessions/-a/2.jsonl", "/a", "flock xdg")
    put(machine.home / ".pi/agent/settings.json", b'{"sessionDir": ".sessions"}')
    for name, folder in (("relative", ".sessions"), ("own", "talks")):
        Chat(machine, project := machine.home / name).user("elsewhere")
        pi_session(project / folder / "1.jsonl", project, f"flock {name}")
    put(project / ".pi/settings.json", b'{"sessionDir": "talks"}')
    machine.run("capture")
    found = machine.json("recall", "flock", "-n", 20)["candidates"]
    words = ["cowork", "own", "profile", "relative", "sandbox", "xdg"]
    assert sorted(hit["excerpt"].split()[1] for hit in found) == words
    assert {machine.json("show", hit["evidenceId"])["outcome"] for hit in found} == {"verified"}
    named = database(machine.home / "data/talks.sqlite", *OPENCODE)
    assert recalled(machine, "avocet", env={"OPENCODE_DB": str(named)})


def test_the_health_page_names_what_is_passed_over(machine):
    Chat(machine).user("a bunting")
    paths = [str(GAPS[gap](machine).relative_to(machine.home)) for gap in ("linked project", "Cursor")]
    with viewer(machine) as running:
        page = running.open("/health").text
    assert all(path in page for path in paths) and "Everything found is archived" not in page
