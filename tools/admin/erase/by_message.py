"""Finding chosen messages in the history, with their copies in the same file and in forks."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from memkit.projections.formats.model import Entry, Text
from memkit.store.erasure.filler import Range
from memkit.store.erasure.marks import Copies, Holder, fingerprint
from memkit.tools.admin.erase.by_text import search_blobs
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.needle import Needle
from memkit.tools.admin.erase.pieces import (
    TOKEN,
    WITNESS_BYTES_MIN,
    Piece,
    Span,
    Spans,
    documents_of,
    identity_of,
    pieces_of,
    span_of,
    strings_of,
    utf8,
)
from memkit.tools.admin.erase.versions import Version

# A shorter text may be said by anyone, so only its exact copies go.
_QUOTE_BYTES_MIN = 24
_QUOTE_BYTES_MAX = 2000
# A string is taken for a copy if the text holds half of its first lines.
_LINES_COMPARED = 8
# What a conversation's own fields may add to the distance between a message's id and its text.
_REACH_SLACK_BYTES = 4096


class Choice(NamedTuple):
    # The keys of the files that may hold them, and of other files that may hold copies.
    sources: set[str]
    neighbours: set[str]
    # The texts to erase of one record.
    texts: Callable[[Version, Entry], list[Text]]
    # The sessions related by forking. They identify a copy that kept neither its id nor its time.
    relatives: set[str]
    # True: whole conversations, with all that surrounds their messages. False: single texts, however quoted.
    is_bulk: bool


class _Said(Struct):
    """What the chosen messages say, and how their copies are known."""

    strings: set[str] = set()
    # For each text, the ids and times that it came with.
    texts: dict[str, set[str | int]] = {}
    # Single texts only: the strings in full.
    in_full: set[bytes] = set()
    # The texts that something else may quote: single ones, and those that are cited.
    quotable: set[str] = set()

    def add(self, other: "_Said") -> None:
        self.strings |= other.strings
        self.in_full |= other.in_full
        self.quotable |= other.quotable
        for text, identities in other.texts.items():
            self.texts.setdefault(text, set()).update(identities)


class _Chosen(NamedTuple):
    said: _Said
    messages: set[str]
    copies: Copies | None
    # The file holds no other message.
    is_all: bool


class _Found(NamedTuple):
    """The copies in a file that is not erased whole."""

    ranges: list[Range]
    # The digests of the records that are left as they are.
    staying: set[str]
    holders: list[Holder]
    # The fingerprints of copies that the client cut short or reworded.
    partial_copies: list[str]


def find_messages(findings: Findings, choice: Choice) -> None:
    said, history = _Said(), findings.store.history
    versions = [version for version in findings.versions if version.file in choice.sources]
    surviving, cited = set(), frozenset(findings.cited_digests)
    for version in versions:
        chosen = findings.once(("chosen", version.id, cited), _gather, findings, version, choice)
        said.add(chosen.said)
        surviving |= set() if chosen.is_all else {version.file}
        if chosen.messages:
            findings.files.setdefault(version, set()).update(chosen.messages)
        if chosen.copies:
            findings.redactions_in(history).marks.copies.append(copy(chosen.copies))
    findings.whole_files.update(version for version in versions if version.file not in surviving)
    needles = tuple(findings.once(("needle", text), Needle, text) for text in sorted(said.quotable))
    # What is looked for changes only if the chosen messages do.
    quoted = () if choice.is_bulk else needles
    sought = (frozenset(v.id for v in versions), frozenset(choice.relatives), quoted)
    found = {
        version: findings.once(
            ("copies", version.id, sought), _Search(findings, version, choice, said, quoted).run
        )
        for version in findings.each_version("Looking for copies")
        if version.file in choice.sources | choice.neighbours and version not in findings.whole_files
    }
    for one in found.values():
        if one.holders or one.partial_copies:
            marks = findings.redactions_in(history).marks
            marks.holders += one.holders
            for copies in marks.copies:
                copies.strings += "".join(one.partial_copies)
    _take_whole_files(findings, {digest for one in found.values() for digest in one.staying})
    _cut_unshared(findings, {version: one.ranges for version, one in found.items()})
    findings.mark_locators(keep_readable=False)
    for space in findings.store.spaces() if needles else ():
        if space is not history:
            search_blobs(findings, needles, space)


def _gather(findings: Findings, version: Version, choice: Choice) -> _Chosen:
    said, messages, copies = _Said(), set(), None
    taken: list[Span] = []
    others: list[Span] = []
    strings: set[str] = set()
    witnesses: set[bytes] = set()
    folders: set[bytes] = set()
    for entry in version.entries():
        texts = choice.texts(version, entry)
        (taken if texts else others).append(span_of(entry))
        folders.add(utf8(entry.folder or ""))
        digests = list(findings.digests_of(entry)) if texts else []
        for text in texts:
            said.texts.setdefault(fingerprint(utf8(text.text)), set()).add(identity_of(entry))
            own = strings_of(entry, text)
            strings.update(map(fingerprint, own))
            said.in_full.update(() if choice.is_bulk else own)
            is_cited = not findings.cited_digests.isdisjoint(digests)
            if (is_cited or not choice.is_bulk) and _is_distinctive(text.text):
                said.quotable.add(text.text.strip())
        if texts:
            witnesses.update(map(utf8, (entry.session.id, str(identity_of(entry)))))
            messages.add(digests[-1])
    documents = documents_of(version)
    if choice.is_bulk and (taken or not others):
        # In an export, `folder` holds the title, which is erased. Elsewhere a fork needs it.
        titles, kept = (folders, set()) if len(documents.spans) > 1 else (set(), folders)
        regions = _regions(documents, taken, others)
        for piece in pieces_of(version):
            is_content = piece.plain in titles or not (TOKEN.match(piece.plain) or piece.plain in kept)
            if is_content and piece.plain.strip(b"* \t") and regions.around(piece.start):
                strings.add(fingerprint(piece.plain))
    if strings:
        longest = max((end - start for start, end in taken), default=0)
        reach = longest + _REACH_SLACK_BYTES if len(documents.spans) > 1 else None
        known = sorted(fingerprint(witness) for witness in witnesses if len(witness) >= WITNESS_BYTES_MIN)
        # A later record needs its working directory, even if an erased message said only that.
        again = strings if documents.spans else strings - set(map(fingerprint, folders))
        copies = Copies("".join(sorted(again)), "".join(known), [version.key], reach)
        said.strings |= strings
    return _Chosen(said, messages, copies, choice.is_bulk and not others)


def _is_distinctive(text: str) -> bool:
    """Whether a text is so distinctive that any other which contains it is quoting it."""
    is_path = text.startswith(("/", "~")) and len(text.split()) == 1
    return _QUOTE_BYTES_MIN <= len(utf8(text.strip())) <= _QUOTE_BYTES_MAX and not is_path


def _regions(documents: Spans, taken: list[Span], others: list[Span]) -> Spans:
    """The chosen messages, with the records or fields around them that belong to no other message."""
    if documents.spans:
        emptied = {documents.around(start) for start, _ in taken} - {documents.around(s) for s, _ in others}
        rest = (span for span in taken if documents.around(span[0]) not in emptied)
        return Spans([*filter(None, emptied), *rest])
    edges = [0, *(edge for span in sorted(others) for edge in span), 2**62]
    gaps = Spans(zip(edges[::2], edges[1::2], strict=True))
    return Spans(filter(None, {gaps.around(start) for start, _ in taken}) if others else gaps.spans)


class _Search:
    """Finds the erased strings in one file that is not erased whole."""

    def __init__(
        self, findings: Findings, version: Version, choice: Choice, said: _Said, needles: tuple[Needle, ...]
    ) -> None:
        self._findings, self._version, self._choice = findings, version, choice
        self._said, self._needles = said, needles
        self._partial_copies: list[str] = []

    @cached_property
    def _squeezed(self) -> list[bytes]:
        return [b" ".join(quote.split()) for quote in self._said.in_full]

    def run(self) -> _Found:
        staying, holders = set[str](), list[Holder]()
        version, taken, folders = self._version, [], set()
        # The other messages, and of each the strings that it keeps; None for all.
        others: dict[Span, set[bytes] | None] = {}
        for entry in version.entries():
            folders.add(utf8(entry.folder or ""))
            if self._is_taken(entry):
                taken.append(span_of(entry))
            elif texts := [text for text in entry.texts if not text.repeat and text.channel != "title"]:
                own = (string for text in texts for string in strings_of(entry, text))
                others[span_of(entry)] = None if self._choice.is_bulk else set(own)
                staying.update(self._findings.digests_of(entry))
        if not taken and version.file not in self._choice.sources:
            return _Found([], staying, [], [])
        documents, other_spans, is_json = documents_of(version), Spans(others), version.is_json()
        # In an export, other conversations are no part of this one.
        within = {documents.around(start) for start, _ in taken}

        def is_kept(piece: Piece) -> bool:
            if documents.spans and documents.around(piece.start) not in within:
                return True
            if (span := other_spans.around(piece.start)) is None:
                return False
            own = others[span]
            return own is None or piece.plain in own or len(piece.plain) < _QUOTE_BYTES_MIN

        pieces = (piece for piece in pieces_of(version) if not is_kept(piece))
        ranges = [Range(piece.start, piece.end) for piece in pieces if self._is_copy(piece.plain, folders)]
        for needle in self._needles:
            hits = needle.find(version.blocks(), is_json=is_json)
            found = [r for r in hits.ranges if not documents.spans or documents.around(r.start) in within]
            # A string that is only the text is left to `Copies`, so that others may still say it.
            quoting = (h for h in hits.holders if h.fingerprint not in self._said.strings)
            holders += quoting if found else ()
            ranges += found
        return _Found(ranges, staying, holders, self._partial_copies)

    def _is_taken(self, entry: Entry) -> bool:
        if self._version.file in self._choice.sources and self._choice.texts(self._version, entry):
            return True
        is_relative = (
            self._version.file not in self._choice.sources and entry.session.id in self._choice.relatives
        )
        known = (self._said.texts.get(fingerprint(utf8(text.text))) for text in entry.texts)
        return any(identities and (is_relative or identity_of(entry) in identities) for identities in known)

    def _is_copy(self, plain: bytes, folders: set[bytes]) -> bool:
        if fingerprint(plain) in self._said.strings:
            return True
        if not self._squeezed or TOKEN.match(plain) or plain in folders:
            return False
        # Clients also keep a text cut short, or without the heading and line numbers that the model saw.
        opening = plain.removesuffix("…".encode()).removesuffix(b"...").split(b"\n", _LINES_COMPARED)
        parts = [b" ".join(line.split()) for line in opening[:_LINES_COMPARED]]
        shared = sum(len(part) for part in parts if any(part in string for string in self._squeezed))
        if shared < _QUOTE_BYTES_MIN or 2 * shared < sum(map(len, parts)):
            return False
        self._partial_copies.append(fingerprint(plain))
        return True


def _take_whole_files(findings: Findings, staying: set[str]) -> None:
    space = findings.store.history
    if not findings.whole_files:
        return
    marks = findings.redactions_in(space).marks
    records = [record for version in findings.whole_files for record in version.records]
    marks.snapshots += (record.id for record in records)
    findings.take_records(space, records)
    for version in findings.whole_files:
        findings.files.setdefault(version, set())
        digests = findings.once(("digests", version.id), _digests, findings, version)
        marks.locators += (digest for digest in digests if digest not in staying)


def _digests(findings: Findings, version: Version) -> list[str]:
    return [digest for entry in version.entries() for digest in findings.digests_of(entry)]


def _cut_unshared(findings: Findings, ranges: dict[Version, list[Range]]) -> None:
    """A chunk is left as it is if some file holds it without holding a copy of the message."""
    wanted: dict[str, list[Range]] = {}
    asking: set[tuple[Version, int]] = set()
    for version, own in ranges.items():
        for chunk, part in version.in_blobs(own):
            wanted.setdefault(chunk.blob, []).append(part)
            asking.add((version, chunk.offset))
    keys = {version.file for version, _ in asking}
    offsets = {(version.file, offset) for version, offset in asking}
    for version in set(findings.versions) - findings.whole_files:
        for chunk in version.chunks:
            if chunk.blob in wanted and not (
                version.file in keys and (version.file, chunk.offset) in offsets
            ):
                findings.shared.add(chunk.blob)
                del wanted[chunk.blob]
    for blob, parts in wanted.items():
        findings.shared.discard(blob)
        findings.cut(findings.store.history, blob, parts)
