"""Stopping work that takes too long for a hook."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class OutOfTime(BaseException):
    """Not an `Exception`, so that nothing on the way mistakes it for a fault it can recover from."""


def seconds_left() -> float:
    return signal.getitimer(signal.ITIMER_REAL)[0]


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Raises `OutOfTime` in the block. One inside another must be the shorter."""

    def give_up(number: int, frame: FrameType | None) -> None:
        raise OutOfTime(f"it took over {seconds:.2g} s")

    outer, began = seconds_left(), time.monotonic()
    handler = signal.signal(signal.SIGALRM, give_up)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, outer and max(outer - (time.monotonic() - began), 0.001))
