"""The owner's machines, and which of them each record of the history belongs to.

A machine has an id from the time that it first syncs its history, and its private records then carry it.
It *claims* those that it wrote before, or that an older memkit writes. What nobody claims is this machine's.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Annotated

import msgspec

from memkit.store.errors import Damaged
from memkit.store.record import Record
from memkit.store.space import Space, Writer

KIND = "machine"
CLAIM = "machine.claim"
# A record is known in a claim by this much of its id.
ID_DIGITS = 16
_CLAIMED_MAX = 100_000


class MachineText(msgspec.Struct):
    """The blob of a `machine` record. The last one that a machine wrote names it."""

    name: str


class RecordIds(msgspec.Struct):
    records: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]*\Z")]

    @classmethod
    def of(cls, record_ids: Iterable[str]) -> "RecordIds":
        return cls("".join(record_id[:ID_DIGITS] for record_id in record_ids))


def ids_in(record: Record) -> list[str]:
    try:
        joined = record.data_as(RecordIds).records
    except Damaged:
        return []
    return [joined[at : at + ID_DIGITS] for at in range(0, len(joined), ID_DIGITS)]


class Ownership:
    """As it stood at one moment. `me` is empty until this machine has an id."""

    def __init__(self, me: str, claims: list[Record]) -> None:
        self.me, self.claims = me, claims

    @cached_property
    def _claimants(self) -> dict[str, str]:
        # Two machines claim the same records if one was set up from the other's backup. Each keeps them,
        # and to a third they are the first claimant's.
        last_wins = [*reversed(self.claims), *(claim for claim in self.claims if claim.machine == self.me)]
        return {name: claim.machine for claim in last_wins for name in ids_in(claim)}

    def is_known(self, record: Record) -> bool:
        """Whether another machine could tell whose it is."""
        return bool(record.machine) or record.id[:ID_DIGITS] in self._claimants

    def owner(self, record: Record) -> str:
        return record.machine or self._claimants.get(record.id[:ID_DIGITS], self.me)

    def other(self, record: Record) -> str:
        """The machine that it belongs to, or empty for this one."""
        owner = self.owner(record)
        return "" if owner == self.me else owner

    def file_key(self, record: Record) -> str:
        """The file that a snapshot is of. Equal paths on two machines are two files."""
        key = record.data.get("source")
        return on_machine(self.other(record), key) if isinstance(key, str) else ""


def ownership(space: Space) -> Ownership:
    return Ownership(space.machine(), [rule for rule in space.rules() if rule.kind == CLAIM and rule.machine])


def on_machine(machine: str, place: str) -> str:
    """A root or a file's key as caches hold it: `ID:PLACE` if it is another machine's, as in scp.

    So it equals none of this machine's, and is no path that could be opened here.
    """
    return f"{machine}:{place}" if machine and place else place


def machine_of(place: str) -> str:
    """Empty for a place on this machine."""
    return place[:16] if place[16:17] == ":" and place[0] != "/" else ""


def without_machine(place: str) -> str:
    return place[17:] if machine_of(place) else place


def machine_names(history: Space) -> dict[str, str]:
    """By id, for each machine that has synced. Those that share a name get the start of their ids too."""
    names = {}
    for rule in history.rules():
        if rule.kind == KIND and rule.machine:
            names[rule.machine] = rule.machine[:8]
            with suppress(Damaged, IndexError):
                names[rule.machine] = history.read_as(rule.blobs[0], MachineText).name
    taken = list(names.values())
    return {key: name if taken.count(name) == 1 else f"{name}-{key[:4]}" for key, name in names.items()}


def name_of(history: Space, machine: str) -> str:
    return machine and machine_names(history).get(machine, machine[:8])


def named_place(history: Space, place: str) -> str:
    """For people: with the machine's name in place of its id."""
    return on_machine(name_of(history, machine_of(place)), without_machine(place))


def introduce(writer: Writer, name: str) -> None:
    writer.commit_rule(KIND, [writer.put_json(MachineText(name), anew=True)])


def claim(writer: Writer, record_ids: list[str]) -> None:
    for start in range(0, len(record_ids), _CLAIMED_MAX):
        writer.commit_rule(CLAIM, [], RecordIds.of(record_ids[start : start + _CLAIMED_MAX]))
