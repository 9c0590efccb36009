"""The input schemas of the four tools. They are flat, since some models' APIs refuse a union at the top."""

from typing import Any, get_args

from memkit.projections.learned.records import Decision, ProvenanceKind, Relation

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean", "default": False}
_NUMBER: Schema = {"type": "integer", "minimum": 1}


def _choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def _integer(least: int, most: int, **more: int) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most, **more}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items, "maxItems": 8}


def _object(required: Schema, **optional: Schema) -> Schema:
    properties = required | optional
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


_SOURCE = {"memory_id": _TEXT, "revision": _NUMBER}
_PARENTS = _list(_object({**_SOURCE, "relation": _choice(*get_args(Relation)), "reason": _TEXT}))
_GUARDS = {"memory_id": _TEXT, "expected_revision": _NUMBER, "expected_metadata_version": _NUMBER}
_OPERATIONS = (
    "create revise consolidate activate reinforce archive propose_skill_candidate review_skill_candidate"
)

RECALL = _object(
    {"query": {**_TEXT, "description": "Words, or a memory id"}},
    limit=_integer(1, 20, default=5),
    project={
        **_TEXT,
        "description": "Only this project (folder, name or `project` value) and global memories",
    },
    include_invalid={**_FLAG, "description": "Also quarantined memories"},
    include_archived=_FLAG,
    related_limit=_integer(0, 8, default=0),
)
INSPECT = _object(
    {"kind": _choice("revision", "skill_candidate")},
    **_SOURCE,
    window=_integer(0, 2),
    candidate_id=_TEXT,
)
WRITE = _object(
    {"operation": _choice(*_OPERATIONS.split())},
    interpretation={**_TEXT, "description": "One paragraph, without newlines"},
    provenance=_object(
        {"kind": _choice(*get_args(ProvenanceKind))},
        evidence_ids=_list(_TEXT),
        parents=_PARENTS,
        context_note=_TEXT,
        basis_note=_TEXT,
    ),
    scope=_object({"kind": _choice("global", "project")}, project=_TEXT),
    **_GUARDS,
    parents=_PARENTS,
    evidence_ids=_list(_TEXT),
    salience=_integer(0, 100),
    sources=_list(_object(_SOURCE)),
    artifact=_object({"name": _TEXT, "description": _TEXT, "instructions": _TEXT}),
    candidate_id=_TEXT,
    expected_state=_choice("pending_review"),
    decision=_choice(*get_args(Decision)),
    review_note=_TEXT,
)
DELETE = _object(
    {"kind": _choice("memory", "skill_candidate")},
    **_GUARDS,
    candidate_id=_TEXT,
    expected_state=_choice("pending_review", *get_args(Decision)),
)
