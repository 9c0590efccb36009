"""One HTTP exchange: no redirect, retry or proxy, and bounds on its time and size."""

import http.client
import re
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from io import BufferedIOBase

from memkit.store.errors import MemkitError
from memkit.tools.faces.bridge.config import Endpoint

MESSAGE_BYTES_MAX = 16 * 1024 * 1024
TIMEOUT_S = 120


class BadReply(MemkitError):
    """Its text is the bridge's own, so it is safe to pass on; a server's body never is."""


@contextmanager
def exchange(
    endpoint: Endpoint, method: str, headers: Mapping[str, str], body: bytes | None, timeout_s: float
) -> Iterator[HTTPResponse]:
    """Each has a connection of its own: reusing one that the server had closed would need a retry."""
    connect = http.client.HTTPSConnection if endpoint.is_tls else http.client.HTTPConnection
    connection = connect(endpoint.host, endpoint.port, timeout=timeout_s)
    fixed = {
        "Authorization": f"Bearer {endpoint.token}".encode(),
        "Accept": b"application/json, text/event-stream",
        "Content-Type": b"application/json",
        "Connection": b"close",
    }
    try:
        connection.connect()
        with _deadline(connection.sock, timeout_s):
            connection.request(method, "/mcp", body, {**headers, **fixed})
            with connection.getresponse() as response:
                if not 200 <= response.status < 300:
                    raise BadReply(f"HTTP {response.status}")
                yield response
    finally:
        connection.close()


@contextmanager
def _deadline(stream: socket.socket, timeout_s: float) -> Iterator[None]:
    """A socket's own timeout covers one read, which a server that drips bytes never reaches."""
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        with suppress(OSError):
            duplicate.shutdown(socket.SHUT_RDWR)

    with socket.fromfd(stream.fileno(), stream.family, stream.type) as duplicate:
        timer = threading.Timer(timeout_s, expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        except Exception:
            if expired.is_set():
                raise TimeoutError from None
            raise
        finally:
            timer.cancel()


def bodies(response: HTTPResponse) -> Iterator[bytes]:
    """Each message of a reply, as it arrives."""
    media_type = response.headers.get_content_type()
    if media_type == "text/event-stream":
        yield from events(response)
    elif media_type == "application/json":
        body = response.read(MESSAGE_BYTES_MAX + 1)
        _check_size(len(body))
        yield body
    else:
        raise BadReply(f"HTTP {response.status} with neither JSON nor an event stream")


def events(stream: BufferedIOBase) -> Iterator[bytes]:
    """The data of each server-sent event."""
    data = bytearray()
    for line in _lines(stream):
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if field == b"data":
            data += (b"\n" if data else b"") + value.removeprefix(b" ")
            _check_size(len(data))
        elif not line:
            if data.strip():
                yield bytes(data)
            data.clear()
    if data.strip():
        yield bytes(data)


def _lines(stream: BufferedIOBase) -> Iterator[bytes]:
    """A line ends with CR, LF or both."""
    pending, after_return = bytearray(), False
    while block := stream.read1(65536):
        *ended, rest = re.split(rb"\r\n?|\n", block.removeprefix(b"\n") if after_return else block)
        after_return = block.endswith(b"\r")
        for piece in ended:
            yield bytes(pending + piece)
            pending.clear()
        pending += rest
        _check_size(len(pending) - len(b"data: "))
    yield bytes(pending)


def _check_size(byte_count: int) -> None:
    if byte_count > MESSAGE_BYTES_MAX:
        raise BadReply("a reply over 16 MiB")
