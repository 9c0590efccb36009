"""Qwen Code: a tree of records like Claude Code's, whose messages are in the form of Gemini's."""

import re
from collections.abc import Iterator
from pathlib import Path

from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Reader
from memkit.projections.formats.origin import Origin, json_key, stem_of
from memkit.projections.formats.qwen_reader import QwenReader
from memkit.store.patterns import lazy

_SUBAGENT = lazy(r"(?s)(.*/)?subagents/([^/]+)/agent-[^/]+\Z")


class Qwen(Origin):
    name, title = "qwen", "Qwen Code"
    link_key = b'"systemPayload"'
    header = json_key(b"parentUuid")
    shape = json_key(b"systemPayload|toolCallResult") + b"|" + json_key(b"parts", rb"\[")

    def roots(self, home: Home) -> Iterator[Root]:
        folder = home.chosen("QWEN_RUNTIME_DIR") or home.chosen("QWEN_HOME") or f"{home.folder}/.qwen"
        yield Root(self.name, f"{folder}/projects", within="*/chats|*/subagents")

    def may_be_transcript(self, path: str) -> bool:
        # A session's other logs are named like it, with a second extension.
        is_named = re.fullmatch(r"[0-9a-fA-F-]{32,36}|agent-.+", stem_of(path))
        is_chat = "chats" in path.split("/")[:-1] and "." not in stem_of(path)
        return path.endswith(".jsonl") and bool(is_named or is_chat)

    def declares(self, own_keys: bytes, head: bytes) -> bool:
        """Claude Code's records have the same links."""
        return super().declares(own_keys, head) and bool(re.search(self.shape, head.partition(b"\n")[0]))

    def owner_of(self, path: str) -> str | None:
        return f"{found[1] or ''}chats/{found[2]}.jsonl" if (found := _SUBAGENT.match(path)) else None

    def side_folder(self, path: str) -> str:
        return f"{path.rpartition('chats/')[0]}subagents/{stem_of(path)}"

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return QwenReader(path, state)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["qwen", "--resume", session]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        return [re.sub("[^A-Za-z0-9]", "-", workdir), "chats"] if workdir else above[-2:]
