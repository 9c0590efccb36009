"""The texts and actions of one message of Pi or OMP."""

from typing import Any

import msgspec

from memkit.projections.formats import pi_actions
from memkit.projections.formats.actions import Action
from memkit.projections.formats.echoes import calls_memkit, command_runs_memkit, is_memkit_tool
from memkit.projections.formats.model import Role, Text, Unknown
from memkit.projections.formats.pi_records import Message
from memkit.projections.formats.texts import (
    add_attached,
    add_call,
    add_command,
    add_images,
    add_message,
    add_output,
    add_reasoning,
    as_answer,
    note_call,
    unescaped,
    unknown,
)
from memkit.projections.formats.values import embedded, mapping, sequence, string, strings_of
from memkit.store.patterns import lazy

_WORDLESS_BLOCKS = ("image", "redactedThinking", "redacted_thinking")
_SKILL = lazy(r'(?s)<skill name="([^"\n]++)" location="[^"\n]++">\n.*?\n</skill>(?:\n\n(.++))?\Z')
_FILES = lazy(r'(?s)(?:<file name="[^"\n]++">(?:\n.*?\n|[^<]*+)</file>\n)++')
_WALL_TIME = lazy(r"Wall time: [0-9.]++ seconds(?=\n|\Z)")
_SCRIPT_STATUS = lazy(r"(Script \w++)\nWall time [0-9.]++ seconds\nOutput:\n")
_ASKING_TOOLS = ("ask", "ask_user", "question", "questionnaire")
# Messages of OMP's other agents and background jobs.
_FROM_ELSEWHERE = ("irc:", "advisor", "async-result")


