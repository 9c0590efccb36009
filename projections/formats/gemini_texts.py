"""The texts and actions of one message of Gemini CLI."""

from typing import Any

import msgspec

from memkit.projections.formats import gemini_actions
from memkit.projections.formats.actions import Action, Command, Outcome, exit_status
from memkit.projections.formats.echoes import command_runs_memkit, is_memkit_tool
from memkit.projections.formats.model import Role, Text, Unknown, Use
from memkit.projections.formats.texts import (
    add_attached,
    add_call,
    add_command,
    add_images,
    add_message,
    add_output,
    add_reasoning,
    as_answer,
    between,
    note_call,
    unescaped,
    unknown,
    without_blocks,
)
from memkit.projections.formats.values import (
    Object,
    digest,
    embedded,
    flatten,
    mapping,
    sequence,
    string,
    strings_of,
)
from memkit.store.patterns import lazy

_ENDED = ("success", "error", "cancelled")
_BLOCK_KEYS = frozenset(
    "text functionCall functionResponse inlineData fileData thought thoughtSignature".split()
)
_ATTACHED = lazy(r"(?m)^--- Content from referenced (?:files|context) ---$")
_FROM_ELSEWHERE = (
    *("Here is the user's editor context", "Here is a summary of changes in the user's editor context"),
    "Background execution update:\n",
)
_NOTICE = lazy(
    r"(?:System: )?Please continue\.\Z|System: Potential loop detected"
    r"|This is the Gemini CLI\. We are setting up"
)
_INIT_PROMPT = "You are an AI agent that brings the power of Gemini directly into the terminal"
_ACKNOWLEDGEMENT = lazy(r"Got it\. Thanks for the (?:additional )?context!\Z")
_STEERING = ("User steering update:\n<user_input>", "User hints:\n<user_input>")
_TYPED_COMMAND = lazy(
    r"(?s)I ran the following shell command:\n```sh\n(.*?)\n```\n\n"
    r"This produced the following result:\n```\n(.*)\n```\Z"
)
_FAILED_WITH = lazy(r"\ACommand exited with code ([0-9]{1,9})\.")
_SHELL_HEADING = lazy(
    r"(?:Command: (?s:.*?)\nDirectory: .*+\n|(Output too large\..*+\n))?(?:Output|Stdout): "
)
_SHELL_FOOTING = lazy(
    r"\n(?:Stderr: \(empty\)|Exit Code: 0|[A-Z][\w ]{3,20}: \(none\)|Process Group PGID: [0-9]++)(?=\n|\Z)"
)
_FOOTING_CHARACTERS = 256
_PLAN_FEEDBACK = "Plan rejected. User feedback: "


class Calls(msgspec.Struct):
    """What a file has said so far of its calls."""

    to_memkit: list[str] = msgspec.field(default_factory=list)
    # The digest of each call's result, which the next user message repeats.
    results: dict[str, str] = msgspec.field(default_factory=dict)


