"""Qwen Code's records. Each is a link in the tree, and a rewind only starts a new branch."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import field

from memkit.projections.formats import qwen_tools
from memkit.projections.formats.answers import credit_to_user
from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Role, Session, Text, Unknown
from memkit.projections.formats.origin import stem_of
from memkit.projections.formats.texts import (
    IMAGE,
    add_call,
    add_message,
    add_output,
    add_reasoning,
    add_title,
    mark_repeats,
    note_call,
    unknown,
)
from memkit.projections.formats.values import (
    OBJECT,
    Object,
    digest,
    flatten,
    identifier,
    mapping,
    sequence,
    string,
    time_ms,
)

# Records that lie beside the tree. As its last link, one would hide what came after its parent.
_ASIDES = ("session_artifact_", "session_sources_snapshot", "managed_session_")
# Kinds that hold only the client's bookkeeping, or copies of what other records hold.
_NOISE = frozenset(
    """ui_telemetry at_command attribution_snapshot file_history_snapshot rewind parent_session session_source
    session_model omni_recall branch_checkpoint goal_state goal_turn_end turn_result user_text_elements
    background_task_completed agent_bootstrap agent_launch_prompt agent_retry agent_session_ready""".split()
)
_CLIENTS_PARTS = ("<qwen:", "<system-reminder>")
_ATTACHMENTS_OPENING = "--- Content from referenced files ---"
_SUMMARY_CLOSING = "Resume the prior task using the summary above."
_PART_KEYS = frozenset({"text", "functionCall", "functionResponse", "inlineData", "fileData"})


class State(LineState):
    memkit_calls: list[str] = field(default_factory=list)
    # The next prompt is what a slash command expanded to.
    expands_command: bool = False
    # The digest of the latest title. The client writes it again and again.
    title: str = ""


class QwenReader(LineReader[Object, State]):
    links_in_record = True
    decoder = OBJECT
    state_type = State

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        kind, subtype, stem = string(record.get("type")), string(record.get("subtype")), stem_of(self.path)
        if subtype.startswith(_ASIDES):
            return ()
        agent = (
            identifier(record.get("agentId")) or stem.removeprefix("agent-")
            if stem.startswith("agent-")
            else ""
        )
        original = identifier(mapping(record.get("forkedFrom")).get("sessionId"))
        session = Session(identifier(record.get("sessionId")) or stem if agent else stem, agent, original)
        uuid = identifier(record.get("uuid"))
        entry = Entry(offset, line, raw, session, subtype or kind, [], uuid or digest(raw))
        entry.parent, entry.time_ms = identifier(record.get("parentUuid")), time_ms(record.get("timestamp"))
        entry.folder, entry.branch = string(record.get("cwd")) or None, None if uuid else "current"
        entry.model, entry.git_branch = identifier(record.get("model")), identifier(record.get("gitBranch"))
        parts = [mapping(part) for part in sequence(mapping(record.get("message")).get("parts"))]
        found: list[Found] = []
        if kind == "user":
            self._add_prompt(entry.texts, record, parts)
        elif kind in ("assistant", "tool_result"):
            self.state.expands_command = False
            for n, part in enumerate(parts):
                self._add_part(entry, f"message.parts.{n}", part, record)
        elif kind != "system" or not self._add_system(entry, mapping(record.get("systemPayload"))):
            found += unknown(f"{kind}/{subtype}" if subtype else kind, raw)
        found += _unknown_parts(kind, parts)
        return [*found, entry] if uuid or entry.texts else found

    def _add_prompt(self, texts: list[Text], record: Object, parts: list[Object]) -> None:
        subtype, payload = record.get("subtype"), mapping(record.get("systemPayload"))
        is_mid_turn = subtype == "mid_turn_user_message"
        if is_mid_turn and string(payload.get("displayText")).strip():
            add_message(texts, "systemPayload.displayText", payload["displayText"], "user", use="")
            return
        is_typed = subtype in (None, "realtime_message", "mid_turn_user_message") and record.get(
            "provenance"
        ) in (None, "real_user")
        is_expansion, self.state.expands_command = self.state.expands_command, False
        role: Role = "user" if is_typed and not is_expansion else "system"
        is_attached = subtype == "notification"
        for n, part in enumerate(parts):
            text, path = string(part.get("text")), f"message.parts.{n}.text"
            is_attached = is_attached or text.strip() == _ATTACHMENTS_OPENING
            if text.lstrip().startswith(_CLIENTS_PARTS) and text.rstrip().endswith(">"):
                continue
            if not is_attached:
                begins_turn = not (texts or is_mid_turn or is_expansion)
                add_message(texts, path, text, role, use="prompt" if begins_turn else "")
            elif not text.startswith(("\n--- ", "\nContent from ")):
                add_output(texts, path, text, False)
        images = (
            n
            for n, p in enumerate(parts)
            if string(mapping(p.get("inlineData")).get("mimeType")).startswith("image/")
        )
        for n in images:
            if texts and texts[0].channel == "message":
                texts[0].unwrapped = f"{texts[0].unwrapped or texts[0].text}\n{IMAGE}"
            else:
                add_message(texts, f"message.parts.{n}.inlineData", IMAGE, role)

    def _add_part(self, entry: Entry, path: str, part: Object, record: Object) -> None:
        texts, text = entry.texts, string(part.get("text"))
        if record["type"] == "tool_result":
            add_output(texts, f"{path}.text", "" if text.lstrip().startswith(_CLIENTS_PARTS) else text, False)
        elif part.get("thought"):
            add_reasoning(texts, f"{path}.text", text)
        else:
            add_message(texts, f"{path}.text", text, "assistant")
        if function_call := mapping(part.get("functionCall")):
            call, (name, arguments) = string(function_call.get("id")), qwen_tools.called(function_call)
            if add_call(texts, f"{path}.functionCall.args", name, arguments, call=call):
                note_call(self.state.memkit_calls, call)
            entry.actions = [*entry.actions, *qwen_tools.of_call(call, name, mapping(arguments))]
        if answer := mapping(part.get("functionResponse")):
            self._add_result(
                entry, f"{path}.functionResponse.response", answer, mapping(record.get("toolCallResult"))
            )

    def _add_result(self, entry: Entry, path: str, answer: Object, result: Object) -> None:
        call, name = string(answer.get("id") or result.get("callId")), string(answer.get("name"))
        response, shown = mapping(answer.get("response")), list[Text]()
        report = string(response.get("output") or response.get("error")) or flatten(response)
        add_output(shown, path, report, call in self.state.memkit_calls, call=call)
        for output in shown:
            if name == "run_shell_command":
                output.unwrapped = qwen_tools.printed(report)
            credit_to_user(output, qwen_tools.answers(name, report))
        entry.texts += shown
        entry.actions = [*entry.actions, *qwen_tools.of_result(call, name, response, result)]

    def _add_system(self, entry: Entry, payload: Object) -> bool:
        """False if the kind is not known."""
        texts, state = entry.texts, self.state
        if entry.kind == "custom_title":
            by_user = payload.get("titleSource") != "auto"
            add_title(texts, "systemPayload.customTitle", payload.get("customTitle"), by_user=by_user)
            known, state.title = state.title, digest(string(payload.get("customTitle")).encode())
            mark_repeats(texts if known == state.title else [])
        elif entry.kind == "slash_command":
            if payload.get("phase") == "invocation":
                state.expands_command = payload.get("sentToModel") is True
                role: Role = "system" if payload.get("hiddenInvocation") else "user"
                add_message(
                    texts,
                    "systemPayload.rawCommand",
                    payload.get("rawCommand"),
                    role,
                    use="prompt" if state.expands_command else "",
                )
        elif entry.kind == "chat_compression":
            first = mapping(next(iter(sequence(payload.get("compressedHistory"))), None))
            text = string(mapping(next(iter(sequence(first.get("parts"))), None)).get("text"))
            # Where old results were only trimmed, the history still opens with a prompt.
            if _SUMMARY_CLOSING in text or "<state_snapshot>" in text:
                part = "systemPayload.compressedHistory.0.parts.0.text"
                add_message(
                    texts,
                    part,
                    text,
                    "summary",
                    unwrapped=text.partition(_SUMMARY_CLOSING)[0].strip() or None,
                )
                entry.compacts = True
        else:
            return entry.kind in _NOISE
        return True


def _unknown_parts(kind: str, parts: list[Object]) -> Iterator[Unknown]:
    for part in parts:
        if part and _PART_KEYS.isdisjoint(part):
            yield from unknown(f"{kind}/{min(part)}", msgspec.json.encode(part))