class Content:
    __slots__ = ("_memkit_calls", "actions", "texts", "unknown")

    def __init__(self, memkit_calls: list[str]) -> None:
        self._memkit_calls = memkit_calls
        self.texts: list[Text] = []
        self.actions: list[Action] = []
        self.unknown: list[Unknown] = []

    def add(self, message: Message, at: str, entry_id: str) -> None:
        """`at` is the message's path in its record, with a final dot unless it is the record."""
        role, texts, path = message.role, self.texts, f"{at}content"
        if role == "assistant":
            self._add_reply(message.content, path)
        elif role == "toolResult":
            self._add_result(message, path)
        elif role == "user":
            self._add_prompt(message, path)
        elif role in ("bashExecution", "pythonExecution"):
            key, code = ("command", message.command) if role == "bashExecution" else ("code", message.code)
            echo = command_runs_memkit(message.command)
            add_command(texts, at + key, string(code), echo, call=entry_id)
            add_output(texts, f"{at}output", message.output, echo, call=entry_id)
            self.actions += pi_actions.of_typed_command(entry_id, message) if key == "command" else ()
        elif role == "fileMention":
            for n, file in enumerate(sequence(message.files)):
                add_output(texts, f"{at}files.{n}.content", mapping(file).get("content"), False)
        elif role in ("custom", "hookMessage"):
            self._add_injected(message, path)
        elif role in ("branchSummary", "compactionSummary"):
            add_message(texts, f"{at}summary", message.summary, "summary")
        elif role != "system":
            speaker: Role = "developer" if role == "developer" else "unknown"
            for part, text in strings_of(message.content, path):
                add_message(texts, part, text, speaker)
            if speaker == "unknown":
                self.unknown += unknown(f"message/{string(role)}", msgspec.json.encode(message))

    def _add_reply(self, content: Any, path: str) -> None:
        texts = self.texts
        add_message(texts, path, content, "assistant")
        for n, block in enumerate(map(mapping, sequence(content))):
            kind, part = block.get("type"), f"{path}.{n}"
            if kind == "text":
                add_message(texts, f"{part}.text", block.get("text"), "assistant")
            elif kind == "thinking":
                add_reasoning(texts, f"{part}.thinking", block.get("thinking"))
            elif kind == "toolCall":
                call, name, arguments = (
                    string(block.get("id")),
                    string(block.get("name")),
                    block.get("arguments"),
                )
                if add_call(texts, f"{part}.arguments", name, arguments, call=call):
                    note_call(self._memkit_calls, call)
                self.actions += pi_actions.of_call(call, name, mapping(arguments))
            elif kind not in _WORDLESS_BLOCKS:
                self.unknown += unknown(f"assistant/{string(kind)}", msgspec.json.encode(block))

    def _add_result(self, result: Message, path: str) -> None:
        call, texts = string(result.tool_call_id), self.texts
        echo = call in self._memkit_calls or _is_from_memkit(result)
        unwrap = _without_wall_time if result.tool_name == "bash" else _without_script_status
        add_output(texts, path, result.content, echo, "toolResult", call=call, unwrap=unwrap)
        self.actions += pi_actions.of_result(call, result, "\n".join([text.text for text in texts]))
        if texts and result.tool_name in _ASKING_TOOLS:
            as_answer(texts[0], _answers(result.details))

    def _add_prompt(self, message: Message, path: str) -> None:
        texts = self.texts
        role: Role = "system" if message.attribution == "agent" or message.synthetic else "user"
        attached: list[Text] = []
        for part, text in strings_of(message.content, path):
            typed = None
            if skill := _SKILL.match(text):
                typed = f"/skill:{skill[1]} {skill[2] or ''}".strip()
            elif files := _FILES.match(text):
                if not (typed := text[files.end() :].strip()):
                    add_attached(attached, part, text)
                    continue
                add_output(attached, f"{part}.files", files[0], False)
            add_message(texts, part, text, role, use="" if message.steering else "prompt", unwrapped=typed)
        add_images(texts, path, message.content, role)
        texts += attached

    def _add_injected(self, message: Message, path: str) -> None:
        """Context that an extension gave the model. OMP also files some of the person's prompts so."""
        kind, texts, details = string(message.custom_type), self.texts, mapping(message.details)
        role: Role = "tool" if kind.startswith(_FROM_ELSEWHERE) else "system"
        add_output(texts, path, message.content, kind.startswith(("memkit", "mooncite")), role)
        if texts and message.attribution == "user" and kind in ("skill-prompt", "collab-prompt"):
            command = f"/skill:{string(details.get('name'))} {string(details.get('args'))}"
            typed = string(details.get("prompt")) or command
            as_answer(texts[0], typed if kind == "skill-prompt" else texts[0].text)
            texts[0].use = "prompt"


def _without_wall_time(output: str) -> str | None:
    found = _WALL_TIME.match(output, max(0, output.rfind("Wall time: ", -1024)))
    return (
        (output[: found.start()].rstrip("\n") + output[found.end() :]).lstrip("\n")
        if found
        else unescaped(output)
    )


def _without_script_status(output: str) -> str | None:
    status = _SCRIPT_STATUS.match(output)
    return output[status.end() :] or status[1] if status else unescaped(output)


def _answers(details: Any) -> str:
    """From OMP's `ask`, and from the tools that Pi ships as examples. A timeout chooses for the person."""
    given = []
    questions = mapping(details).get("results") or mapping(details).get("answers")
    for answer in map(mapping, sequence(questions) or [details]):
        if not answer.get("timedOut"):
            given += sequence(answer.get("selectedOptions"))
            given += (answer.get(key) for key in ("answer", "label", "customInput", "note"))
    return "\n".join(filter(None, map(string, given)))


def _is_from_memkit(result: Message) -> bool:
    if is_memkit_tool(string(result.tool_name)):
        return True
    if not (details := mapping(result.details)):
        return False
    device = mapping(details.get("xdev"))
    inner = mapping(device.get("inner"))
    names = (
        details.get("server"),
        device.get("tool"),
        f"{inner.get('serverName')}.{inner.get('mcpToolName')}",
    )
    return any(is_memkit_tool(string(name)) for name in names) or any(
        calls_memkit(string(call.get("name")), embedded(call.get("args")))
        for call in map(mapping, sequence(details.get("calls")))
    )
