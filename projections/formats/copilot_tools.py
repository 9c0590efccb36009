"""Copilot CLI's tools, as actions."""

from collections.abc import Iterator

from memkit.projections.formats.actions import (
    Action,
    Command,
    Delegation,
    Edit,
    Outcome,
    Plan,
    Step,
    exit_status,
    replacement,
    step,
    unified,
)
from memkit.projections.formats.values import Object, mapping, sequence, string
from memkit.store.patterns import lazy

# How a command's output ends. Older versions have the status nowhere else.
EXIT_NOTE = lazy(r"<(?:shellId: [^\s<>]{1,64} completed|exited) with exit code (-?[0-9]{1,9})>\s*\Z")
_CHECKBOX = lazy(r"(?m)^[ \t]*+[-*] \[([ xX])\] (.+)")
_FILE_DIFF = lazy(r"(?m)^diff --git ")

# The model keeps its plan in a table `todos`, through the tool `sql`.
_QUOTED = r"'(?:[^']|'')*+'"
_STATEMENT = lazy(rf"(?:{_QUOTED}|[^';])++")
_INSERT = lazy(r"(?i)\s*+INSERT\s++(?:OR\s++\w++\s++)?INTO\s++todos\s*+\(([\w\s,]++)\)\s*+VALUES")
_ROW = lazy(rf"\(((?:{_QUOTED}|[^'()])*+)\)")
_VALUE = lazy(rf"{_QUOTED}|[^',\s]++")
_UPDATE = lazy(
    r"(?is)\s*+UPDATE\s++todos\s++SET\s++status\s*+=\s*+'(\w++)'.*?\bWHERE\s++id\s*+(?:=|IN\b)(.*)"
)


def of_call(call: str, name: str, arguments: Object) -> Iterator[Action]:
    path = string(arguments.get("path"))
    # Older versions have one editor, which is told what to do.
    name = string(arguments.get("command")) if name == "str_replace_editor" else name
    if name in ("bash", "powershell", "local_shell"):
        yield Command(call, string(arguments.get("command")))
    elif name in ("edit", "str_replace", "insert"):
        yield Edit(call, path, replacement(arguments.get("old_str"), arguments.get("new_str")))
    elif name == "create":
        yield Edit(call, path, replacement("", arguments.get("file_text")))
    elif name == "update_todo":
        boxes = _CHECKBOX.findall(string(arguments.get("todos")))
        yield Plan(
            call, steps=[Step(text, "pending" if mark == " " else "completed") for mark, text in boxes]
        )
    elif name == "sql" and (steps := list(_steps_in(string(arguments.get("query"))))):
        yield Plan(call, steps=steps, is_update=True)
    elif name == "exit_plan_mode" and (plan := string(arguments.get("summary"))):
        yield Plan(call, plan)
    elif name == "task":
        yield Delegation(call)


def of_result(call: str, data: Object) -> Iterator[Action]:
    result, status = mapping(data.get("result")), mapping(data.get("shellExecution")).get("exitCode")
    if type(status) is not int or abs(status) >= 2**31:
        status = exit_status(EXIT_NOTE, string(result.get("content"))[-200:])
    yield Outcome(call, data.get("success") is False or bool(status), status)
    # Even a file that was only read has a diff, so the list of edited files decides.
    diffs = _FILE_DIFF.split(string(result.get("detailedContent")))[1:] if data.get("fileEdits") else []
    by_path = {diff.partition("\n")[0].rpartition(" b/")[2]: diff for diff in diffs}
    for path in (string(mapping(file).get("path")) for file in sequence(data.get("fileEdits"))):
        if diff := by_path.get(path.replace("\\", "/").lstrip("/")):
            yield Edit(call, path, unified(diff), is_reported=True)


def _steps_in(query: str) -> Iterator[Step]:
    for statement in _STATEMENT.findall(query):
        if insert := _INSERT.match(statement):
            columns = [column.strip().lower() for column in insert[1].split(",")]
            rows = (
                dict(zip(columns, _values(row), strict=False))
                for row in _ROW.findall(statement, insert.end())
            )
            yield from (step(r["title"], r.get("status"), r.get("id")) for r in rows if "title" in r)
        elif update := _UPDATE.match(statement):
            yield from (step("", update[1], name) for name in _values(update[2], only_quoted=True))


def _values(row: str, *, only_quoted: bool = False) -> list[str]:
    values = (value for value in _VALUE.findall(row.strip("() \n")) if value[0] == "'" or not only_quoted)
    return [value[1:-1].replace("''", "'") if value[0] == "'" else value for value in values]
