"""Codex's titles, which it keeps for all conversations in one file, beside the folder of rollouts."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memkit.projections.formats.cards import card_lines
from memkit.projections.formats.codex_reader import CodexReader, session_in
from memkit.projections.formats.model import RECORD_BYTES_MAX
from memkit.projections.formats.origin import Member
from memkit.projections.formats.values import OBJECT, decode, digest, identifier, mapping, string

INDEX = "session_index.jsonl"


def members(index: Path) -> Iterator[Member]:
    """A title is archived alone, so that excluding or erasing one conversation covers it and no other."""
    titles = _titles(index)
    for session, rollout in sorted(_rollouts(index.parent).items()):
        if (title := titles.get(session)) is not None:
            yield Member(
                session, partial(digest, title.encode()), partial(_card, session, title, rollout), rollout
            )


def _titles(index: Path) -> dict[str, str]:
    """Renaming appends a line, so the last one holds."""
    titles = {}
    with index.open("rb") as file:
        for line in iter(partial(file.readline, RECORD_BYTES_MAX), b""):
            fields = mapping(decode(OBJECT, line.removeprefix(b"\xef\xbb\xbf")))
            if (session := identifier(fields.get("id"))) and (title := string(fields.get("thread_name"))):
                titles[session] = title
    return titles


def _rollouts(home: Path) -> dict[str, Path]:
    found = {}
    for root in ("archived_sessions", "sessions"):
        for folder, _, names in os.walk(os.path.realpath(home / root)):
            for name in sorted(name for name in names if name.startswith("rollout-")):
                found[session_in(name.removesuffix(".zst"))] = Path(folder, name)
    return found


def _card(session: str, title: str, rollout: Path) -> bytes:
    return b"" if _is_subagent(rollout) else card_lines(session, (), title)


def _is_subagent(rollout: Path) -> bool:
    """A subagent goes by the title of the conversation that started it."""
    if rollout.suffix != ".jsonl" or rollout.is_symlink() or not rollout.is_file():
        return False
    reader = CodexReader(rollout.name)
    try:
        with rollout.open("rb") as file:
            list(reader.scan([file.readline(RECORD_BYTES_MAX)]))
    except OSError:
        return False
    return bool(reader.state.session and reader.state.session.agent)
