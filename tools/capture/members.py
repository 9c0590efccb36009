"""What came of each member of a database, so that one new row does not have all of them read again."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

State = Literal["archived", "excluded", "unrecognised", "failed"]


class Seen(NamedTuple):
    # The member's own stamp, the rules and the release: a change in any is a reason to read it again.
    stamp: str
    state: State


class MemberNotes:
    """Kept beside the cache, whose fate they share. Losing them costs one reading of the database."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsaved: dict[str, dict[str, Seen]] = {}

    def of(self, key: str) -> dict[str, Seen]:
        """`key` is the database's own source key."""
        with suppress(OSError, msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode(self._path(key).read_bytes(), type=dict[str, Seen])
        return {}

    def note(self, key: str, members: dict[str, Seen]) -> None:
        self._unsaved[key] = members

    def save(self) -> None:
        """Call it only once the snapshots that the notes stand for are durable."""
        for key, members in self._unsaved.items():
            with suppress(OSError):
                draft = self._folder / f"members-{os.getpid()}.json"
                draft.write_bytes(msgspec.json.encode(members))
                draft.replace(self._path(key))

    def _path(self, key: str) -> Path:
        return self._folder / f"members-{key}.json"
