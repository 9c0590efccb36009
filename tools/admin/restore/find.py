"""Which archived files make up a conversation, and where its client looks for them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memkit.projections.archive import Archive, ArchivedFile
from memkit.projections.evidence.cache import Evidence
from memkit.projections.evidence.conversations import main_thread, threads_of
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.projections.formats.registry import origin_named
from memkit.store.errors import MemkitError, UsageError
from memkit.store.snapshot import path_from_text, read_chunks, reader_path
from memkit.store.store import Store
from memkit.tools.capture.roots import automatic_roots, this_home
from memkit.tools.history.sessions import one_session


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


def find_conversation(store: Store, typed: str, into: str | None = None) -> Conversation:
    """`typed` is an id, its start or a locator. `into` is a folder to resume it in, in place of its own."""
    if not store.history.exists():
        raise UsageError(f"nothing has been archived in {store.path}. Check --store.")
    archive = store.shared(Archive)
    # Nothing is captured first: the client's file may differ from the archived one, and must not replace it.
    thread, keys = store.shared(Evidence).view(lambda view: _files_of(view, typed))
    origin = origin_named(thread.origin)
    files = [file for file in archive.files() if file.origin == origin.name and not file.member]
    files.sort(key=lambda file: (file.modified_ms, file.size))
    own = ((file, reader_path(file.path)) for file in files if file.key in keys)
    transcripts = [file for file, path in own if not origin.owner_of(path) and not origin.is_card(path)]
    if not transcripts or origin.resume_command(thread.session, Path()) is None:
        raise MemkitError(
            f"this {thread.origin} conversation has no transcript that a client could resume. "
            f"Read it with `memkit show {thread.session}`."
        )
    # Claude Code 2.0 kept subagents beside their session.
    transcripts.sort(key=lambda file: keys[file.key])
    parents, lost = _continued(archive, files, transcripts)
    named = archive.source(transcripts[-1]).projects
    folder = named[0][0] if named else None
    is_moved = into not in (None, folder)
    folder = into or folder
    # A file that was moved, compressed or copied is archived more than once. The newest wins.
    pieces: dict[Path, Piece] = {}
    for transcript in [*parents, *transcripts]:
        for piece in _pieces(transcript, files, folder or "", is_moved):
            pieces.pop(piece.path, None)
            pieces[piece.path] = piece
    return Conversation(origin.name, thread.session, folder, list(pieces.values()), lost)


def _files_of(view: View, typed: str) -> tuple[Thread, dict[str, bool]]:
    """The main thread; and the key of each file of the conversation, with whether it holds that thread."""
    threads = threads_of(view, main_thread(view, one_session(view, typed)[0]))
    return threads[0], {s.key: not t.agent for t in reversed(threads) for s in view.strands_of(t.id)}


def _continued(
    archive: Archive, files: list[ArchivedFile], transcripts: list[ArchivedFile]
) -> tuple[list[ArchivedFile], list[str]]:
    """The files that these point into instead of copying them, and the sessions of those that are lost."""
    chain, lost = list(transcripts), []
    for file in chain:
        head = next(read_chunks(archive.space, archive.chunks(file.key)), b"")
        if session := origin_named(file.origin).continued_session(head):
            parents = [other for other in files if session in other.path]
            chain += [parent for parent in parents if parent not in chain]
            lost += [] if parents else [session]
    return chain[len(transcripts) :], lost


def _pieces(
    transcript: ArchivedFile, files: list[ArchivedFile], folder: str, is_moved: bool
) -> Iterator[Piece]:
    name = reader_path(transcript.path)
    root, names = _place(transcript, _names(name), folder, is_moved)
    side_folder = name.rpartition(".")[0] + "/"
    origin = origin_named(transcript.origin)
    for file in (file for file in files if file.root == transcript.root):
        path = reader_path(file.path)
        if path.startswith(side_folder) or origin.owner_of(path) == name:
            # It keeps its place beside the transcript, which may be in a neighbouring folder.
            own, theirs = _names(name)[:-1], _names(path)
            shared = max(n for n in range(len(own) + 1) if own[:n] == theirs[:n])
            above = names[: max(0, len(names) - 1 - (len(own) - shared))]
            yield Piece(file, root, (*above, *theirs[shared:]))
    yield Piece(transcript, root, names)


def _names(path: str) -> tuple[str, ...]:
    names = tuple(path_from_text(path).split("/"))
    # A store may have come from another machine, so its paths are not trusted.
    if any(name in ("", ".", "..") or "\0" in name for name in names):
        raise MemkitError(f"the archived path {path!r} leads out of its folder, so nothing was restored.")
    return names


def _place(
    file: ArchivedFile, names: tuple[str, ...], folder: str, is_moved: bool
) -> tuple[Path, tuple[str, ...]]:
    """Where it was, if this machine's client still reads that root; else where the client would put it."""
    root = path_from_text(file.root)
    is_read = any(own[:2] == (file.origin, root) and not own.main_folder for own in automatic_roots())
    if is_read and not is_moved:
        return Path(root), names
    # The project's own folder is the root itself, if that was added alone.
    above = [name for name in (*Path(root).parts[1:], *names[:-1]) if name != ".." and "\0" not in name]
    origin = origin_named(file.origin)
    return Path(origin.own_root(this_home())), (
        *origin.place_in_own_root(above, names[-1], folder),
        names[-1],
    )
