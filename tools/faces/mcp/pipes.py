"""Standard input and output: first the greeting's, then the SDK's."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from memkit.store.errors import MemkitError
from memkit.tools.common.leaving import leave, leave_on_signals
from memkit.tools.faces.mcp.greeting import Greeting

# Importing the SDK would slow the greeting, so it waits for that, but no longer than this.
_GREETING_S = 0.3


class Pipes:
    def __init__(self, greeting: Greeting) -> None:
        leave_on_signals()
        # Stray prints and child processes get the log and an empty input, never the protocol.
        self._input, self._output = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.greeting = greeting
        self._greeted, self._taken = threading.Event(), threading.Event()
        threading.Thread(target=self._read, name="stdin", daemon=True).start()

    def wait_for_greeting(self) -> None:
        self._greeted.wait(_GREETING_S)

    def hand_over(self, deliver: Callable[[bytes], object]) -> None:
        """`deliver` is called from another thread with each line, and at the end with an empty one."""
        self._deliver = deliver
        self._taken.set()

    def send(self, line: str) -> None:
        try:
            self._output.write(f"{line}\n".encode())
            self._output.flush()
        except OSError:
            leave()

    def _read(self) -> None:
        unanswered = self._greet()
        self._greeted.set()
        self._taken.wait()
        with suppress(OSError):
            for line in chain(self.greeting.replay, filter(None, [unanswered]), self._input):
                self._deliver(line)
        self._deliver(b"")

    def _greet(self) -> bytes:
        """Returns the line that it read and could not answer, if any."""
        line = b""
        with suppress(MemkitError, OSError):
            while not self.greeting.is_over and (line := self._input.readline()):
                if (reply := self.greeting.answer(line)) is None:
                    break
                if reply:
                    self.send(reply)
                line = b""
        return line
