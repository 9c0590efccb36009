"""Bounds on an HTTP server, and on what one caller may ask of it."""

import time

# Holds the largest event with eight full pins, even with every character escaped.
BODY_BYTES_MAX = 1024 * 1024
CONNECTIONS_MAX = 900
REQUESTS_PER_SECOND = 200
WAIT_MAX_S = 5


class Pace:
    """Spaces out each caller's requests. A busy caller is slowed down before it is ever refused."""

    def __init__(self, per_second: int) -> None:
        self._interval_s = 1 / per_second
        self._next_turn: dict[str, float] = {}

    def wait_s(self, caller: str) -> float | None:
        """How long this request waits for its turn; None if that is too long."""
        now = time.monotonic()
        # An idle caller saves up one second of turns.
        turn = max(self._next_turn.get(caller, 0), now - 1 + self._interval_s)
        if turn - now > WAIT_MAX_S:
            return None
        self._next_turn[caller] = turn + self._interval_s
        return max(0, turn - now)
