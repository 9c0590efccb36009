"""What the first release wrote for a clone: a project under the id of its origin's own spelling."""

from memkit.store.event import key_of
from memkit.store.project import REGISTRATION, Registered
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.common.project_ids import place_of


def start_project(machine, clone, address):
    """Returns the id. `address` is the `HOST/PATH` that the first release made of the clone's origin."""
    store, project_id = Store(machine.store), int(key_of(f"origin:{address}")[:12], 16)
    with store.project(project_id).write(Actor("Test Author")) as writer:
        writer.commit_rule(REGISTRATION, [writer.put_json(place_of(store, clone).registration)], Registered())
    return project_id
