"""Running memkit as a person does, with a terminal."""

import os
import pty
import subprocess

from support.machine import MEMKIT


def on_a_terminal(machine, *args):
    """What reaches a terminal through a pager that marks each line."""
    pager = machine.home / "less"
    pager.write_text("#!/bin/sh\nsed 's/^/paged: /'\n")
    pager.chmod(0o700)
    reader, terminal = pty.openpty()
    env = machine.env | {"PAGER": str(pager), "TERM": "xterm"}
    subprocess.run([MEMKIT, *args], stdin=terminal, stdout=terminal, env=env, check=True)
    try:
        return os.read(reader, 65536).decode()
    finally:
        os.close(reader)
        os.close(terminal)
