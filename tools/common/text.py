"""Making stored text safe and short enough to show."""

from collections.abc import Iterable

from memkit.projections.invisible import replace_invisible
from memkit.store.patterns import lazy

# Everything that can drive a terminal or reorder text, and lone surrogates; not newline or tab.
_UNSAFE = lazy("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNESCAPED_BY_JSON = lazy("[\x7f-\x9f]")


def printable(text: str) -> str:
    r"""With controls and invisible characters written out, as in `\u{1b}`."""
    return _UNSAFE.sub(lambda found: _escaped(found[0]), visible(text))


def visible(text: str) -> str:
    """Like `printable`, for a text whose controls are memkit's own colours, or are dealt with elsewhere."""
    return replace_invisible(text, _escaped)


def visible_json(encoded: str) -> str:
    """JSON whose strings are `visible` even once decoded. It must not be ASCII-escaped yet."""
    encoded = replace_invisible(encoded, lambda character: "\\" + _escaped(character))
    # As JSON escapes, these controls mean the same and drive no terminal.
    return _UNESCAPED_BY_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def _escaped(character: str) -> str:
    return f"\\u{{{ord(character):x}}}"


def has_controls(text: str) -> bool:
    return "\n" in text or "\t" in text or _UNSAFE.search(text) is not None


def cut_to_bytes(text: str, bytes_max: int) -> str:
    return text[:bytes_max].encode(errors="replace")[:bytes_max].decode(errors="ignore")


def one_line(text: str, characters_max: int) -> str:
    line = " ".join(printable(text[: characters_max * 4]).split())
    return line if len(line) <= characters_max else line[: characters_max - 1] + "…"


def choices(names: Iterable[object]) -> str:
    """Names to offer in advice, bounded however many there are."""
    return one_line(", ".join(map(str, names)) or "none", 400)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(byte_count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if byte_count < 1000:
            return f"{byte_count:.{0 if unit == 'B' else 1}f} {unit}"
        byte_count /= 1000
    return f"{byte_count:.1f} GB"
