"""What every server that listens on a port needs."""

import os
import socket
from urllib.parse import urlsplit

from memkit.store.errors import MemkitError


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        options = "--port" if host == "127.0.0.1" else "--host or --port"
        raise MemkitError(f"cannot listen on {host} port {port}: {cause}. Change {options}.") from None
    # Accepted connections inherit this; without it each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def host_name(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    return None if "@" in parts.netloc else parts.hostname
