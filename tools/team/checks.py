"""Checking a caller's arguments, which may be any JSON."""

import uuid
from datetime import datetime
from typing import TypeGuard

from memkit.projections.secrets.refusal import pointer
from memkit.store.errors import Refusal
from memkit.store.event import SOURCES_MAX, STATUSES, TYPES, SourceRef, time_text
from memkit.tools.common.text import choices

SOURCE_KINDS = ("git", "plane", "directus_note", "user_instruction", "ci", "release", "document", "evidence")
TEXT_CHARACTERS_MAX = {"title": 160, "summary": 1000, "details": 8000}
_REF_CHARACTERS_MAX = 500


def is_text(value: object, characters_max: int) -> TypeGuard[str]:
    """Whether it is a string that is short enough, and that UTF-8 can hold."""
    if not isinstance(value, str) or len(value) > characters_max:
        return False
    return value.isascii() or not any("\ud800" <= character <= "\udfff" for character in value)


def integer(value: object, least: int, most: int, code: str, advice: str) -> int:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or not least <= value <= most:
        raise Refusal(code, advice)
    return value


def event_id(value: object, code: str, name: str) -> str:
    try:
        if isinstance(value, str):
            return str(uuid.UUID(value))
    except ValueError:
        pass
    raise Refusal(code, f"{name} must be a whole UUID, such as 3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b.")


def event_type(value: object) -> str:
    if not isinstance(value, str) or value not in TYPES:
        raise Refusal("INVALID_MEMORY_TYPE_OR_STATUS", f"event_type must be one of: {choices(TYPES)}.")
    return value


def event_status(value: object) -> str:
    if not isinstance(value, str) or value not in STATUSES:
        raise Refusal("INVALID_MEMORY_TYPE_OR_STATUS", f"event_status must be one of: {choices(STATUSES)}.")
    return value


def shareable(text: str, name: str, code: str = "POSSIBLE_SECRET_REFUSED") -> str:
    if where := pointer(text):
        raise Refusal(
            code,
            f"{name} seems to hold a password, key or token, at {where}. Take it out, and say where it is "
            "kept instead. If it is no secret, reword it.",
        )
    return text


def event_text(value: object, name: str) -> str:
    most = TEXT_CHARACTERS_MAX[name]
    if not is_text(value, most) or not value.strip():
        got = f" It has {len(value):,}." if isinstance(value, str) and len(value) > most else ""
        raise Refusal("INVALID_MEMORY_TEXT", f"{name} must be Unicode text of 1 to {most:,} characters.{got}")
    return shareable(value.strip(), name)


def moment(value: object) -> str:
    try:
        if isinstance(value, str) and (parsed := datetime.fromisoformat(value.strip())).tzinfo:
            return time_text(parsed)
    except (ValueError, OverflowError):
        pass
    raise Refusal(
        "MEMORY_TIMESTAMP_REQUIRES_TIMEZONE",
        "Write occurred_at with Z or an offset, as in 2026-03-14T09:30:00Z, or leave it out for now.",
    )


def sources(value: object) -> list[SourceRef]:
    if not isinstance(value, list) or not 1 <= len(value) <= SOURCES_MAX:
        raise Refusal(
            "MEMORY_SOURCE_REQUIRED",
            f'Give 1 to {SOURCES_MAX} source_refs like {{"kind":"git","ref":"4f2a9c1"}}, or leave them out.',
        )
    return [_source(source, f"source_refs[{index}]") for index, source in enumerate(value)]


def _source(source: object, name: str) -> SourceRef:
    if not isinstance(source, dict) or source.keys() != {"kind", "ref"}:
        advice = f"{name} must be an object with exactly the keys kind and ref."
    elif source["kind"] not in SOURCE_KINDS:
        advice = f"{name}.kind must be one of: {choices(SOURCE_KINDS)}."
    elif not is_text(source["ref"], _REF_CHARACTERS_MAX) or not source["ref"].strip():
        advice = f"{name}.ref must be text of 1 to {_REF_CHARACTERS_MAX} characters."
    else:
        return SourceRef(
            source["kind"], shareable(source["ref"].strip(), f"{name}.ref", "INVALID_MEMORY_SOURCE")
        )
    raise Refusal("INVALID_MEMORY_SOURCE", advice)
