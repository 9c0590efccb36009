"""Sending what a remote lacks, and clearing it of erased text. Nothing is named before it is durable."""

import time
from collections.abc import Container
from contextlib import suppress

from memkit.store.blobs import hash_of, pack
from memkit.store.erasure.records import Erasures
from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.sync import leftovers, segment
from memkit.store.sync.remote import Area, RemoteError
from memkit.store.sync.run import LOSS, SyncRun
from memkit.store.sync.segment import Segment

_LARGE_PENDING_BYTES_MAX = 64 * 1024 * 1024


def unsent(run: SyncRun) -> list[str]:
    return sendable(run, run.ledger.unsent())


def push(run: SyncRun, condemned: set[str]) -> None:
    """`condemned` segments are deleted as if they held erased text."""
    ledger, erasures = run.ledger, run.space.erasures()
    dirty = condemned | run.dirty()

    def is_safe(record_id: str) -> bool:
        return is_held(run, record_id, besides=dirty)

    exposed = {record for name in dirty for record in ledger.records_in(name) if not is_safe(record)}
    places = {record: place for record in exposed if (place := ledger.place_of(record))}
    again = sendable(run, sorted(places, key=lambda record: (places[record][1], record)))
    send(run, again + unsent(run))

    # A segment goes only when every record in it that matters is also in one that stays.
    at_risk = {record for record in again if not is_safe(record)} | (exposed - set(places) - run.refused)
    cleared = sorted(name for name in dirty if at_risk.isdisjoint(ledger.records_in(name)))
    if len(cleared) < len(dirty):
        run.problem("erased text is still on the remote, beside records that have not arrived here whole.")
    replace(run, cleared)
    if cleared:
        # If this is interrupted, the next sync sweeps.
        ledger.state.surveyed_erasures = ""
        ledger.save()
        delete_segments(run, cleared)
        run.report.objects_cleared += len(cleared)
    if cleared or run.listing is not None:
        _sweep(run, erasures)
    else:
        leftovers.clear(run)


def is_held(run: SyncRun, record_id: str, besides: Container[str] = ()) -> bool:
    """Whether a record is in a segment that will stay."""
    holders = run.ledger.holders(record_id)
    return any(name not in besides and not run.ledger.is_excused(name) for name in holders)


def replace(run: SyncRun, names: list[str]) -> None:
    """Say on the remote that no reader should wait for these segments."""
    run.ledger.excuse(names, announced=False)
    _announce(run)
    _set_heads(run)


def delete_segments(run: SyncRun, names: list[str]) -> None:
    ledger = run.ledger
    bundles = sorted(set(filter(None, map(ledger.bundle_of, names))))
    _delete(run, "segments", names)
    ledger.drop_segments(names)
    _delete(run, "blobs", [bundle for bundle in bundles if not ledger.carriers(bundle)])


def restore_large_blobs(run: SyncRun, names: list[str]) -> None:
    """Send again those of these blobs that are whole here."""
    restored, outdated = 0, run.space.erasures().outdated
    for name in names:
        with suppress(Damaged):
            small = run.ledger.blobs_in_bundle(name)
            if outdated.keys().isdisjoint([name, *small]):
                bundled = {blob: run.space.blobs.read(blob) for blob in small}
                content = Segment(bundled=bundled).encode(run.channel.prefix) if small else None
                run.channel.put("blobs", name, pack(content or run.space.blobs.read(name)))
                restored += 1
    if restored:
        run.problem(f"{LOSS} {restored:,} of its blobs. They were sent again.")


