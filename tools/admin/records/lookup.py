"""What a reference given to `show` means."""

import re
from collections.abc import Iterator

import msgspec

from memkit.projections.secrets import mask
from memkit.store.errors import MemkitError
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.admin.records.description import Shown, finders
from memkit.tools.admin.records.entry import LogEntry, entry_of
from memkit.tools.common.text import one_line, printable, size

_HASH_PREFIX = re.compile(r"[0-9a-f]{4,64}")
_CHOICES_MAX = 20


class ShowRequest(msgspec.Struct):
    ref: str
    raw: bool = False


class ShownRecord(Shown, frozen=True):
    entry: LogEntry


class ShownBlob(Shown, frozen=True):
    content: bytes


def show(store: Store, request: ShowRequest) -> Shown:
    # No id holds a control character or bytes that are not text.
    ref, raw = printable(request.ref.strip()), request.raw
    found, failures = list(_by_hash(store, ref.lower(), raw)), []
    # A match this long is no coincidence, and asking the features may mean building their caches.
    is_settled = bool(found) and len(ref) >= 12
    for find in finders() if ref and not is_settled else []:
        try:
            found += find(store, ref, raw)
        except MemkitError as error:
            # One feature's damage does not hide what another holds.
            failures.append(error)
    choices = list({shown.ref: shown for shown in found}.values())
    choices = [shown for shown in choices if shown.ref == ref] or choices
    if len(choices) == 1:
        return choices[0]
    if choices:
        raise MemkitError(_ambiguity(ref, choices))
    if failures:
        raise failures[0]
    raise MemkitError(
        f"nothing in {store.path} is called {one_line(mask(ref), 120)!r}. Give an id from `memkit log`, "
        "a locator from `memkit recall`, or at least four characters of either hash or id."
    )


def _ambiguity(ref: str, choices: list[Shown]) -> str:
    lines = [f"{ref} is ambiguous. It could mean:"]
    for shown in choices[:_CHOICES_MAX]:
        lines.append(f"  {shown.ref}  {one_line(_summary(shown), 60)}")
    if len(choices) > _CHOICES_MAX:
        lines.append(f"  and {len(choices) - _CHOICES_MAX} more")
    return "\n".join(lines)


def _summary(shown: Shown) -> str:
    if isinstance(shown, ShownBlob):
        return f"blob of {size(len(shown.content))}"
    if isinstance(shown, ShownRecord):
        return f"{shown.result['kind']} record: {shown.result['headline']}"
    return next((line for line in shown.lines if line.strip() and shown.ref not in line), "")


def _by_hash(store: Store, prefix: str, raw: bool) -> Iterator[Shown]:
    for space in store.spaces() if _HASH_PREFIX.fullmatch(prefix) else []:
        yield from (_record(store, space, record) for record in space.log.with_prefix(prefix))
        yield from (_blob(space, name, raw) for name in space.blobs.names(prefix))


def _record(store: Store, space: Space, record: Record) -> Shown:
    entry = entry_of(store, space, record)
    lines = ["", f"Record:  {record.id}", f"Parent:  {record.prev or 'none'}"]
    lines += [f"Replica: {record.replica}, clock {record.clock}"]
    lines += [f"Blob:    {name}" for name in record.blobs]
    if record.data:
        lines += [f"Data:    {msgspec.json.encode(record.data).decode()}"]
    return ShownRecord(record.id, entry.as_json(), lines, entry)


def _blob(space: Space, name: str, raw: bool) -> Shown:
    content = space.read(name)
    # A chunk may be cut inside a character, so a few bad bytes do not make it binary.
    text = content.decode(errors="replace")
    is_text = text.count("\ufffd") <= 6 + len(text) // 100
    text = text if raw else mask(text)
    result = {"blob": name, "space": space.name, "bytes": len(content), "text": text if is_text else None}
    note = f"{size(len(content))} of binary data. For the bytes: memkit show --raw {name[:12]} > FILE"
    return ShownBlob(name, result, text.removesuffix("\n").split("\n") if is_text else [note], content)
