"""The bridge's client.json: where the server is, and the token."""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

import msgspec

from memkit.store.errors import MemkitError
from memkit.tools.common.settings import decode_saved_text

_FILE_BYTES_MAX = 64 * 1024
_URL = re.compile(
    r"(?i:(https?)://([a-z0-9_.-]{1,253}|\[[0-9a-f:.]{2,45}\]))(?::([0-9]{1,5}))?/mcp", re.ASCII
)


class Endpoint(NamedTuple):
    is_tls: bool
    host: str
    port: int
    token: str


class _File(msgspec.Struct):
    url: str
    token: str


def read_config(path: Path) -> Endpoint:
    """No message quotes the file, since any part of it may be the token."""
    try:
        config = msgspec.json.decode(decode_saved_text(_read_private(path), path), type=_File)
    except (msgspec.DecodeError, RecursionError) as error:
        raise MemkitError(f'{path} must be JSON like {{"url": "…", "token": "…"}}: {error}.') from None
    token = config.token.strip()
    if not token or not token.isprintable():
        raise MemkitError(f"the token in {path} is empty or holds a control character. Paste it again.")
    found = _URL.fullmatch(config.url.strip())
    if found:
        is_tls, host, port = found[1].lower() == "https", found[2].lower(), int(found[3] or 443)
        # Plain HTTP would show the token to the network.
        if 0 < port < 65536 and (host != "127.0.0.1" if is_tls else host == "127.0.0.1" and found[3]):
            return Endpoint(is_tls, host.strip("[]"), port, token)
    raise MemkitError(
        f"the url in {path} must be http://127.0.0.1:PORT/mcp, or https://HOST/mcp for any other host, "
        "with no user, query or fragment."
    )


def _read_private(path: Path) -> bytes:
    if path.is_symlink():
        raise MemkitError(f"{path} is a symbolic link. Give --config the file itself.")
    # Checked through the open descriptor, so that what is read is what was checked.
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise MemkitError(f"{path} is not a regular file.")
        if status.st_uid != os.geteuid():
            raise MemkitError(f"{path} belongs to another user. Make your own copy.")
        if status.st_nlink != 1:
            raise MemkitError(f"{path} has other hard links. Replace it with a copy.")
        if status.st_mode & 0o077:
            raise MemkitError(f"{path} holds a token, but others have access to it. Run: chmod 600 {path}")
        if status.st_size > _FILE_BYTES_MAX:
            raise MemkitError(f"{path} is over 64 KiB, so it is not a bridge's configuration.")
        return os.read(descriptor, _FILE_BYTES_MAX)
    finally:
        os.close(descriptor)
