"""A remote seen through its key. Sync uses it like any other, and what lies there is only ciphertext."""

import os
import re
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV

from memkit.store.blobs import is_hash
from memkit.store.sync.keys import NONCE_BYTES, Key
from memkit.store.sync.remote import SEALED_FOLDER, Remote

_ADDED_BYTES = NONCE_BYTES + 16
_SEALED_NAME = re.compile(r"[0-9a-f]{96}")
# Given for an object that fails its seal. It is no zstd frame, so it is refused like any damaged object.
_REFUSED = b"\0"


class SealedRemote:
    """Names are hashes under AES-SIV: the same on every machine, and a listing can be read back."""

    def __init__(self, plain: Remote, key: Key) -> None:
        self._plain, self._top = plain, f"{SEALED_FOLDER}/{key.id}"
        self._names, self._contents = AESSIV(key.derive("names", 64)), AESGCM(key.derive("contents", 32))
        self.concurrency = plain.concurrency

    def path_of(self, key: str) -> str:
        """Where an object lies on the remote. Any other file is under its own name."""
        folder, _, name = key.rpartition("/")
        if is_hash(name):
            name = self._names.encrypt(bytes.fromhex(name), [folder.encode()]).hex()
        return f"{self._top}/{folder}/{name}"

    def names(self, folder: str) -> list[str]:
        # A bare hash was not put there by a holder of the key, and must not pass for one that was.
        listed = (name for name in self._plain.names(f"{self._top}/{folder}") if not is_hash(name))
        return [self._hash_named(folder, name) or name for name in listed]

    def size(self, key: str) -> int | None:
        size = self._plain.size(self.path_of(key))
        return size and max(1, size - _ADDED_BYTES)

    def get(self, key: str, bytes_max: int) -> bytes | None:
        sealed = self._plain.get(self.path_of(key), bytes_max + _ADDED_BYTES)
        if not sealed:
            return sealed
        folder, _, name = key.rpartition("/")
        # A sync service names its copy of an object after the original.
        if original := _SEALED_NAME.search(name):
            key = f"{folder}/{self._hash_named(folder, original[0])}"
        with suppress(InvalidTag, ValueError):
            content = memoryview(sealed)[NONCE_BYTES:]
            return self._contents.decrypt(sealed[:NONCE_BYTES], content, key.encode(errors="replace"))
        return _REFUSED

    def put(self, key: str, data: bytes) -> None:
        """A head stays empty: it is only a name."""
        nonce = os.urandom(NONCE_BYTES)
        self._plain.put(self.path_of(key), data and nonce + self._contents.encrypt(nonce, data, key.encode()))

    def delete(self, key: str) -> None:
        self._plain.delete(self.path_of(key))

    def flush(self, folder: str) -> None:
        self._plain.flush(f"{self._top}/{folder}")

    def search(self, prefix: str) -> None:
        """Copies that a service keeps elsewhere are ciphertext, and are not looked for."""

    def _hash_named(self, folder: str, name: str) -> str | None:
        with suppress(InvalidTag):
            if _SEALED_NAME.fullmatch(name):
                return self._names.decrypt(bytes.fromhex(name), [folder.encode()]).hex()
        return None
