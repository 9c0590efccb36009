"""What a hook says of history: a conversation's own words after a compaction, or where the last one is."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from memkit.projections.evidence.cache import WORKERS_BYTES_MIN, Evidence
from memkit.projections.evidence.view import View
from memkit.store.errors import Busy
from memkit.store.store import Store
from memkit.tools.common.frame import CAUTION, fits, framed, inert
from memkit.tools.history.digest import Digest, Room, digest_of
from memkit.tools.history.handoff import files_lines, reading_more
from memkit.tools.history.latest import latest_at
from memkit.tools.history.results import timestamp
from memkit.tools.history.sessions import name_of, sessions_named, title_of
from memkit.tools.history.sessions_text import utc
from memkit.tools.history.typed import AllTyped, live_turns, typed_in, typed_lines

T = TypeVar("T")

_RECENT_MS = 7 * 86_400_000
_FILES_MAX = 12


class OwnWords(NamedTuple):
    name: str
    typed: AllTyped
    digest: Digest
    is_whole: bool


def catch_up(evidence: Evidence, seconds: float) -> bool:
    """Read what hooks have archived, if that is quick, and say whether all was. Nothing is indexed."""
    deadline = time.monotonic() + seconds
    evidence.more_to_come, evidence.wait_s = True, 0
    with suppress(Busy):
        while evidence.unparsed_bytes(WORKERS_BYTES_MIN) < WORKERS_BYTES_MIN and time.monotonic() < deadline:
            if not (evidence.unparsed_bytes(1) and evidence.advance()):
                return True
    return False


def read_ahead(store: Store, seconds: float) -> None:
    """So that the hook that follows has less to read."""
    with closing(Evidence(store)) as evidence:
        catch_up(evidence, seconds)


def own_words(store: Store, session: str, seconds: float) -> OwnWords | None:
    def answer(view: View, is_whole: bool) -> OwnWords | None:
        if len(found := sessions_named(view, session)) != 1:
            return None
        main, digest = found[0][0], digest_of(view, found[0], Room(0, _FILES_MAX))
        return OwnWords(name_of(view, main), typed_in(view, live_turns(view, main)), digest, is_whole)

    return _asked(store, seconds, answer)


def own_words_text(words: OwnWords, characters_max: int) -> str:
    heading = f"What the user typed in this conversation before it was compacted, oldest first. {CAUTION}"
    behind = [] if words.is_whole else ["The latest turns may be missing: they are not read yet."]
    closing = [*files_lines(words.digest, characters_max // 500), *behind, reading_more(words.name)]
    typed = typed_lines(words.typed, lambda lines: fits(framed(heading, lines + closing), characters_max))
    return framed(heading, typed + closing) if words.typed.texts or words.digest.files else ""


def last_conversation_text(store: Store, folder: Path, session: str, seconds: float) -> str:
    def answer(view: View, is_whole: bool) -> str:
        since_ms = int(time.time() * 1000) - _RECENT_MS
        if (main := latest_at(view, folder, but=session, after_ms=since_ms)) is None:
            return ""
        facts = f"{main.origin}, {utc(timestamp(main.last_ms))}"
        line = (
            f'"{inert(title_of(view, main) or "Untitled", 100)}" ({facts}). If the user refers to it, '
            f"memkit_sessions reads it: session_id {inert(name_of(view, main, short=True), 400)}."
        )
        which = "The last" if is_whole else "A recent"
        return framed(f"{which} conversation on this branch. {CAUTION}", [line])

    return _asked(store, seconds, answer) or ""


def _asked(store: Store, seconds: float, ask: Callable[[View, bool], T]) -> T | None:
    with closing(Evidence(store)) as evidence, suppress(Busy):
        is_whole = catch_up(evidence, seconds)
        return evidence.view(lambda view: ask(view, is_whole), catch_up=False)
    return None
