"""The owner's standing orders for history: roots that are hidden, and what is never archived.

Rules match by hash, so one stays in force even if the blob that words it is damaged or erased.
"""

import msgspec

from memkit.store.blobs import hash_of
from memkit.store.errors import Damaged
from memkit.store.machines import machine_of, on_machine, ownership, without_machine
from memkit.store.record import Record
from memkit.store.space import Space

ROOT = "root"
EXCLUSION = "exclusion"
KEPT_NUMBER = "secret.number"


class Rule(msgspec.Struct, omit_defaults=True):
    """The data of a `root` or `exclusion` record. The last record for a key decides."""

    key: str
    # The root is hidden, or the path excluded.
    active: bool
    # For a repository: the key of its identity, which its other clones share.
    identity: str | None = None


class RuleText(msgspec.Struct, omit_defaults=True):
    """The blob of a `root` or `exclusion` record."""

    path: str
    origin: str | None = None
    identity: str | None = None


def rule_key(*names: str) -> str:
    return hash_of("\0".join(names).encode(errors="replace"))[:32]


def rule_text(space: Space, record: Record) -> RuleText:
    try:
        return space.read_as(record.blobs[0], RuleText)
    except (Damaged, IndexError):
        return RuleText("(unreadable)")


class Rules:
    def __init__(self, space: Space) -> None:
        self._space = space
        # An exclusion holds on every machine. A root is one machine's, and so is the rule that hides it.
        other, latest = ownership(space).other, {}
        for record in space.rules():
            if record.kind in (ROOT, EXCLUSION):
                machine = other(record) if record.kind == ROOT else ""
                latest[record.kind, on_machine(machine, record.data_as(Rule).key)] = record
        active = {name: record for name, record in latest.items() if record.data["active"]}
        self.in_force = [record for (_, key), record in active.items() if not machine_of(key)]
        self._hidden = {key for kind, key in active if kind == ROOT}
        self._exclusions = [record for (kind, _), record in active.items() if kind == EXCLUSION]
        # Changes with any rule, so that earlier decisions about files are taken again.
        self.stamp = rule_key(*sorted(record.id for record in self.in_force))[:12] if self.in_force else ""

    @property
    def has_exclusions(self) -> bool:
        return bool(self._exclusions)

    @property
    def has_hidden_roots(self) -> bool:
        return bool(self._hidden)

    def upholds(self, rule: Record) -> bool:
        """Whether this rule, or a later one that says the same, is in force."""
        return any((own.kind, own.data) == (rule.kind, rule.data) for own in self.in_force)

    def exclusions(self) -> list[RuleText]:
        return [rule_text(self._space, record) for record in self._exclusions]

    def exclusions_with_keys(self) -> list[tuple[Rule, RuleText]]:
        return [(record.data_as(Rule), rule_text(self._space, record)) for record in self._exclusions]

    def hides(self, origin: str, root: str) -> bool:
        return bool(self._hidden) and (
            on_machine(machine_of(root), rule_key(origin, without_machine(root))) in self._hidden
        )