def _announce(run: SyncRun) -> None:
    ledger = run.ledger
    if ledger.unannounced():
        for name, announcement in run.fetch(ledger.unnoted_announcements()):
            ledger.note_announcement(name, announcement)
        ledger.save()
    while names := ledger.unannounced()[: segment.NAMES_MAX // 2]:
        _publish(run, Segment(replaces=names), {})


def sendable(run: SyncRun, record_ids: list[str]) -> list[str]:
    if run.part is None or not record_ids:
        return record_ids
    records = run.part.records()
    blobs = {name for record in records for name in record.all_blobs}
    chosen = {record.id for record in records}
    for record, erasure in run.space.erasures().records:
        # Also one for a document that was sent once, and has since left the part.
        if run.ledger.holders(record.id) or any(
            edit.blob in blobs or run.ledger.carriers(edit.blob) for edit in erasure.edits
        ):
            chosen.add(record.id)
    return [record_id for record_id in record_ids if record_id in chosen]


def send(run: SyncRun, record_ids: list[str]) -> None:
    if not record_ids:
        return
    rules = {rule.id for rule in run.space.rules()}
    draft, large, size = Segment(), {}, 0
    # Erasures first: an interrupted push must not show filler that nothing explains.
    ordered = sorted(record_ids, key=lambda record_id: record_id not in rules)
    for record_id in run.progress.each(f"Sending {run.space.name}", ordered):
        record = run.ledger.local_record(record_id)
        files = _files_of(run, record) if record else None
        if record is None or files is None:
            run.problem("some records are damaged here, and were not sent. Run `memkit fsck`.")
            continue
        draft.records.append(record)
        size += len(record.line)
        for name, content in files.items():
            if name in draft.bundled or name in draft.large:
                continue
            if len(content) <= segment.BUNDLED_BYTES_MAX and size < 4 * segment.SEGMENT_BYTES:
                draft.bundled[name] = content
                size += len(content)
            else:
                draft.large.add(name)
                large[name] = content
        if (
            size >= segment.SEGMENT_BYTES
            or len(draft.records) == segment.RECORDS_MAX
            or sum(map(len, large.values())) >= _LARGE_PENDING_BYTES_MAX
        ):
            _publish(run, draft, large)
            draft, large, size = Segment(), {}, 0
    if draft.records:
        _publish(run, draft, large)


def _files_of(run: SyncRun, record: Record) -> dict[str, bytes] | None:
    """What a record needs, as every known erasure leaves it. None if some of it is damaged."""
    space = run.space
    names = [name for name in record.all_blobs if not space.recent_erasures().is_whole(name)]
    try:
        return {hash_of(content): content for content in map(space.read, names)}
    except Damaged:
        return None


def _publish(run: SyncRun, draft: Segment, large: dict[str, bytes]) -> None:
    channel, ledger = run.channel, run.ledger

    def upload(name: str) -> None:
        packed = pack(large[name])
        # It may be there from another record, or from a push that was interrupted.
        if channel.size("blobs", name) != len(packed):
            channel.put("blobs", name, packed)

    if run.is_private and sum(map(len, draft.bundled.values())) > segment.INLINE_BYTES_MAX:
        large |= draft.split_off_bundle(channel.prefix)
    if large:
        channel.each(upload, large)
        channel.flush("blobs")
    inherited = [parent for name in draft.replaces for parent in _inherited(run, name)]
    draft.parents = list(dict.fromkeys(ledger.heads() + inherited))[: segment.NAMES_MAX]
    content = draft.encode(channel.prefix)
    name = hash_of(content)
    channel.put("segments", name, pack(content))
    run.report.pushed += sum(not ledger.holders(record.id) for record in draft.records)
    ledger.add_segment(name, draft, time.time())
    _set_heads(run)


def _inherited(run: SyncRun, name: str) -> list[str]:
    """The parents of a replaced segment that must stay within reach of the heads."""
    ledger = run.ledger
    # Keep an unread parent too, which may still arrive, unless it was lost with its child.
    return [
        parent
        for parent in ledger.parents(name)
        if ledger.is_live(parent) or (ledger.is_live(name) and not ledger.is_excused(parent))
    ]


def _set_heads(run: SyncRun) -> None:
    channel, ledger = run.channel, run.ledger
    heads = ledger.heads()
    added = [name for name in heads if name not in run.heads]
    stale = [h for h in run.heads if h not in heads and (ledger.is_live(h) or ledger.is_excused(h))]
    # Flush others' objects too, since they may have died before flushing them.
    if added or heads != ledger.state.heads:
        channel.flush("segments")
        channel.each(lambda name: channel.put("heads", name, b""), added)
        channel.flush("heads")
        ledger.state.heads = heads
        ledger.save()
    # A stale head costs only a listing, so a replica that may not write leaves it.
    with suppress(RemoteError):
        channel.each(lambda name: channel.delete("heads", name), stale)
    run.heads = sorted({*run.heads, *added} - set(stale))


def _sweep(run: SyncRun, erasures: Erasures) -> None:
    """Delete erased blobs, and what else may hold erased text: unfinished files, and copies."""
    ledger = run.ledger
    blobs = run.channel.names("blobs")
    erased = [name for name in blobs if name in erasures.outdated and not ledger.carriers(name)]
    _delete(run, "blobs", erased)
    run.report.objects_cleared += len(erased)
    leftovers.clear(run, blobs)
    restore_large_blobs(run, sorted(set(ledger.large_blobs()) - set(blobs)))
    run.channel.flush("blobs")
    run.channel.flush("segments")
    ledger.state.surveyed_erasures = erasures.stamp
    if run.listing is not None:
        ledger.state.surveyed_at = time.time()
    ledger.save()


def _delete(run: SyncRun, area: Area, names: list[str]) -> None:
    run.channel.each(lambda name: run.channel.delete(area, name), names)
