"""The texts and actions of one `user` or `assistant` record of Claude Code."""

from typing import Any

import msgspec

from memkit.projections.formats import claude_actions
from memkit.projections.formats.actions import Action, Command, Outcome
from memkit.projections.formats.claude_prompts import add_prompt, summary_of, unwrap_result
from memkit.projections.formats.claude_records import Record
from memkit.projections.formats.echoes import command_runs_memkit
from memkit.projections.formats.model import Text, Unknown
from memkit.projections.formats.texts import (
    add_call,
    add_command,
    add_images,
    add_message,
    add_output,
    add_reasoning,
    between,
    mark_repeats,
    note_call,
    unknown,
)
from memkit.projections.formats.values import ANYTHING, Object, decode, mapping, sequence, string, strings_of

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_WORDLESS_BLOCKS = ("image", "document", "redacted_thinking", "tool_reference")


class Echoes(msgspec.Struct):
    """What tells that a later result is memkit's own output."""

    calls: list[str] = msgspec.field(default_factory=list)
    # The user's last `!` command ran memkit.
    in_command: bool = False


class Content:
    """`at` is the record's path, with a final dot, where it is nested in another."""

    __slots__ = ("_at", "_echoes", "_record", "actions", "texts", "unknown")

    def __init__(self, record: Record, echoes: Echoes, at: str = "") -> None:
        self._record, self._echoes, self._at = record, echoes, at
        self.texts: list[Text] = []
        self.actions: list[Action] = []
        self.unknown: list[Unknown] = []
        if record.type == "user":
            self._add_user(record.body.content, f"{at}message.content")
        elif record.type == "assistant" and not record.is_api_error_message:
            self._add_reply(record.body.content, f"{at}message.content")

    def add_typed(self, part: str, text: str, origin: Any = None) -> None:
        """A text in the place of a prompt."""
        opening, echoes = text[:64].lstrip(), self._echoes
        if opening.startswith("<bash-input>"):
            command, call = between(text, "<bash-input>", "</bash-input>"), string(self._record.uuid)
            echoes.in_command = command_runs_memkit(command)
            add_command(self.texts, part, command, echoes.in_command, call=call)
            self.actions.append(Command(call, command))
        elif opening.startswith(("<bash-stdout>", "<bash-stderr>")):
            streams = (between(text, f"<bash-{name}>", f"</bash-{name}>") for name in ("stdout", "stderr"))
            call = string(self._record.parent_uuid)
            add_output(self.texts, part, "\n".join(filter(None, streams)), echoes.in_command, call=call)
            self.actions.append(Outcome(call))
        else:
            add_prompt(self.texts, part, text, origin)

    def _add_reply(self, content: Any, path: str) -> None:
        texts = self.texts
        add_message(texts, path, content, "assistant")
        for n, block in enumerate(map(mapping, sequence(content))):
            kind, part = block.get("type"), f"{path}.{n}"
            if kind == "text":
                add_message(texts, f"{part}.text", block.get("text"), "assistant")
            elif kind == "thinking":
                add_reasoning(texts, f"{part}.thinking", block.get("thinking"))
            elif kind in _CALLS:
                call, name, arguments = string(block.get("id")), string(block.get("name")), block.get("input")
                if add_call(texts, f"{part}.input", name, arguments, call=call):
                    note_call(self._echoes.calls, call)
                self.actions += claude_actions.of_call(call, name, mapping(arguments))
            elif kind == "mcp_tool_result":
                call = string(block.get("tool_use_id"))
                add_output(
                    texts, f"{part}.content", block.get("content"), call in self._echoes.calls, call=call
                )
            else:
                self._note_unknown(block)
        if self._record.body.model == "<synthetic>":
            # The client's own notice, such as "No response requested."
            for text in texts:
                text.role = "system"

    def _add_user(self, content: Any, path: str) -> None:
        record = self._record
        for n, block in enumerate(map(mapping, sequence(content))):
            if block.get("type") == "tool_result":
                self._add_result(f"{path}.{n}.content", block)
            elif "text" not in block:
                self._note_unknown(block)
        has_results = bool(self.actions)
        for part, text in strings_of(content, path):
            if record.is_compact_summary:
                add_message(self.texts, part, summary_of(text), "summary")
            elif not record.is_meta and not (text == "Warmup" and record.is_sidechain):
                self.add_typed(part, text, record.origin)
        if not record.is_meta and type(content) is list:
            add_images(self.texts, path, content, "user")
        if has_results:
            # The person added these words when allowing a call, and the turn goes on.
            for said in self.texts:
                said.use = ""

    def _add_result(self, part: str, block: Object) -> None:
        call, failed, result = (
            string(block.get("tool_use_id")),
            bool(block.get("is_error")),
            self._record.result,
        )
        texts, echo = self.texts, call in self._echoes.calls
        shown: list[Text] = []
        add_output(shown, part, block.get("content"), echo, call=call)
        self.actions += claude_actions.of_result(call, failed, shown[0].text if shown else "", result)
        # Only then does `toolUseResult` hold more than the model was shown.
        if not texts and (not shown or shown[0].text.startswith("<persisted-output>")):
            stdout, stderr = (string(raw and decode(ANYTHING, raw)) for raw in (result.stdout, result.stderr))
            add_output(texts, f"{self._at}toolUseResult.stdout", stdout, echo, call=call)
            if texts and shown and texts[0].text[:200].strip() in shown[0].text:
                mark_repeats(shown)
            add_output(texts, f"{self._at}toolUseResult.stderr", stderr, echo, call=call)
        texts += shown
        for output in shown:
            unwrap_result(texts, output, failed, result)

    def _note_unknown(self, block: Object) -> None:
        if block and block.get("type") not in _WORDLESS_BLOCKS:
            kind = f"{string(self._record.type)}/{string(block.get('type'))}"
            self.unknown += unknown(kind, msgspec.json.encode(block))
