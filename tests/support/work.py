"""A Claude Code conversation that does things: edits, commands, commits, plans and compactions."""

import json
import uuid

from support.history import Chat


class Work(Chat):
    def __init__(self, machine, folder="/home/dev/shop", branch="main", **options):
        super().__init__(machine, folder, **options)
        self.branch = branch

    def line(self, role, content, **fields):
        return super().line(role, content, **{"gitBranch": self.branch} | fields)

    def turn(self, prompt, answer):
        return self.user(prompt).assistant(answer)

    def use(self, name, arguments, output="Done.", *, failed=False, result=None):
        call = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}
        reply = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": failed}
        return self.write(self.line("assistant", [call]) + self.line("user", [reply], toolUseResult=result))

    def edit(self, path, new="total = 1", **options):
        path = path if path.startswith("/") else f"{self.folder}/{path}"
        return self.use("Edit", {"file_path": path, "old_string": "old", "new_string": new}, **options)

    def command(self, text, output="", status=0):
        output = f"Exit code {status}\n{output}" if status else output or "ok"
        return self.use("Bash", {"command": text}, output, failed=bool(status))

    def commit(self, name, subject):
        return self.command("git commit -a", f"[{self.branch} {name}] {subject}\n 1 file changed")

    def todos(self, **steps):
        return self.use("TodoWrite", {"todos": [{"content": c, "status": s} for c, s in steps.items()]})

    def compact(self, summary):
        before, self.last = self.last, None
        self.write(self.line("system", "", subtype="compact_boundary", logicalParentUuid=before))
        opening = "This session is being continued from a previous conversation that ran out of context."
        return self.user(f"{opening}\n{summary}", isCompactSummary=True)

    def subagent(self, machine, name, brief):
        """Returns its thread, to be written to."""
        self.use("Task", {"prompt": brief}, "It is done.", result={"agentId": name})
        child = Work(machine, self.folder, self.branch, session=self.session, start=self.now)
        child.path = self.path.with_suffix("") / "subagents" / f"agent-{name}.jsonl"
        child.path.parent.mkdir(parents=True, exist_ok=True)
        return child.user(brief, isSidechain=True)


def listed(machine, *options, **run):
    return [
        json.loads(line) for line in machine.run("sessions", "--json", *options, **run).stdout.splitlines()
    ]


def titles(machine, *options, **run):
    return [one["title"] for one in listed(machine, *options, **run)]
