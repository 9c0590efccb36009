"""Cutting stored text to length. Secrets are masked first, since half a key would not be recognised."""

from collections.abc import Callable

from memkit.projections.secrets import Secret, find_secrets, mask
from memkit.projections.secrets.detector import merged
from memkit.tools.common.text import cut_to_bytes, printable

EXCERPT_BYTES_MAX = 1024
# Longer than any secret, private keys included.
_MASK_MARGIN = 32 * 1024
_GAP = " […] "


def excerpt(
    text: str, anchor_in: Callable[[str], int], bytes_max: int = EXCERPT_BYTES_MAX
) -> tuple[str, int]:
    """The part of a text around its anchor, and how many bytes were left out on both sides."""
    outside = 0
    if len(text) > 2 * _MASK_MARGIN:
        start = max(0, anchor_in(text) - _MASK_MARGIN)
        near = text[start : start + 2 * _MASK_MARGIN]
        outside, text = len(text.encode()) - len(near.encode()), near
    shown = printable(mask(text))
    cut, omitted = cut_around(shown, anchor_in, bytes_max)
    return cut, outside + omitted


def excerpt_around(text: str, keys: list[Secret], *, masked: bool) -> tuple[str, int]:
    """Like `excerpt`, at the first of these keys. Once it is masked, no words could lead to it."""
    start = max(0, keys[0].start - _MASK_MARGIN)
    near = text[start : start + 2 * _MASK_MARGIN]
    inside = [
        Secret(key.start - start, key.end - start, key.kind) for key in keys if key.end - start <= len(near)
    ]
    secrets = merged([*find_secrets(near), *(inside if masked else ())])
    at = keys[0].start - start
    at = next((secret.start for secret in secrets if secret.start <= at < secret.end), at)
    lead = printable(mask(near[:at], [secret for secret in secrets if secret.end <= at]))
    cut, omitted = cut_around(printable(mask(near, secrets)), lambda _: len(lead), EXCERPT_BYTES_MAX)
    return cut, omitted + len(text.encode()) - len(near.encode())


def cut_around(shown: str, anchor_in: Callable[[str], int], bytes_max: int) -> tuple[str, int]:
    """For a text that is masked already."""
    total = len(shown.encode())
    if total <= bytes_max:
        return shown, 0
    anchor = anchor_in(shown)
    lead = shown[max(0, anchor - bytes_max) : anchor].encode()
    line = lead[lead.rfind(b"\n") + 1 :]
    kept = line if len(line) <= bytes_max // 4 else lead[-(bytes_max // 8) :]
    if kept is not line and b" " in kept:
        kept = kept.partition(b" ")[2]
    cut = cut_to_bytes(kept.decode(errors="ignore") + shown[anchor : anchor + bytes_max], bytes_max)
    return cut, total - len(cut.encode())


def page(text: str, offset: int, bytes_max: int, *, raw: bool = False) -> tuple[str, int, int | None]:
    """The shown text from a byte offset on, the bytes left out, and the offset of the next page."""
    whole = printable(text if raw else mask(text)).encode()
    start = min(offset, len(whole))
    while 0 < start < len(whole) and whole[start] & 0xC0 == 0x80:
        start -= 1
    shown = whole[start : start + bytes_max].decode(errors="ignore")
    end = start + len(shown.encode())
    return shown, len(whole) - (end - start), end if end < len(whole) else None


def opening(text: str, bytes_max: int = EXCERPT_BYTES_MAX) -> tuple[str, int]:
    return excerpt(text, lambda _: 0, bytes_max)


def both_ends(text: str, bytes_max: int) -> tuple[str, int]:
    """A long text without its middle, and the bytes left out. What is still open tends to come last."""
    outside = 0
    if len(text) > 2 * (reach := bytes_max + _MASK_MARGIN):
        outside = len(text[reach:-reach].encode())
        shown = printable(mask(text[:reach]) + mask(text[-reach:])).encode()
    else:
        shown = printable(mask(text)).encode()
    if len(shown) <= bytes_max:
        return shown.decode(), 0
    room = max(2, bytes_max - len(_GAP.encode()))
    head, tail = (
        part.decode(errors="ignore") for part in (shown[: room * 2 // 3], shown[len(shown) - room // 3 :])
    )
    # At a space, if there is one near.
    head = head[:at] if (at := max(head.rfind(" "), head.rfind("\n"))) > len(head) * 0.8 else head
    tail = tail[at + 1 :] if 0 <= (at := tail.replace("\n", " ").find(" ")) < len(tail) * 0.2 else tail
    return head + _GAP + tail, outside + len(shown) - len((head + tail).encode())


def shown_path(path: str) -> str:
    """A file's name can hold anything, and must not start a line of its own."""
    return printable(mask(path)).replace("\n", "\\u{a}")
