"""The key of a sealed remote: deriving from it, wrapping it in a passphrase, and agreeing on one."""

import hmac
import os
import random
import re
import time
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, get_args

import msgspec

from memkit.store.errors import MemkitError, UsageError
from memkit.store.sync.remote import SEALED_FOLDER, Area, Remote, RemoteError
from memkit.store.sync.run import LOSS

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

FORMAT = 1
PASSPHRASE_CHARACTERS_MIN = 12
NONCE_BYTES = 12
_KEYS, _SETUP = f"{SEALED_FOLDER}/keys", f"{SEALED_FOLDER}/setup"
_KEY_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\Z")
_SETUP_NAME = re.compile(r"([0-9]{1,12})-[0-9a-f]{16}\Z")
_KEY_FILE_BYTES_MAX = 4096
# Each costs a run of Argon2id to try.
_KEY_FILES_MAX = 16
# Setting up takes four requests. A machine that has been at it for longer has died.
_SETUP_S_MAX = 120
_SETUP_TRIES = 5
_MEND = "If that lasts, run `memkit sync --history --repair` on a machine that has joined."


class WrongPassphrase(MemkitError):
    pass


class OtherKey(RemoteError):
    """The remote's key is not the one that this machine has."""


class Key(msgspec.Struct, frozen=True):
    master: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]

    def __repr__(self) -> str:
        return f"Key({self.id})"

    def derive(self, purpose: str, length: int) -> bytes:
        # The ciphers are imported late, since every server reads its settings, and few have a key.
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        return HKDF(SHA256(), length, None, f"memkit {purpose}".encode()).derive(self.master)

    @property
    def id(self) -> str:
        return self.derive("id", 8).hex()


class KeyFile(msgspec.Struct, frozen=True):
    """The remote is not trusted, so the work that it can ask for is bounded."""

    format: int
    salt: Annotated[bytes, msgspec.Meta(min_length=16, max_length=64)]
    iterations: Annotated[int, msgspec.Meta(ge=1, le=16)]
    lanes: Annotated[int, msgspec.Meta(ge=1, le=16)]
    memory_kib: Annotated[int, msgspec.Meta(ge=128, le=1024 * 1024)]
    # A nonce, then the master key under AES-256-GCM.
    sealed: bytes = b""
    # One more with each change of the passphrase.
    generation: Annotated[int, msgspec.Meta(ge=1, lt=2**53)] = 1
    # By this a machine that has the key, but not the passphrase, tells that the file is genuine.
    check: bytes = b""

    def check_under(self, key: Key) -> bytes:
        numbers = (self.format, self.generation, self.iterations, self.lanes, self.memory_kib)
        text = " ".join([*map(str, numbers), self.salt.hex(), self.sealed.hex()])
        return hmac.digest(key.derive("key file", 32), text.encode(), "sha256")

    def is_of(self, key: Key) -> bool:
        return hmac.compare_digest(self.check, self.check_under(key))

    def name_under(self, key: Key) -> str:
        return f"{key.id}-{sha256(self.check).hexdigest()[:16]}"


class Kept(msgspec.Struct):
    """What became of a remote's key files when they were put in order."""

    file: KeyFile
    problems: list[str] = []


class _Version(msgspec.Struct):
    format: int


def wrap(key: Key, passphrase: str, generation: int = 1) -> KeyFile:
    if len(_normal(passphrase).strip()) < PASSPHRASE_CHARACTERS_MIN:
        raise UsageError(
            f"that passphrase is too short. Give at least {PASSPHRASE_CHARACTERS_MIN} characters, best five "
            "or six random words: whoever has the remote's files can try guesses at leisure."
        )
    # The second of the two settings that RFC 9106 recommends.
    file, nonce = KeyFile(FORMAT, os.urandom(16), 3, 4, 64 * 1024), os.urandom(NONCE_BYTES)
    sealed = _cipher(file, passphrase).encrypt(nonce, key.master, key.id.encode())
    file = msgspec.structs.replace(file, sealed=nonce + sealed, generation=generation)
    return msgspec.structs.replace(file, check=file.check_under(key))


def key_in_use(remote: Remote) -> str | None:
    """Its id. A folder that is copied between machines can get two keys, and then the lower one holds."""
    return next((name[:16] for name in _key_files(remote)), None)


def unlock(remote: Remote, passphrase: str) -> tuple[Key, KeyFile]:
    """It only reads."""
    names = _key_files(remote)
    files = [file for name in names if name[:16] == names[0][:16] and (file := _read(remote, name))]
    if not files:
        raise RemoteError(f"the remote's key file is damaged or still arriving. {_MEND}")
    for file in files:
        if key := _unwrap(file, names[0][:16], passphrase):
            if not file.is_of(key):
                raise RemoteError(f"the remote's key file was changed. {_MEND}")
            return key, file
    raise WrongPassphrase("that passphrase does not open the history on this remote. Nothing was changed.")


