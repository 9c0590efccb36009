"""Cline 3: a folder for each session, with its messages, its subagents' and a card, all rewritten whole."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

import msgspec

from memkit.projections.formats.cards import CardReader, card_lines, json_object
from memkit.projections.formats.cline_reader import COMPACTION, MESSAGES, ClineReader, session_of
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Reader
from memkit.projections.formats.origin import Origin, json_key
from memkit.projections.formats.values import Object, mapping, sequence, string
from memkit.store.errors import Unreadable

# Cline takes a card without any of these for no session at all.
_REQUIRED = (
    """version source started_at interactive provider model enable_tools enable_spawn enable_teams""".split()
)


class Cline(Origin):
    name, title = "cline", "Cline"
    is_regenerated = restates_messages = needs_card = True
    shape = json_key(b"messages", rb"\[")

    def roots(self, home: Home) -> Iterator[Root]:
        data = home.chosen("CLINE_DATA_DIR") or f"{home.chosen('CLINE_DIR') or f'{home.folder}/.cline'}/data"
        folder = home.chosen("CLINE_SESSION_DATA_DIR") or f"{data}/sessions"
        yield Root(self.name, folder, within=".", files=("*/*",))

    def may_be_transcript(self, path: str) -> bool:
        return path.endswith((MESSAGES, COMPACTION)) or self.is_card(path)

    def is_card(self, path: str) -> bool:
        return posixpath.basename(path) == f"{session_of(path)}.json"

    def card_of(self, path: str) -> str | None:
        return None if self.is_card(path) else _beside(path, ".json")

    def owner_of(self, path: str) -> str | None:
        return None if path == (main := _beside(path, MESSAGES)) else main

    def folder_file(self, path: str) -> str | None:
        return self.card_of(path)

    def session_in(self, path: str) -> str:
        return session_of(path)

    def card(self, path: str, data: bytes) -> bytes:
        fields = json_object(data)
        if "session_id" not in fields:
            raise Unreadable("names no session of Cline")
        metadata = mapping(fields.get("metadata"))
        # Until a session is renamed, its title is the start of its first prompt.
        title = "" if string(metadata.get("title")) in string(fields.get("prompt")) else metadata["title"]
        return card_lines(
            session_of(path),
            [fields.get("cwd") or fields.get("workspace_root")],
            title,
            git_branch=mapping(metadata.get("git")).get("branch"),
            kept={key: fields.get(key) for key in _REQUIRED},
        )

    def restored_card(self, fields: Object, file: Path) -> bytes:
        folder = mapping(next(iter(sequence(fields.get("folders"))), None)).get("cwd")
        card = {key: value for key, value in mapping(fields.get("kept")).items() if key in _REQUIRED}
        card |= {
            "session_id": file.stem,
            "pid": 0,
            "status": "completed",
            "cwd": folder,
            "workspace_root": folder,
        }
        # If this path is wrong, Cline starts the session empty and overwrites its messages.
        card["messages_path"] = str(file.with_suffix(MESSAGES))
        card["metadata"] = {"title": fields["title"]} if "title" in fields else {}
        return msgspec.json.format(msgspec.json.encode(card)) + b"\n"

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return CardReader(path, state) if self.is_card(path) else ClineReader(path)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["cline", "--id", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        return [name.removesuffix(MESSAGES)]


def _beside(path: str, ending: str) -> str:
    return posixpath.join(posixpath.dirname(path), session_of(path) + ending)
