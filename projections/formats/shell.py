"""Whether a shell command runs memkit, as opposed to naming it."""

from collections.abc import Iterator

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
    r"""|(?P<end>[\n;|&()`])|[<>]++&?[ \t]*+[^\s;|&()]*+"""
    r"""|(?P<word>(?:[^\s;|&()`<>'"\\]++|\\.|'[^']*+'?|"(?:[^"\\]++|\\[\s\S])*+"?)++)"""
)
_NESTING_MAX = 3


def runs_memkit(command: str | list[str], nesting: int = 0) -> bool:
    if nesting > _NESTING_MAX:
        return False
    commands = _simple_commands(command) if isinstance(command, str) else [command]
    return any(_starts_memkit(words, nesting) for words in commands)


def _simple_commands(script: str) -> Iterator[list[str]]:
    words: list[str] = []
    heredoc = None
    position = 0
    while token := _TOKEN.search(script, position):
        position = token.end()
        if token["word"]:
            words.append(token["word"])
        elif token["heredoc"]:
            heredoc = token["heredoc"]
        elif token["end"]:
            yield words
            words = []
            if heredoc and token["end"] == "\n":
                position, heredoc = _after_heredoc(script, position, heredoc), None
    yield words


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
