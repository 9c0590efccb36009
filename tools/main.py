"""The `memkit` executable."""

import gc
import os
import sys


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # Arguments and file names must mean the same in every locale, and only a start can choose that.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    match sys.argv[1:]:
        # A hook runs at every prompt, and cannot afford to load the command line.
        case ["--store", store, "hook"] if not os.isatty(0):
            _hook(store)
        case ["hook"] if not os.isatty(0):
            _hook(None)
        case _:
            _command()


def _command() -> None:
    # Collecting garbage, while importing and again at exit, would be a quarter of a search.
    gc.disable()
    from memkit.tools.faces.cli.app import run

    try:
        run()
    finally:
        gc.freeze()


def _hook(store: str | None) -> None:
    # Collecting garbage, while importing and again at exit, would be a sixth of so short a life.
    gc.disable()
    from memkit.tools.faces.hook.run import run

    run(store)
    gc.freeze()
