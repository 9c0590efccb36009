"""What `log` and `show` need from each feature that writes records."""

import importlib
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from msgspec import Struct

from memkit.store.erasure import records as erasure
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.tools.common.text import count


class Description(Struct, frozen=True):
    """A record in words. Text is masked for secrets; the caller makes it printable."""

    headline: str
    # What `log` prints under the headline, as git does a commit's body.
    body: list[str] = []
    # Shown in place of the record's hash when the thing has an id of its own, such as an event.
    ref: str | None = None
    # Added to the record in `log --json`.
    fields: dict[str, Any] = {}


class Shown(Struct, frozen=True):
    """One thing that a reference given to `show` may mean."""

    # A reference that means only this, offered when there are several.
    ref: str
    # For `--json`: what the matching tool returns.
    result: dict[str, Any]
    lines: list[str]


Describe = Callable[[Store, Space, Record], Description]
# Given a reference or its prefix, and whether to leave secrets unmasked.
Find = Callable[[Store, str, bool], list[Shown]]

# Each of these modules has `DESCRIBE: dict[str, Describe]`, by record kind, and may have `find: Find`.
_FEATURES = ("history", "team", "access", "learned")


def _modules() -> list[ModuleType]:
    return [importlib.import_module(f"memkit.tools.admin.records.{feature}") for feature in _FEATURES]


@cache
def describers() -> dict[str, Describe]:
    own = dict.fromkeys((erasure.KIND, erasure.UNION_KIND), _erasure)
    return own | {kind: describe for module in _modules() for kind, describe in module.DESCRIBE.items()}


def finders() -> list[Find]:
    return [module.find for module in _modules() if hasattr(module, "find")]


def _erasure(_: Store, space: Space, record: Record) -> Description:
    edits = record.data_as(erasure.Erasure).edits
    if record.kind == erasure.UNION_KIND:
        return Description(f"Join concurrent erasures of {count(len(edits), 'blob')}")
    whole = sum(edit.replacement is None for edit in edits)
    parts = [count(whole, "blob")] * bool(whole)
    parts += [f"text from {count(len(edits) - whole, 'blob')}"] * (whole < len(edits))
    return Description(f"Erase {', and '.join(parts) or 'messages'}")
