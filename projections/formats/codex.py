"""Codex rollouts: paginated, legacy and bare lines, and the single document that came before them."""

import re
from collections.abc import Iterator
from pathlib import Path

from memkit.projections.formats import codex_titles
from memkit.projections.formats.cards import CardReader
from memkit.projections.formats.codex_reader import CodexDocumentReader, CodexReader, session_in
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Entry, Reader
from memkit.projections.formats.origin import Member, Origin, folders_in_literals, json_key, stem_of
from memkit.projections.formats.values import Object

_REPOSITORY = json_key(b"repository_url", rb'"((?:[^"\\\n]|\\/){1,2048}+)"')
_OLD_FOLDER = (
    rb'<environment_context>(?:\\n|\s)*+(?:<cwd>|Current working directory: )((?:[^"\\<]|\\[^n]){1,4096}+)'
)


class Codex(Origin):
    name, title = "codex", "Codex"
    names_repository = True
    link_key = b'"payload"'
    header = json_key(b"type", b'"session_meta"') + b"|" + json_key(b"instructions")
    shape = (
        json_key(b"record_type|instructions")
        + b"|"
        + json_key(b"type", b'"(?:session_meta|response_item|event_msg|turn_context|(?:in|out)put_text)"')
    )

    def roots(self, home: Home) -> Iterator[Root]:
        folder = home.chosen("CODEX_HOME") or f"{home.folder}/.codex"
        yield Root(self.name, f"{folder}/sessions", neighbour=codex_titles.INDEX)
        yield Root(self.name, f"{folder}/archived_sessions", main_folder=f"{folder}/sessions")

    def may_be_transcript(self, path: str) -> bool:
        is_document = stem_of(path).startswith("rollout-") and path.endswith(".json")
        return is_document or self.lists_titles(path) or super().may_be_transcript(path)

    def lists_titles(self, path: str) -> bool:
        return path.rpartition("/")[2] == codex_titles.INDEX

    def members(self, database: Path) -> Iterator[Member]:
        return codex_titles.members(database)

    def is_card(self, path: str) -> bool:
        return self.lists_titles(path.rpartition("/")[0])

    def card(self, path: str, data: bytes) -> bytes:
        return data

    def session_in(self, path: str) -> str:
        return session_in(path)

    def folders_named(self, data: bytes) -> list[str]:
        older = (b'"%b"' % folder[1] for folder in re.finditer(_OLD_FOLDER, data))
        return super().folders_named(data) or folders_in_literals(older)

    def repository_named(self, head: bytes) -> str | None:
        found = re.search(_REPOSITORY, head.partition(b"\n")[0])
        return found[1].replace(b"\\/", b"/").decode(errors="replace") if found else None

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        if self.is_card(path):
            return CardReader(path, state)
        return CodexDocumentReader(path) if path.endswith(".json") else CodexReader(path, state)

    def generation(self, first_record: Object) -> int:
        return 2 if "ordinal" in first_record else 1 if "payload" in first_record else 0

    def is_same_record(self, one: Entry, other: Entry) -> bool:
        # An id changes with its line, so the time and kind tell which record it is.
        return (one.time_ms, one.kind) == (other.time_ms, other.kind)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["codex", "resume", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        dated = re.match(r"rollout-([0-9]{4})-([0-9]{2})-([0-9]{2})", name)
        return list(dated.groups()) if dated else []

    def continued_session(self, head: bytes) -> str | None:
        base = re.search(
            rb'"history_base"\s*:\s*\{[^{}]*"thread_id"\s*:\s*"([\w-]{8,})"', head.partition(b"\n")[0]
        )
        return base[1].decode() if base else None

    def why_still_held(self, root: Path, file: Path) -> str | None:
        aside = {
            "resume": file.with_name(f"{file.name}.zst"),
            "unarchive": root.parent / "archived_sessions" / file.name,
        }
        for verb, held in aside.items():
            if held.exists():
                return f"Codex still has this conversation, as {held}. Use `codex {verb}` with its id."
        return None
