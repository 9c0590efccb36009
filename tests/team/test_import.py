import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from memkit.store.errors import Refusal
from memkit.store.event import canonical_hash
from memkit.store.record import Actor
from memkit.tools.team.importing import import_events
from support.machine import OUTER_ENV
from support.team import SOURCES, numbered, titles

RECORDED_AT = "2025-06-01T12:00:00.123400+00:00"


def payload(number, title, **changes):
    hashed = {
        "id": numbered(number),
        "project": 7,
        "application_id": "old-app",
        "event_type": "decision",
        "title": title,
        "summary": 'A "quoted" back\\slash,\na tab\tand \u2028 😀',
        "details": "D",
        "event_status": "confirmed",
        "occurred_at": "2025-06-01T09:00:00+00:00",
        "source_refs": SOURCES,
        "supersedes_id": None,
    } | changes
    return hashed | {"payload_hash": canonical_hash(hashed)}


# The correction sorts before its target, by id and in the file.
PAYLOADS = [
    payload(1, "Café, corrected", event_type="correction", supersedes_id=numbered(2)),
    payload(2, "Café"),
]


def export(payloads):
    rows = [
        {"projects": {"id": 7, "name": "Old shop", "aliases": ["old"]}},
        {"applications": {"project": 7, "id": "old-app", "name": "Old app"}},
        *(
            {"memory_audit": {"event_id": p["id"], "actor": "old-writer", "payload_hash": p["payload_hash"]}}
            for p in payloads
        ),
        *({"project_events": {"canonical_payload": p, "recorded_at": RECORDED_AT}} for p in payloads),
    ]
    return [json.dumps(row, ensure_ascii=False) for row in rows]


def assert_imported(agent):
    for expected in PAYLOADS:
        event = agent.read(expected, project_id="old")
        assert {key: event[key] for key in expected} == expected
        assert (event["actor"], event["recorded_at"]) == ("old-writer", RECORDED_AT)
    assert titles(agent.brief(project_id=7)["decisions"]) == ["Café, corrected"]


def test_an_import_keeps_ids_hashes_times_and_actors_and_can_be_repeated(machine, agent):
    (machine.home / "export.jsonl").write_text("\r\n".join(export(PAYLOADS)), encoding="utf-16")
    assert "Imported 2 events into 1 project" in machine.run("import", "export.jsonl").stdout
    assert_imported(agent)
    written = list(agent.store.project(7).records())
    assert [record.data.get("id") for record in written] == [None, numbered(2), numbered(1)]
    again = machine.json("import", "-", stdin="\n".join(export(PAYLOADS)))
    assert (again["events"], again["already_present"], list(agent.store.project(7).records())) == (
        0,
        2,
        written,
    )

    # A client that lost its acknowledgement before the move retries after it.
    retry = {k: v for k, v in PAYLOADS[1].items() if k not in ("id", "project", "payload_hash")}
    assert agent.call(
        "record_project_memory", **retry, project_id=7, request_id=numbered(2), shared_safe=True
    )["replayed"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "INVALID_IMPORT: The export holds no project"),
        ([*export(PAYLOADS), "(6 rows)"], "INVALID_IMPORT: Line 7"),
        (export([PAYLOADS[1] | {"title": "Tampered"}]), "does not match its payload_hash"),
        (export(PAYLOADS[:1]), "which its project and application lack"),
        (export([PAYLOADS[0], payload(2, "Loop", supersedes_id=numbered(1))]), "cycle"),
        (export([payload(3, "Stray", project=8)]), "which the export lacks"),
        (export([payload(3, "Odd", event_type="idea")]), "MEMORY_STORED_EVENT_INVALID: Line 4"),
        (export([payload(3, "One"), payload(3, "Two")]), "MEMORY_REQUEST_ID_CONFLICT"),
    ],
)
def test_a_faulty_export_is_refused_whole(machine, agent, lines, message):
    with pytest.raises(Refusal, match=message):
        import_events(agent.store, lines, Actor())
    assert not machine.store.exists()


def test_an_import_reports_deleted_rows_and_masks_secrets_that_the_old_check_missed(agent):
    secret = "gh" + "p_" + "Zx81kQp0aB" * 3 + "Zx81kQ"
    lines = export([payload(3, f"Push with {secret}"), payload(4, "Deleted")])[:-1]
    deleted, leaked = import_events(agent.store, lines, Actor()).warnings
    assert numbered(4) in deleted and numbered(3) in leaked
    assert secret not in json.dumps(agent.brief(project_id=7))
    with pytest.raises(Refusal, match="MEMORY_REQUEST_ID_CONFLICT"):
        import_events(agent.store, export([payload(3, "Other")]), Actor())


TABLES = """
CREATE TABLE projects (id integer PRIMARY KEY, name text, aliases jsonb);
CREATE TABLE applications (project integer, id text, name text);
CREATE TABLE memory_audit (event_id uuid, actor text, payload_hash text, recorded_at timestamptz);
CREATE TABLE project_events (
    id uuid PRIMARY KEY, project integer, application_id text, event_type text, title text, summary text,
    details text, event_status text, occurred_at timestamptz, recorded_at timestamptz, source_refs jsonb,
    supersedes_id uuid, payload_hash text, shared_safe boolean, canonical_payload jsonb
);
INSERT INTO projects VALUES (7, 'Old shop', '["old"]');
INSERT INTO applications VALUES (7, 'old-app', 'Old app');
INSERT INTO project_events SELECT * FROM jsonb_populate_recordset(NULL::project_events, :'rows');
INSERT INTO memory_audit SELECT id, 'old-writer', payload_hash, recorded_at FROM project_events;
"""


@pytest.fixture
def psql(machine):
    """Runs psql against a new server, which listens only on a Unix socket in a folder of its own."""
    initdb = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which(
        "initdb", path=OUTER_ENV["PATH"]
    )
    assert initdb, "PostgreSQL is missing: run ci/setup/postgresql"
    # PostgreSQL refuses to run as root, and a socket's path must be short.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args, stdin=""):
            command = [Path(initdb).resolve().with_name(program), *args]
            options = {"cwd": folder, "env": machine.env | {"PGTZ": "Asia/Kolkata"}, "user": user}
            done = subprocess.run(
                command, input=stdin, capture_output=True, encoding="utf-8", timeout=120, **options
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        run("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "data")
        run(
            "pg_ctl",
            "-D",
            "data",
            "-l",
            "log",
            "-o",
            f"-c listen_addresses='' -k {folder}",
            "--wait",
            "start",
        )
        try:
            yield lambda *args, **options: run("psql", "-h", folder, "-d", "postgres", *args, **options)
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")


@pytest.mark.full
def test_the_documented_command_exports_a_real_database(machine, agent, psql):
    rows = [p | {"canonical_payload": p, "recorded_at": RECORDED_AT, "shared_safe": True} for p in PAYLOADS]
    psql("-X", "-v", "ON_ERROR_STOP=1", "-v", f"rows={json.dumps(rows)}", stdin=TABLES)
    exported = psql("-XAt", "-c", machine.run("import", "--sql").stdout)
    assert machine.json("import", "-", stdin=exported) == {
        "projects": [7],
        "events": 2,
        "already_present": 0,
        "warnings": [],
    }
    assert_imported(agent)
