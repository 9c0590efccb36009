"""What may not be shared with a team. That is a little more than is masked, since a writer can reword."""

import re
from collections.abc import Iterator

from memkit.projections.secrets.detector import find_secrets, mask, merged
from memkit.projections.secrets.judging import goes_on, is_code, is_run_together, is_stand_in
from memkit.projections.secrets.names import names_a_secret
from memkit.projections.secrets.reading import Reading, Secret, readings
from memkit.projections.secrets.values import Value, read_value
from memkit.projections.secrets.wording import is_password_like, is_random, words_of
from memkit.store.patterns import lazy

# Programs written for Agent Memory Kit count on these being refused. Only prose and code are let through.
_KEY_OPENING = lazy(r"-----begin (?:(?!-----begin )[^\n])*?private key")
_PREFIXED = lazy(r"(?:\bsk-|bearer\s++)([a-z0-9._-]{16,}+)")
_ASSIGNED = lazy(
    r"""(?:password|token|api[_-]?key)(?:\\?["'])?(\s*+[:=]\s*+)(?=(?:\\?["'])?[a-z0-9_+/-]{12})"""
)
_MADE_TO_LOOK_REAL = lazy(r"(?i)\A(?!your)[\w-]*(?:example|dummy|fake|placeholder|change.?me)")
_CROSSED_OUT = lazy(r"(?:[a-z]+[_-])+[xX]{3,}")
_LONG_WORD = lazy(r"\S{8,}")
_LEAD_CHARACTERS = 40


def find_refused(text: str) -> list[Secret]:
    reading = next(readings(text))
    doubtful = (Secret(*reading.original_range(start, end), kind) for start, end, kind in _doubtful(reading))
    return merged([*find_secrets(text), *doubtful])


def is_refused(text: str) -> bool:
    return bool(find_refused(text))


def pointer(text: str) -> str | None:
    """Where the first refused value is, by its line and the words before it. None if there is none."""
    refused = find_refused(text)
    if not refused:
        return None
    first = refused[0]
    line = text[: first.start].rpartition("\n")[2]
    # What the detector has missed must not be printed either.
    lead = _LONG_WORD.sub(_hidden_if_made_up, line[-2 * _LEAD_CHARACTERS :])
    words = ("…" if len(lead) > _LEAD_CHARACTERS else "") + lead[-_LEAD_CHARACTERS:]
    shown = mask(words, [Secret(len(words), len(words), first.kind)])
    others = f", and {len(refused) - 1:,} more after it" if refused[1:] else ""
    return f"line {text.count(chr(10), 0, first.start) + 1}, column {len(line) + 1}: “{shown}”{others}"


def _hidden_if_made_up(word: re.Match[str]) -> str:
    return (
        "…" if is_random(word[0]) or (is_password_like(word[0]) and not names_a_secret(word[0])) else word[0]
    )


def _doubtful(reading: Reading) -> Iterator[Secret]:
    text, lowered = reading.text, reading.lowered
    for found in _KEY_OPENING.finditer(lowered) if "-----" in text else ():
        yield Secret(*found.span(), "private-key")
    for found in _PREFIXED.finditer(lowered) if "sk-" in lowered or "bearer" in lowered else ():
        start, end = found.span(1)
        value = Value(start, end, text[start:end], "", text[end : end + 8])
        if not _is_talk(value):
            yield Secret(value.start, value.end, "credential")
    position = 0
    while assigned := _ASSIGNED.search(lowered, position):
        given = read_value(reading, assigned.end(), assigned.start())
        position = given.end if given else assigned.end()
        if given and _is_setting(given, assigned[1]):
            yield Secret(given.start, given.end, "password" if assigned[0][0] == "p" else "credential")


def _is_setting(value: Value, sign: str) -> bool:
    text = value.text[:200]
    is_placeholder = is_stand_in(text) and not is_random(text) and not _MADE_TO_LOOK_REAL.search(text)
    if is_placeholder or _CROSSED_OUT.fullmatch(text) or is_code(text) or " " in text:
        return False
    if value.quote and not goes_on(value):
        return True
    is_identifier = text.isidentifier() and (text[0].islower() or "_" in text) and len(words_of(text)) > 1
    if is_identifier and not is_password_like(text):
        return is_random(text)
    return sign == "=" or not _is_talk(value)


def _is_talk(value: Value) -> bool:
    """Whether a value is ordinary words in a sentence, and not a secret."""
    text = value.text[:200]
    if text.lower().startswith("your"):
        return not is_random(text)
    is_one_case = text.islower() or text.isupper()
    if is_random(text) or is_run_together(text) or (is_password_like(text) and is_one_case):
        return False
    return (goes_on(value) and not text[-1].isdigit()) or not names_a_secret(text.rstrip("0123456789"))
