"""Recording a project's events without starting a process."""

from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.team.principal import Principal
from memkit.tools.team.record import record
from memkit.tools.team.requests import RecordRequest


def record_as(actor, store, folder, arguments, **options):
    """Record in the folder's project, as any author: a real principal is always this machine's user."""

    class Author(Principal):
        def actor(self):
            return actor

    return record(store, Author.owner(folder), RecordRequest(**arguments), **options).event


def remember(machine, folder, event_type, summary, conversation=None, **more):
    """Record a confirmed event in the folder's project, and return its id."""
    arguments = {
        "event_type": event_type,
        "title": summary[:40],
        "summary": summary,
        "event_status": "confirmed",
    }
    actor = Actor("Test Author", "test", conversation)
    return record_as(actor, Store(machine.store), folder, arguments | more | {"shared_safe": True}).id
