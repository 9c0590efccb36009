"""GitHub Copilot CLI: a folder for each session, with a log of events and a card."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

import msgspec

from memkit.projections.formats.cards import CardReader, card_lines, text_of
from memkit.projections.formats.copilot_reader import CopilotReader, session_named_by
from memkit.projections.formats.home import Home, Root
from memkit.projections.formats.model import Reader
from memkit.projections.formats.origin import Origin, json_key
from memkit.projections.formats.values import Object, identifier, mapping, sequence, without_surrogates
from memkit.store.errors import Unreadable

_EVENTS, _CARD = "events.jsonl", "workspace.yaml"
# YAML is slow to parse, and the client's file is a few lines and the first prompt.
_YAML_BYTES_MAX = 1024 * 1024


class CopilotCli(Origin):
    name, title = "copilot-cli", "Copilot CLI"
    header = json_key(b"type", rb'"session\.start"')
    shape = json_key(b"type", rb'"(?:session\.(?:start|resume)|(?:user|assistant)\.message)"')

    def roots(self, home: Home) -> Iterator[Root]:
        folder = home.chosen("COPILOT_HOME") or f"{home.folder}/.copilot"
        # Deeper down, a session keeps copies of the user's files.
        yield Root(self.name, f"{folder}/session-state", within=".", files=("*/*",))

    def may_be_transcript(self, path: str) -> bool:
        # Before 2026, a session was one file that was named after it.
        is_flat = path.endswith(".jsonl") and session_named_by(posixpath.basename(path)) is not None
        return is_flat or posixpath.basename(path) in (_EVENTS, _CARD)

    def is_card(self, path: str) -> bool:
        return posixpath.basename(path) == _CARD

    def card_of(self, path: str) -> str | None:
        return path.removesuffix(_EVENTS) + _CARD if posixpath.basename(path) == _EVENTS else None

    def owner_of(self, path: str) -> str | None:
        return path.removesuffix(_CARD) + _EVENTS if self.is_card(path) else None

    def session_in(self, path: str) -> str:
        return session_named_by(path) or path

    def card(self, path: str, data: bytes) -> bytes:
        fields = _yaml_mapping(data)
        if not (session := session_named_by(path) or identifier(fields.get("id"))):
            raise Unreadable("names no session of Copilot CLI")
        title, by_user = fields.get("name") or fields.get("summary"), fields.get("user_named") == "true"
        return card_lines(session, [fields.get("cwd")], title, by_user=by_user)

    def restored_card(self, fields: Object, file: Path) -> bytes:
        folders = (mapping(folder).get("cwd") for folder in sequence(fields.get("folders")))
        card = {"id": fields.get("card"), "cwd": next(folders, None), "name": fields.get("title")}
        card = {key: value for key, value in card.items() if value} | {
            "user_named": bool(fields.get("by_user"))
        }
        # JSON is YAML too.
        return msgspec.json.encode(card) + b"\n"

    def reader(self, path: str, state: bytes | None = None) -> Reader:
        return CardReader(path, state) if self.is_card(path) else CopilotReader(path, state)

    def resume_command(self, session: str, file: Path) -> list[str]:
        return ["copilot", f"--resume={session}"]

    def place_in_own_root(self, above: list[str], name: str, workdir: str) -> list[str]:
        return above[-1:] if name == _EVENTS else []


def _yaml_mapping(data: bytes) -> dict[str, str]:
    import yaml

    if len(data) > _YAML_BYTES_MAX:
        raise Unreadable(
            f"is over {_YAML_BYTES_MAX >> 20} MiB, which is too long for a session's details", "limit"
        )
    try:
        # This loader makes only strings, lists and mappings, so a title such as `no` stays what it is.
        value = yaml.load(text_of(data), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError):
        value = None
    if type(value) is not dict:
        raise Unreadable("is not a YAML mapping")
    return {key: without_surrogates(text) for key, text in value.items() if type(text) is str}
