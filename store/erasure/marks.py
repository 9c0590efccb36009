"""What an erasure remembers of the text that it removed: hashes, never the text."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import msgspec
from blake3 import blake3

from memkit.store.erasure.filler import Range

FINGERPRINT_DIGITS = 16


def fingerprint(unescaped: bytes) -> str:
    return blake3(unescaped).hexdigest(FINGERPRINT_DIGITS // 2)


class Holder(msgspec.Struct, frozen=True, omit_defaults=True):
    """A JSON string, or a line of other text, that held erased text. It is masked wherever it recurs."""

    fingerprint: str
    # This and the ranges count bytes of UTF-8, after unescaping: another copy may be escaped otherwise.
    length: int
    ranges: tuple[Range, ...]
    # It was still being written, so any string or line that begins like it is masked too.
    unfinished: bool = False


class Copies(msgspec.Struct, omit_defaults=True):
    """The strings of erased messages. Anyone may say the same, so they are masked only in their files."""

    # Fingerprints, joined. The strings are masked in the files of `sources`, and in any that holds a witness:
    # the id of the conversation, or of one of the messages.
    strings: str
    witnesses: str = ""
    sources: list[str] = []
    # For files that hold many conversations: how many bytes from a witness its strings may lie.
    reach: int | None = None


class Words(msgspec.Struct, frozen=True, omit_defaults=True):
    """An erased text itself, by which another machine finds it in messages that the eraser never had."""

    fingerprint: str
    length: int
    # It holds no space, quote or backslash, which makes it far quicker to find.
    is_unbroken: bool = False


class Marks(msgspec.Struct, omit_defaults=True):
    """The blob of an erasure record."""

    # `<digest>:<part>`, or `<digest>` for every part of a transcript record.
    locators: list[str] = []
    # The digest of each transcript record that was masked, and the digest that it had before.
    digests: dict[str, str] = {}
    snapshots: list[str] = []
    # The ids of records that were lost for good, and that `fsck` need no longer miss.
    given_up: list[str] = []
    holders: list[Holder] = []
    copies: list[Copies] = []
    # The rest is for the owner's other machines, and is written only once the history is synced.
    words: list[Words] = []
    # The keys of the exclusions whose conversations were erased.
    exclusions: list[str] = []
    # The eraser had searched these records, and all before them in their chains.
    seen: list[str] = []


def split(fingerprints: str) -> list[str]:
    return [fingerprints[i : i + FINGERPRINT_DIGITS] for i in range(0, len(fingerprints), FINGERPRINT_DIGITS)]


class AllMarks:
    def __init__(self, marks: Iterable[Marks]) -> None:
        self._marks = list(marks)
        self.snapshots = {snapshot for m in self._marks for snapshot in m.snapshots}
        self.given_up = {record for m in self._marks for record in m.given_up}
        self.holders: dict[tuple[int, str], list[Holder]] = {}
        for holder in (holder for m in self._marks for holder in m.holders):
            self.holders.setdefault((holder.length, holder.fingerprint), []).append(holder)
        self.lengths = {length for length, _ in self.holders}
        self.unfinished_lengths = {h.length for m in self._marks for h in m.holders if h.unfinished}
        self.copies = [copies for m in self._marks for copies in m.copies]

    @property
    def masks_again(self) -> bool:
        return bool(self.holders or self.copies)

    def is_erased(self, digest: str, part: str) -> bool:
        """Whether the locator with this 24-digit digest and part was erased."""
        return digest in self._locators or f"{digest}:{part}" in self._locators

    def locator_digest(self, digest: str, part: str) -> str:
        """The digest in the locator of a part, given that of its record's bytes as they now are.

        A part that no erasure touched keeps its locator. What is left of one that was touched gets a new one.
        """
        for earlier in self.lineage(digest):
            if earlier != digest and self.is_erased(earlier, part):
                break
            digest = earlier
        return digest

    def original_digest(self, digest: str) -> str:
        """The digest that a record had before any erasure, as in the live file."""
        return list(self.lineage(digest))[-1]

    def lineage(self, digest: str) -> Iterator[str]:
        """A record's digest, then those that it had before each erasure, latest first."""
        yield digest
        # Bounded, since marks could name a cycle.
        for _ in self._digests:
            if digest not in self._digests:
                break
            digest = self._digests[digest]
            yield digest

    @cached_property
    def witnesses(self) -> dict[str, list[int]]:
        """For each witness, the places in `copies` that name it."""
        places: dict[str, list[int]] = {}
        for place, copies in enumerate(self.copies):
            for witness in split(copies.witnesses):
                places.setdefault(witness, []).append(place)
        return places

    @cached_property
    def _locators(self) -> set[str]:
        return {locator for m in self._marks for locator in m.locators}

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {new: old for m in self._marks for new, old in m.digests.items()}
