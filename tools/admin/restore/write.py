"""Writing a conversation's files: checked before any is written, and never over another file."""

import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from blake3 import blake3
from msgspec import Struct

from memkit.projections.archive import Archive
from memkit.projections.formats.cards import fields_of
from memkit.projections.formats.registry import origin_named
from memkit.store.disk import temporary_beside
from memkit.store.errors import Damaged, MemkitError
from memkit.store.snapshot import path_text, read_chunks, reader_path
from memkit.store.store import Store
from memkit.tools.admin.restore.find import Conversation, Piece, find_conversation

# `present`: the client's file already starts with all that the archive has.
FileState = Literal["restored", "present"]


class RestoreRequest(Struct):
    session: str
    # The working directory to resume it in, if not its own.
    into: str | None = None


class RestoredFile(Struct):
    path: str
    state: FileState
    bytes: int


class Restored(Struct):
    origin: str
    session: str
    files: list[RestoredFile]
    command: str
    warnings: list[str]
    # `command`, in its parts.
    folder: str | None
    words: list[str]
    not_in_json = ("folder", "words")


def restore(store: Store, request: RestoreRequest) -> Restored:
    conversation = find_conversation(store, request.session, request.into)
    archive = store.shared(Archive)
    warnings = list(_doubts(conversation))
    states: dict[Piece, FileState] = {}
    for piece in conversation.pieces:
        digest = _digest(_content(archive, piece))
        if digest != piece.file.digest and not store.history.erasures():
            raise Damaged(f"the archived copy of {piece.path} fails its hash. Run `memkit fsck`.")
        states[piece] = _state(piece, {digest, piece.file.digest})
        if digest != piece.file.digest and states[piece] == "restored":
            warnings.append(f"Text was erased from {path_text(piece.path.name)}; filler stands in its place.")
    for piece in conversation.pieces:
        if states[piece] == "restored":
            _write(store, piece.path, _for_client(archive, piece))
    files = [RestoredFile(path_text(str(p.path)), state, p.file.size) for p, state in states.items()]
    origin, session, folder = conversation[:3]
    words = origin_named(origin).resume_command(session, conversation.pieces[-1].path) or []
    command = (f"cd {shlex.quote(folder)} && " if folder else "") + shlex.join(words)
    return Restored(origin, session, files, command, warnings, folder, words)


def _doubts(conversation: Conversation) -> Iterator[str]:
    for parent in conversation.lost_parents:
        yield f"It continues the conversation {parent}, which is not in the archive."
    origin, transcript = origin_named(conversation.origin), conversation.pieces[-1].file
    card = origin.card_of(reader_path(transcript.path)) if origin.needs_card else None
    if card and origin.owner_of(card) and not any(map(_is_card, conversation.pieces)):
        yield f"The archive lacks {card}. Without it the client starts afresh, and overwrites the transcript."
    if any(not piece.file.fingerprint for piece in conversation.pieces):
        yield "Its last capture was interrupted, so its end may be missing."
    if conversation.folder and not os.path.isdir(conversation.folder):
        yield f"Its folder, {conversation.folder}, does not exist here. Make it, or give another with --into."


def _content(archive: Archive, piece: Piece) -> Iterator[bytes]:
    return read_chunks(archive.space, archive.chunks(piece.file.key), 0, piece.file.size)


def _is_card(piece: Piece) -> bool:
    return origin_named(piece.file.origin).is_card(reader_path(piece.file.path))


def _for_client(archive: Archive, piece: Piece) -> Iterable[bytes]:
    """Of a card only some fields were archived, so it is written anew."""
    if not _is_card(piece):
        return _content(archive, piece)
    fields = fields_of(b"".join(_content(archive, piece)))
    return [origin_named(piece.file.origin).restored_card(fields, piece.path)]


def _digest(blocks: Iterable[bytes]) -> str:
    hasher = blake3()
    for block in blocks:
        hasher.update(block)
    return hasher.hexdigest()


def _state(piece: Piece, digests: set[str]) -> FileState:
    for depth in range(1, len(piece.names) + 1):
        if (step := piece.root.joinpath(*piece.names[:depth])).is_symlink():
            raise MemkitError(f"{step} is a symbolic link, which memkit never follows. Nothing was restored.")
    if not piece.path.exists():
        # Two files with one session id would confuse the client.
        if advice := origin_named(piece.file.origin).why_still_held(piece.root, piece.path):
            raise MemkitError(advice)
        return "restored"
    if _is_card(piece) and piece.path.is_file():
        return "present"
    if not piece.path.is_file() or _digest(_start_of(piece.path, piece.file.size)) not in digests:
        raise MemkitError(
            f"{piece.path} exists and differs from the archived copy, so nothing was restored. "
            "Move it away and run this again."
        )
    return "present"


def _start_of(path: Path, length: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while length and (block := file.read(min(length, 1 << 20))):
            length -= len(block)
            yield block


def _write(store: Store, path: Path, blocks: Iterable[bytes]) -> None:
    """The file's time is now, so the client's clean-up of old files leaves it alone."""
    disk = store.disk
    disk.make_folders(path.parent)
    temporary = temporary_beside(path)
    try:
        disk.create(temporary, b"")
        for block in blocks:
            disk.append(temporary, block)
        disk.flush(temporary)
        # Unlike a rename, this fails if a file has appeared meanwhile.
        os.link(temporary, path)
    finally:
        disk.remove(temporary)
    disk.flush(path.parent)
