"""Taking JSON apart when any value may be of any type."""

import hashlib
import json
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from memkit.store.patterns import lazy

T = TypeVar("T")
Object = dict[str, Any]

OBJECT = msgspec.json.Decoder(Object)
ANYTHING = msgspec.json.Decoder()
ID_CHARACTERS_MAX = 256

_SURROGATE = lazy("[\ud800-\udfff]")
_YEAR_10000_MS = 253_402_300_800_000


def decode(decoder: msgspec.json.Decoder[T], raw: bytes | msgspec.Raw) -> T | None:
    """Also takes what clients write and strict parsers refuse: lone surrogates, bad UTF-8, NaN."""
    try:
        return decoder.decode(raw)
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    try:
        value = json.loads(
            bytes(raw).decode(errors="replace"),
            strict=False,
            parse_constant=lambda _: None,
            parse_int=lambda digits: int(digits) if len(digits) < 19 else None,
            parse_float=lambda digits: number if abs(number := float(digits)) < 1e300 else None,
        )
        return decoder.decode(without_surrogates(json.dumps(value, ensure_ascii=False)))
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def without_surrogates(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def embedded(value: Any) -> Any:
    """The object that a string holds as JSON, else the value itself."""
    if type(value) is str and value.startswith("{"):
        return decode(OBJECT, value.encode()) or value
    return value


def mapping(value: Any) -> Object:
    return value if type(value) is dict else {}


def sequence(value: Any) -> list[Any]:
    return value if type(value) is list else []


def string(value: Any) -> str:
    return value if type(value) is str else ""


def identifier(value: Any) -> str | None:
    return value if type(value) is str and 0 < len(value) <= ID_CHARACTERS_MAX else None


def digest(raw: bytes) -> str:
    """Names a record that has no id of its own."""
    return hashlib.sha256(raw).hexdigest()[:16]


def time_ms(value: Any, unit_ms: int = 1) -> int | None:
    """From ISO text with a zone, or from a count of units since the epoch."""
    if type(value) is str:
        try:
            parsed = datetime.fromisoformat(value)
        except ValueError:
            return None
        moment = parsed.timestamp() // 1 * 1000 + parsed.microsecond // 1000 if parsed.tzinfo else -1
    elif type(value) in (int, float):
        # A count too large to be of the expected unit is in milliseconds already.
        moment = value * unit_ms if value * unit_ms < _YEAR_10000_MS else value
    else:
        return None
    return int(moment) if 0 <= moment < _YEAR_10000_MS else None


def strings_of(content: Any, part: str) -> list[tuple[str, str]]:
    """The parts and texts of content that is a string, or a list of strings and blocks with `text`."""
    if type(content) is str:
        return [(part, content)]
    found = []
    for n, block in enumerate(sequence(content)):
        if type(block) is str:
            found.append((f"{part}.{n}", block))
        elif type(block) is dict and type(text := block.get("text")) is str:
            found.append((f"{part}.{n}.text", text))
    return found


def flatten(value: Any) -> str:
    """Structured data as `key: value` lines, with its strings unescaped so that phrases match."""
    lines = []
    stack: list[tuple[str, Any]] = [*reversed(value.items())] if type(value) is dict else [("", value)]
    while stack:
        key, item = stack.pop()
        kind = type(item)
        if kind is str:
            if item:
                lines.append(item if not key else f"{key}:\n{item}" if "\n" in item else f"{key}: {item}")
        elif kind is dict:
            stack.extend(reversed(item.items()))
        elif kind is list:
            if all(type(word) is str for word in item):
                stack.append((key, " ".join(item)))
            else:
                stack.extend((key, member) for member in reversed(item))
        elif kind is int or kind is float:
            lines.append(f"{key}: {item}" if key else str(item))
    return "\n".join(lines)
