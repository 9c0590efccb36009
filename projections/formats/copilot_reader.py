"""Copilot CLI's log of events. A subagent's are written among its parent's."""

from collections.abc import Iterable

from msgspec import field

from memkit.projections.formats import copilot_tools
from memkit.projections.formats.actions import Delegation
from memkit.projections.formats.answers import credit_to_user
from memkit.projections.formats.echoes import is_memkit_tool
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Role, Session, Text
from memkit.projections.formats.texts import (
    IMAGE,
    add_call,
    add_message,
    add_output,
    add_reasoning,
    add_title,
    between,
    note_call,
    unknown,
)
from memkit.projections.formats.values import (
    OBJECT,
    Object,
    digest,
    embedded,
    identifier,
    mapping,
    sequence,
    string,
    time_ms,
)
from memkit.store.patterns import lazy

_SESSION_ID = lazy(r"(?:\A|/)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:\.jsonl|/[^/]+)\Z")
_TYPED = lazy(
    r"(?s)(?P<answer>User (?:responded|selected):)|The user rejected this tool call\. User feedback:"
)
# Events that hold only the client's bookkeeping, its own prompting, or copies of what other events hold.
_NOISE_FAMILIES = tuple(
    """hook. model. permission. skill. subagent. mcp. external_tool. session.fusion_ assistant.fusion_
    session.canvas. session.schedule_""".split()
)
_NOISE = frozenset(
    """abort system.message assistant.turn_start assistant.turn_end tool_search.activated session.start
    session.resume session.shutdown session.info session.warning session.error session.model_change
    session.model_deselected session.mode_changed session.mode_notice_delivered session.auto_mode_resolved
    session.permissions_changed session.permission_recovery session.session_limits_changed
    session.remote_steerable_changed session.autopilot_objective_changed session.plan_changed
    session.workspace_file_changed session.truncation session.usage_checkpoint session.usage_record
    session.request_body_compression_disabled session.context_changed session.context_cleared
    session.compaction_start session.completion_receipt session.binary_asset session.task_complete""".split()
)


def session_named_by(path: str) -> str | None:
    return found[1] if (found := _SESSION_ID.search(path)) else None


class State(LineState):
    session: str | None = None
    folder: str | None = None
    git_branch: str | None = None
    # The latest calls that a reply made; those of them that were to memkit; and those that ask the person.
    requested: list[str] = field(default_factory=list)
    memkit_calls: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    # The digest of the last reasoning, which may be both an event and a part of its reply.
    reasoning: str = ""


