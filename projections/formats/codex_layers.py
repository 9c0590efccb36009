"""Finding the second copy of what Codex logs both as an item and as an event."""

from zlib import crc32

from msgspec import Struct

from memkit.projections.formats.model import Text
from memkit.store.patterns import lazy

_UNMATCHED_MAX = 32
_CALLS_MAX = 4
_CALL_CHARACTERS_MAX = 32 * 1024
_EDGE_CHARACTERS = 120
_STATUS_LINES = lazy(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process exited|Process running|Original token count|Script completed"
    r"|Total output lines|Warning: truncated output|Output:)[^\n]{0,80}\n\n?)*+"
)
_CUT = lazy(r"…[0-9]+ \w+ truncated…")
_WORD = lazy(r"\w+")


class Layers(Struct):
    # The length and checksum of each text that only one layer has given so far, by `_key`.
    unmatched: dict[str, tuple[int, int]] = {}
    # The inputs of the turn's latest calls.
    calls: list[str] = []

    def is_repeat(self, text: Text, is_event: bool) -> bool:
        """Whether the other layer has just given this text. If not, it is remembered."""
        if text.channel == "tool_call":
            if is_event:
                return self._was_asked_for(text)
            self.calls.append(text.text[:_CALL_CHARACTERS_MAX])
            del self.calls[:-_CALLS_MAX]
            return False
        body = (_body(text.text) if text.channel == "tool_output" and not is_event else text.text).strip()
        key, whole = _key(text, body), crc32(body.encode())
        other = f"{not is_event}{key}"
        if earlier := self.unmatched.get(other):
            length, checksum = earlier
            if checksum == whole or (length > len(body) and _CUT.search(body)):
                del self.unmatched[other]
                return True
        self.unmatched[f"{is_event}{key}"] = (len(body), whole)
        if len(self.unmatched) > _UNMATCHED_MAX:
            del self.unmatched[next(iter(self.unmatched))]
        return False

    def forget_item(self, text: Text) -> None:
        self.unmatched.pop(f"{False}{_key(text, text.text.strip())}", None)

    def _was_asked_for(self, text: Text) -> bool:
        """A script spells its commands with escapes, or computes them: then only the event has them."""
        if any(text.text in call for call in self.calls):
            return True
        lines = text.text.split("\n")
        if text.part.endswith("changes"):
            # The event adds absolute paths, hunk numbers and context of its own.
            is_diff = "\n@@ " in text.text
            lines = [line for line in lines if (line[:1] in "+-" if is_diff else line[:1] != "/")]
        elif text.part.endswith("arguments"):
            del lines[0]
        asked = " ".join(self.calls)
        known = set(_WORD.findall(asked + " " + asked.replace("\\n", " ").replace("\\t", " ")))
        return bool(self.calls) and known.issuperset(_WORD.findall("\n".join(lines)))


def _key(text: Text, body: str) -> str:
    """The same for a text and for a copy that was cut in the middle."""
    edges = body[:_EDGE_CHARACTERS] + body[-_EDGE_CHARACTERS:]
    return f"{text.role}{text.channel}{crc32(edges.encode())}"


def _body(output: str) -> str:
    """An output without the status that the model's copy starts with."""
    if output.startswith("<user_shell_command>"):
        return output.partition("\nOutput:\n")[2].rpartition("</result>")[0]
    status = _STATUS_LINES.match(output)
    return output[status.end() :] if status else output
