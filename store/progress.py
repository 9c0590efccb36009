"""How every long operation tells whoever waits how far it has come."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """This one shows nothing. The command line has a subclass that does."""

    @contextmanager
    def step(self, name: str, total: int, *, in_bytes: bool = False) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes each amount as it is done. Steps may overlap, on several threads."""
        yield lambda amount: None

    def note(self, text: str) -> None:
        """Something that a person should read now, and not only once the operation has ended."""

    def each(self, name: str, items: Collection[T]) -> Iterator[T]:
        with self.step(name, len(items)) as advance:
            for item in items:
                yield item
                advance(1)


SILENT = Progress()
