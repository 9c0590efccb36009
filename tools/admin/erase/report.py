"""What an erasure takes, in a person's terms, and never in the erased words."""

import os
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import msgspec

from memkit.projections.formats.home import path_in
from memkit.store import snapshot
from memkit.store.chains import count_leftovers, has_lost_records
from memkit.store.errors import MemkitError
from memkit.store.machines import machine_of, named_place, ownership
from memkit.store.snapshot import Source, path_from_text
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.needle import Needle
from memkit.tools.admin.erase.targets import Target, needles_of
from memkit.tools.admin.erase.versions import Version
from memkit.tools.admin.records.entry import entry_of
from memkit.tools.capture.live import live_contents

_SAID_AGAIN = "A new message that contains this text will be archived like any other, so do not repeat it."
_QUOTED_ELSEWHERE = (
    "Excerpts may remain in events, memories and other conversations, such as in search results that an "
    "agent was shown. To erase a phrase wherever it is: memkit erase --text -"
)
_BACKUPS = "Backups made before now still hold it too. If it was a key or a password, rotate it."


class Search(NamedTuple):
    """One search for a target, and the state of the store when it began."""

    target: Target
    findings: Findings
    log_stamp: str
    erasure_stamps: list[str]


class ErasedFile(msgspec.Struct):
    path: str
    # False if the rest of it stays in the archive.
    whole: bool
    messages: int
    # The file itself, which memkit never changes, still holds what is erased.
    still_on_disk: bool


class ErasedRecord(msgspec.Struct):
    space: str
    kind: str
    ref: str
    headline: str
    whole: bool


class ErasureReport(msgspec.Struct):
    erased: bool = False
    transcripts: list[ErasedFile] = []
    records: list[ErasedRecord] = []
    # Blobs that stay, because something else holds the same bytes.
    shared_blobs: int = 0
    # Files that an interrupted write, or a record that is given up, left behind. They may hold the text.
    leftover_files: int = 0
    warnings: list[str] = []
    caveats: list[str] = []
    # How often the text stays, as a mere part of a time, an id or the name of a field.
    coincidences: int = 0
    # Once it is erased: the owner's other machines that have not taken every erasure yet.
    machines: list[str] = []
    # For a preview: the search that `erase` goes on from. None if there is no store.
    search: Search | None = None
    not_in_json = ("search",)

    @property
    def is_empty(self) -> bool:
        return not (self.transcripts or self.records or self.leftover_files)


def report_of(search: Search) -> ErasureReport:
    findings, needles = search.findings, needles_of(search.target)

    def hide(text: str) -> str:
        return reduce(lambda shown, needle: needle.hidden_in(shown), needles, text)

    by_key: dict[str, tuple[Version, set[str]]] = {}
    for version, digests in findings.files.items():
        earlier = by_key[version.file][1] if version.file in by_key else set()
        by_key[version.file] = (version, digests | earlier)
    transcripts = []
    for version, digests in by_key.values():
        source, is_whole = version.source, version in findings.whole_files
        path = hide(
            "/".join(filter(None, (named_place(version.space, source.root), source.path, source.member)))
        )
        is_on_disk = findings.once(("on disk", version.id), _is_on_disk, source, needles)
        transcripts.append(ErasedFile(path, is_whole, len(digests), is_on_disk))
    records, warnings, file_key = [], [], ownership(findings.store.history).file_key
    for name, cuts in sorted(findings.cuts.items()):
        space, blobs = findings.store.space(name), cuts.whole | set(cuts.ranges)
        for record in space.records():
            is_transcript = record.kind == snapshot.KIND and file_key(record) in by_key
            if not (is_transcript or blobs.isdisjoint(record.all_blobs)):
                about = entry_of(findings.store, space, record).description
                whole = bool(record.blobs) and record.blobs[0] in cuts.whole
                ref = hide(about.ref or record.id[:12])
                records.append(ErasedRecord(name, record.kind, ref, hide(about.headline), whole))
        for lost in sorted(set(cuts.marks.given_up)):
            records.append(ErasedRecord(name, "record", lost[:12], "(lost)", True))
        if not cuts.marks.given_up and has_lost_records(space):
            warnings.append(
                f"The log of {name} has lost records. To get them back, run `memkit fsck --repair` first."
            )
    nested = [
        f"{copy} is a copy of a store inside this one. It is not searched, and may hold the text too."
        for copy in findings.store.nested_copies()
    ]
    return ErasureReport(
        transcripts=sorted(transcripts, key=lambda transcript: transcript.path),
        records=records,
        shared_blobs=len(findings.shared),
        leftover_files=sum(count_leftovers(findings.store.space(name)) for name in findings.cuts),
        warnings=warnings,
        caveats=[_SAID_AGAIN if needles else _QUOTED_ELSEWHERE, _BACKUPS, *nested],
        coincidences=findings.coincidences,
        search=search,
    )


def _is_on_disk(source: Source, needles: tuple[Needle, ...]) -> bool:
    if machine_of(source.root) or not os.path.isfile(path_from_text(path_in(source.root, source.path))):
        return False
    if needles:
        with suppress(OSError, MemkitError):
            return any(n.is_in_stream(file.blocks(0)) for file in live_contents(source) for n in needles)
    return True
