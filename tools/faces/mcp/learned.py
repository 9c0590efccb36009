"""The four learned-memory tools."""

from collections.abc import Callable
from typing import Any

from memkit.store.errors import MemkitError, UsageError
from memkit.store.store import Store
from memkit.tools.faces.mcp.spec import Call, Reply, Tool
from memkit.tools.learned import switch

_RECALL = (
    "Search conclusions that agents saved earlier. They are interpretations, not evidence: inspect one "
    "before relying on it. To search what was actually said, use {prefix}_recall."
)
_INSPECT = (
    "Read a saved conclusion and check its evidence again (kind revision: memory_id, revision?, window?), "
    "or read a proposed skill (kind skill_candidate: candidate_id)."
)
_WRITE = """Save a conclusion worth keeping, or change one. Pass only the operation's arguments.
create: interpretation, provenance, scope? (default: the one project of its evidence and parents)
revise: those, memory_id, expected_revision
consolidate: interpretation, parents (2+), evidence_ids, scope?
activate, archive: memory_id, expected_revision, expected_metadata_version
reinforce: those, salience (ranks it higher)
propose_skill_candidate: sources, artifact (never installed)
review_skill_candidate: candidate_id, expected_state, decision, review_note
provenance by kind: verified: evidence_ids (1+, from {prefix}_recall); derived: parents, evidence_ids; \
current_context: context_note, evidence_ids; unanchored: basis_note."""
_DELETE = (
    "Erase for good all revisions of a memory (kind memory: memory_id, expected_revision, "
    "expected_metadata_version) or a skill candidate (candidate_id, expected_state). Blocked while others "
    "depend on it. To only hide a memory, archive it."
)
_UNAVAILABLE = (
    "Learned memory cannot be used at the moment. `memkit fsck` and `memkit memory status` say why."
)


def learned_tools(store: Store, prefix: str) -> list[Tool]:
    """Empty while learned memory is off. Listing them reads nothing from the store."""
    if not switch.is_enabled():
        return []
    from memkit.tools.faces.mcp import learned_schemas as schemas

    def tool(verb: str, description: str, schema: dict[str, Any], **hints: bool) -> Tool:
        name, run = f"{prefix}_memory_{verb}", _runner(store, prefix, verb)
        return Tool(name, description.format(prefix=prefix), schema, run, **hints)

    return [
        tool("recall", _RECALL, schemas.RECALL),
        tool("inspect", _INSPECT, schemas.INSPECT),
        tool("write", _WRITE, schemas.WRITE, read_only=False, idempotent=False),
        tool("delete", _DELETE, schemas.DELETE, read_only=False, idempotent=False, destructive=True),
    ]


def _runner(store: Store, prefix: str, verb: str) -> Callable[[Call], Reply]:
    def run(call: Call) -> Reply:
        from memkit.tools.learned.render import heading, render

        try:
            result = _operate(store, prefix, verb, call)
        except (MemkitError, OSError) as error:
            # Other messages may hold paths.
            outcome, message = (
                ("failed", str(error)) if isinstance(error, UsageError) else ("unavailable", _UNAVAILABLE)
            )
            operation = "inspection" if verb == "inspect" else verb
            result = {
                "kind": "derived_memory_error",
                "operation": operation,
                "outcome": outcome,
                "message": message,
            }
            return Reply(result, f"{heading(outcome, conclusive=False)}\n{message}", is_error=True)
        return Reply(result, render(result))

    return run


def _operate(store: Store, prefix: str, verb: str, call: Call) -> dict[str, Any]:
    from memkit.projections.learned.health import require_usable
    from memkit.tools.common.repository import local_actor
    from memkit.tools.learned import arguments, delete, inspect, recall, write
    from memkit.tools.learned.results import Results

    require_usable(store)
    results = Results(prefix)
    if verb == "recall":
        return recall.recall(store, arguments.parse(call.arguments, arguments.Recall), results)
    if verb == "inspect":
        return inspect.inspect(store, arguments.parse(call.arguments, arguments.Inspect), results)
    actor = local_actor(call.client, call.conversation)
    if verb == "write":
        return write.write(store, arguments.parse(call.arguments, arguments.Write), actor, results)
    return delete.delete(store, arguments.parse(call.arguments, arguments.Delete), actor, results)
