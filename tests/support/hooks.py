"""Sending `memkit hook` an event, as a client does."""

import json


def hook(machine, name, cwd=None, session="one", **fields):
    """The injected text, if any."""
    event = {"hook_event_name": name, "session_id": session, "cwd": str(cwd or machine.home), **fields}
    done = machine.run("hook", stdin=json.dumps(event, default=str))
    assert done.stderr == ""
    if not done.stdout:
        return None
    output = json.loads(done.stdout)["hookSpecificOutput"]
    assert output["hookEventName"] == name
    return output["additionalContext"]
