"""The arguments of the history tools, and their validation."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from memkit.store.errors import UsageError
from memkit.tools.common.text import has_controls

T = TypeVar("T")

Role = Literal["user", "assistant", "system", "developer", "tool", "toolResult", "summary", "unknown"]
Origin = Literal["pi", "omp", "claude-code", "codex", "chatgpt", "claude-ai", "gemini", "opencode"]
Moment = Annotated[datetime, Meta(tz=True)]


class RecallArguments(msgspec.Struct, forbid_unknown_fields=True):
    query: Annotated[str, Meta(max_length=2000)]
    limit: Annotated[int, Meta(ge=1, le=20)] = 5
    project: Annotated[str, Meta(max_length=256)] | None = None
    session_id: Annotated[str, Meta(max_length=512)] | None = None
    after: Moment | None = None
    before: Moment | None = None
    role: Role | None = None
    source_origin: Origin | None = None
    order: Literal["relevance", "newest", "oldest"] = "relevance"
    debug_timing: bool = False


class InspectArguments(msgspec.Struct, forbid_unknown_fields=True):
    evidence_id: Annotated[str, Meta(max_length=2048)]
    window: Annotated[int, Meta(ge=0, le=10)] = 2
    offset: Annotated[int, Meta(ge=0)] = 0
    debug_timing: bool = False
    workflow_id: Annotated[str, Meta(max_length=256)] | None = None


def validated(arguments: dict[str, Any], shape: type[T]) -> T:
    for name, value in arguments.items():
        if isinstance(value, str) and not value.strip():
            raise UsageError(f"{name!r} is empty. Give it a value, or leave it out.")
        if isinstance(value, str) and has_controls(value):
            raise UsageError(
                f"{name!r} holds a newline or another control character. Replace it with a space."
            )
    try:
        return msgspec.convert({name: _spelled_out(name, value) for name, value in arguments.items()}, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        hint = (
            " Write a time like 2026-03-14T09:00:00Z."
            if "$.after" in str(error) or "$.before" in str(error)
            else ""
        )
        raise UsageError(f"{str(error)[:300].replace('`$.', '`')}.{hint}") from None


def _spelled_out(name: str, value: object) -> object:
    # ISO 8601 has more spellings than msgspec reads, and JSON does not tell 5.0 from 5.
    if name in ("after", "before") and isinstance(value, str):
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            return value
    return int(value) if isinstance(value, float) and value.is_integer() else value