class CopilotReader(LineReader[Object, State]):
    links_in_record = False
    decoder = OBJECT
    state_type = State

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        state, kind, data = self.state, string(record.get("type")), mapping(record.get("data"))
        agent = identifier(record.get("agentId")) or identifier(data.get("parentToolCallId")) or ""
        if kind in ("session.start", "session.resume", "session.context_changed") and not agent:
            context = mapping(data.get("context")) or data
            state.session = state.session or session_named_by(self.path) or identifier(data.get("sessionId"))
            state.folder = string(context.get("cwd")) or state.folder
            state.git_branch = identifier(context.get("branch"))
        name = state.session or session_named_by(self.path) or self.path
        entry = Entry(offset, line, raw, Session(name, agent), kind, [], identifier(record.get("id")) or "")
        if not self._fill(entry, data):
            return () if kind in _NOISE or kind.startswith(_NOISE_FAMILIES) else unknown(kind, raw)
        if not entry.texts and not entry.actions:
            return ()
        # A rewind cuts the file short, so all that is in it is current.
        entry.id, entry.branch, entry.time_ms = (
            entry.id or digest(raw),
            "current",
            time_ms(record.get("timestamp")),
        )
        entry.folder, entry.git_branch, entry.model = (
            state.folder,
            state.git_branch,
            identifier(data.get("model")),
        )
        entry.parent, state.previous = state.previous, entry.id
        return (entry,)

    def _fill(self, entry: Entry, data: Object) -> bool:
        texts, kind, call = entry.texts, entry.kind, string(data.get("toolCallId"))
        if kind == "user.message":
            _add_prompt(entry, data)
        elif kind == "assistant.message":
            self._add_reasoning(texts, "data.reasoningText", data.get("reasoningText"))
            add_message(texts, "data.content", data.get("content"), "assistant")
            for n, request in enumerate(map(mapping, sequence(data.get("toolRequests")))):
                self._add_call(entry, f"data.toolRequests.{n}.arguments", request, "assistant")
        elif kind == "assistant.reasoning":
            self._add_reasoning(texts, "data.content", data.get("content"))
        elif kind in ("tool.execution_start", "tool.user_requested"):
            if call not in self.state.requested:
                self._add_call(entry, "data.arguments", data, "user" if "user" in kind else "assistant")
            elif is_memkit_tool(string(data.get("mcpServerName"))):
                note_call(self.state.memkit_calls, call)
        elif kind == "tool.execution_complete":
            self._add_result(entry, call, data)
        elif kind == "subagent.started":
            entry.actions = [Delegation(call, entry.session.agent or call)]
            entry.session = Session(entry.session.id, identifier(data.get("parentId")) or "")
        elif kind == "human_response.recorded":
            # Other answers are in the result of the call that asked.
            add_output(
                texts,
                "data.response.feedback",
                mapping(data.get("response")).get("feedback"),
                False,
                call=call,
            )
            for text in texts if data.get("actor") == "human_response" else ():
                text.role, text.channel = "user", "message"
        elif kind == "system.notification":
            content = string(data.get("content"))
            add_output(
                texts,
                "data.content",
                between(content, "<system_notification>", "</system_notification>") or content,
                False,
            )
        elif kind == "session.compaction_complete":
            add_message(texts, "data.summaryContent", data.get("summaryContent"), "summary")
            entry.compacts = bool(texts) and data.get("success") is not False
        elif kind == "session.handoff":
            add_message(texts, "data.summary", data.get("summary"), "summary")
        elif kind == "session.title_changed":
            add_title(texts, "data.title", data.get("title"))
        else:
            return False
        return True

    def _add_reasoning(self, texts: list[Text], part: str, reasoning: object) -> None:
        add_reasoning(texts, part, reasoning)
        if texts:
            known, self.state.reasoning = self.state.reasoning, digest(texts[0].text.encode())
            texts[0].repeat = known == self.state.reasoning

    def _add_call(self, entry: Entry, part: str, request: Object, role: Role) -> None:
        state, call = self.state, string(request.get("toolCallId"))
        name, arguments = (
            string(request.get("name") or request.get("toolName")),
            embedded(request.get("arguments")),
        )
        note_call(state.requested, call)
        if name == "ask_user":
            note_call(state.questions, call)
        if add_call(entry.texts, part, name, arguments, role, call=call):
            note_call(state.memkit_calls, call)
        entry.actions = [*entry.actions, *copilot_tools.of_call(call, name, mapping(arguments))]

    def _add_result(self, entry: Entry, call: str, data: Object) -> None:
        texts, echo, error = entry.texts, call in self.state.memkit_calls, data.get("error")
        add_output(texts, "data.result.content", mapping(data.get("result")).get("content"), echo, call=call)
        add_output(texts, "data.error.message", mapping(error).get("message"), echo, call=call)
        add_output(texts, "data.error", string(error), echo, call=call)
        for output in texts:
            if opening := _TYPED.match(output.text):
                output.unwrapped = output.text[opening.end() :].strip() or None
                # A command can print these words too.
                if call in self.state.questions if opening["answer"] else data.get("success") is False:
                    credit_to_user(output, output.unwrapped or "")
            elif (
                note := copilot_tools.EXIT_NOTE.search(output.text, max(0, len(output.text) - 200))
            ) and note[1] == "0":
                output.unwrapped = output.text[: note.start()].rstrip() or None
        entry.actions = [*copilot_tools.of_result(call, data)]


def _add_prompt(entry: Entry, data: Object) -> None:
    texts, content, source = entry.texts, string(data.get("content")), string(data.get("source"))
    attachments = list(enumerate(map(mapping, sequence(data.get("attachments")))))
    images = [IMAGE for _, item in attachments if string(item.get("mimeType")).startswith("image/")]
    seen = "\n".join(filter(None, (content, *images)))
    is_typed = source in ("", "user") and not data.get("isAutopilotContinuation")
    is_brief = source.startswith("agent-") and entry.session.agent
    begins_turn = (is_typed or is_brief or source.startswith(("command-", "schedule-"))) and data.get(
        "delivery"
    ) != "steering"
    add_message(
        texts,
        "data.content",
        content or seen,
        "user" if is_typed else "system",
        use="prompt" if begins_turn else "",
        unwrapped=seen if images else None,
    )
    for n, item in attachments:
        add_output(texts, f"data.attachments.{n}.text", item.get("text"), False)
