"""The fields of a Claude Code record that memkit uses. Any of them may hold a value of another type."""

from typing import Any

from msgspec import Raw, Struct

_Other = list[Any] | str | float | bool | None


class Message(Struct, gc=False):
    id: Any = None
    model: Any = None
    content: Any = None


class Result(Struct, rename="camel", gc=False):
    """`toolUseResult`. Most of it repeats the result's text, or whole files, and is never decoded."""

    stdout: Raw = Raw()
    stderr: Raw = Raw()
    file_path: Any = None
    structured_patch: Any = None
    agent_id: Any = None
    answers: Any = None
    annotations: Any = None
    task: Any = None


class Progress(Struct, rename="camel", gc=False):
    """In early 2026, a subagent's records were written inside its parent's file."""

    type: Any = None
    agent_id: Any = None
    message: "Record | _Other" = None


class Record(Struct, rename="camel", gc=False):
    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    logical_parent_uuid: Any = None
    session_id: Any = None
    agent_id: Any = None
    timestamp: Any = None
    cwd: Any = None
    git_branch: Any = None
    version: Any = None
    message: Message | _Other = None
    tool_use_result: Result | _Other = None
    data: Progress | _Other = None
    attachment: Any = None
    content: Any = None
    operation: Any = None
    origin: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    compact_metadata: Any = None
    custom_title: Any = None
    ai_title: Any = None
    summary: Any = None
    leaf_uuid: Any = None

    @property
    def body(self) -> Message:
        return self.message if type(self.message) is Message else _NO_MESSAGE

    @property
    def result(self) -> Result:
        return self.tool_use_result if type(self.tool_use_result) is Result else _NO_RESULT


_NO_MESSAGE, _NO_RESULT = Message(), Result()
