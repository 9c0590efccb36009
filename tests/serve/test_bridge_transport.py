"""The bridge against a scripted server that misbehaves as real ones and their proxies do."""

import io
import json
import os
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hypothesis import given, settings
from hypothesis import strategies as st

from memkit.store.errors import MemkitError
from memkit.tools.faces.bridge.config import Endpoint, read_config
from memkit.tools.faces.bridge.exchange import MESSAGE_BYTES_MAX, events
from memkit.tools.faces.bridge.relay import Relay
from support.caps import caps_on
from support.serving import bridge_config, piped, request

TOKEN = "not-for-logs"
JSON, SSE = ({"Content-Type": kind} for kind in ("application/json", "text/event-stream; charset=utf-8"))


def result(message, value=None):
    return json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "result": value or {}}).encode()


class Script(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.headers, body))
        status, headers, content = self.server.answer(json.loads(body or "{}"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [content] if isinstance(content, bytes) else content:
            self.wfile.write(piece)

    do_DELETE = do_GET = do_POST

    def log_message(self, *_):
        pass


class Scripted(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """The bridge hangs up on some replies."""


@pytest.fixture
def server():
    with Scripted(("127.0.0.1", 0), Script) as scripted:
        scripted.seen, scripted.answer = [], lambda message: (200, JSON, result(message))
        threading.Thread(target=scripted.serve_forever, args=(0.01,)).start()
        yield scripted
        scripted.shutdown()


def relay(server, *lines, timeout_s=30):
    encoded = [line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines]
    output, endpoint = io.BytesIO(), Endpoint(False, "127.0.0.1", server.server_port, TOKEN)
    Relay(endpoint, output, lambda message: message, timeout_s).run(io.BytesIO(b"\n".join(encoded)))
    return [json.loads(line) for line in output.getvalue().splitlines()]


def test_a_session_is_carried_from_the_handshake_and_deleted_at_the_end(machine, server):
    def answer(message):
        if "id" not in message:
            return 202, {}, b""
        return 200, JSON | {"Mcp-Session-Id": "s-1"}, result(message, {"protocolVersion": "2025-06-18"})

    server.answer = answer
    config = bridge_config(machine, f"http://127.0.0.1:{server.server_port}/mcp", TOKEN)
    call = '{"jsonrpc": "2.0", "id": "é", "method": "ping", "params": {"n": 1.10}}'.encode()
    messages = [request(1, "initialize"), {"jsonrpc": "2.0", "method": "notifications/initialized"}]
    lines = "\n".join([*map(json.dumps, messages), call.decode()])
    done = machine.run("bridge", "--config", config, stdin=lines)

    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == [1, "é"]
    sent = [(verb, head["Mcp-Session-Id"], head["MCP-Protocol-Version"]) for verb, head, _ in server.seen]
    assert sent == [
        ("POST", None, None),
        *[(verb, "s-1", "2025-06-18") for verb in ("POST", "POST", "DELETE")],
    ]
    assert {head["Authorization"] for _, head, _ in server.seen} == {f"Bearer {TOKEN}"}
    assert server.seen[2][2] == call


def test_invisible_characters_from_an_older_server_are_escaped(server):
    server.answer = lambda message: (200, JSON, result(message, {"title": "Use tabs\U000e0073 ⚠\ufe0f"}))
    [reply] = relay(server, request("a\u200b", "ping"))
    assert (reply["id"], reply["result"]) == ("a\u200b", {"title": "Use tabs\\u{e0073} ⚠\ufe0f"})


def test_sixteen_calls_run_at_once_and_the_next_is_turned_away(machine, server):
    released = threading.Event()
    server.answer = lambda message: released.wait(60) and (200, JSON, result(message))
    config = bridge_config(machine, f"http://127.0.0.1:{server.server_port}/mcp", TOKEN)
    with piped(machine, "bridge", "--config", config) as bridge, caps_on(bridge.process):
        for number in range(17):
            bridge.send(request(number, "ping"))
        refused = bridge.receive()
        assert (refused["id"], refused["error"]["code"]) == (16, -32000)
        released.set()
        assert sorted(bridge.receive()["id"] for _ in range(16)) == list(range(16))
        assert "result" in bridge.ask(request(17, "ping"))
    assert len(server.seen) == 17


def test_a_message_passes_either_way_up_to_its_bound_and_no_further(machine, server):
    config = bridge_config(machine, f"http://127.0.0.1:{server.server_port}/mcp", TOKEN)
    ping, bound = json.dumps(request(1, "ping")).encode(), 16 * 1024 * 1024
    with piped(machine, "bridge", "--config", config) as bridge, caps_on(bridge.process):
        refusal = bridge.ask(ping.ljust(bound + 1))["error"]
        assert (refusal["code"], "16 MiB" in refusal["message"], server.seen) == (-32600, True, [])
        server.answer = lambda message: (200, JSON, result(message).ljust(bound + 1))
        refusal = bridge.ask(ping)["error"]
        assert (refusal["code"], "16 MiB" in refusal["message"]) == (-32000, True)
        server.answer = lambda message: (200, JSON, result(message).ljust(bound))
        assert bridge.ask(ping.ljust(bound))["result"] == {}


def test_https_needs_a_certificate_that_is_trusted(machine, server):
    certificate = machine.home / "localhost.pem"
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1)
    draft = draft.not_valid_before(now - timedelta(1)).not_valid_after(now + timedelta(1))
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    certificate.write_bytes(
        draft.sign(key, SHA256()).public_bytes(Encoding.PEM)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    config = bridge_config(machine, f"https://localhost:{server.server_port}/mcp", TOKEN)

    def ping(**env):
        return json.loads(
            machine.run("bridge", "--config", config, stdin=json.dumps(request(1, "ping")), env=env).stdout
        )

    assert "SSLCertVerificationError" in ping()["error"]["message"]
    assert server.seen == []
    assert ping(SSL_CERT_FILE=str(certificate))["result"] == {}


def test_an_event_stream_is_passed_on_up_to_its_answer(server):
    stream = (
        b": comment\r\n\r\nevent: message\r"
        b'data: {"jsonrpc": "2.0",\rdata:"method": "notifications/progress"}\r\r'
        b'id: 1\ndata:\n\ndata: {"jsonrpc": "2.0", "id": 7,\r\ndata: "result": {"a": "b"}}\r\n\r\n'
    )
    server.answer = lambda _: (200, SSE, stream)
    progress, answer = relay(server, request(7, "ping"))
    assert (progress["method"], answer["result"]) == ("notifications/progress", {"a": "b"})


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ((500, JSON, b'{"private": 1}'), "HTTP 500"),
        ((307, {"Location": "/private"}, b""), "HTTP 307"),
        ((202, {}, b""), "HTTP 202"),
        ((200, {"Content-Type": "text/html"}, b"private"), "HTTP 200"),
        ((200, JSON, b"private"), "JSONDecodeError"),
        ((200, JSON, b'{"id": 2, "result": "private"}'), "no answer"),
        ((200, SSE, b": private\n\n"), "no answer"),
        ((200, JSON, [b" " * MESSAGE_BYTES_MAX, b"1"]), "16 MiB"),
        ((200, SSE, [b"data: ", b"1" * MESSAGE_BYTES_MAX, b"1"]), "16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_named_without_the_body_and_never_retried(server, reply, named):
    server.answer = lambda _: reply
    [answer] = relay(server, request(1, "ping"))
    assert (answer["id"], answer["error"]["code"]) == (1, -32000)
    assert named in answer["error"]["message"]
    assert "private" not in json.dumps(answer)
    assert len(server.seen) == 1


def test_a_server_that_drips_for_ever_is_given_up_on(server):
    def drip():
        while True:
            time.sleep(0.02)
            yield b": still here\n"

    server.answer = lambda _: (200, SSE, drip())
    [answer] = relay(server, request(1, "ping"), timeout_s=0.3)
    assert "TimeoutError" in answer["error"]["message"]


def test_bad_lines_are_answered_and_the_bridge_goes_on(server):
    bad = [
        b"{",
        b"\xff",
        b"[" * 100_000,
        b'{"id": NaN}',
        b"[]",
        b'[{"jsonrpc": "2.0", "id": 2, "method": "ping"}]',
        b'{"id": {}}',
        b"x" * (MESSAGE_BYTES_MAX + 1),
    ]
    *refusals, answer = relay(server, *bad, b"", b"\r", request(1, "ping"))
    assert [refusal["error"]["code"] for refusal in refusals] == [-32700] * 4 + [-32600] * 4
    assert answer["result"] == {}
    assert len(server.seen) == 1


KEYS = "id method params result name _meta protocolVersion io.modelcontextprotocol/protocolVersion".split()
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(KEYS),
            inner | st.sampled_from(["initialize", "tools/call", "a\r\nb: c", 1]),
        )
    ),
    max_leaves=8,
)
payloads = st.binary(max_size=40) | values.map(lambda value: json.dumps(value).encode())


def test_whatever_either_side_sends_the_last_request_gets_one_answer(server):
    @settings(max_examples=120, derandomize=True, deadline=None, database=None)
    @given(st.lists(payloads, max_size=3), st.sampled_from([JSON, SSE]), payloads)
    def check(lines, headers, body):
        server.answer = lambda _: (200, headers, body if headers is JSON else b"data: " + body)
        replies = relay(server, *lines, request("last", "ping"))
        assert [reply.get("id") for reply in replies].count("last") == 1

    check()


class Trickle(io.BytesIO):
    def read1(self, _):
        return self.read(1)


@settings(max_examples=200, derandomize=True, database=None)
@given(
    st.lists(st.sampled_from([b"data:", b"data: ", b":", b"x", b"\r", b"\n", b"\r\n", b" "])).map(b"".join)
)
def test_events_do_not_depend_on_how_the_stream_is_split(stream):
    assert list(events(Trickle(stream))) == list(events(io.BytesIO(stream)))


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1/mcp",
        "http://localhost:8775/mcp",
        "http://memory.example:8775/mcp",
        "https://127.0.0.1:8775/mcp",
        "https://user@memory.example/mcp",
        "https://memory.example/mcp/",
        "https://memory.example/mcp?",
        "https://memory.example/mcp#a",
        "https://memory.example:99999/mcp",
        "ftp://memory.example/mcp",
    ],
)
def test_an_address_outside_the_two_forms_is_refused(machine, url):
    with pytest.raises(MemkitError, match="https://HOST/mcp"):
        read_config(bridge_config(machine, url, TOKEN))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_by_any_editor_is_read(machine, encoding):
    path = bridge_config(machine, "https://Memory.example/mcp", TOKEN)
    path.write_text(path.read_text() + "\r\n", encoding)
    assert read_config(path) == Endpoint(True, "memory.example", 443, TOKEN)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.chmod(0o640), "chmod 600"),
        (lambda path: os.link(path, path.with_name("twin")), "hard links"),
        (lambda path: path.symlink_to(path.rename(path.with_name("real"))), "symbolic link"),
        (lambda path: path.unlink() or os.mkfifo(path, 0o600), "not a regular file"),
        (lambda path: path.write_text(path.read_text().replace(TOKEN, "")), "token"),
        (lambda path: path.write_text(path.read_text()[:-1]), "must be JSON"),
    ],
)
def test_an_unsafe_config_is_refused_without_showing_the_token(machine, spoil, cause):
    path = bridge_config(machine, "http://127.0.0.1:8775/mcp", TOKEN)
    spoil(path)
    with pytest.raises(MemkitError, match=cause) as refusal:
        read_config(path)
    assert TOKEN not in str(refusal.value)


def test_another_users_config_is_refused(machine, monkeypatch):
    path = bridge_config(machine, "http://127.0.0.1:8775/mcp", TOKEN)
    monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    with pytest.raises(MemkitError, match="another user"):
        read_config(path)
