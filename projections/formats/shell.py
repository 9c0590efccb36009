"""Whether a shell command runs memkit, as opposed to naming it, and what else it does."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from memkit.store.patterns import lazy

_PROGRAMS = frozenset({"memkit", "mooncite", "agent-memkit", "memkit.tools"})
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "fish", "ksh"})
# Words after which a command is still to come.
_LEAD_INS = lazy(
    r"[!{]|if|then|else|elif|do|while|until|time|exec|command|env|sudo|nohup|nice|timeout|xargs|watch"
    r"|uv|uvx|pipx|poetry|npx|bunx|run|tool|python[0-9.]*|[0-9.]+[smh]?"
)
_ASSIGNMENT = lazy(r"\w+=")
_OPTIONS_WITH_VALUE = frozenset({"-u", "-C", "--from", "--with", "--project", "--directory", "--spec"})
_TOKEN = lazy(
    r"""\\\n|\#[^\n]*+|<<<|<<-?[ \t]*+['"\\]?(?P<heredoc>\w++)['"]?"""
    r"""|(?P<stdout>[1&]?>>?)[ \t]*+(?P<file>[^\s;|&()>]++)|[0-9]?[<>]++&?[ \t]*+[^\s;|&()]*+"""
    r"""|(?P<end>&&|\|\||[\n;|&()`])"""
    r"""|(?P<word>(?:[^\s;|&()`<>'"\\]++|\\.|'[^']*+'?|"(?:[^"\\]++|\\[\s\S])*+"?)++)"""
)
_NESTING_MAX = 3

_IN_SEQUENCE = ("", "\n", ";", "&&", "||")
_GROUPING = frozenset({"{", "for", "if", "while", "until", "case", "function"})
# These only prepare for another command, or label its output.
_IDLE = frozenset("cd pushd popd pwd echo printf export unset set source . true : sleep clear exit".split())
# Verbs that quote nothing of what memkit holds.
_QUIET_VERBS = frozenset("--version capture rebuild source backup status".split())
# Verbs whose output `echoes.without_memkit_output` can cut out of another's.
_DELIMITED_VERBS = frozenset({"recall", "brief", "search"})


@dataclass
class _Simple:
    """One command of a script. It ends after the operator that follows it."""

    start: int
    end: int = 0
    words: list[str] = field(default_factory=list)
    operator: str = ""
    # Where its standard output is sent.
    file: str = ""
    has_heredoc: bool = False
    # The text of its here-document, if that starts right after it.
    document: str | None = None


def script_of(words: list[str]) -> str | None:
    """The script that a shell is started for."""
    return words[-1] if len(words) > 2 and words[-2].lower() in ("-c", "-lc", "-command", "/c") else None


def runs_memkit(command: str | list[str], nesting: int = 0) -> bool:
    if nesting > _NESTING_MAX:
        return False
    commands = (simple.words for simple in _split(command)) if isinstance(command, str) else [command]
    return any(_starts_memkit(words, nesting) for words in commands)


def without_memkit(script: str) -> str | None:
    """The other commands of a script that runs memkit. None unless their output can be told from memkit's."""
    kept, files, does_more, before = [], [], False, ""
    for simple in _split(script):
        words = simple.words
        if simple.operator in ("(", ")", "`") or not _GROUPING.isdisjoint(words[:1]):
            return None
        if not _starts_memkit(words, 0):
            kept.append(script[simple.start : simple.end])
            does_more |= any(word not in _IDLE for word in [w for w in words if not _ASSIGNMENT.match(w)][:1])
        elif before in _IN_SEQUENCE and _is_separable(simple):
            files.append(simple.file)
        else:
            return None
        before = simple.operator if words else before
    rest = "".join(kept).strip().removesuffix("&&").removesuffix("||").removesuffix(";").strip()
    # What another command reads back from memkit's file would pass for its own.
    is_read_back = any(file.rpartition("/")[2] in rest for file in files if file not in ("", "/dev/null"))
    return rest if does_more and not is_read_back else None


def files_written(script: str) -> Iterator[tuple[str, str]]:
    """The path and text of each `cat > FILE <<END` and `tee FILE <<END` that runs if the script succeeds."""
    folder, before = "", ""
    for simple in _split(script) if "<<" in script else ():
        words = [word.strip("'\"") for word in simple.words if word != "-a"]
        if simple.operator in ("(", ")", "`") or not _GROUPING.isdisjoint(words[:1]):
            return
        if words[:1] in (["cd"], ["pushd"], ["popd"]):
            folder = posixpath.join(folder, words[1] if len(words) == 2 else "$")
        file = simple.file if words == ["cat"] else words[1] if words[:-1] == ["tee"] else ""
        path = posixpath.join(folder, file)
        is_sure = simple.has_heredoc and before not in ("||", "|") and "$" not in path
        if file and is_sure and simple.document is not None and not path.startswith("/dev/"):
            yield path, simple.document
        before = simple.operator if words else before


def _is_separable(simple: _Simple) -> bool:
    programs = [word.strip("'\"").rpartition("/")[2] for word in simple.words]
    at = next((n for n, program in enumerate(programs) if program in _PROGRAMS), None)
    if at is None or simple.has_heredoc or simple.operator not in _IN_SEQUENCE:
        return False
    if simple.file == "/dev/null" or (simple.file and not simple.file.startswith("/dev/")):
        return True
    arguments = simple.words[at + 1 :]
    verb = "".join(arguments[2:3] if arguments[:1] == ["--store"] else arguments[:1])
    if programs[at] == "mooncite" or not {"--help", "-h", "--documents"}.isdisjoint(arguments):
        return False
    return verb == "recall" if "--json" in arguments else verb in _QUIET_VERBS | _DELIMITED_VERBS


def _split(script: str) -> Iterator[_Simple]:
    simple = _Simple(0)
    heredoc = None
    position = 0
    while token := _TOKEN.search(script, position):
        position = token.end()
        if token["word"]:
            simple.words.append(token["word"])
        elif token["heredoc"]:
            heredoc, simple.has_heredoc = token["heredoc"], True
        elif token["stdout"]:
            simple.file = token["file"].strip("'\"")
        elif token["end"]:
            if heredoc and token["end"] == "\n":
                start, position, heredoc = position, _after_heredoc(script, position, heredoc), None
                simple.document = script[start : max(start, script.rfind("\n", start, position - 1))]
            simple.end, simple.operator = position, token["end"]
            yield simple
            simple = _Simple(position)
    simple.end = len(script)
    yield simple


def _after_heredoc(script: str, position: int, delimiter: str) -> int:
    while (end := script.find("\n", position)) >= 0:
        line, position = script[position:end], end + 1
        if line.strip() == delimiter:
            return position
    return len(script)


def _starts_memkit(words: list[str], nesting: int) -> bool:
    for word in words:
        if "$(" in word and word[0] != "'" and runs_memkit(word.partition("$(")[2], nesting + 1):
            return True
    for n, word in enumerate(words):
        if _ASSIGNMENT.match(word) or (n and words[n - 1] in _OPTIONS_WITH_VALUE):
            continue
        program = word.strip("'\"").rpartition("/")[2]
        if program in _PROGRAMS:
            return True
        if program in _SHELLS:
            script = words[-1]
            quoted = len(script) > 1 and script[0] == script[-1] and script[0] in "'\""
            return n + 1 < len(words) and runs_memkit(script[1:-1] if quoted else script, nesting + 1)
        if not word.startswith("-") and not _LEAD_INS.fullmatch(program):
            return False
    return False
