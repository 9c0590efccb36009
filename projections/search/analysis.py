"""How text becomes index terms. Nothing is stemmed here: `forms` inflects the query instead."""

import re
import unicodedata
from functools import lru_cache

from memkit.store.patterns import lazy

WORD_BYTES_MAX = 130
# Stands before the parts of each camelCase word. It is a term that no query has, so no phrase crosses it.
PARTS_MARK = " ¦ ".encode()

# Scripts written without spaces, or with particles glued on. Each character is a term, and a word is
# a phrase of them. So is an emoji.
CJK = "\u0e01-\u0eff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"  # noqa: E501
EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001faff"

_NOT_ASCII = lazy(r"[^\x00-\x7f]{1,4096}")
_ACCENTS = lazy("[\u0300-\u036f\ufe00-\ufe0f\u00ad]")
_CJK_RUN = lazy(f"[{CJK}]+")
_EMOJI = lazy(f"[{EMOJI}]")
_MARKS = lazy(r"[^\x00-\x7f\w]")
_WORD = lazy(r"[^\W_]+")
_PARTS = lazy(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")

# Humps are found in a copy that keeps only each byte's class, where a regular expression that starts
# with a literal runs ten times faster than one that starts with a set.
_CLASSES = bytes(
    ord("A" if c.isupper() else "a" if c.islower() else "0" if c.isdigit() else " ") if c.isascii() else 32
    for c in map(chr, range(256))
)
_ASCII = bytes(range(128))
_SYMBOLS_MAX = 24
_TERMS = bytes(c if c >= 128 or chr(c).isalnum() else 32 for c in range(256)).lower()
_HUMP_TO_END = lazy(rb"A(?:(?<=aA)|(?<=[A0]A)a)[aA0]*")


@lru_cache(maxsize=4096)
def _fold_run(run: str) -> str:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", _EMOJI.sub(r" \g<0> ", run)))
    plain = unicodedata.normalize("NFC", plain).replace("ß", "ss").replace("ς", "σ").replace("Σ", "σ")
    # Whatever is left beyond ASCII is part of a word.
    plain = _MARKS.sub(_replace_mark, plain)
    return _CJK_RUN.sub(lambda run: f" {' '.join(run[0])} ", plain)


def _replace_mark(found: re.Match[str]) -> str:
    if _EMOJI.match(found[0]):
        return f"0x{ord(found[0]):x}"
    return "" if unicodedata.category(found[0]).startswith("M") else " "


def _fold_match(found: re.Match[str]) -> str:
    run = found[0]
    return _fold_run(run) if len(run) <= 40 else _fold_run.__wrapped__(run)


@lru_cache(maxsize=4096)
def _as_ascii(character: str) -> bytes | None:
    """What punctuation or a symbol folds to, if that is ASCII. No neighbour changes it."""
    folded = _fold_run(character)
    return folded.encode() if folded.isascii() and unicodedata.category(character)[0] in "PSZ" else None


def _without_symbols(data: bytes) -> bytes:
    """Tool output has an arrow or a box's edge on every line, and one call for each would be slow."""
    others = set(data.translate(None, _ASCII).decode(errors="surrogatepass"))
    for character in others if len(others) <= _SYMBOLS_MAX else ():
        if (plain := _as_ascii(character)) is not None:
            data = data.replace(character.encode(), plain)
    return data


def fold(text: str) -> str:
    """Drop accents and set CJK characters and emoji apart. Case is kept."""
    return text if text.isascii() else _NOT_ASCII.sub(_fold_match, text)


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _CJK_RUN.match(word) is not None


def is_emoji(character: str) -> bool:
    return not character.isascii() and _EMOJI.match(character) is not None


def words(text: str) -> list[str]:
    """The terms of a text, in order, as the index sees them."""
    return [word for word in _WORD.findall(fold(text).lower()) if len(word.encode()) < WORD_BYTES_MAX]


def parts(word: str) -> list[str]:
    """`parseHTTPHeader` gives parse, http, header."""
    return [part.lower() for part in _PARTS.findall(word)] if word.isascii() else [word.lower()]


def indexable(text: str, encoded: bytes | None = None) -> bytes:
    """The folded text, then the parts of its camelCase words, so that both forms are found.

    Only ASCII letters keep their case. `encoded` is the text's UTF-8, if the caller has it already.
    """
    data, folded = encoded or text.encode(errors="surrogatepass"), ""
    if not (text.isascii() or (data := _without_symbols(data)).isascii()):
        folded = fold(data.decode(errors="surrogatepass"))
        data = folded.encode()
    classes = data.translate(_CLASSES)
    word_start = classes.rfind
    humped = {
        data[word_start(b" ", 0, start) + 1 : end]: None
        for start, end in map(re.Match.span, _HUMP_TO_END.finditer(classes))
    }
    if not folded.isascii():
        data = folded.lower().encode()
    return PARTS_MARK.join([data, *filter(None, map(_spelled_apart, humped))]) if humped else data


@lru_cache(maxsize=8192)
def _spelled_apart(word: bytes) -> bytes:
    # A longer word is probably base64, and would flood the index with fragments.
    return " ".join(_PARTS.findall(word.decode())).encode() if len(word) <= 60 else b""


def spaced(text: bytes) -> bytes:
    """The terms of an `indexable` text, with nothing but spaces between them."""
    return text.translate(_TERMS)
