"""The texts and actions of one Codex record: an item sent to the model, or an event that was shown."""

from typing import Any

from memkit.projections.formats import codex_actions
from memkit.projections.formats.actions import Action, Command, Delegation, Outcome, Plan
from memkit.projections.formats.codex_outputs import answers_in, outcome_of, unwrapped
from memkit.projections.formats.codex_prompts import CONTEXT, add_prompt
from memkit.projections.formats.codex_records import Payload
from memkit.projections.formats.echoes import command_runs_memkit, is_memkit_tool
from memkit.projections.formats.model import Role, Text
from memkit.projections.formats.texts import (
    add_call,
    add_command,
    add_images,
    add_message,
    add_output,
    add_reasoning,
    add_title,
    as_answer,
    between,
    note_call,
    without_blocks,
)
from memkit.projections.formats.values import (
    digest,
    embedded,
    flatten,
    identifier,
    mapping,
    sequence,
    string,
    strings_of,
)

_SUMMARY_OPENING = "Another language model started to solve this problem"
_AGENT_EVENTS = ("SubAgentActivity", "CollabAgentToolCall", "sub_agent_activity", "collab_agent_spawn_end")


class Content:
    """Each public method returns whether it has a rule for the kind that it was given."""

    __slots__ = ("_is_paginated", "_memkit_calls", "actions", "calls_memkit", "texts")

    def __init__(self, memkit_calls: list[str], is_paginated: bool) -> None:
        self._memkit_calls, self._is_paginated = memkit_calls, is_paginated
        self.texts: list[Text] = []
        self.actions: list[Action] = []
        # An event tells of a call to memkit, which a script may have made.
        self.calls_memkit = False

    def add_item(self, item: Payload, at: str) -> bool:
        """`at` is the item's path in its record, with a final dot unless it is the record."""
        kind = string(item.type)
        if kind == "message":
            if item.role == "user":
                self._add_user_item(item, f"{at}content")
            elif item.role == "assistant":
                self._add_reply(item.content, f"{at}content")
        elif kind == "reasoning":
            self._add_reasoning(item.summary, f"{at}summary")
            self._add_reasoning(item.content, f"{at}content")
        elif kind.endswith("_call_output"):
            self._add_result(item, f"{at}output")
        elif kind.endswith("_call"):
            self._add_call(item, at)
        elif kind == "agent_message":
            self.add_mail(item, at)
        else:
            return False
        return True

    def add_event(self, event: Payload) -> bool:
        kind, texts = event.type, self.texts
        if kind == "user_message":
            if not string(event.message).startswith(("<environment_context>", "<user_instructions>")):
                self._add_shown_prompt(event.message, "payload.message")
                for key, images in (("images", event.images), ("local_images", event.local_images)):
                    add_images(
                        texts,
                        f"payload.{key}",
                        [{"type": "image", "url": i} for i in sequence(images)],
                        "user",
                    )
        elif kind == "agent_message":
            self._add_reply(event.message, "payload.message")
        elif kind in ("agent_reasoning", "agent_reasoning_raw_content"):
            add_reasoning(texts, "payload.text", event.text)
        elif kind == "exec_command_end":
            self._add_execution(event, "payload.", string(event.call_id))
        elif kind == "patch_apply_end":
            self._add_file_change(event, "payload.", string(event.call_id))
        elif kind == "mcp_tool_call_end":
            invoked = mapping(event.invocation)
            self.calls_memkit = is_memkit_tool(f"{invoked.get('server')}.{invoked.get('tool')}")
        elif kind == "thread_name_updated":
            add_title(texts, "payload.thread_name", event.thread_name)
        elif kind in _AGENT_EVENTS:
            self.actions += codex_actions.of_agent_event(string(event.call_id or event.event_id), event)
        else:
            return False
        return True

    def add_completed(self, item: Payload) -> bool:
        kind, at, call, texts = item.type, "payload.item.", string(item.id), self.texts
        if kind == "UserMessage":
            self._add_shown_prompt(item.content, f"{at}content")
            add_images(texts, f"{at}content", item.content, "user")
        elif kind == "AgentMessage":
            self._add_reply(item.content, f"{at}content")
        elif kind == "Reasoning":
            self._add_reasoning(item.summary_text, f"{at}summary_text")
            self._add_reasoning(item.raw_content, f"{at}raw_content")
        elif kind == "Plan":
            add_message(texts, f"{at}text", item.text, "assistant")
            self.actions += [Plan(call, texts[0].text)] if texts else ()
        elif kind == "CommandExecution":
            self._add_execution(item, at, call)
        elif kind == "FileChange":
            self._add_file_change(item, at, call)
        elif kind == "McpToolCall":
            self._add_mcp_call(item, at, call)
        elif kind in _AGENT_EVENTS:
            self.actions += codex_actions.of_agent_event(call, item)
        else:
            return False
        return True

    def add_summary(self, compacted: Payload) -> bool:
        summary = string(compacted.message)
        if summary.startswith(_SUMMARY_OPENING):
            summary = summary.partition("\n")[2]
        add_message(self.texts, "payload.message", summary, "summary")
        return True

    def add_mail(self, mail: Payload, at: str) -> bool:
        """What another agent sent to this one."""
        for part, text in strings_of(mail.content, f"{at}content"):
            if not text.endswith("Payload:\n"):
                add_output(self.texts, part, text, False, unwrap=_without_mail_heading)
                if text.startswith("Message Type: NEW_TASK\n"):
                    brief = self.texts[-1]
                    brief.role, brief.channel, brief.use = "system", "message", "prompt"
        return True

    def _add_reasoning(self, content: Any, path: str) -> None:
        for part, text in strings_of(content, path):
            add_reasoning(self.texts, part, text)

    def _add_reply(self, content: Any, path: str) -> None:
        for part, text in strings_of(content, path):
            # Codex shows neither these tags nor the block with which a reply cites its memories.
            shown = without_blocks(text, "oai-mem-citation")
            if "</proposed_plan>" in shown:
                shown = shown.replace("<proposed_plan>", "").replace("</proposed_plan>", "").strip()
            # For a while, another agent's message was filed as a reply that holds its envelope.
            mail = mapping(embedded(text)) if text.startswith('{"author":"/') else {}
            shown = string(mail.get("content")) or shown
            role: Role = "tool" if "recipient" in mail else "assistant"
            add_message(self.texts, part, text, role, unwrapped=shown if shown and shown != text else None)

    def _add_shown_prompt(self, content: Any, path: str) -> None:
        for part, text in strings_of(content, path):
            add_prompt(self.texts, part, text, is_confirmed=True)

    def _add_user_item(self, item: Payload, path: str) -> None:
        kinds = [string(kind) for kind in sequence(mapping(item.notes).get("content_item_kinds"))]
        is_typed = bool(kinds) and all(kind.startswith("user.") for kind in kinds)
        is_context = bool(kinds) and not any(kind.startswith("user.") or kind == "unknown" for kind in kinds)
        for part, text in strings_of(item.content, path):
            opening = text[:64].lstrip()
            if opening.startswith("<user_shell_command>"):
                self._add_typed_command(part, text)
            elif opening.startswith("<subagent_notification>"):
                add_output(self.texts, part, text, False, unwrap=_without_notification_tags)
            elif not is_context and not opening.startswith(CONTEXT):
                add_prompt(self.texts, part, text, is_confirmed=is_typed)
        if not is_context:
            add_images(self.texts, path, item.content, "user")

    def _add_typed_command(self, part: str, text: str) -> None:
        command, _, rest = text.partition("<command>")[2].partition("</command>")
        command, result = command.strip(), between(rest, "<result>", "</result>").lstrip()
        call, echo = digest(text.encode()), command_runs_memkit(command)
        add_command(self.texts, f"{part}.command", command, echo, call=call)
        add_output(self.texts, part, text, echo, call=call, unwrap=lambda _: unwrapped(result))
        if not self._is_paginated:
            self.actions += (Command(call, command), outcome_of(call, [result]))

    def _add_call(self, item: Payload, at: str) -> None:
        call, name, namespace = string(item.call_id or item.id), string(item.name), string(item.namespace)
        key, arguments = item.given
        if add_call(self.texts, at + key, f"{namespace}.{name}" if namespace else name, arguments, call=call):
            note_call(self._memkit_calls, call)
        if not namespace.startswith("mcp__"):
            name = "local_shell" if item.type == "local_shell_call" else name
            self.actions += codex_actions.of_call(call, name, arguments, is_paginated=self._is_paginated)

    def _add_result(self, item: Payload, part: str) -> None:
        call, output, texts, status = string(item.call_id or item.id), item.output, self.texts, None
        echo = call in self._memkit_calls
        if type(output) is str and output.startswith(('{"output":', '{"metadata":')):
            wrapper = mapping(embedded(output))
            status = mapping(wrapper.get("metadata")).get("exit_code")
            output = wrapper.get("output", output) if output.startswith('{"output":') else output
        if type(output) is dict:
            output, part = output.get("content"), f"{part}.content"
        add_output(texts, part, output, echo, call=call, unwrap=unwrapped)
        self.actions.append(outcome_of(call, [text.text for text in texts], status))
        if texts and texts[0].text.startswith("Script completed\n") and texts[0].text.endswith("Output:\n"):
            del texts[0]
        for text in texts:
            as_answer(text, answers_in(text.text))
            if text.text.startswith('{"agent_id":'):
                started = identifier(mapping(embedded(text.text)).get("agent_id"))
                self.actions += [Delegation(call, started)] if started else ()

    def _add_execution(self, event: Payload, at: str, call: str) -> None:
        command = event.command
        self.calls_memkit = echo = command_runs_memkit(command)
        if len(words := sequence(command)) == 3 and words[1] in ("-c", "-lc"):
            command = words[2]
        role: Role = "user" if event.source == "user_shell" else "assistant"
        add_command(self.texts, f"{at}command", flatten(command), echo, role, call=call)
        add_output(self.texts, f"{at}aggregated_output", event.aggregated_output, echo, call=call)
        self.actions += codex_actions.of_execution(call, event, is_paginated=self._is_paginated)

    def _add_file_change(self, event: Payload, at: str, call: str) -> None:
        # Its keys are the user's paths, which must not end up in a locator.
        written = [
            f"{path}\n{flatten(mapping(change).get('content') or mapping(change).get('unified_diff'))}"
            for path, change in mapping(event.changes).items()
        ]
        add_call(self.texts, f"{at}changes", "", "\n".join(written), call=call)
        self.actions += codex_actions.of_file_change(call, event)

    def _add_mcp_call(self, item: Payload, at: str, call: str) -> None:
        name, result, texts = f"{string(item.server)}.{string(item.tool)}", mapping(item.result), self.texts
        self.calls_memkit = echo = add_call(texts, f"{at}arguments", name, item.arguments, call=call)
        add_output(texts, f"{at}result.content", result.get("content"), echo, call=call)
        if not result.get("content"):
            structured = flatten(result.get("structuredContent"))
            add_output(texts, f"{at}result.structuredContent", structured, echo, call=call)
        self.actions.append(Outcome(call, item.status == "failed" or result.get("isError") is True))


def _without_mail_heading(mail: str) -> str | None:
    return mail.partition("\nPayload:\n")[2] if mail.startswith("Message Type: ") else None


def _without_notification_tags(notification: str) -> str | None:
    return flatten(
        embedded(between(notification, "<subagent_notification>", "</subagent_notification>").strip())
    )
