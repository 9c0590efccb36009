"""What the person types while Claude Code works. It counts where it was queued, unless written again."""

from typing import Any, Literal

from msgspec import Struct

from memkit.projections.formats.model import Entry, Retraction

_REMEMBERED_MAX = 32
_OPENING_CHARACTERS = 400


class _Queued(Struct):
    offset: int
    # Between line breaks, since several that waited may be sent as one prompt.
    opening: str
    # `absorbed`: given to the model in mid-turn, which older versions record nowhere else.
    fate: Literal["waiting", "taken", "absorbed"] = "waiting"


class Queue(Struct):
    items: list[_Queued] = []

    def take(self, operation: Any) -> None:
        waiting = [item for item in self.items if item.fate == "waiting"]
        for item in waiting if operation == "popAll" else waiting[:1]:
            item.fate = "absorbed" if operation == "remove" else "taken"

    def follow(self, entry: Entry) -> list[Retraction]:
        """Give it every entry that may hold a prompt, the queue's own too."""
        said = "\n".join(text.seen.strip() for text in entry.texts if not text.call)
        is_queued, lines = entry.kind == "queue-operation", f"\n{said}\n"
        # Only what the person took back to edit is replaced by queueing it again.
        again = [i for i in self.items if i.opening in lines and (i.fate == "taken" or not is_queued)]
        # The same words may have been queued twice. One record gives one of them again.
        again = list({item.opening: item for item in reversed(again)}.values())
        is_prompt = entry.texts[0].use == "prompt"
        self.items = [i for i in self.items if i not in again and not (is_prompt and i.fate == "absorbed")]
        if is_queued:
            self.items = [*self.items, _Queued(entry.offset, lines[:_OPENING_CHARACTERS])][-_REMEMBERED_MAX:]
        return [Retraction(item.offset) for item in again]
