"""Who really said what Claude Code files under `user`: the person, the client, a tool or another agent."""

from typing import Any

from memkit.projections.formats.claude_records import Result
from memkit.projections.formats.model import Role, Text
from memkit.projections.formats.texts import add_message, add_output, between, without_blocks
from memkit.projections.formats.values import mapping, sequence, string
from memkit.store.patterns import lazy

_NOISE = ("<local-command-", "<ide_opened_file>", "[Request interrupted by user")
# Other agents, the editor and background tasks.
_FROM_ELSEWHERE = lazy(
    r"<(?:(?:teammate|agent|peer|cross-session)-message|(?:agent|bash)-notification|ide_\w+|new-diagnostics"
    r"|mcp-resource\S*|channel|uploaded_files|attached[-_]files?|background-task\S*|github-webhook\S*)[\s>]"
)
_FROM_CLIENT = lazy(
    r"Operation stopped by hook|[A-Z]\w+(?::\w+)? hook (?:feedback|blocking error)|Stop hook feedback"
    r"|Unknown (?:slash command|skill|command): \S+\s*\Z|Caveat: The messages below were generated"
    r"|Continue from where you left off\.\Z|Tool loaded\.\Z|Your task is to create a detailed summary of"
    r"|<(?:[\w-]+-hook|tick|system[-_]\w+|user-memory-output|scheduled-task|autonomous-loop\S*)[\s>]"
)
# With this the client begins a new conversation, once the person has approved a plan in the last.
_PLAN_OPENING = "Implement the following plan:\n"
_PLAN_CLOSING = "\nIf you need specific details from before exiting plan mode"
_SUMMARY_OPENING = "This session is being continued from a previous conversation"
_SUMMARY_CLOSINGS = (
    "\n\nIf you need specific details from before compaction",
    "\nPlease continue the conversation from where we left",
)
_REFUSAL = lazy(
    r"(?:The user doesn't want to proceed|Permission for this (?:tool use|action) was denied|User rejected)"
    r"[^\n]*?(?:the user said|following reason for the rejection):\s*+"
)
# What the client says for a person who picked one of its own choices.
_CANNED = ("The user wants to clarify these questions", "The user has indicated they have provided enough")
_REFUSAL_CLOSING = "\n\nNote: The user's next message may contain"
_ANSWERS_OPENINGS = ("User has answered your question", "Your questions have been answered")
_ANSWER = lazy(r'(?s)"="(.*?)"(?=, "|\.\s*(?:You can now|\Z)| user notes:)')
_REMINDER = "<system-reminder>"
_MID_TURN = lazy(
    r"(?s)<system-reminder>\s*The user sent (?:the following message|a new message while you were working):\n"
    r"(.*?)\n\n(?:Please address|IMPORTANT: After completing)"
)


def add_prompt(texts: list[Text], part: str, text: str, origin: Any = None) -> None:
    """`origin` is what newer versions say of the sender."""
    opening, sender = text[:256].lstrip(), mapping(origin).get("kind", "human")
    if opening.startswith("<task-notification>"):
        add_output(texts, part, between(text, "<result>", "</result>") or text, False)
    elif opening.startswith(("<command-name>", "<command-message>")):
        _add_slash_command(texts, part, text, is_local=opening.startswith("<command-name>"))
    elif opening.startswith(_NOISE):
        return
    elif sender != "human" or _FROM_ELSEWHERE.match(opening):
        _add_foreign(texts, part, without_blocks(text, "system-reminder"))
    elif opening.startswith(_PLAN_OPENING):
        text = without_blocks(text, "system-reminder")
        add_message(texts, part, text, "system", use="prompt", unwrapped=text.partition(_PLAN_CLOSING)[0])
    elif opening.startswith("<user-memory-input>"):
        note = between(text, "<user-memory-input>", "</user-memory-input>")
        add_message(texts, part, text, "user", use="", unwrapped=f"# {note}")
    else:
        role: Role = "system" if _FROM_CLIENT.match(opening) else "user"
        add_message(texts, part, without_blocks(text, "system-reminder"), role)


def _add_foreign(texts: list[Text], part: str, text: str) -> None:
    """An editor may put the person's words after its own, in the same text."""
    added: list[Text] = []
    add_message(added, part, text, "tool")
    for own in added:
        typed = own.text.rpartition("</ide_")[2].partition(">")[2].strip() if "</ide_" in own.text else ""
        if typed and own.text.startswith("<ide_"):
            own.role, own.use, own.unwrapped = "user", "prompt", typed
        else:
            own.channel = "tool_output"
    texts += added


def _add_slash_command(texts: list[Text], part: str, text: str, *, is_local: bool) -> None:
    """The client answers a local command itself, so it begins no turn."""
    name = between(text, "<command-name>", "</command-name>").strip()
    name = f"/{name.removeprefix('/')}" if name else ""
    words = between(text, "<command-args>", "</command-args>")
    typed = f"{name} {words.strip()}".strip()
    add_message(
        texts,
        part,
        words if words.strip() else name,
        "user",
        use="" if is_local else "prompt",
        unwrapped=typed,
    )


def summary_of(text: str) -> str:
    if text.startswith(_SUMMARY_OPENING):
        text = without_blocks(text.partition("\n")[2] or text, "system-reminder").strip()
        for closing in _SUMMARY_CLOSINGS:
            text = text.rpartition(closing)[0] or text
    return text.removeprefix("Summary:\n")


def unwrap_result(texts: list[Text], output: Text, failed: bool, result: Result) -> None:
    """A tool's result can hold the person's words, and the client's reminders to the model."""
    text, typed = output.text, ""
    if failed and (refusal := _REFUSAL.match(text)):
        typed = without_blocks(text[refusal.end() :], "system-reminder").partition(_REFUSAL_CLOSING)[0]
        typed = "" if typed.startswith(_CANNED) else typed
    elif text.startswith(_ANSWERS_OPENINGS):
        typed = "\n".join(_answers(text, result))
    elif text.rstrip().endswith("</system-reminder>"):
        kept = text.rstrip()
        while kept.endswith("</system-reminder>") and (start := kept.rfind(f"\n{_REMINDER}")) > 0:
            kept = kept[:start].rstrip()
        output.unwrapped = kept or None
        add_message(
            texts, f"{output.part}.typed", "\n".join(_MID_TURN.findall(text, len(kept))), "user", use=""
        )
    if typed.strip():
        output.role, output.channel, output.unwrapped, output.echo = "user", "message", typed.strip(), False


def _answers(text: str, result: Result) -> list[str]:
    notes = (string(mapping(note).get("notes")) for note in mapping(result.annotations).values())
    given = [", ".join(map(string, sequence(a))) or string(a) for a in mapping(result.answers).values()]
    return [answer for answer in (*(given or _ANSWER.findall(text)), *notes) if answer]
