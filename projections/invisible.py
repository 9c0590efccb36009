"""Characters that a model reads and a person does not see."""

import re
from collections.abc import Callable

from memkit.store.patterns import lazy

# Unicode's format characters (Cf), its default-ignorable code points, and the two line separators.
_INVISIBLE = (
    "\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U000110bd\U000110cd"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)

_EMOJI = (
    "\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935\u2b05-\u2b55"
    "\u3030\u303d\u3297\u3299\U0001f000-\U0001faff"
)
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Arabic, Syriac, N'Ko and the scripts of India, Myanmar, Cambodia and Mongolia spell words with joiners.
_JOINING = (
    "\u0620-\u06dc\u06de-\u06ff\u0710-\u088f\u08a0-\u08e1\u0900-\u0dff\u1000-\u109f\u1780-\u17b3\u17b6-\u17dd"
)
_MONGOLIAN = "\u1820-\u18aa"
# Thai, Lao, Myanmar and Khmer mark where a word ends with a zero-width space.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17b3\u17b6-\u17dd"
_FLAGS = [
    "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
]

# The invisible characters that emoji and writing need, with what must stand around them.
_IN_EMOJI = lazy(
    f"(?<=[{_EMOJI}])(?:\ufe0f?\u200d(?=[{_EMOJI}])|[\ufe0e\ufe0f])"
    "|(?<=[#*0-9])\ufe0f(?=\u20e3)"
    f"|(?<=\U0001f3f4)(?:{'|'.join(_FLAGS)})"
)
_IN_WRITING = lazy(
    f"(?<=[{_JOINING}{_MONGOLIAN}])[\u200c\u200d]|[\u200c\u200d](?=[{_JOINING}])"
    f"|(?<=[{_UNSPACED}])\u200b(?=[{_UNSPACED}])"
    f"|(?<=[{_HAN}])[\U000e0100-\U000e011f]"
    f"|(?<=[{_HAN}\u1000-\u109f\u2200-\u22ff\u2a00-\u2aff\u3001\u3002\uff01-\uff1f])[\ufe00-\ufe02]"
    f"|(?<=[{_MONGOLIAN}])[\u180b-\u180f]"
    "|[\u0600-\u0605\u06dd\u0890\u0891\u08e2](?=[\u0660-\u0669\u06f0-\u06f9])"
)
_ASCII = bytes(range(128))
# Python searches far faster for a set that does not repeat.
INVISIBLE_RUN = lazy(f"[{_INVISIBLE}][{_INVISIBLE}]*")


def has_invisible(text: str) -> bool:
    if text.isascii():
        return False
    # Most of a text is ASCII, and dropping that is much quicker than searching it.
    others = text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
    return INVISIBLE_RUN.search(others) is not None


def replace_invisible(text: str, shown_as: Callable[[str], str]) -> str:
    """Replace each one that emoji and spelling do not need. Those that they need come one at a time."""

    def replace(run: re.Match[str]) -> str:
        needed = _IN_EMOJI.match(text, run.start()) or _IN_WRITING.match(text, run.start())
        kept = needed[0] if needed else ""
        return kept + "".join(map(shown_as, run[0][len(kept) :]))

    return INVISIBLE_RUN.sub(replace, text) if has_invisible(text) else text
