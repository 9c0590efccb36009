"""The real stdio server around tools that misbehave as no real tool can be made to."""

import subprocess
import sys
import threading
import time

from memkit.tools.faces.mcp.answers import Delivery
from memkit.tools.faces.mcp.greeting import Greeting, Identity
from memkit.tools.faces.mcp.pipes import Pipes
from memkit.tools.faces.mcp.server import make_server
from memkit.tools.faces.mcp.spec import Reply, Tool
from memkit.tools.faces.mcp.stdio import serve_stdio


class Panic(BaseException):
    pass


def caller(call):
    print("stray output", flush=True)
    subprocess.run(["sh", "-c", "echo from a child; cat"], check=True)
    return Reply({"client": call.client, "conversation": call.conversation}, "rendering")


def fault(call):
    if call.arguments["how"] == "surrogate":
        return Reply({"text": "private \ud800"}, "private")
    raise {"error": ValueError, "panic": Panic}[call.arguments["how"]]("private")


def sleep(call):
    time.sleep(call.arguments["seconds"])
    return Reply({}, "slept")


def large(call):
    return Reply({"text": "я" * 30_000}, "я" * 30_000)


def background():
    threading.Thread(target=time.sleep, args=(600,), daemon=False).start()


failure = Reply({"outcome": "unavailable"}, "it failed", is_error=True)
tools = [
    Tool(run.__name__, "", {"type": "object"}, run, lambda _: failure)
    for run in (caller, fault, sleep, large)
]
offers = {tool.name: tool for tool in tools}
server = make_server("test", "Hello", lambda _: offers, Delivery(text_only="text" in sys.argv))
serve_stdio(Pipes(Greeting(Identity("test", "Hello", False), lambda: offers)), server, background)
