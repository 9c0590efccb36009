"""Gemini CLI, which keeps each project's conversations in a folder `chats`."""

from collections.abc import Iterator
from pathlib import Path

from memkit.projections.formats.gemini_reader import GeminiDocumentReader, GeminiReader
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Reader
from memkit.projections.formats.origin import Origin, json_key, stem_of


class Gemini(Origin):
    name, title = "gemini", "Gemini CLI"
    restates_messages = True
    header = json_key(b"projectHash")
    shape = json_key(rb"projectHash|\$set") + b"|" + json_key(b"type", b'"(?:gemini|user)"')

    def roots(self, home: Home) -> Iterator[Root]:
        yield Root(self.name, f"{home.chosen('GEMINI_CLI_HOME') or home.folder}/.gemini/tmp")
        # Under its sandbox on macOS, it may write only there.
        yield Root(self.name, f"{home.folder}/.cache/.gemini/tmp")

    def may_be_transcript(self, path: str) -> bool:
        is_chat = stem_of(path).startswith("session-") or "chats" in path.split("/")[:-1]
        return is_chat and path.endswith((".jsonl", ".json"))

    def folder_file(self, path: str) -> str | None:
        project, chats, _ = f"/{path}".rpartition("/chats/")
        return f"{project}/.project_root".lstrip("/") if chats else None

    def folders_named(self, data: bytes) -> list[str]:
        # `.project_root` holds one path and nothing else.
        is_path = data.startswith(b"/") and b"\n" not in data.strip()
        return [data.decode(errors="replace").strip()] if is_path else super().folders_named(data)

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return GeminiDocumentReader(path) if path.endswith(".json") else GeminiReader(path)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["gemini", "--resume", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        # A subagent's file lies one folder deeper.
        return above[-3:] if above[-2:-1] == ["chats"] else above[-2:]
