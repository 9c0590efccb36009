"""Gathering what each way of knowing a secret finds, and masking it."""

from bisect import bisect_left
from collections.abc import Iterable

from memkit.projections.secrets.assignments import find_named
from memkit.projections.secrets.places import find_placed
from memkit.projections.secrets.reading import Reading, Secret, readings
from memkit.projections.secrets.shapes import find_shaped

# No secret is shorter than the shortest name, a sign and the shortest value.
_CHARACTERS_MIN = 7


def find_secrets(text: str) -> list[Secret]:
    """In order of position, and never overlapping. Offsets are into `text` as it was given."""
    secrets: list[Secret] = []
    for reading in readings(text) if len(text) >= _CHARACTERS_MIN else ():
        found = [Secret(*reading.original_range(start, end), kind) for start, end, kind in _find(reading)]
        secrets = merged([*secrets, *(secret for secret in found if not overlapped(secrets, secret))])
    return secrets


def mask(text: str, secrets: Iterable[Secret] | None = None) -> str:
    """Mask before cutting text to length: half a secret no longer has its shape.

    `secrets` are masked in place of those that the detector would find.
    """
    pieces, position = [], 0
    for secret in find_secrets(text) if secrets is None else merged(secrets):
        pieces += [text[position : secret.start], f"[secret:{secret.kind}]"]
        position = secret.end
    return "".join([*pieces, text[position:]])


def merged(secrets: Iterable[Secret]) -> list[Secret]:
    """Joins overlapping secrets. If two start together, the kind is that of the first."""
    union: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if union and secret.start < union[-1].end:
            union[-1] = union[-1]._replace(end=max(secret.end, union[-1].end))
        else:
            union.append(secret)
    return union


def overlapped(secrets: list[Secret], other: Secret) -> Secret | None:
    """The last of the `merged` secrets that shares a character with `other`."""
    after = bisect_left(secrets, other.end, key=lambda secret: secret.start)
    return secrets[after - 1] if after and secrets[after - 1].end > other.start else None


def _find(reading: Reading) -> list[Secret]:
    """Shapes go first, then places, then names: each is less sure than the last where a secret ends."""
    secrets = merged(find_shaped(reading))
    for find in (find_placed, find_named):
        secrets = merged([*secrets, *(new for new in find(reading) if _adds_to(secrets, new, reading.text))])
    return secrets


def _adds_to(secrets: list[Secret], new: Secret, text: str) -> bool:
    """Whether `new` may extend a known secret. In `token:KEY@host/path` it must not run past the key."""
    known = overlapped(secrets, new)
    if known is None or known.start > new.start:
        return True
    following = text[known.end : known.end + 1]
    return following != "@" and (new.kind == "password" or following in "+/=.-_~")
