"""Claude Code, and Claude Cowork, which runs it."""

import re
from collections.abc import Iterator
from pathlib import Path

from memkit.projections.formats import cowork
from memkit.projections.formats.cards import CardReader
from memkit.projections.formats.claude_reader import ClaudeCodeReader, owner_of
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Reader
from memkit.projections.formats.origin import Origin, json_key, stem_of
from memkit.projections.formats.side_files import SideFileReader


class ClaudeCode(Origin):
    name, title = "claude-code", "Claude Code"
    needs_card = True
    link_key = b'"parentUuid"'
    shape = (
        json_key(b"parentUuid|leafUuid|isSidechain")
        + b"|"
        + json_key(
            b"type",
            b'"(?:user|assistant|file-history-snapshot|queue-operation|custom-title|ai-title|last-prompt'
            b'|permission-mode|api-request[a-z-]*)"',
        )
    )

    def roots(self, home: Home) -> Iterator[Root]:
        usual = home.chosen("CLAUDE_CONFIG_DIR") or f"{home.folder}/.claude"
        for folder in (usual, f"{home.folder}/.config/claude-sol"):
            yield Root(self.name, f"{folder}/projects")
        for folder in home.applications:
            yield cowork.root_in(self.name, folder)

    def is_side_file(self, path: str) -> bool:
        return path.endswith((".txt", ".json")) and path.split("/")[-2:-1] == ["tool-results"]

    def is_card(self, path: str) -> bool:
        return cowork.is_card(path)

    def card_of(self, path: str) -> str | None:
        return cowork.card_of(path)

    def card(self, path: str, data: bytes) -> bytes:
        return cowork.card(path, data)

    def declares(self, own_keys: bytes, head: bytes) -> bool:
        return self.link_key in own_keys or b"\n{" + self.link_key in head

    def owner_of(self, path: str) -> str | None:
        return owner_of(path)

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        if self.is_side_file(path):
            return SideFileReader(path, stem_of(owner_of(path) or path))
        if self.is_card(path):
            return CardReader(path, state)
        return (cowork.CoworkReader if self.card_of(path) else ClaudeCodeReader)(path, state)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["claude", "--resume", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        return [re.sub("[^A-Za-z0-9]", "-", workdir)] if workdir else above[-1:]
