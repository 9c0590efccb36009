"""A tool's result as Codex hands it to the model: inside JSON, or below lines of status."""

from typing import Any

from memkit.projections.formats.actions import Outcome, exit_status
from memkit.projections.formats.scripts import without_escapes
from memkit.projections.formats.texts import unescaped
from memkit.projections.formats.values import ANYTHING, decode, mapping, sequence, string, strings_of
from memkit.store.patterns import lazy

_STATUS = lazy(
    r"(?:Command: [\s\S]{0,65536}?\n(?=Chunk ID: |Wall time: ))?"
    r"(?:(?:Chunk ID:|Wall time|Duration:|Exit code:|Process (?:exited|running)|Original token count:"
    r"|Total output lines:|Script \w++)[^\n]{0,80}\n)++Output:\n?"
)
_TRUNCATED = lazy(r"(?:Warning: truncated output [^\n]{0,80}\n)?(?:Total output lines: [0-9]++\n\n)?")
_EXIT_STATUS = lazy(r"(?m)^(?:Process exited with code|Exit code:) (-?[0-9]{1,9})$")
_ENDING = lazy(r"(?m)^(?:Process (?:exited|running)|Exit code:|Script \w).*+")
# A command's result as a script prints it. A long one is cut in the middle, and is then no longer JSON.
_PRINTED = lazy(r'\{(?=[^{]{0,80}"wall_time_seconds")((?:"\w++":(?:"\w*+"|[\w.+-]++),){1,8})"output":"')
_PRINTED_STATUS = lazy(r'"exit_code":(-?[0-9]{1,9})\b')
_FAILURE = lazy(
    r"[\w.]{1,40} (?:verification )?failed\b|Script (?:failed|terminated)\n"
    r"|(?:Wall time: .*\n)?aborted(?: by user|\Z)|(?:(?:patch|exec command) )?rejected\b"
    r"|failed (?:to|in sandbox)|execution error|unsupported (?:\w++ ){0,2}call"
)
_JSON_CHARACTERS_MAX = 1 << 20


def unwrapped(output: str) -> str | None:
    """Where a command printed nothing, how it ended stands in for that."""
    status = _STATUS.match(output)
    notice = _TRUNCATED.match(output, status.end() if status else 0)
    body = output[notice.end() :] if notice else output
    if status and (not body or body.isspace()):
        return "\n".join(_ENDING.findall(status[0]))
    inner = _inside_json(body) if body.startswith(("{", "[")) else None
    return inner or (body if len(body) < len(output) else None)


def _inside_json(body: str) -> str | None:
    if printed := _PRINTED.match(body):
        whole = mapping(decode(ANYTHING, body.encode())).get("output")
        inner = whole if type(whole) is str else without_escapes(body[printed.end() :].removesuffix('"}'))
        notice = _TRUNCATED.match(inner)
        ending = _PRINTED_STATUS.search(printed[1])
        if not inner.strip():
            return f"Process exited with code {ending[1]}" if ending else "Process running"
        return inner[notice.end() :] if notice else inner
    if body.startswith(('{"output":', '{"metadata":', '{"content":', '[{"type":', '[{"text":')):
        value = decode(ANYTHING, body.encode()) if len(body) < _JSON_CHARACTERS_MAX else None
        blocks = strings_of(mapping(value).get("content") or sequence(value), "")
        if inner := string(mapping(value).get("output")) or "\n".join(text for _, text in blocks):
            return inner
    return unescaped(body)


def outcome_of(call: str, blocks: list[str], status: Any = None) -> Outcome:
    """`status` is the exit status, where the record has a field for it."""
    first = blocks[0] if blocks else ""
    heading = found[0] if (found := _STATUS.match(first)) else ""
    if heading.startswith("Script ") and not _FAILURE.match(first):
        printed = filter(None, map(_PRINTED.match, [first[len(heading) :], *blocks[1:]]))
        statuses = [exit_status(_PRINTED_STATUS, result[1]) for result in printed]
        # A script's commands share its id, so one status cannot speak for several that differ.
        status = statuses[0] if len(set(statuses)) == 1 else None
        return Outcome(call, bool(status), status, is_status_known=status is not None)
    if type(status) is not int or abs(status) >= 10**9:
        status = exit_status(_EXIT_STATUS, heading)
    if status is not None:
        return Outcome(call, status != 0, status)
    return Outcome(call, _FAILURE.match(first) is not None, is_status_known="Process running" not in heading)


def answers_in(output: str) -> str:
    """What the person chose or typed, if this is the result of `request_user_input`."""
    if not output.startswith('{"answers":'):
        return ""
    questions = mapping(mapping(decode(ANYTHING, output.encode())).get("answers")).values()
    given = (
        string(answer) for question in questions for answer in sequence(mapping(question).get("answers"))
    )
    return "\n".join(answer.removeprefix("user_note: ") for answer in given if answer)
