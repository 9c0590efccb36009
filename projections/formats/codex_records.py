"""The fields of a Codex record that memkit uses. Any of them may hold a value of another type.

Most of a rollout's bytes are instructions, encrypted reasoning, token counts and history that a compaction
repeats. None of that is decoded.
"""

from typing import Any

from msgspec import UNSET, Struct, field

from memkit.projections.formats.values import embedded

_Other = list[Any] | str | float | bool | None


class Payload(Struct, gc=False):
    """An item, an event, the item inside an event, or a header. They share most of their names."""

    type: Any = None
    id: Any = None
    call_id: Any = None
    status: Any = None

    # Messages and reasoning.
    role: Any = None
    content: Any = None
    message: Any = None
    text: Any = None
    summary: Any = None
    summary_text: Any = None
    raw_content: Any = None
    images: Any = None
    local_images: Any = None
    notes: Any = field(default=None, name="internal_chat_message_metadata_passthrough")
    item: "Payload | _Other" = None

    # Calls and their results.
    name: Any = None
    namespace: Any = None
    arguments: Any = UNSET
    input: Any = UNSET
    action: Any = None
    output: Any = None
    command: Any = None
    aggregated_output: Any = None
    exit_code: Any = None
    changes: Any = None
    success: Any = None
    server: Any = None
    tool: Any = None
    invocation: Any = None
    result: Any = None

    # Subagents.
    kind: Any = None
    event_id: Any = None
    agent_thread_id: Any = None
    new_thread_id: Any = None
    receiver_thread_ids: Any = None

    # The thread itself.
    session_id: Any = None
    cwd: Any = None
    git: Any = None
    model: Any = None
    source: Any = None
    thread_source: Any = None
    thread_name: Any = None
    agent_nickname: Any = None
    forked_from_id: Any = None
    parent_thread_id: Any = None
    subagent_history_start_ordinal: Any = None
    history_base: Any = None
    num_turns: Any = None

    @property
    def given(self) -> tuple[str, Any]:
        """The key under which a call has its arguments, and those."""
        if self.arguments is not UNSET:
            return "arguments", embedded(self.arguments)
        return ("action", self.action) if self.input is UNSET else ("input", self.input)


class Record(Struct, gc=False):
    """The oldest files have no such envelope: their lines are payloads."""

    type: Any = None
    timestamp: Any = None
    # Only the paginated format numbers its lines.
    ordinal: Any = None
    payload: Payload | _Other = None
