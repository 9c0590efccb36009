"""What `log` and `show` need from each feature that writes records."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store


@dataclass(frozen=True)
class Description:
    """A record in words. Text is masked for secrets; the caller makes it printable."""

    headline: str
    # What `log` prints under the headline, as git does a commit's body.
    body: list[str] = field(default_factory=list)
    # Shown in place of the record's hash when the thing has an id of its own, such as an event.
    ref: str | None = None
    # Added to the record in `log --json`.
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Shown:
    """One thing that a reference given to `show` may mean."""

    # A reference that means only this, offered when there are several.
    ref: str
    # For `--json`: what the matching tool returns.
    result: dict[str, Any]
    lines: list[str]


Describe = Callable[[Store, Space, Record], Description]
# Given a reference or its prefix, and whether to leave secrets unmasked.
Find = Callable[[Store, str, bool], list[Shown]]

# Each of these modules has `DESCRIBE: dict[str, Describe]`, by record kind, and may
# have `find: Find`.
_FEATURES = ("history", "team", "access", "learned", "erasures")


def _modules() -> list[ModuleType]:
    return [importlib.import_module(f"memkit.tools.admin.records.{feature}") for feature in _FEATURES]


def describers() -> dict[str, Describe]:
    return {k: d for module in _modules() for k, d in module.DESCRIBE.items()}


def finders() -> list[Find]:
    return [module.find for module in _modules() if hasattr(module, "find")]
