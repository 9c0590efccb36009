"""What an erasure takes, in a person's terms, and never in the erased words."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial, reduce

import msgspec

from memkit.store import snapshot
from memkit.store.chains import count_leftovers, has_lost_records
from memkit.store.erasure.erasing import Cuts
from memkit.store.errors import MemkitError
from memkit.store.snapshot import Source, path_from_text
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.needle import Needle
from memkit.tools.admin.erase.versions import Version
from memkit.tools.admin.records.entry import entry_of
from memkit.tools.capture.live import live_contents

_SAID_AGAIN = "A new message that contains this text will be archived like any other, so do not repeat it."
_QUOTED_ELSEWHERE = (
    "Excerpts may remain in events, memories and other conversations, such as in search results that an "
    "agent was shown. To erase a phrase wherever it is: memkit erase --text -"
)
_BACKUPS = "Backups made before now still hold it too. If it was a key or a password, rotate it."


class Transcript(msgspec.Struct):
    path: str
    # False if the rest of it stays in the archive.
    whole: bool
    messages: int
    # The file itself, which memkit never changes, still holds what is erased.
    still_on_disk: bool


class Item(msgspec.Struct):
    """An event, a document version, or any other record that loses text."""

    space: str
    kind: str
    ref: str
    headline: str
    whole: bool


class Report(msgspec.Struct):
    transcripts: list[Transcript]
    records: list[Item]
    # Blobs that stay, because something else holds the same bytes.
    shared_blobs: int
    # Files that an interrupted write, or a record that is given up, left behind. They may hold the text.
    leftover_files: int
    warnings: list[str]
    # Where the text may outlive the erasure.
    caveats: list[str]
    # How often the text stays, as a mere part of a time, an id or the name of a field.
    coincidences: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.transcripts or self.records or self.leftover_files)


def report_of(findings: Findings, needles: tuple[Needle, ...]) -> Report:
    def hide(text: str) -> str:
        return reduce(lambda shown, needle: needle.hidden_in(shown), needles, text)

    by_key: dict[str, tuple[Version, set[str]]] = {}
    for version, digests in findings.files.items():
        earlier = by_key[version.key][1] if version.key in by_key else set()
        by_key[version.key] = (version, digests | earlier)
    transcripts = [
        Transcript(
            hide(_path(version.source)),
            version in findings.whole_files,
            len(digests),
            findings.once(("on disk", version.id), partial(_is_on_disk, version.source, needles)),
        )
        for version, digests in by_key.values()
    ]
    records, warnings = [], []
    for name, cuts in sorted(findings.cuts.items()):
        space = findings.store.space(name)
        for item in items_of(findings.store, space, cuts, skip=set(by_key)):
            records.append(msgspec.structs.replace(item, ref=hide(item.ref), headline=hide(item.headline)))
        for lost in sorted(set(cuts.marks.given_up)):
            records.append(Item(name, "record", lost[:12], "(lost)", True))
        if not cuts.marks.given_up and has_lost_records(space):
            warnings.append(
                f"The log of {name} has lost records. To get them back, run `memkit fsck --repair` first."
            )
    nested = [
        f"{copy} is a copy of a store inside this one. It is not searched, and may hold the text too."
        for copy in findings.store.nested_copies()
    ]
    return Report(
        transcripts=sorted(transcripts, key=lambda transcript: transcript.path),
        records=records,
        shared_blobs=len(findings.shared),
        leftover_files=sum(count_leftovers(findings.store.space(name)) for name in findings.cuts),
        warnings=warnings,
        caveats=[_SAID_AGAIN if needles else _QUOTED_ELSEWHERE, _BACKUPS, *nested],
        coincidences=findings.coincidences,
    )


def items_of(store: Store, space: Space, cuts: Cuts, skip: set[str]) -> Iterator[Item]:
    """The records that name these blobs, but for the snapshots of the files in `skip`."""
    blobs = cuts.whole | set(cuts.ranges)
    for record in space.records():
        if record.kind == snapshot.KIND and record.data.get("source") in skip:
            continue
        if not blobs.isdisjoint(record.all_blobs):
            description = entry_of(store, space, record).description
            whole = bool(record.blobs) and record.blobs[0] in cuts.whole
            yield Item(
                space.name, record.kind, description.ref or record.id[:12], description.headline, whole
            )


def _path(source: Source) -> str:
    return "/".join(filter(None, (source.root, source.path, source.member)))


def _is_on_disk(source: Source, needles: tuple[Needle, ...]) -> bool:
    if not os.path.isfile(path_from_text(f"{source.root}/{source.path}")):
        return False
    if needles:
        with suppress(OSError, MemkitError):
            return any(
                needle.find(content.blocks(0), is_json=False).ranges
                for content in live_contents(source)
                for needle in needles
            )
    return True
