"""The fields of a Pi or OMP entry that memkit uses. Any of them may hold a value of another type."""

from typing import Any

from msgspec import UNSET, Struct

_Other = list[Any] | str | float | bool | None


class Message(Struct, rename="camel", gc=False):
    role: Any = None
    content: Any = None
    timestamp: Any = None
    model: Any = None
    summary: Any = None
    custom_type: Any = None
    details: Any = None
    # OMP says who a message is from, and whether it came in mid-turn.
    attribution: Any = None
    synthetic: Any = None
    steering: Any = None
    files: Any = None

    tool_call_id: Any = None
    tool_name: Any = None
    is_error: Any = None
    nested_calls: Any = None

    # What the person ran after `!` or `$`.
    command: Any = None
    code: Any = None
    output: Any = None
    exit_code: Any = None
    cancelled: Any = None


class Record(Struct, rename="camel", gc=False):
    type: Any = None
    id: Any = None
    parent_id: Any = UNSET
    timestamp: Any = None
    message: Message | _Other = None
    summary: Any = None
    first_kept_entry_id: Any = None
    content: Any = None
    custom_type: Any = None
    details: Any = None
    attribution: Any = None
    cwd: Any = None
    parent_session: Any = None
    name: Any = None
    title: Any = None
    source: Any = None
    title_source: Any = None

    @property
    def body(self) -> Message:
        """An extension's message is an entry of its own, and was once a message like any other."""
        if self.type == "custom_message":
            return Message(
                "custom",
                self.content,
                custom_type=self.custom_type,
                details=self.details,
                attribution=self.attribution,
            )
        return self.message if type(self.message) is Message else _NO_MESSAGE


_NO_MESSAGE = Message()
