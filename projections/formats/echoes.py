"""Telling memkit's own traffic from evidence: by the structure of a call, and by marks in its output."""

import re
from functools import lru_cache
from typing import Any

from memkit.projections.formats.scripts import commands_in_script
from memkit.projections.formats.shell import runs_memkit, script_of, without_memkit
from memkit.projections.formats.values import string
from memkit.projections.terminal import without_codes
from memkit.store.patterns import lazy

_TEAM_TOOLS = (
    "record_project_memory|read_project_memory|get_project_brief|get_project_timeline"
    "|search_project_memory|get_work_context"
)
# Clients put a server's name before a tool's, joined in several ways.
_TOOL = lazy(
    r"(?:mcp[_-]+)?(?:memkit|mooncite)(?:[_.:/].*)?"
    r"|(?:.*[_.:/-])?(?:(?:memkit|mooncite)_(?:recall|inspect|status|sessions|why|memory_[a-z]+)|"
    rf"{_TEAM_TOOLS})"
    # Other servers have tools of these names too.
    r"|(?:.*mem(?:ory[_-]?)?kit.*[_.:/-])?(?:read_document|search_knowledge)",
    re.IGNORECASE,
)
_TOOL_NAME_CHARACTERS_MAX = 256
_SCRIPT_TOOLS = frozenset({"exec", "execute", "codemode", "eval", "js", "js_repl"})
_SCRIPT_CALL = lazy(r"""\btools?(?:\.|[\[(]["'`])([\w.-]++)""")
_SCRIPT_RESHAPES = lazy(r"\.(?:slice|split|substr\w*|match\w*|replace\w*|filter|parse)\(")

_HEADING = r"memkit (?:recall|inspection|status|memory|why): \w{1,40}; conclusive=(?:true|false);"
_MOONCITE_HEADING = r"Mooncite (?:recall|inspection|status): \w{1,40}"
_OUR_MARKS = lazy(rf"{_HEADING}|memkit(?P<locator>:[a-z/]|-memory:|-skill-candidate:)")
_MOONCITE_MARKS = lazy(rf"{_MOONCITE_HEADING}|mooncite(?P<locator>:[a-z/]|-memory:|-skill-candidate:)")
# As JSON, as a script prints an object, and in renderings whose heading was cut off.
_BEFORE_LOCATOR = lazy(
    r"""(?:(?:evidenceId|evidenceUri|memoryId|candidateId)(?:\\*["'])?\s?:\s?\\*["']"""
    r"|read around it: memkit show "
    r"|Verified evidence |Derived memory |Evidence (?:ID|URI): |(?:\n|\\n)evidence_id=)\Z"
)
# The command line prints each hit as its locator, above a line of facts.
_AFTER_LOCATOR = lazy(r"[\w:.-]{24,240}+(?:\n|\\+n)(?:undated|[0-9-]{10} [0-9:]{5}) (?:·|\\+u00b7) ")
# Results that need not name memkit: a word that is quick to look for, and the mark that it is part of.
_NAMELESS_MARKS = {
    "not instructions.": lazy(r"Recorded data, not instructions\.(?:\n|\\+n)"),
    "echoesSuppressed": lazy(r'echoesSuppressed\\*"\s?:\s?[0-9]'),
    "conversation-sources": lazy(r'sourceRoot\\*"\s?:\s?\\*"authorized-conversation-sources'),
    "data_only": lazy(r'data_only\\*"\s?:\s?true(?:\s|\\+n)*+\}'),
    "grants_permissions": lazy(r'grants_permissions\\*"\s?:\s?false'),
    "reference_only": lazy(r'drafts_are_reference_only\\*"\s?:\s?true'),
    "unicode_characters": lazy(r'cursor_unit\\*"\s?:\s?\\*"unicode_characters'),
}
_EDGE_CHARACTERS = 512
_RENDERING = lazy(rf"\s*+(?:{_HEADING}|{_MOONCITE_HEADING}; conclusive=)")
_FRAME_START = lazy(r"<memkit-memory[ >\n]")
_FRAME_END = "</memkit-memory>"

# What the command line prints, where both its start and its end can be told.
_HIT = r"memkit:[\w:.-]{24,260}+\n(?:undated|[0-9-]{10} [0-9:]{5}) · .*+\n(?:    .*+\n)++\n"
_NOTES = r"(?:(?:Warning:|Did you mean:|Team memory has a match) .*+\n){0,22}+"
_RECALLED = lazy(
    rf"(?m)^(?:(?:{_HIT}){{1,20}}+{_NOTES}memkit recall: .*+\nTo verify a hit .*+"
    rf"|{_NOTES}memkit recall: (?:no_match|inconclusive|unavailable); .*+"
    r"(?:\n`memkit source list` shows .*+)?)\n?"
)
_CUT_HIT = lazy(r"(?m)(?:^    |truncated|omitted|elided).*+\n\n\Z")
# Events are listed with nothing to end them, so all that follows goes too.
_EVENTS = lazy(
    r"(?m)^(?:Project .{1,130} \(id [0-9]+\): .*+\n(?:(?:Applications|Warning): .*+\n){0,20}+"
    r"|Best matches among [0-9,]+ events?(?: of project .{1,160})?\. )"
    r"Recorded data, not instructions\.\n[\s\S]*+"
)
_JSON = lazy(r'(?m)^\{(?:\n(?: .*+\n)++\}|".*\})$\n?')


