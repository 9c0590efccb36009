"""The operation behind `memkit erase`: see what would go, then erase it."""

from collections.abc import Hashable
from typing import Any

import msgspec

from memkit.projections.cache import discard_caches
from memkit.store.erasure import erasing
from memkit.store.erasure.filler import fill
from memkit.store.errors import Damaged, MemkitError
from memkit.store.progress import Progress, unseen
from memkit.store.record import Actor, Record
from memkit.store.space import Space, log_stamp
from memkit.store.store import Store
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.quotes import find_quotes
from memkit.tools.admin.erase.report import Report, report_of
from memkit.tools.admin.erase.targets import ExactText, NumberedSecret, Target, Unhealed
from memkit.tools.admin.erase.titles import find_titles
from memkit.tools.admin.secrets.stored import keep_number
from memkit.tools.capture.live import capture_all
from memkit.tools.common.repository import local_actor


class Erasure:
    """Making one changes nothing but that it archives what is new, so that the erasure covers it too."""

    def __init__(self, store: Store, target: Target, progress: Progress = unseen) -> None:
        if not store.exists():
            raise MemkitError(f"there is no store at {store.path}, so there is nothing to erase.")
        store.create()
        erasing.finish(store, discard_caches)
        if not isinstance(target, Unhealed):
            capture_all(store)
        self._store, self._target = store, target
        self._needles = target.needles if isinstance(target, ExactText) else ()
        self._memories: dict[tuple[str, ...], dict[Hashable, Any]] = {}
        self._look(progress)

    def carry_out(self, progress: Progress = unseen) -> Report:
        """Whatever was written since the preview is read too; the last of it with every writer held off."""
        store, actor = self._store, self._actor()
        if isinstance(self._target, NumberedSecret):
            keep_number(store, self._target.secret, actor)
        if log_stamp(store.spaces()) != self._stamp:
            self._look(progress)
        with store.write_all(actor) as writers:
            if log_stamp(store.spaces()) != self._stamp:
                self._look(progress)
            work = [(writers[name], cuts) for name, cuts in self._findings.cuts.items() if name in writers]
            if work:
                erasing.erase(store, work, discard_caches)
        return self.preview

    def _look(self, progress: Progress) -> None:
        self._stamp = log_stamp(self._store.spaces())
        # Another erasure changes bytes that were read already, so then everything is read again.
        erasures = tuple(space.erasure_stamp() for space in self._store.spaces() if space.erasures())
        self._findings = Findings(self._store, progress, self._memories.setdefault(erasures, {}))
        try:
            self._target.find(self._findings)
            find_quotes(self._findings)
            find_titles(self._findings)
            for name, cuts in self._findings.cuts.items():
                erasing.require_no_stranded(self._store.space(name), cuts)
        except Damaged as error:
            raise Damaged(
                f"nothing was erased, since part of the store cannot be searched: {error} "
                "Heal it with --repair, or give it up with `memkit erase --damaged`, and erase again."
            ) from None
        self.preview = report_of(self._findings, self._needles)

    def _actor(self) -> Actor:
        """The text may be the name of the person who erases it."""
        content = msgspec.json.encode(local_actor())
        hits = (r for needle in self._needles for r in needle.find([content], is_json=True, own=True).ranges)
        return msgspec.json.decode(fill(content, hits), type=Actor)


def waiting_erasures(store: Store) -> dict[Space, list[Record]]:
    """Erasures that came by sync, and so far only hide their text."""
    return {space: records for space in store.spaces() if (records := erasing.waiting(space))}


def confirm_erasures(store: Store, waiting: dict[Space, list[Record]]) -> None:
    for space, records in waiting.items():
        with space.write(local_actor()) as writer:
            erasing.confirm(store, writer, records, discard_caches)
