"""Finding the second copy of what Codex logs both as an item and as an event."""

import json
from zlib import crc32

from msgspec import Struct

from memkit.projections.formats.model import Entry, Text
from memkit.projections.formats.texts import between, without_blocks
from memkit.store.patterns import lazy

_UNMATCHED_MAX = 32
_CALLS_MAX = 4
_CALL_IDS_MAX = 64
_CALL_CHARACTERS_MAX = 32 * 1024
_EDGE_CHARACTERS = 120
_CUT = lazy(r"…[0-9]+ \w+ truncated…")
_WORD = lazy(r"\w+")


class LastMessage(Struct):
    """It counts at once, and is retracted if the next record has a better copy.

    A message is better cited from its event, and a summary from its `compacted` record.
    """

    offset: int
    is_event: bool
    is_reply: bool
    # The start and end of each of its texts.
    edges: list[str]
    # It was taken for a prompt or for words in mid-turn.
    is_typed: bool
    is_mid_turn: bool

    @classmethod
    def of(cls, entry: Entry, *, is_event: bool, is_typed: bool, is_mid_turn: bool) -> "LastMessage":
        bodies = [text.text.strip() for text in entry.texts]
        edges = [edge for body in bodies for edge in (body[:_EDGE_CHARACTERS], body[-_EDGE_CHARACTERS:])]
        return cls(entry.offset, is_event, entry.texts[0].role == "assistant", edges, is_typed, is_mid_turn)

    def is_replaced_by(self, entry: Entry, is_event: bool) -> bool:
        first = entry.texts[0]
        if entry.compacts:
            fits = self.is_reply
        else:
            fits = is_event and not self.is_event and self.is_reply == (first.role == "assistant")
        if not fits or first.channel != "message":
            return False
        better = "\n".join(text.text for text in entry.texts)
        return all(edge in better for edge in self.edges)


class Layers(Struct):
    # The length, checksum and record's offset of each text that only one layer has given so far.
    unmatched: dict[int, tuple[int, int, int]] = {}
    # The inputs of the turn's latest calls, and the ids of more of them.
    calls: list[str] = []
    call_ids: list[str] = []

    def is_repeat(self, text: Text, is_event: bool, offset: int) -> bool:
        """Whether the other layer has just given this text. If not, it is remembered."""
        if text.channel == "tool_call" and text.role == "assistant":
            if is_event:
                return text.call in self.call_ids or self._was_asked_for(text)
            self.calls.append(text.text[:_CALL_CHARACTERS_MAX])
            self.call_ids += filter(None, [text.call[:_EDGE_CHARACTERS]])
            del self.calls[:-_CALLS_MAX], self.call_ids[:-_CALL_IDS_MAX]
            return False
        if text.unwrapped and not is_event and "</proposed_plan>" in text.text:
            # The plan has an event of its own, apart from the words around it.
            around = without_blocks(without_blocks(text.text, "proposed_plan"), "oai-mem-citation")
            pieces = (between(text.text, "<proposed_plan>", "</proposed_plan>").strip(), around)
            return all(self._is_twin(text, piece, is_event, offset) for piece in pieces if piece)
        return self._is_twin(text, (text.unwrapped or text.text).strip(), is_event, offset)

    def forget(self, offset: int) -> None:
        self.unmatched = {key: known for key, known in self.unmatched.items() if known[2] != offset}

    def _is_twin(self, text: Text, body: str, is_event: bool, offset: int) -> bool:
        # The key is the same for a text and for a copy that was cut in the middle.
        edges = f"{text.role}{text.channel}{body[:_EDGE_CHARACTERS]}{body[-_EDGE_CHARACTERS:]}"
        key, checksum, unmatched = crc32(edges.encode()) << 1 | is_event, crc32(body.encode()), self.unmatched
        earlier = unmatched.get(key ^ 1)
        if earlier and (earlier[1] == checksum or (earlier[0] > len(body) and _CUT.search(body))):
            del unmatched[key ^ 1]
            return True
        unmatched[key] = (len(body), checksum, offset)
        if len(unmatched) > _UNMATCHED_MAX:
            del unmatched[next(iter(unmatched))]
        return False

    def _was_asked_for(self, text: Text) -> bool:
        """A script spells its commands with escapes, or computes them: then only the event has them."""
        if not self.calls:
            return False
        escaped = json.dumps(text.text, ensure_ascii=False)[1:-1]
        if any(text.text in call or escaped in call for call in self.calls):
            return True
        lines = text.text.split("\n")
        if text.part.endswith("changes"):
            # The event adds absolute paths, hunk numbers and context of its own.
            is_diff = "\n@@ " in text.text
            lines = [line for line in lines if (line[:1] in "+-" if is_diff else line[:1] != "/")]
        elif text.part.endswith("arguments"):
            del lines[0]
        missing = set(_WORD.findall("\n".join(lines)))
        for call in reversed(self.calls):
            missing.difference_update(_WORD.findall(call.replace("\\n", " ").replace("\\t", " ")))
            if not missing:
                return True
        # The text itself may have a backslash before an `n` or a `t`.
        return missing.issubset(_WORD.findall(" ".join(self.calls)))
