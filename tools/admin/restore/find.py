"""Which archived files make up a conversation, and where its client looks for them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memkit.projections.archive import Archive, ArchivedFile
from memkit.projections.formats.recognise import owner_of, stem_of
from memkit.projections.rules import Rules
from memkit.store.errors import MemkitError, UsageError
from memkit.store.snapshot import path_from_text, read_chunks, reader_path
from memkit.store.store import Store
from memkit.tools.capture.roots import automatic_roots
from memkit.tools.clients.catalogue import CLIENTS

_PREFIX_CHARACTERS_MIN = 4
_FOLDERS = {
    "claude-code": "projects",
    "codex": "sessions",
    "pi": "sessions",
    "omp": "sessions",
    "gemini": "tmp",
}
_CODEX_NAME = re.compile(r"rollout-([0-9]{4})-([0-9]{2})-([0-9]{2})(?:T[0-9-]{8})?-([^_]+)(?:_.+)?")


class Piece(NamedTuple):
    file: ArchivedFile
    # One of the client's folders, and the names that lead from it to the file.
    root: Path
    names: tuple[str, ...]

    @property
    def path(self) -> Path:
        return self.root.joinpath(*self.names)


class Conversation(NamedTuple):
    origin: str
    session: str
    # Its working directory, if it names one.
    folder: str | None
    # The transcript to resume comes last, after all that it depends on.
    pieces: list[Piece]
    # Conversations that it continues, and that the archive lacks.
    lost_parents: list[str]


def find_conversation(store: Store, typed: str) -> Conversation:
    """`typed` is a session id, a unique prefix of one, a qualified id from `recall`, or a locator."""
    if not store.history.exists():
        raise UsageError(f"nothing has been archived in {store.path}. Check --store.")
    archive = store.shared(Archive)
    files = [file for file in archive.files() if file.origin in _FOLDERS and not file.member]
    files.sort(key=lambda file: (file.modified_ms, file.size))
    session, transcripts = _by_name(archive, files, typed) or _by_index(store, files, typed)
    origin = transcripts[-1].origin
    parents, lost = _codex_parents(archive, files, transcripts) if origin == "codex" else ([], [])
    named = archive.source(transcripts[-1]).projects
    folder = named[0][0] if named else None
    # A file that was moved, compressed or copied is archived more than once. The newest wins.
    pieces: dict[Path, Piece] = {}
    for transcript in [*parents, *transcripts]:
        for piece in _pieces(transcript, files, folder or ""):
            pieces.pop(piece.path, None)
            pieces[piece.path] = piece
    return Conversation(origin, session, folder, list(pieces.values()), lost)


def _by_name(
    archive: Archive, files: list[ArchivedFile], typed: str
) -> tuple[str, list[ArchivedFile]] | None:
    """Clients name their files after the session. This finds one without capturing or indexing anything."""
    wanted, rules = re.sub(r"\A[a-z-]+:[0-9a-f]{64}:", "", typed), Rules(archive.space)
    found: dict[tuple[str, str], list[ArchivedFile]] = {}
    for file in files if len(wanted) >= _PREFIX_CHARACTERS_MIN else []:
        if wanted[:8] in file.path and _is_transcript(file):
            session = _session_of(archive, file)
            is_hidden = rules.hides(file.origin, archive.source(file).main_root or file.root)
            if session.startswith(wanted) and not is_hidden:
                found.setdefault((file.origin, session), []).append(file)
    if len(found) != 1:
        return None
    [((_, session), transcripts)] = found.items()
    # A qualified id also says which root is meant, when several hold this session.
    is_unclear = wanted != typed and len({archive.source(f).main_root or f.root for f in transcripts}) > 1
    return None if is_unclear else (session, transcripts)


def _by_index(store: Store, files: list[ArchivedFile], typed: str) -> tuple[str, list[ArchivedFile]]:
    from memkit.tools.history.conversation import archived_files

    thread, copies = archived_files(store, typed)
    places = {(copy.source.root, copy.source.path) for copy in copies}
    transcripts = [file for file in files if (file.root, file.path) in places and _is_transcript(file)]
    if not transcripts:
        raise MemkitError(
            f"this {thread.origin} conversation has no transcript that a client could resume. "
            f"Read it with `memkit show {thread.session}`."
        )
    # Claude Code 2.0 kept subagents beside their session.
    return thread.session, sorted(transcripts, key=lambda file: not stem_of(file.path).startswith("agent-"))


def _is_transcript(file: ArchivedFile) -> bool:
    return owner_of(file.origin, reader_path(file.path)) is None


def _head(archive: Archive, file: ArchivedFile) -> str:
    return next(read_chunks(archive.space, archive.chunks(file.key)), b"").decode(errors="replace")


def _session_of(archive: Archive, file: ArchivedFile) -> str:
    stem = stem_of(reader_path(file.path))
    if file.origin == "codex" and (named := _CODEX_NAME.fullmatch(stem)):
        return named[4]
    # Gemini CLI puts only the start of the id in the name.
    if file.origin == "gemini" and (
        stated := re.search(r'"sessionId"\s*:\s*"([^"]+)"', _head(archive, file))
    ):
        return stated[1]
    return stem.partition("_")[2] or stem if file.origin in ("pi", "omp") else stem


def _codex_parents(
    archive: Archive, files: list[ArchivedFile], transcripts: list[ArchivedFile]
) -> tuple[list[ArchivedFile], list[str]]:
    """A Codex fork holds no copy of its parent's messages, only a pointer into the parent's file."""
    chain, lost = list(transcripts), []
    for file in chain:
        header = _head(archive, file).partition("\n")[0]
        if base := re.search(r'"history_base"\s*:\s*\{[^{}]*"thread_id"\s*:\s*"([\w-]{8,})"', header):
            parents = [other for other in files if other.origin == "codex" and base[1] in other.path]
            chain += [parent for parent in parents if parent not in chain]
            lost += [] if parents else [base[1]]
    return chain[len(transcripts) :], lost


def _pieces(transcript: ArchivedFile, files: list[ArchivedFile], folder: str) -> Iterator[Piece]:
    name = reader_path(transcript.path)
    root, names = _place(transcript, _names(name), folder)
    side_folder = name.rpartition(".")[0] + "/"
    for file in files:
        if file.root == transcript.root and file.path.startswith(side_folder):
            below = _names(reader_path(file.path))[len(_names(name)) - 1 :]
            yield Piece(file, root, (*names[:-1], *below))
    yield Piece(transcript, root, names)


def _names(path: str) -> tuple[str, ...]:
    names = tuple(path_from_text(path).split("/"))
    # A store may have come from another machine, so its paths are not trusted.
    if any(name in ("", ".", "..") or "\0" in name for name in names):
        raise MemkitError(f"the archived path {path!r} leads out of its folder, so nothing was restored.")
    return names


def _place(file: ArchivedFile, names: tuple[str, ...], folder: str) -> tuple[Path, tuple[str, ...]]:
    """Where it was, if this machine's client still reads that root; else where the client would put it."""
    root = path_from_text(file.root)
    if any(own[:2] == (file.origin, root) and not own.main_folder for own in automatic_roots()):
        return Path(root), names
    if file.origin == "codex":
        dated = _CODEX_NAME.fullmatch(stem_of(names[-1]))
        parents = dated.groups()[:3] if dated else ()
    elif file.origin == "claude-code" and len(names) == 1:
        parents = (re.sub("[^A-Za-z0-9]", "-", folder) or "-",)
    else:
        # The project's own folder, which is the root itself if that was added alone.
        above = [name for name in (*Path(root).parts[1:], *names[:-1]) if name != ".." and "\0" not in name]
        parents = tuple(above[-2:] if file.origin == "gemini" else above[-1:])
    return CLIENTS[file.origin].folder / _FOLDERS[file.origin], (*parents, names[-1])
