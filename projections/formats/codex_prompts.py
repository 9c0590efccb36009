"""Who really said what Codex files under `user`: the person, the client, an editor or another agent."""

from memkit.projections.formats.model import Text
from memkit.projections.formats.texts import add_attached, add_message, add_output, between
from memkit.projections.formats.values import ANYTHING, decode, mapping, sequence, string
from memkit.store.patterns import lazy

# Context that Codex sends with every conversation. As an item it is not read at all.
CONTEXT = (
    *("# AGENTS.md instructions", "<environment_context>", "<user_instructions>", "<turn_aborted>"),
    *("<skill>", "<image>", "<image name=", "</image>", "<permissions instructions>", "<hook_prompt"),
)
_FROM_ELSEWHERE = lazy(
    r"<(?:subagent_notification|agent_message_board_notification|codex_delegation|user_action|ide_selection"
    r"|in-app-browser-context|external_codex_apps_open_page)[\s>]"
)
_NOTICE = lazy(
    r"<(?:recommended_plugins|codex_internal_context|goal_context|side_conversation)[\s>]"
    r"|Warning: (?:apply_patch was requested|The maximum number of unified exec|Your account was flagged)"
    r"|Side conversation boundary\.|Another language model started to solve this problem"
    r"|You were originally given instructions from a user over one or more turns"
    r"|You are performing a CONTEXT CHECKPOINT|You have exceeded the maximum number of tokens"
)
# With these the client begins a turn: for a button, a slash command, a timer or its voice model.
_CLIENT_PROMPT = lazy(
    r"Implement the plan\.\Z|PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below"
    r"|Generate a file named AGENTS\.md that serves as|Review the current code changes \(staged"
    r"|Review the code changes (?:against the base branch '|introduced by commit )"
    r"|Automation: .*\nAutomation ID: |The following is the Codex agent history"
    r"|<(?:heartbeat|realtime_delegation)>"
)
_TAG = lazy(r"<([A-Za-z][\w-]{0,63})[\s>]")
_REQUEST = lazy(r"(?m)^## My request(?: for Codex)?:")
# Locators count from after this heading, where a prompt begins with another.
_RELEASED_REQUEST = "## My request for Codex:"
_COMMENT = lazy(r"(?m)^Comment:\n((?:(?!#{1,2} ).*+\n)++)")
_SELECTION = lazy(r"(?ms)^## Active selection of the file:\n(.*?)(?=^## Open tabs:|\Z)")
_GOAL = lazy(r'<codex_internal_context source="user_goal">\s*+User set the goal: (".*")')
_REPLY = "send_user_message_question_reply>"


def add_prompt(texts: list[Text], part: str, whole: str, *, is_confirmed: bool) -> None:
    """`is_confirmed`: Codex showed it as the person's message, or marked it as theirs."""
    stripped = whole.strip()
    text = (whole.partition(_RELEASED_REQUEST)[2].strip() if stripped.startswith("#") else "") or whole
    if stripped.startswith(("#", "<")) and (request := _REQUEST.search(whole)):
        context = whole[: request.start()]
        typed = "\n".join(filter(None, [*_comments(context), whole[request.end() :].strip()]))
        if typed:
            _add_typed(texts, part, text, typed)
        else:
            add_attached(texts, part, text)
        if typed and (selection := _SELECTION.search(context)):
            add_output(texts, f"{part}.selection", selection[1].strip(), False)
    elif stripped.startswith(f"<{_REPLY}") and (answers := _answers(stripped)):
        add_message(texts, part, text, "user", use="", unwrapped=answers)
    elif (goal := _GOAL.match(stripped)) and (objective := string(decode(ANYTHING, goal[1].encode()))):
        add_message(texts, part, text, "user", use="", unwrapped=f"/goal {objective}")
    elif _FROM_ELSEWHERE.match(stripped) and stripped.endswith(">"):
        review = (
            between(text, "<results>", "</results>").strip() if stripped.startswith("<user_action>") else ""
        )
        add_attached(texts, part, text, unwrapped=review or None)
    elif (
        stripped.startswith(CONTEXT) or _NOTICE.match(stripped) or (not is_confirmed and _is_block(stripped))
    ):
        add_message(texts, part, text, "system", use="prompt" if _CLIENT_PROMPT.match(stripped) else "")
    else:
        _add_typed(texts, part, text, text)


def _add_typed(texts: list[Text], part: str, text: str, typed: str) -> None:
    is_clients = _CLIENT_PROMPT.match(typed.strip())
    unwrapped = None if typed == text else typed
    add_message(texts, part, text, "system" if is_clients else "user", use="prompt", unwrapped=unwrapped)


def _is_block(text: str) -> bool:
    tag = _TAG.match(text)
    return tag is not None and text.endswith(f"</{tag[1]}>")


def _comments(context: str) -> list[str]:
    """What the person wrote on a diff, a page or an earlier reply."""
    on_reply = between(context, "<response-annotations>", "</response-annotations>")
    notes = sequence(decode(ANYTHING, on_reply.encode())) if on_reply else []
    on_lines = _COMMENT.findall(context) if " comments:\n" in context else []
    return [*map(str.strip, on_lines), *(string(mapping(note).get("annotation")) for note in notes)]


def _answers(reply: str) -> str:
    given = decode(ANYTHING, between(reply, f"<{_REPLY}", f"</{_REPLY}").encode())
    return "\n".join(string(mapping(one).get("answer")) for one in sequence(given) or [given]).strip()
