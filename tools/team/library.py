"""A project's team gets a library document only if the project lists it and this store's owner shared it."""

from collections.abc import Callable, Iterable

from memkit.projections.team.documents import document_records
from memkit.projections.team.project import read_project, read_shares
from memkit.store import document
from memkit.store.event import key_of
from memkit.store.project import SHARE, Share, Sharing
from memkit.store.record import Actor, Record
from memkit.store.space import Writer
from memkit.store.store import Store

IN_FORCE: tuple[Sharing, ...] = ("shared", "invited")


def share(store: Store, project_id: int, names: Iterable[str], state: Sharing, actor: Actor) -> bool:
    """Set the state of these documents in a project, and say whether any changed."""
    held = read_shares(store)
    keys = sorted(key for key in map(key_of, names) if held.get((project_id, key)) != state)
    if keys:
        with store.space("library").write(actor) as writer:
            # Only an id that the library lacks can be invited, and one may have arrived meanwhile.
            for key in sorted(set(keys) - _held_keys(store)) if state == "invited" else keys:
                writer.commit_rule(SHARE, data=Share(key, project_id, state))
    return bool(keys)


def share_declared(store: Store, project_id: int, actor: Actor) -> None:
    """After a registry is loaded: share what it lists, and no longer what it has dropped."""
    project, shares = read_project(store, project_id), read_shares(store)
    applications = project.declared.applications if project.declared else []
    declared = {name for a in applications for name in (*a.required_documents, *a.reference_documents)}
    dropped = project.ever_listed - project.listed()
    share(store, project_id, declared - dropped, "shared", actor)
    were_shared = (name for name in dropped if shares.get((project_id, key_of(name))) == "shared")
    share(store, project_id, were_shared, "unlisted", actor)


def invite(store: Store, project_id: int, actor: Actor) -> None:
    """Before a sync, agree to receive the listed documents that the library lacks."""
    held = _held_keys(store)
    lacking = (name for name in _unshared(store, project_id) if key_of(name) not in held)
    share(store, project_id, lacking, "invited", actor)


def withdraw_invitations(store: Store, writer: Writer, name: str) -> None:
    """A document first written here must not be shared just because a teammate's of that id was invited."""
    for (project_id, key), state in read_shares(store).items():
        if key == key_of(name) and state == "invited":
            writer.commit_rule(SHARE, data=Share(key, project_id, "withheld"))


def withheld_warnings(store: Store, project_id: int) -> list[str]:
    held = _held_keys(store)
    return [
        f"the project lists {name}, but this library's document of that id was never shared with it, so it "
        f"was not synced. To share it: memkit doc share {name} --project {project_id}"
        for name in sorted(_unshared(store, project_id))
        if key_of(name) in held
    ]


def is_listed(store: Store, project_id: int) -> Callable[[Record], bool]:
    """Tests, without its blobs, whether a library record is of a document that the project may exchange."""
    shares, held = read_shares(store), _held_keys(store)
    listed = map(key_of, read_project(store, project_id).listed())
    keys = {key for key in listed if key not in held or shares.get((project_id, key)) in IN_FORCE}
    return lambda record: record.kind == document.KIND and str(record.data.get("document")) in keys


def library_records_for(store: Store, project_id: int) -> list[Record]:
    """Every version of the library documents that the project may exchange, by clock then id."""
    if not read_project(store, project_id).listed():
        return []
    listed = filter(is_listed(store, project_id), document_records(store, None))
    return sorted(listed, key=lambda record: record.order)


def _unshared(store: Store, project_id: int) -> set[str]:
    """Listed ids that do not mean one of the project's own documents, and have no share in force."""
    listed = read_project(store, project_id).listed()
    shares, own = read_shares(store), _held_keys(store, project_id) if listed else set()
    return {n for n in listed if key_of(n) not in own and shares.get((project_id, key_of(n))) not in IN_FORCE}


def _held_keys(store: Store, project_id: int | None = None) -> set[str]:
    return {str(record.data.get("document")) for record in document_records(store, project_id)}
