"""Text as the person saw it in a terminal: without the codes that coloured it or moved the cursor."""

from memkit.projections.rewriting import Rewritten
from memkit.store.patterns import lazy

# Every control but tab, the line breaks and form feed. A code starts with one of these.
_CONTROL = r"[\x00-\x08\x0e-\x1f\x7f-\x9f]"
_CONTROL_BYTES = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
# After its first character, by ECMA-48. A string that never ends loses only its opening, so no text is lost.
_SEQUENCE = r"(?:(?<=\x1b)\[|(?<=\x9b))[0-?]*+[ -/]{0,2}[@-~]"
_STRING = r"(?:(?<=\x1b)[\]PX^_]|(?<=[\x90\x98\x9d-\x9f]))[^\x07\x1b\x80-\x9f\n]*+(?:[\x07\x9c]|\x1b\\)"
_SHORT = r"(?<=\x1b)[!-/]{0,2}[0-~]"

_CODE = lazy(f"{_CONTROL}(?:{_SEQUENCE}|{_STRING}|{_SHORT})?")
# `man` makes a letter bold or underlined by printing a character, a backspace, and the letter over it.
_OVERSTRUCK = lazy(r"[^\x00-\x1f]\x08")
_ONLY_CONTROLS = lazy(f"{_CONTROL}(?:{_SEQUENCE})?")


def as_seen(text: str | Rewritten) -> Rewritten:
    """`.text` is what was seen, and `.original_range` leads back to the stored text."""
    seen = Rewritten(text) if isinstance(text, str) else text
    if "\x08" in seen.text:
        seen = seen.replacing(_OVERSTRUCK, "")
    return seen.replacing(_CODE, "")


def without_codes(text: str) -> str:
    """The same as `as_seen(text).text`, and quick where there is nothing to drop."""
    encoded = text.encode(errors="surrogatepass")
    has_controls = len(encoded.translate(None, _CONTROL_BYTES)) < len(encoded)
    return as_seen(text).text if has_controls or (b"\xc2" in encoded and _CODE.search(text)) else text


def with_codes_as_spaces(text: Rewritten) -> Rewritten:
    """This keeps what `as_seen` loses: the gap that a cursor move left, a link's address, a window title."""
    return text.replacing(_ONLY_CONTROLS, " ")
