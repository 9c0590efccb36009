"""Who may do what over HTTP."""

import json
import resource
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from http.client import HTTPResponse

import pytest

from memkit.store.store import Store
from memkit.tools.team.access.tokens import create_token, revoke_tokens
from support.caps import MIB, caps_on
from support.demo_team import PRINCIPALS, decision, load_registry, token_of
from support.machine import Machine
from support.serving import http_server, request, tool_call

EVENT_ID = str(uuid.UUID(int=1, version=4))
WRITER = token_of("demo-writer")
PING = request(1, "ping")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    host = Machine(tmp_path_factory.mktemp("host"))
    load_registry(host)
    host.tokens = {name: token_of(name) for name in PRINCIPALS} | {"nobody": None, "stranger": "a guess"}
    store = Store(host.store)
    for name, expires_at in [("all-reader", None), ("revoked", None), ("expired", datetime.now(UTC))]:
        host.tokens[name], _ = create_token(store, host.home, name, ["demo"], expires_at=expires_at)
    revoke_tokens(store, "revoked")
    host.tokens["hash-holder"] = json.loads((host.home / "registry/principals.json").read_text())[
        "principals"
    ][0]["token_sha256"]
    with http_server(host, "--allow-host", "Memory.example") as host.server:
        host.server.call(
            WRITER, "record_project_memory", **decision("Queues of demo-app", request_id=EVENT_ID)
        )
        yield host


# Each call is aimed at demo-app, and names no application where it need not.
CALLS = {
    "record_project_memory": decision("Another", application_id="demo-app"),
    "read_project_memory": {"project_id": 1, "request_id": EVENT_ID},
    "get_project_brief": {"project_id": 1},
    "get_project_timeline": {"project_id": 1},
    "search_project_memory": {"project_id": 1, "query": "queues"},
    "get_work_context": {"project": "demo", "application_id": "demo-app"},
    "read_document": {"document_id": "demo-app.notes"},
    "search_knowledge": {"query": "queues"},
    "memkit_recall": {"query": "queues"},
    "memkit_inspect": {"evidence_id": "memkit:pi:" + "0" * 24 + ":0"},
    "memkit_status": {},
    "memkit_sessions": {},
    "memkit_why": {"target": "cart.py:1"},
    "memkit_memory_recall": {"query": "queues"},
    "mooncite_recall": {"query": "queues"},
}
SEES, BLIND = "succeeds and shows demo-app", "succeeds and shows nothing of demo-app"
NO_WRITE, NO_PROJECT = "MEMORY_WRITE_FORBIDDEN", "PROJECT_NOT_AVAILABLE"
NO_APP, NO_DOCUMENT = "APPLICATION_NOT_AVAILABLE", "DOCUMENT_NOT_AVAILABLE"
NO_HISTORY = ["TOOL_NOT_AVAILABLE"] * 7
EXPECTED = {
    "demo-writer": [*[SEES] * 8, *NO_HISTORY],
    "demo-reader": [NO_WRITE, *[SEES] * 7, *NO_HISTORY],
    "all-reader": [NO_WRITE, *[SEES] * 7, *NO_HISTORY],
    "admin-writer": [NO_APP, *[BLIND] * 4, NO_APP, NO_DOCUMENT, BLIND, *NO_HISTORY],
    "other-writer": [*[NO_PROJECT] * 6, NO_DOCUMENT, BLIND, *NO_HISTORY],
    "write-only": [403] * len(CALLS),
    **{name: [401] * len(CALLS) for name in ("nobody", "stranger", "hash-holder", "revoked", "expired")},
}


def outcome(server, token, tool):
    status, _, body = server.post(token, tool_call(1, tool, **CALLS[tool]))
    if status != 200:
        return status
    result = json.loads(body)["result"]
    if result["isError"]:
        assert b"demo-app" not in body
        return result["content"][0]["text"].partition(":")[0]
    return SEES if b"demo-app" in body else BLIND


@pytest.mark.parametrize("caller", EXPECTED)
def test_every_tool_answers_each_kind_of_caller_as_granted(host, caller):
    outcomes = {tool: outcome(host.server, host.tokens[caller], tool) for tool in CALLS}
    assert outcomes == dict(zip(CALLS, EXPECTED[caller], strict=True))


def test_the_table_covers_every_tool_that_is_offered(host):
    listed = json.loads(host.server.post(WRITER, request(1, "tools/list"))[2])["result"]["tools"]
    assert {tool["name"] for tool in listed} == set(list(CALLS)[:8])


def test_what_is_not_granted_looks_like_what_does_not_exist(host):
    def ask(caller, tool, **arguments):
        return host.server.call(token_of(caller), tool, **arguments)

    for tool, key, real, unreal, fixed in [
        ("get_project_brief", "project_id", 2, 3, {}),
        ("get_project_brief", "application_id", "demo-app", "no-app", {"project_id": 1}),
        ("read_project_memory", "request_id", EVENT_ID, str(uuid.uuid4()), {"project_id": 1}),
        ("read_document", "document_id", "other-app.notes", "no.notes", {}),
    ]:
        assert ask("admin-writer", tool, **fixed, **{key: real}) == ask(
            "admin-writer", tool, **fixed, **{key: unreal}
        )
    assert not ask(
        "other-writer", "record_project_memory", **decision("Mine", project_id=2, request_id=EVENT_ID)
    )["isError"]


