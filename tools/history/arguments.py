"""The requests of the history operations."""

from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from memkit.projections.formats.registry import ORIGINS
from memkit.store.errors import UsageError
from memkit.tools.common.arguments import Request
from memkit.tools.common.text import has_controls

Role = Literal["user", "assistant", "system", "developer", "tool", "toolResult", "summary", "unknown"]
if TYPE_CHECKING:
    Origin = str
else:
    Origin = Literal[tuple(ORIGINS)]
Order = Literal["relevance", "newest", "oldest"]
Moment = Annotated[datetime, Meta(tz=True)]

_NAME_CHARACTERS_MAX = 2048


def _moment(typed: str) -> datetime:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(typed)).tzinfo:
            return moment
    from memkit.tools.common.dates import parse_date

    return parse_date(typed)


class _HistoryRequest(Request, forbid_unknown_fields=True):
    @staticmethod
    def tidy(name: str, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not value.strip():
            raise UsageError(f"{name!r} is empty. Give it a value, or leave it out.")
        if has_controls(value):
            raise UsageError(
                f"{name!r} holds a newline or another control character. Replace it with a space."
            )
        if name in ("after", "before"):
            return _moment(value)
        return value

    @staticmethod
    def word(mistake: str) -> str:
        return mistake[:300].replace("`$.", "`") + "."


class RecallRequest(_HistoryRequest):
    query: Annotated[str, Meta(max_length=2000)]
    limit: Annotated[int, Meta(ge=1, le=20)] = 5
    project: Annotated[str, Meta(max_length=256, description="A folder or name. Default: all")] | None = None
    session_id: Annotated[str, Meta(max_length=512, description='Or "current"')] | None = None
    after: Annotated[Moment, Meta(description="ISO time, or like: yesterday")] | None = None
    before: Moment | None = None
    role: Role | None = None
    source_origin: Origin | None = None
    order: Order = "relevance"
    debug_timing: bool = False
    file: Annotated[str, Meta(max_length=2048, description="Only conversations that edited it")] | None = None
    branch: Annotated[str, Meta(max_length=512)] | None = None

    def __post_init__(self) -> None:
        self.project, self.session_id = (name and name.strip() for name in (self.project, self.session_id))


class SessionsRequest(_HistoryRequest):
    """With `session_id` it asks for that conversation, and `limit` counts turns."""

    session_id: Annotated[str, Meta(description='An id, its start, or "current"')] | None = None
    turn: Annotated[int, Meta(description="First to read; -1 is the last")] | None = None
    project: str | None = None
    branch: str | None = None
    file: str | None = None
    source_origin: str | None = None
    after: Moment | None = None
    before: Moment | None = None
    limit: Annotated[int, Meta(ge=1)] = 10
    offset: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        for name in ("session_id", "project", "branch", "file", "source_origin"):
            if len(getattr(self, name) or "") > _NAME_CHARACTERS_MAX:
                raise UsageError(f"{name!r} is longer than {_NAME_CHARACTERS_MAX} characters.")
        if self.source_origin not in (None, *ORIGINS):
            raise UsageError(f"'source_origin' must be one of {', '.join(ORIGINS)}.")
        if self.turn is not None and self.session_id is None:
            raise UsageError("'turn' needs a 'session_id'. To page the list, use 'offset'.")
        for name in ("project", "branch", "file", "source_origin", "after", "before", "offset"):
            if self.session_id and getattr(self, name):
                raise UsageError(f"{name!r} is for the list. A 'session_id' is paged by 'turn' and 'limit'.")


class InspectRequest(_HistoryRequest):
    evidence_id: Annotated[str, Meta(max_length=2048)]
    window: Annotated[int, Meta(ge=0, le=10)] = 2
    offset: Annotated[int, Meta(ge=0, description="Pages a long text")] = 0
    debug_timing: bool = False
    workflow_id: Annotated[str, Meta(max_length=256)] | None = None

    def __post_init__(self) -> None:
        if self.workflow_id and not self.debug_timing:
            raise UsageError("workflow_id needs debug_timing: true.")