class Content:
    __slots__ = ("_calls", "actions", "texts", "unknown")

    def __init__(self, record: Object, calls: Calls) -> None:
        self._calls = calls
        self.texts: list[Text] = []
        self.actions: list[Action] = []
        self.unknown: list[Unknown] = []
        for n, thought in enumerate(map(mapping, sequence(record.get("thoughts")))):
            add_reasoning(self.texts, f"thoughts.{n}.description", thought.get("description"))
        if record.get("type") == "user":
            self._add_prompt(record)
        else:
            for part, text in _said(record.get("content"), "content"):
                add_message(self.texts, part, text, "system" if _ACKNOWLEDGEMENT.match(text) else "assistant")
        self._add_blocks(record)
        for n, call in enumerate(map(mapping, sequence(record.get("toolCalls")))):
            self._add_call(f"toolCalls.{n}", call)

    def _add_prompt(self, record: Object) -> None:
        texts, content = self.texts, record.get("content")
        # Words that are sent along with tools' results go on with the turn.
        has_results = any("functionResponse" in mapping(block) for block in sequence(content))
        use: Use = "" if has_results else "prompt"
        # A custom command is sent as the prompt that it stands for.
        shown = [said for said in _said(record.get("displayContent"), "displayContent") if said[1].strip()]
        is_expanded = bool(shown) and shown[0][1].startswith("/") and shown[0][1] not in flatten(content)
        if is_expanded:
            add_message(texts, *shown[0], "user", use=use)
        is_attached = False
        for part, text in _said(content, "content"):
            marker = None if is_attached else _ATTACHED.search(text)
            is_attached |= marker is not None
            if marker and (typed := text[: marker.start()].strip()):
                add_message(texts, part, text, "user", use=use, unwrapped=typed)
                add_output(texts, f"{part}.files", text[marker.start() :], False)
            elif is_attached or text.startswith(_FROM_ELSEWHERE):
                add_attached(texts, part, text)
            else:
                self._add_words(part, text, "system" if is_expanded else "user", "" if is_expanded else use)
        media = (mapping(b.get("inlineData") or b.get("fileData")) for b in map(mapping, sequence(content)))
        images = [file | {"type": string(file.get("mimeType")).partition("/")[0]} for file in media]
        add_images(texts, "content", [] if has_results else images, "user")

    def _add_words(self, part: str, text: str, role: Role, use: Use) -> None:
        texts, stripped = self.texts, text.strip()
        if text.startswith(_STEERING):
            add_message(
                texts,
                part,
                text,
                role,
                use="",
                unwrapped=between(text, "<user_input>", "</user_input>").strip(),
            )
        elif ran := _TYPED_COMMAND.match(text):
            self._add_typed_command(part, text, ran[1], ran[2])
        elif is_summary(stripped):
            add_message(texts, part, text, "summary")
        elif _NOTICE.match(stripped):
            add_message(texts, part, text, "system")
        else:
            add_message(texts, part, text, "system" if stripped.startswith(_INIT_PROMPT) else role, use=use)

    def _add_typed_command(self, part: str, text: str, command: str, printed: str) -> None:
        call, echo, shown = digest(text.encode()), command_runs_memkit(command), list[Text]()
        add_command(self.texts, f"{part}.command", command, echo, call=call)
        add_output(shown, part, printed, echo)
        add_attached(self.texts, part, text, unwrapped=shown[0].seen if shown else None)
        self.texts[-1].call, self.texts[-1].echo = call, shown[0].echo if shown else echo
        status = exit_status(_FAILED_WITH, printed)
        self.actions += (Command(call, command), Outcome(call, bool(status), status))

    def _add_blocks(self, record: Object) -> None:
        """After a resume, the content also holds what `thoughts` and `toolCalls` do."""
        responses = []
        for n, block in enumerate(map(mapping, sequence(record.get("content")))):
            part = f"content.{n}"
            if block.get("thought") and not record.get("thoughts"):
                add_reasoning(self.texts, f"{part}.text", block.get("text"))
            if "functionCall" in block and not record.get("toolCalls"):
                self._add_call(f"{part}.functionCall", mapping(block["functionCall"]))
            if response := mapping(block.get("functionResponse")):
                call, name = string(response.get("id")), string(response.get("name"))
                output = self._add_response(f"{part}.functionResponse.response", response, call, name, False)
                self.actions += gemini_actions.of_result(call, name, output, _has_failed(response))
                responses.append(call in self._calls.results)
                if output.strip():
                    self.texts[-1].repeat = self._calls.results.get(call) == digest(output.encode())
            if block and _BLOCK_KEYS.isdisjoint(block):
                self.unknown += unknown(f"content/{next(iter(block))}", msgspec.json.encode(block))
        if responses and all(responses):
            # The calls' own records have told how they ended, and know better.
            self.actions = []

    def _add_call(self, part: str, record: Object) -> None:
        texts, call, name = self.texts, string(record.get("id")), string(record.get("name"))
        if echo := add_call(texts, f"{part}.args", name, record.get("args"), call=call):
            note_call(self._calls.to_memkit, call)
        self.actions += gemini_actions.of_call(call, name, mapping(record.get("args")))
        add_output(texts, f"{part}.result", record.get("result"), echo, call=call)
        own = ""
        responses = [
            mapping(mapping(block).get("functionResponse")) for block in sequence(record.get("result"))
        ]
        # The client may put the results of all parallel calls under each of them.
        is_among_others = any(response.get("id") == call for response in responses)
        for n, response in enumerate(responses):
            first, answered = len(texts), string(response.get("id")) if is_among_others else call
            output = self._add_response(
                f"{part}.result.{n}.functionResponse.response", response, answered, name, echo
            )
            self._calls.results[string(response.get("id"))] = digest(output.encode())
            own = own or (output if answered == call else "")
            for added in texts[first:]:
                added.repeat = answered != call
        if (status := record.get("status")) in _ENDED:
            self.actions += gemini_actions.of_record(call, record)
            self.actions += gemini_actions.of_result(call, name, own, status != "success")

    def _add_response(self, part: str, response: Object, call: str, name: str, echo: bool) -> str:
        name, output = string(response.get("name")) or name, _output(response)
        echo = echo or call in self._calls.to_memkit or is_memkit_tool(name)
        unwrap = _without_shell_status if name == gemini_actions.SHELL_TOOL else unescaped
        add_output(self.texts, part, output, echo, call=call, unwrap=unwrap)
        if name == "ask_user" and output.startswith('{"answers":'):
            answers = mapping(mapping(embedded(output)).get("answers")).values()
            as_answer(self.texts[-1], "\n".join(map(string, answers)))
        elif name == "exit_plan_mode" and output.startswith(_PLAN_FEEDBACK):
            feedback = output.removeprefix(_PLAN_FEEDBACK)
            as_answer(self.texts[-1], feedback.rpartition("\n\nThe plan is stored at: ")[0] or feedback)
        return output


def is_summary(text: str) -> bool:
    """What a compression leaves of the conversation, in the place of a prompt."""
    return text.rstrip().endswith("</state_snapshot>") and text.lstrip().startswith(
        ("<state_snapshot>", "<scratchpad>")
    )


def _said(content: Any, path: str) -> list[tuple[str, str]]:
    """Without thoughts, and without what hooks and the client glued to it."""
    blocks = [None if mapping(block).get("thought") else block for block in sequence(content)]
    return [
        (part, without_blocks(without_blocks(text, "hook_context"), "session_context"))
        for part, text in strings_of(blocks or content, path)
    ]


def _output(function_response: Object) -> str:
    response = function_response.get("response")
    output = without_blocks(string(mapping(response).get("output")) or flatten(response), "hook_context")
    return output.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _has_failed(function_response: Object) -> bool:
    return "error" in mapping(function_response.get("response"))


def _without_shell_status(output: str) -> str | None:
    """An error, and an exit status other than 0, stay."""
    if not (heading := _SHELL_HEADING.match(output)):
        return None
    body = (heading[1] or "") + output[heading.end() :]
    return body[:-_FOOTING_CHARACTERS] + _SHELL_FOOTING.sub("", body[-_FOOTING_CHARACTERS:])