def test_a_token_works_from_its_creation_to_its_revocation(host):
    token = host.run("token", "create", "brief-lived", "--project", "other").stdout.strip()
    assert host.server.post(token, PING)[0] == 200
    host.run("token", "revoke", "brief-lived")
    status, headers, _ = host.server.post(token, PING)
    assert (status, headers["WWW-Authenticate"].split()[0]) == (401, "Bearer")


def test_health_needs_no_token_and_names_nothing(host):
    status, _, body = host.server.fetch("GET", "/health")
    context = host.server.call(WRITER, "get_work_context", project="demo")["structuredContent"]
    assert (status, json.loads(body) | {"version": ""}) == (
        200,
        {
            "status": "ok",
            "version": "",
            "snapshot_id": context["snapshot_id"],
            "documents": 3,
            "project_memory_enabled": True,
            "semantic_provider": "not-configured",
        },
    )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8775"}, 200),
        ({"Host": "memory.example", "Origin": "https://memory.example"}, 200),
        ({"Host": "rebound.example"}, 421),
        ({"Host": "localhost.rebound.example"}, 421),
        ({"Host": "rebound.example@localhost"}, 421),
        ({"Host": "["}, 421),
        ({"Origin": "https://rebound.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_known_hosts_and_origins_are_served(host, headers, status):
    assert host.server.post(WRITER, PING, headers)[0] == status
    assert host.server.fetch("GET", "/health", headers=headers)[0] == status


@pytest.fixture
def capped_server(host):
    files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files[0], 1024), files[1]))
    with http_server(host) as server, caps_on(server.process):
        yield server
    resource.setrlimit(resource.RLIMIT_NOFILE, files)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def send_ping(connection, chunk_bytes=0):
    body = json.dumps(PING).ljust(chunk_bytes)
    connection.sendall(
        f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {WRITER}\r\n"
        "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n".encode()
    )


def status_from(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        response.read()
        return response.status


def test_a_body_is_served_up_to_the_limit_and_no_further(capped_server):
    assert capped_server.post(WRITER, json.dumps(PING).encode().ljust(MIB))[0] == 200
    assert capped_server.post(WRITER, b"", {"Content-Length": str(MIB + 1)})[0] == 413
    for size, status in [(MIB, 200), (MIB + 1, 413)]:
        with connect(capped_server) as connection:
            send_ping(connection, size)
            assert status_from(connection) == status


def test_connections_are_served_up_to_the_limit_and_no_further(capped_server):
    with ExitStack() as stack:
        held = [stack.enter_context(connect(capped_server)) for _ in range(899)]
        for status in (200, 503):
            held.append(stack.enter_context(connect(capped_server)))
            send_ping(held[-1])
            assert status_from(held[-1]) == status
        for connection in held[:-2]:
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(1) == b""
    assert capped_server.post(WRITER, PING)[0] == 200


@pytest.mark.full
def test_a_burst_past_the_default_rate_is_all_served(capped_server):
    # 429 needs over 1,000 requests waiting, more than there may be connections.
    with ExitStack() as stack:
        held = [stack.enter_context(connect(capped_server)) for _ in range(900)]
        for connection in held:
            send_ping(connection)
        assert set(map(status_from, held)) == {200}


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[]", b"[" * 100_000, b'{"jsonrpc": "2.0"}'], ids=len)
def test_a_malformed_body_is_a_client_error(host, body):
    assert host.server.post(WRITER, body)[0] == 400


def test_a_hasty_caller_is_slowed_then_refused_and_the_log_stays_empty(host):
    with http_server(host, "--rate", "1") as server, caps_on(server.process), ThreadPoolExecutor(12) as pool:
        sent = [pool.submit(server.post, WRITER, PING) for _ in range(12)]
        assert server.post(token_of("demo-reader"), b"private")[0] == 400
        statuses = [future.result()[0] for future in sent]
        assert set(statuses) == {200, 429}
        assert statuses.count(200) >= 6
        server.process.send_signal(signal.SIGTERM)
        assert (server.process.wait(60), server.process.stderr.read()) == (0, "")


@pytest.mark.parametrize(
    "options",
    [
        ["--http", "--profile", "history"],
        ["--as", "a", "--profile", "all"],
        ["--http", "--as", "a"],
        ["--port", "1"],
    ],
    ids=" ".join,
)
def test_options_that_would_mislead_are_refused(machine, options):
    assert options[0] in machine.run("serve", *options, code=2).stderr


def test_a_port_in_use_is_named(host):
    assert "already in use" in host.run("serve", "--http", "--port", host.server.port, code=1).stderr
