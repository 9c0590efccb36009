"""The owner's history and one sealed remote: joining it, and what the two exchange."""

import os
from collections.abc import Callable

from memkit.projections.erased import clear_caches
from memkit.store.blobs import hash_of
from memkit.store.progress import SILENT, Progress
from memkit.store.store import PRIVATE_SPACES, Store
from memkit.store.sync import keys
from memkit.store.sync.exchange import Exchange
from memkit.store.sync.folder import FolderRemote
from memkit.store.sync.keys import Key
from memkit.store.sync.remote import Remote
from memkit.store.sync.s3 import S3Remote
from memkit.tools.sync import remotes
from memkit.tools.sync.joined import Joined
from memkit.tools.sync.pairing import Pairing

# Gets a passphrase from the person. It is told whether that is a new one.
Ask = Callable[[bool], str]


class HistoryPairing(Pairing):
    def __init__(self, store: Store, entry: Joined, plain: Remote | None = None) -> None:
        name = f"history-{hash_of(f'{entry.remote} {entry.key.id}'.encode())[:12]}"
        super().__init__(store, entry.remote, tuple(map(store.space, PRIVATE_SPACES)), name)
        self.entry = entry
        self.plain = plain or remotes.connect(store, entry.remote, access=entry.s3)

    def sealed(self) -> Remote:
        from memkit.store.sync.sealed import SealedRemote

        return SealedRemote(self.plain, self.entry.key)

    def exchanges(
        self, screen: Callable[[], None] | None = None, progress: Progress = SILENT
    ) -> list[Exchange]:
        remote = self.sealed()
        return [
            Exchange(self.store, s, remote, s.name, self._path(s.name), clear_caches, None, screen, progress)
            for s in self.spaces
        ]


def join(store: Store, address: str, plain: Remote, known: Joined | None, ask: Ask) -> tuple[Joined, bool]:
    """The remote's key, and whether the remote was set up just now. Nothing is written before it is known."""
    is_there = not isinstance(plain, FolderRemote) or plain.is_prepared()
    in_use, is_new = keys.key_in_use(plain) if is_there else None, False
    # A remote that was moved or copied has the same key, and one that was emptied gets it back.
    if known and (in_use == known.key.id or (in_use is None and known.remote == address)):
        key, file = known.key, known.key_file
    elif in_use:
        key, file = keys.unlock(plain, ask(False))
    else:
        key, passphrase = Key(os.urandom(32)), ask(True)
        file = keys.wrap(key, passphrase)
        _prepare(plain)
        if not (is_new := keys.set_up(plain, key, file)):
            try:
                key, file = keys.unlock(plain, passphrase)
            except keys.WrongPassphrase:
                raise keys.WrongPassphrase(
                    "another machine has just set this remote up, with another passphrase. Nothing was "
                    "sent. Run this again, and give that one."
                ) from None
    access = plain.access if isinstance(plain, S3Remote) else None
    return Joined(remotes.store_name(store), address, key, file, access), is_new


def _prepare(plain: Remote) -> None:
    if isinstance(plain, FolderRemote):
        plain.prepare()
