"""The four learned-memory tools."""

from functools import partial
from importlib import import_module
from typing import Any

import msgspec

from memkit.store.store import Store
from memkit.tools.common.arguments import request_of, schema_of
from memkit.tools.faces.mcp import failures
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


def learned_tools(store: Store, prefix: str) -> list[Tool]:
    """Empty while learned memory is off. Listing them reads nothing from the store."""
    if not switch.is_enabled():
        return []
    from memkit.tools.learned import requests

    def tool(verb: str, description: str, shape: object, **hints: bool) -> Tool:
        operate, failure = partial(_operate, store, prefix, verb, shape), partial(failures.of_learned, verb)
        name, description = f"{prefix}_memory_{verb}", description.format(prefix=prefix)
        return Tool(name, description, schema_of(shape), operate, failure, **hints)

    return [
        tool("recall", _RECALL, requests.Recall),
        tool("inspect", _INSPECT, requests.Inspect),
        tool("write", _WRITE, requests.Write, read_only=False, idempotent=False),
        tool("delete", _DELETE, requests.Delete, read_only=False, idempotent=False, destructive=True),
    ]


def _operate(store: Store, prefix: str, verb: str, shape: Any, call: Call) -> Reply:
    """Each verb's operation is the function of that name in the module of that name."""
    from memkit.projections.learned.health import require_usable
    from memkit.tools.learned.caller import Caller
    from memkit.tools.learned.render import render

    require_usable(store)
    operation = getattr(import_module(f"memkit.tools.learned.{verb}"), verb)
    result = operation(
        store, Caller(prefix, call.client, call.conversation), request_of(call.arguments, shape)
    )
    return Reply(msgspec.to_builtins(result), render(result))