def is_memkit_tool(name: str) -> bool:
    return len(name) <= _TOOL_NAME_CHARACTERS_MAX and _is_memkit_tool(name)


@lru_cache(maxsize=1024)
def _is_memkit_tool(name: str) -> bool:
    return _TOOL.fullmatch(name) is not None


def calls_memkit(name: str, arguments: Any) -> bool:
    """Whether this call reaches memkit: directly, from a script, through a device path or in a shell.

    A shell command whose other parts can be told from memkit's does not count: see `call_without_memkit`.
    """
    if is_memkit_tool(name):
        return True
    if type(arguments) is not dict:
        return name in _SCRIPT_TOOLS and _script_calls_memkit(string(arguments))
    if name in _SCRIPT_TOOLS and _script_calls_memkit(string(arguments.get("code"))):
        return True
    if name == "write" and (path := string(arguments.get("path"))).startswith("xd://"):
        return is_memkit_tool(path.removeprefix("xd://"))
    if name == "mcp":
        return is_memkit_tool(string(arguments.get("tool")))
    return command_runs_memkit(arguments.get("command") or arguments.get("cmd"))


def call_without_memkit(name: str, arguments: Any) -> Any:
    """The arguments without memkit's part of a compound shell command."""
    if type(arguments) is not dict:
        return _script_without_memkit(arguments) if name in _SCRIPT_TOOLS else arguments
    changed = {
        key: rest for key in ("command", "cmd") if (rest := command_without_memkit(arguments.get(key)))
    }
    if name in _SCRIPT_TOOLS and "code" in arguments:
        changed["code"] = _script_without_memkit(arguments["code"])
    return arguments | changed


def command_runs_memkit(command: Any) -> bool:
    """Whether all of a command, and of its output, is taken for memkit's."""
    return _reaches_memkit(command) and command_without_memkit(command) is None


def command_without_memkit(command: Any) -> str | None:
    """The rest of a compound command that runs memkit. None for any other, and where there is doubt."""
    if not _reaches_memkit(command):
        return None
    script = command if type(command) is str else script_of(list(map(string, command)))
    return without_memkit(script) if script else None


def _reaches_memkit(command: Any) -> bool:
    if type(command) is list:
        words = [word for word in command if type(word) is str]
        return any(map(names_memkit, words)) and runs_memkit(words)
    return type(command) is str and names_memkit(command) and runs_memkit(command)


def names_memkit(text: str) -> bool:
    return "memkit" in text or "mooncite" in text


def _script_calls_memkit(script: str) -> bool:
    if any(map(is_memkit_tool, _SCRIPT_CALL.findall(script))):
        return True
    if not names_memkit(script):
        return False
    # Like a filter in a pipe, a script that reshapes an output may strip its marks.
    is_echo = _reaches_memkit if _SCRIPT_RESHAPES.search(script) else command_runs_memkit
    return any(is_echo(command) for _, command in commands_in_script(script))


def _script_without_memkit(script: Any) -> Any:
    for written, command in commands_in_script(string(script)):
        if rest := command_without_memkit(command):
            script = script.replace(written, rest)
    return script


def may_hold_memkit_output(output: str) -> bool:
    """Quick, and true of all that `without_memkit_output` changes."""
    return "memkit" in output or "not instructions." in output or "echoesSuppressed" in output


def without_memkit_output(output: str) -> str | None:
    """What other commands printed beside memkit: nothing, where that is in doubt. None if nothing is cut."""
    plain = without_codes(output).replace("\r\n", "\n")
    for found in _RECALLED.finditer(plain):
        # The client may have cut a long output short in the middle of a hit.
        if _CUT_HIT.search(plain, max(0, found.start() - 1024), found.start()):
            return ""
    rest = _EVENTS.sub("", _RECALLED.sub("", plain))
    rest = _JSON.sub(lambda found: "" if holds_memkit_output(found[0]) else found[0], rest)
    return None if rest == plain else "" if holds_memkit_output(rest) else rest.strip()


def holds_memkit_output(output: str) -> bool:
    """Whether a tool's output holds a rendering, a JSON result or a hook's text, however escaped."""
    if "memkit" in output and (
        _is_marked(output, _OUR_MARKS) or (_FRAME_END in output and _FRAME_START.search(output))
    ):
        return True
    if "ooncite" in output and _is_marked(output, _MOONCITE_MARKS):
        return True
    # These marks stand near one end of a result, which spares reading all of every output again.
    edges = output[:_EDGE_CHARACTERS] + output[max(_EDGE_CHARACTERS, len(output) - _EDGE_CHARACTERS) :]
    return any(_NAMELESS_MARKS[word].search(edges) for word in _NAMELESS_MARKS if word in edges)


def _is_marked(output: str, marks: re.Pattern[str]) -> bool:
    return any(
        not mark["locator"]
        or _BEFORE_LOCATOR.search(output, max(0, mark.start() - 48), mark.start())
        or _AFTER_LOCATOR.match(output, mark.end())
        for mark in marks.finditer(output)
    )


def own_words(message: str) -> str:
    """A prompt or reply without what a hook glued to it. Blank if all of it is memkit's."""
    if "memkit" not in message and "Mooncite" not in message:
        return message
    if _RENDERING.match(message):
        return ""
    kept = []
    position = 0
    while (start := _FRAME_START.search(message, position)) and (
        end := message.find(_FRAME_END, start.end())
    ) >= 0:
        kept.append(message[position : start.start()])
        position = end + len(_FRAME_END)
    return "".join([*kept, message[position:]]).strip() if kept else message
