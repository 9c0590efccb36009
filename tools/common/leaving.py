"""Ending a server at once, whatever its other threads are doing."""

import atexit
import os
import signal
from typing import NoReturn

_CLEAN_UP_S = 2


def leave() -> NoReturn:
    """To the store this is one more crash, which loses nothing that was acknowledged."""
    signal.alarm(_CLEAN_UP_S)
    atexit._run_exitfuncs()
    os._exit(0)


def leave_on_signals() -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # One that is ignored, as under nohup, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: leave())
