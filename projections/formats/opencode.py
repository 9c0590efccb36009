"""OpenCode 1 and 2, which keep their conversations in one database."""

import os
from collections.abc import Iterator
from pathlib import Path

from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Reader
from memkit.projections.formats.opencode_reader import Version1Reader, Version2Reader
from memkit.projections.formats.origin import Member, Origin, json_key, stem_of


class OpenCode(Origin):
    name, title = "opencode", "OpenCode"
    is_regenerated = True
    shape = json_key(b"table", b'"session"')

    def roots(self, home: Home) -> Iterator[Root]:
        # Beside its database, OpenCode keeps whole copies of projects.
        yield Root(self.name, f"{home.data}/opencode", within=".")
        if (database := os.environ.get("OPENCODE_DB", "")) not in ("", ":memory:"):
            folder, name = os.path.split(os.path.join(home.data, "opencode", os.path.expanduser(database)))
            yield Root(self.name, os.path.normpath(folder), within=".", also=name)

    def unread_folders(self, home: Home) -> Iterator[tuple[str, str]]:
        """Before 1.2 it kept JSON files. It copies them into its database, and leaves them in place."""
        for name, pattern in (("storage", "session/*/*.json"), ("project", "*/storage/session/info/*.json")):
            if os.path.isdir(folder := f"{home.data}/opencode/{name}"):
                from memkit.projections.formats.opencode_dump import session_ids

                sessions = {file.stem for file in Path(folder).glob(pattern)}
                if sessions - session_ids(Path(folder).with_name("opencode.db")):
                    yield folder, "OpenCode before version 1.2"

    def may_be_transcript(self, path: str) -> bool:
        return ".db/" in path or (stem_of(path).startswith("opencode") and path.endswith(".db"))

    def is_database(self, path: str) -> bool:
        return not path.endswith((".zst", ".gz"))

    def members(self, database: Path) -> Iterator[Member]:
        from memkit.projections.formats.opencode_dump import members

        return members(database)

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return Version2Reader(path, state) if path.endswith(".v2") else Version1Reader(path)
