"""The requests of the team operations. A function in an annotation is that argument's check."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, get_args

import msgspec
from msgspec import Meta

from memkit.projections.team.kinds import KINDS
from memkit.store.errors import Refusal
from memkit.store.event import STATUSES, TYPES
from memkit.store.store import Store
from memkit.tools.common.arguments import Request, request_of
from memkit.tools.common.text import choices
from memkit.tools.team import checks
from memkit.tools.team.catalogue import open_catalogue
from memkit.tools.team.checks import Check, Source, integer, is_text, passing
from memkit.tools.team.omissions import ANCHORED, PAGE_EVENTS_MAX
from memkit.tools.team.pins import SentPin, sent_pins
from memkit.tools.team.principal import READ, WRITE, Principal
from memkit.tools.team.projects import only_application, open_project

R = TypeVar("R", bound="TeamRequest")

TIMELINE_CURSOR = "0, or the next_cursor of the previous page"
_TASK_KINDS = ("development", "review", "diagnosis", "release", "content")
# The contract's order of checks. A call with several mistakes is refused for the first.
_ORDER = """shared_safe task_summary task_kind repo_sha snapshot_id project project_id application_id
    request_id query cursor limit event_type event_status title summary details occurred_at
    source_refs""".split()


class _Malformed(Refusal):
    # The arguments that had passed their checks before this one failed.
    passed: dict[str, Any]


class TeamRequest(Request):
    """Checks itself as it is made, so that no operation is ever given unchecked text."""

    scope: ClassVar[str] = READ
    # The argument that only the store's owner may leave out, since only the owner has a current folder.
    project_argument: ClassVar[str | None] = "project_id"
    # Fields that the tool's schema leaves out, because only programs send them.
    unlisted: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def convert(cls, arguments: dict[str, Any], shape: Any) -> Any:
        known = cls.__struct_fields__
        if unknown := [name for name in arguments if name not in known]:
            raise Refusal(
                "INVALID_ARGUMENT", f"Leave out {choices(unknown)}. This tool takes: {choices(known)}."
            )
        # Null means left out. A required argument that is left out fails its own check.
        left_out = {field.name: None for field, _ in _checks_of(cls) if field.required}
        return cls(**left_out | {name: value for name, value in arguments.items() if value is not None})

    def __post_init__(self) -> None:
        passed: dict[str, Any] = {}
        for field, check in _checks_of(type(self)):
            value = getattr(self, field.name)
            try:
                passed[field.name] = value if value is field.default else check(value, field.name)
            except Refusal as refusal:
                malformed = _Malformed(refusal.code, refusal.advice)
                malformed.passed = passed
                raise malformed from None
            setattr(self, field.name, passed[field.name])


def team_request(store: Store, principal: Principal, arguments: Mapping[str, Any], shape: type[R]) -> R:
    """As `request_of`, but a fault of access that the contract ranks above a malformed argument wins."""
    try:
        request: R = request_of(arguments, shape)
        return request
    except _Malformed as malformed:
        passed = malformed.passed
        if "snapshot_id" in passed:
            open_catalogue(store, principal, passed["snapshot_id"])
        if (name := shape.project_argument) and name in passed:
            access = open_project(store, principal, passed[name], passed.get("application_id"), shape.scope)
            if shape is RecordRequest and "application_id" in passed and not arguments.get("close"):
                only_application(access)
        raise Refusal(malformed.code, malformed.advice) from None


@cache
def _checks_of(shape: type[TeamRequest]) -> list[tuple[msgspec.structs.FieldInfo, Check[object]]]:
    fields = sorted(msgspec.structs.fields(shape), key=lambda field: [*_ORDER, field.name].index(field.name))
    return [(field, next(filter(callable, get_args(field.type)[1:]))) for field in fields]


def _says(description: str | None = None, enum: tuple[str, ...] = ()) -> Meta:
    return Meta(description=description, extra_json_schema={"enum": list(enum)} if enum else None)


def _unless_empty(check: Check[str]) -> Check[str | None]:
    return lambda value, name: None if value == "" else check(value, name)


_project = passing(
    lambda value: type(value) in (str, int),
    "INVALID_PROJECT",
    "Give the project as an integer id, or as its name.",
)
_application = passing(
    lambda value: isinstance(value, str), "INVALID_APPLICATION", "application_id must be a string."
)
_shared_safe = passing(
    lambda value: value is True,
    "SHARED_MEMORY_REQUIRES_NON_SENSITIVE_CONTENT",
    "Check that the whole team may read this text, then send shared_safe: true.",
)
_event_query = passing(
    lambda value: isinstance(value, str) and value.strip() and is_text(value.strip(), 1000),
    "INVALID_MEMORY_QUERY",
    "query must be 1 to 1,000 characters, such as a few keywords.",
)
_document_query = passing(
    lambda value: is_text(value, 500), "INVALID_SEARCH", "query must be text of at most 500 characters."
)
_task_summary = passing(
    lambda value: is_text(value, 2000),
    "INVALID_TASK_SUMMARY",
    "task_summary must be text of at most 2,000 characters.",
)
_repo_sha = passing(
    lambda value: isinstance(value, str) and re.fullmatch("[0-9a-f]{40}", value),
    "INVALID_REPO_SHA",
    "repo_sha must be a whole commit hash: 40 lower-case hex digits.",
)
_offset = integer(0, 2**31, "INVALID_PAGINATION", "0, or the number that the previous reply gave")

_Project = Annotated[str | int | None, _project]
_Application = Annotated[str | None, _application]
# These only name something. A value of another type names nothing, which needs no code of its own.
_Name = Annotated[str, lambda value, _: str(value)]
_Filter = Annotated[str, lambda value, _: str(value or "")]


class RecordRequest(TeamRequest, kw_only=True):
    scope = WRITE
    unlisted = ("pins", "branch")

    event_type: Annotated[str, checks.event_type, _says(enum=TYPES)]
    title: Annotated[str, checks.event_text, _says("Max 160 characters")]
    summary: Annotated[str, checks.event_text, _says("What and why; max 1000")]
    details: Annotated[str | None, checks.event_text, _says("Max 8000")] = None
    shared_safe: Annotated[bool, _shared_safe, _says("Must be true: nothing secret or private")]
    event_status: Annotated[
        str, checks.event_status, _says("confirmed if the user agreed or it is proven", STATUSES)
    ] = "observed"
    supersedes_id: Annotated[
        str | None, _unless_empty(checks.event_id), _says("Event that this replaces, if confirmed")
    ] = None
    close: Annotated[
        bool, checks.flag, _says("Only end supersedes_id: a finished handoff, a withdrawn decision")
    ] = False
    standing: Annotated[bool | None, checks.flag, _says("A lasting rule that leads every brief")] = None
    source_refs: Annotated[
        list[Source] | None,
        checks.sources,
        _says("To cite a recall hit to the team: kind evidence, ref its evidence_id, quote the exact words"),
    ] = None
    request_id: Annotated[str | None, checks.event_id, _says("New UUID; resend it to retry safely")] = None
    occurred_at: Annotated[str | None, checks.moment, _says("ISO time with zone")] = None
    project_id: Annotated[str | int | None, _project, _says("Omit for this repository")] = None
    application_id: _Application = None
    # The bridge adds these two, since only it knows the caller's folder and transcripts.
    pins: Annotated[list[SentPin] | None, sent_pins] = []  # noqa: RUF012
    branch: Annotated[str, lambda value, _: value if isinstance(value, str) else ""] = ""


class EventRequest(TeamRequest):
    request_id: Annotated[str, checks.event_id, _says("The event's id")]
    project_id: _Project = None
    offset: Annotated[int, _offset] = 0


class BriefRequest(TeamRequest):
    project_id: _Project = None
    application_id: _Application = None


class TimelineRequest(BriefRequest):
    cursor: Annotated[int, integer(0, 2 * ANCHORED - 1, "INVALID_PAGINATION", TIMELINE_CURSOR)] = 0
    limit: Annotated[int, integer(1, PAGE_EVENTS_MAX, "INVALID_PAGINATION"), Meta(le=PAGE_EVENTS_MAX)] = 20
    event_type: Annotated[str | None, _unless_empty(checks.event_type), _says(enum=TYPES)] = None
    kind: Annotated[
        str | None,
        _unless_empty(checks.one_of(KINDS, "INVALID_MEMORY_TYPE_OR_STATUS")),
        _says("Only current ones: standing, proposal or a type"),
    ] = None


class SearchRequest(TeamRequest):
    query: Annotated[str, _event_query]
    limit: Annotated[int, integer(1, 20, "INVALID_MEMORY_QUERY"), Meta(le=20)] = 10
    project_id: _Project = None
    application_id: _Application = None


class WorkContextRequest(TeamRequest):
    project_argument = "project"

    project: _Project = None
    application_id: _Application = None
    repo_sha: Annotated[str | None, _repo_sha] = None
    task_kind: Annotated[str, checks.one_of(_TASK_KINDS, "INVALID_TASK_KIND"), _says(enum=_TASK_KINDS)] = (
        "development"
    )
    task_summary: Annotated[str, _task_summary] = ""


class DocumentRequest(TeamRequest):
    project_argument = None

    document_id: _Name
    # The operation checks these two ranges, once it has found the document and knows its length.
    cursor: Annotated[int, checks.number] = 0
    limit: Annotated[int, checks.number, Meta(le=12_000)] = 8000
    version: Annotated[_Name, _says("Like 1.0.0")] = ""
    snapshot_id: _Filter = ""
    project_id: Annotated[str | int | None, _project] = None


class KnowledgeRequest(TeamRequest):
    project_argument = None

    query: Annotated[str, _document_query]
    profile: _Filter = ""
    kind: _Filter = ""
    cursor: Annotated[int, integer(0, 2**53, "INVALID_SEARCH", "0, or the last next_cursor")] = 0
    limit: Annotated[int, integer(1, 20, "INVALID_SEARCH"), Meta(le=20)] = 10
    snapshot_id: _Filter = ""
