"""Which machines have taken each erasure: searched their own records for its text, and deleted it."""

from memkit.store import machines
from memkit.store.erasure import erasing
from memkit.store.erasure.records import KIND as ERASURE
from memkit.store.record import Actor, Record
from memkit.store.space import Space
from memkit.store.store import PRIVATE_SPACES, Store

KIND = "machine.receipt"


def give(space: Space, actor: Actor) -> None:
    """For the erasures that this machine has taken since its last receipt."""
    if owed := [erasure for erasure, takers in taken(space) if space.machine() not in takers]:
        unconfirmed = {record.id for record in erasing.waiting(space)}
        if done := [record.id for record in owed if record.id not in unconfirmed]:
            with space.write(actor) as writer:
                writer.commit_rule(KIND, [], machines.RecordIds.of(done))


def outstanding(store: Store) -> list[str]:
    """The names of the other machines that have not taken every erasure."""
    names = machines.machine_names(store.history)
    others = names.keys() - {store.machine()}
    takers = [own for name in PRIVATE_SPACES if others for _, own in taken(store.space(name))]
    return sorted(names[machine] for machine in others if any(machine not in own for own in takers))


def taken(space: Space) -> list[tuple[Record, dict[str, str]]]:
    """Each erasure, and for every machine that made or has taken it the time, by that machine's clock."""
    rules = space.rules()
    found = {r.id[: machines.ID_DIGITS]: (r, {r.machine: r.time}) for r in rules if r.kind == ERASURE}
    for receipt in (rule for rule in rules if rule.kind == KIND):
        for name in found.keys() & machines.ids_in(receipt):
            found[name][1].setdefault(receipt.machine, receipt.time)
    return list(found.values())
