"""Checks of single arguments. Each takes any JSON value, and returns it in its usual form or refuses it."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, NotRequired, TypedDict, TypeGuard, TypeVar

from msgspec import Meta

from memkit.projections.secrets.refusal import pointer
from memkit.store.errors import Refusal
from memkit.store.event import PIN_CHARACTERS_MAX, SOURCES_MAX, STATUSES, TYPES, time_text
from memkit.tools.common.text import choices

T = TypeVar("T")
# Is given a value and the name of its argument.
Check = Callable[[object, str], T]

SOURCE_KINDS = ("git", "plane", "directus_note", "user_instruction", "ci", "release", "document", "evidence")
TEXT_CHARACTERS_MAX = {"title": 160, "summary": 1000, "details": 8000}
_REF_CHARACTERS_MAX = 500


class Source(TypedDict):
    kind: Annotated[str, Meta(extra_json_schema={"enum": list(SOURCE_KINDS)})]
    ref: str
    # For evidence: the words to cite. They become a range of `ref`, and are not stored beside it.
    quote: NotRequired[str]


def is_text(value: object, characters_max: int) -> TypeGuard[str]:
    """Whether it is a string that is short enough, and that UTF-8 can hold."""
    if not isinstance(value, str) or len(value) > characters_max:
        return False
    return value.isascii() or not any("\ud800" <= character <= "\udfff" for character in value)


def number(value: object, _: str = "") -> int:
    """Also from digits in a string. What is no number becomes -1, which is outside every range."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    return value if type(value) is int else -1


def integer(least: int, most: int, code: str, rule: str = "") -> Check[int]:
    def check(value: object, name: str) -> int:
        if not least <= number(value) <= most:
            raise Refusal(code, f"{name} must be {rule or f'from {least} to {most:,}'}.")
        return number(value)

    return check


def passing(test: Callable[[object], object], code: str, advice: str) -> Check[object]:
    def check(value: object, _: str) -> object:
        if not test(value):
            raise Refusal(code, advice)
        return value

    return check


def one_of(values: tuple[str, ...], code: str) -> Check[str]:
    def check(value: object, name: str) -> str:
        if not isinstance(value, str) or value not in values:
            raise Refusal(code, f"{name} must be one of: {choices(values)}.")
        return value

    return check


event_type = one_of(TYPES, "INVALID_MEMORY_TYPE_OR_STATUS")
event_status = one_of(STATUSES, "INVALID_MEMORY_TYPE_OR_STATUS")


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise Refusal("INVALID_ARGUMENT", f"{name} must be true or false.")
    return value


def event_id(value: object, name: str) -> str:
    with suppress(ValueError):
        return str(uuid.UUID(value if isinstance(value, str) else ""))
    code = "INVALID_SUPERSEDES_ID" if name == "supersedes_id" else "INVALID_MEMORY_REQUEST_ID"
    advice = f"{name} must be a UUID, such as 3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b."
    raise Refusal(code, f"{advice} For a recorded event, a start that no other id has will do.")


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


def moment(value: object, _: str = "") -> str:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and (parsed := datetime.fromisoformat(value.strip())).tzinfo:
            return time_text(parsed)
    raise Refusal(
        "MEMORY_TIMESTAMP_REQUIRES_TIMEZONE",
        "Write occurred_at with Z or an offset, as in 2026-03-14T09:30:00Z, or leave it out for now.",
    )


def sources(value: object, _: str = "") -> list[Source]:
    if not isinstance(value, list) or not 1 <= len(value) <= SOURCES_MAX:
        raise Refusal(
            "MEMORY_SOURCE_REQUIRED",
            f'Give 1 to {SOURCES_MAX} source_refs like {{"kind":"git","ref":"4f2a9c1"}}, or leave them out.',
        )
    return [_source(source, f"source_refs[{index}]") for index, source in enumerate(value)]


def _source(source: object, name: str) -> Source:
    if not isinstance(source, dict) or source.keys() - {"quote"} != {"kind", "ref"}:
        advice = f"{name} must be an object with the keys kind and ref, and for evidence perhaps quote."
    elif source["kind"] not in SOURCE_KINDS:
        advice = f"{name}.kind must be one of: {choices(SOURCE_KINDS)}."
    elif not is_text(source["ref"], _REF_CHARACTERS_MAX) or not source["ref"].strip():
        advice = f"{name}.ref must be text of 1 to {_REF_CHARACTERS_MAX} characters."
    else:
        ref = shareable(source["ref"].strip(), f"{name}.ref", "INVALID_MEMORY_SOURCE")
        checked, quote = Source(kind=source["kind"], ref=ref), source.get("quote")
        # Some models fill every optional key with nothing.
        if quote is None or (quote == "" and source["kind"] != "evidence"):
            return checked
        if source["kind"] != "evidence":
            advice = f"{name}.quote needs kind evidence, with the evidence_id of a recall hit as ref."
        elif not is_text(quote, PIN_CHARACTERS_MAX) or not quote.strip():
            advice = f"{name}.quote must be 1 to {PIN_CHARACTERS_MAX:,} characters. Leave it out to cite all."
        else:
            return Source(kind="evidence", ref=ref, quote=quote.strip())
    raise Refusal("INVALID_MEMORY_SOURCE", advice)
