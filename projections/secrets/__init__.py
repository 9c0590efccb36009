"""The one secret detector, behind masking, refusals and `memkit secrets`.

A secret is known by its shape (a provider's prefix, a key block), by its name (`password=`, a table's
heading) or by its place (inside a URL, after `curl -u`). All three read the text as `reading` gives it,
so none needs to know of escapes, terminal codes or invisible characters.

Time is linear because every search starts at a literal, and then either gives up within a bounded distance
or consumes what it scanned. Whether a match is a secret is decided afterwards, outside the pattern.
"""

from memkit.projections.secrets.detector import find_secrets, mask
from memkit.projections.secrets.reading import Secret

__all__ = ["Secret", "find_secrets", "mask"]