def keep(remote: Remote, key: Key, known: KeyFile, *, repair: bool = False) -> Kept:
    """Leave the key's latest file on the remote, and no earlier one. If all is well that is one request."""
    names, own = _key_files(remote), known.name_under(key)
    if not names and set_up(remote, key, known):
        return Kept(known, [f"{LOSS} its key file. It was sent again."])
    names = names or _key_files(remote)
    if not names or not names[0].startswith(key.id):
        raise OtherKey(
            "another machine has set this remote up with a key of its own, so nothing was synced. To join "
            "it, run `memkit sync --history` in a terminal and give that machine's passphrase."
        )
    kept, ours = Kept(known), [name for name in names if name.startswith(key.id)]
    if len(ours) < len(names):
        kept.problems.append(
            "another machine set this remote up at the same time, with a key of its own. "
            "Run `memkit sync --history` there."
        )
    if ours == [own] and not repair:
        return kept
    genuine = {name: file for name in ours if (file := _read(remote, name)) and file.is_of(key)}
    kept.file = max([known, *genuine.values()], key=lambda file: (file.generation, file.check))
    if (latest := kept.file.name_under(key)) not in genuine:
        _put(remote, key, kept.file)
        kept.problems.append(f"{LOSS} its latest key file. It was sent again.")
    # One that cannot be read may be a newer one that is still arriving.
    _delete(remote, [name for name in (ours if repair else genuine) if name != latest])
    return kept


def change(remote: Remote, key: Key, file: KeyFile) -> None:
    """It takes the place of the key's other files, and so of their passphrases."""
    earlier = [name for name in _key_files(remote) if name.startswith(key.id)]
    _put(remote, key, file)
    _delete(remote, earlier)


def retire(remote: Remote, key: Key, spaces: Iterable[str]) -> None:
    """Delete a key that gave way to another, and all that was sealed with it."""
    for folder in (f"{SEALED_FOLDER}/{key.id}/{space}/{area}" for space in spaces for area in get_args(Area)):
        for name in remote.names(folder):
            remote.delete(f"{folder}/{name}")
    _delete(remote, [name for name in _key_files(remote) if name.startswith(key.id)])


def set_up(remote: Remote, key: Key, file: KeyFile) -> bool:
    """Give an empty remote this key. False if another machine has given it one meanwhile.

    Not every remote can create a file only if it is absent. So each machine says that it is about to, and
    goes ahead only if it then sees neither another that says so nor a key.
    """
    for attempt in range(_SETUP_TRIES):
        time.sleep(random.uniform(0, 0.4 * attempt))
        own = f"{int(time.time())}-{os.urandom(8).hex()}"
        remote.put(f"{_SETUP}/{own}", b"")
        try:
            # In this order, since the winner puts its key before it takes its notice away.
            is_alone = not any(name != own and _is_recent(name) for name in remote.names(_SETUP))
            if _key_files(remote):
                return False
            if is_alone:
                _put(remote, key, file)
                return True
        finally:
            remote.delete(f"{_SETUP}/{own}")
    raise RemoteError(
        "another machine is setting this remote up, so no history was sent. Try again in two minutes."
    )


def _put(remote: Remote, key: Key, file: KeyFile) -> None:
    remote.put(f"{_KEYS}/{file.name_under(key)}", msgspec.json.encode(file) + b"\n")
    remote.flush(_KEYS)


def _delete(remote: Remote, names: list[str]) -> None:
    for name in names:
        remote.delete(f"{_KEYS}/{name}")
    remote.flush(_KEYS)


def _key_files(remote: Remote) -> list[str]:
    names = sorted(filter(_KEY_NAME.match, remote.names(_KEYS)))
    if len(names) > _KEY_FILES_MAX:
        raise RemoteError(
            f"{_KEYS} on the remote holds more than {_KEY_FILES_MAX} files. Delete them all, then run "
            "`memkit sync --history` on a machine that has joined."
        )
    return names


def _is_recent(notice: str) -> bool:
    found = _SETUP_NAME.match(notice)
    return found is not None and abs(time.time() - int(found[1])) < _SETUP_S_MAX


def _read(remote: Remote, name: str) -> KeyFile | None:
    content = remote.get(f"{_KEYS}/{name}", _KEY_FILE_BYTES_MAX) or b""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if msgspec.json.decode(content, type=_Version).format > FORMAT:
            raise RemoteError("a newer memkit set this remote up. Upgrade to use it.")
        return msgspec.json.decode(content, type=KeyFile)
    return None


def _unwrap(file: KeyFile, key_id: str, passphrase: str) -> Key | None:
    from cryptography.exceptions import InvalidTag

    nonce, sealed = file.sealed[:NONCE_BYTES], file.sealed[NONCE_BYTES:]
    with suppress(InvalidTag, ValueError):
        return Key(_cipher(file, passphrase).decrypt(nonce, sealed, key_id.encode()))
    return None


def _cipher(file: KeyFile, passphrase: str) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    argon = Argon2id(
        salt=file.salt, length=32, iterations=file.iterations, lanes=file.lanes, memory_cost=file.memory_kib
    )
    return AESGCM(argon.derive(_normal(passphrase).encode(errors="surrogateescape")))


def _normal(passphrase: str) -> str:
    # Keyboards differ in how they spell a letter with an accent.
    return unicodedata.normalize("NFKC", passphrase)
