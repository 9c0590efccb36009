"""The texts of one Codex record. There are two layers: items sent to the model, and events shown."""

from typing import Any

from memkit.projections.formats.echoes import command_runs_memkit, is_memkit_tool
from memkit.projections.formats.model import Role, Text
from memkit.projections.formats.texts import (
    add_call,
    add_message,
    add_output,
    add_reasoning,
    between,
    note_call,
)
from memkit.projections.formats.values import Object, embedded, flatten, mapping, sequence, string, strings_of

_CONTEXT = (
    *("# AGENTS.md instructions", "<environment_context>", "<user_instructions>", "<turn_aborted>"),
    *("<skill>", "<image>", "<image name=", "</image>", "<permissions instructions>", "<hook_prompt"),
)
_EDITOR_REQUEST = "## My request for Codex:"
_SUMMARY_OPENING = "Another language model started to solve this problem"


def item_texts(item: Object, at: str, memkit_calls: list[str]) -> list[Text]:
    """`at` is the item's path in its record, with a final dot unless it is the record."""
    texts: list[Text] = []
    kind = string(item.get("type"))
    if kind == "message":
        _add_item_message(texts, item, at)
    elif kind == "reasoning":
        for key in ("summary", "content"):
            for part, text in strings_of(item.get(key), at + key):
                add_reasoning(texts, part, text)
    elif kind.endswith("_call_output"):
        output, echo = item.get("output"), item.get("call_id") in memkit_calls
        if type(output) is str and output.startswith('{"output":'):
            output = mapping(embedded(output)).get("output", output)
        if type(output) is dict:
            add_output(texts, f"{at}output.content", output.get("content"), echo)
        add_output(texts, f"{at}output", output, echo)
        if texts and texts[0].text.startswith("Script completed\n") and texts[0].text.endswith("Output:\n"):
            del texts[0]
    elif kind.endswith("_call"):
        key = "arguments" if "arguments" in item else "input" if "input" in item else "action"
        name, namespace = string(item.get("name")), string(item.get("namespace"))
        arguments = embedded(item.get(key)) if key == "arguments" else item.get(key)
        if add_call(texts, at + key, f"{namespace}.{name}" if namespace else name, arguments):
            note_call(memkit_calls, item.get("call_id") or item.get("id"))
    elif kind == "agent_message":
        for part, text in strings_of(item.get("content"), f"{at}content"):
            if not text.endswith("Payload:\n"):
                add_output(texts, part, text, False)
    return texts


def _add_item_message(texts: list[Text], item: Object, at: str) -> None:
    role = item.get("role")
    if role not in ("user", "assistant"):
        return
    notes = mapping(item.get("internal_chat_message_metadata_passthrough"))
    kinds = [string(kind) for kind in sequence(notes.get("content_item_kinds"))]
    is_context = bool(kinds) and not any(kind.startswith("user.") or kind == "unknown" for kind in kinds)
    for part, text in strings_of(item.get("content"), f"{at}content"):
        opening = text[:64].lstrip()
        if role == "assistant":
            add_message(texts, part, text, role)
        elif opening.startswith("<user_shell_command>"):
            echo = command_runs_memkit(between(text, "<command>", "</command>"))
            add_output(texts, part, text, echo)
        elif opening.startswith("<subagent_notification>"):
            add_output(texts, part, text, False)
        elif not is_context and not opening.startswith(_CONTEXT):
            _add_said(texts, part, text, role)


def _add_said(texts: list[Text], at: str, content: Any, role: Role) -> None:
    for part, text in strings_of(content, at):
        if role == "user" and text.lstrip().startswith("#"):
            text = text.partition(_EDITOR_REQUEST)[2].strip() or text
        add_message(texts, part, text, role)


def event_texts(event: Object) -> list[Text]:
    texts: list[Text] = []
    kind = event.get("type")
    if kind == "item_completed":
        _add_completed(texts, mapping(event.get("item")))
    elif kind == "user_message":
        if not string(event.get("message")).startswith(("<environment_context>", "<user_instructions>")):
            _add_said(texts, "payload.message", event.get("message"), "user")
    elif kind == "agent_message":
        _add_said(texts, "payload.message", event.get("message"), "assistant")
    elif kind in ("agent_reasoning", "agent_reasoning_raw_content"):
        add_reasoning(texts, "payload.text", event.get("text"))
    elif kind == "exec_command_end":
        _add_execution(texts, event, "payload.")
    return texts


def _add_completed(texts: list[Text], item: Object) -> None:
    kind, at = item.get("type"), "payload.item."
    if kind in ("UserMessage", "AgentMessage"):
        _add_said(
            texts, f"{at}content", item.get("content"), "user" if kind == "UserMessage" else "assistant"
        )
    elif kind == "Reasoning":
        for key in ("summary_text", "raw_content"):
            for part, text in strings_of(item.get(key), at + key):
                add_reasoning(texts, part, text)
    elif kind == "Plan":
        add_message(texts, f"{at}text", item.get("text"), "assistant")
    elif kind == "CommandExecution":
        _add_execution(texts, item, at)
    elif kind == "FileChange":
        # Its keys are the user's paths, which must not end up in a locator.
        changes = mapping(item.get("changes"))
        written = [
            f"{path}\n{flatten(mapping(change).get('content') or mapping(change).get('unified_diff'))}"
            for path, change in changes.items()
        ]
        add_call(texts, f"{at}changes", "", "\n".join(written))
    elif kind == "McpToolCall":
        name = f"{string(item.get('server'))}.{string(item.get('tool'))}"
        echo = add_call(texts, f"{at}arguments", name, item.get("arguments")) or is_memkit_tool(name)
        result = mapping(item.get("result"))
        add_output(texts, f"{at}result.content", result.get("content"), echo)
        if not result.get("content"):
            add_output(texts, f"{at}result.structuredContent", flatten(result.get("structuredContent")), echo)


def _add_execution(texts: list[Text], execution: Object, at: str) -> None:
    command = execution.get("command")
    echo = command_runs_memkit(command)
    if len(words := sequence(command)) == 3 and words[1] in ("-c", "-lc"):
        command = words[2]
    if (line := flatten(command)).strip():
        role: Role = "tool" if execution.get("source") == "user_shell" else "assistant"
        texts.append(Text(f"{at}command", line, role, "tool_call", echo))
    add_output(texts, f"{at}aggregated_output", execution.get("aggregated_output"), echo)


def summary_texts(compacted: Object) -> list[Text]:
    texts: list[Text] = []
    summary = string(compacted.get("message"))
    if summary.startswith(_SUMMARY_OPENING):
        summary = summary.partition("\n")[2]
    add_message(texts, "payload.message", summary, "summary")
    return texts
