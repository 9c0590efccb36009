"""The answer of `why` for a model: as much of it as fits in a number of bytes, and a count of the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from memkit.tools.common.text import count, cut_to_bytes, one_line, visible, visible_json
from memkit.tools.history.render import verdict
from memkit.tools.history.results import Result
from memkit.tools.why.render import LINKS, SPEAKERS, day, ranges_text
from memkit.tools.why.results import Cited, Confidence, Conversation, Outcome, TeamEvent, Why

_WORDS_BYTES_MIN = 40
_WORDS_BYTES_STEP = 20
# The person's words and the closing answer say more than the agent's words between two calls.
_SHARES = {"prompt": 3, "proposal": 2, "remark": 2, "answer": 2}
# The others give way to an event or to another conversation.
_FIRST_QUOTED = ("prompt", "remark", "answer")


class Words(Result):
    evidence_id: str
    text: str


class ShortConversation(Result, omit_defaults=True):
    session_id: str
    title: str
    model: str | None
    date: str
    confidence: Confidence
    lines_matched: int
    evidence: str
    where: str | None = None
    # Of the turn that wrote the most lines.
    edit_id: str | None = None
    prompt: Words | None = None
    proposal: Words | None = None
    remark: Words | None = None
    before: Words | None = None
    after: Words | None = None
    answer: Words | None = None


class ShortEvent(Result, omit_defaults=True):
    event_id: str
    event_type: str
    title: str
    standing: str
    link: str
    summary: str | None = None
    cited: list[Words] | None = None


class Synopsis(Result, omit_defaults=True):
    outcome: Outcome
    conclusive: bool
    meaning: str
    line_count: int
    conversations: list[ShortConversation]
    events: list[ShortEvent]
    warnings: list[str] | None = None
    omitted: str | None = None


class _Room(NamedTuple):
    """How many of each are shown."""

    conversations: int = 0
    warnings: int = 0
    events: int = 0
    # The conversations whose prompt and answer are quoted, and those whose every quotation is.
    quoted: int = 0
    fully_quoted: int = 0
    words_bytes: int = _WORDS_BYTES_MIN


def synopsis(result: Why, bytes_max: int) -> Synopsis:
    """Its JSON and its text are each shorter than `bytes_max`: clients show a model one or the other."""
    room, shown = _Room(), _within(result, _Room())

    def grow(part: str, by: int = 1) -> bool:
        nonlocal room, shown
        larger = room._replace(**{part: getattr(room, part) + by})
        tried = _within(result, larger)
        forms = (visible_json(msgspec.json.encode(tried).decode()), visible(synopsis_text(tried)))
        if is_gain := tried != shown and all(len(form.encode()) < bytes_max for form in forms):
            room, shown = larger, tried
        return is_gain

    grow("conversations")
    grow("warnings")
    grow("quoted")
    grow("events")
    grow("words_bytes", _WORDS_BYTES_STEP)
    parts = ("fully_quoted", "warnings", "events", "conversations", "quoted")
    while any([*map(grow, parts), grow("words_bytes", _WORDS_BYTES_STEP)]):
        pass
    return shown


def synopsis_text(shown: Synopsis) -> str:
    lines = [f"{verdict('why', shown.outcome, shown.conclusive)} {shown.meaning}"]
    for conversation in shown.conversations:
        lines += _conversation_lines(conversation, shown.line_count)
    for event in shown.events:
        lines.append(f'Team {event.event_type} {event.event_id}, {event.standing}: "{event.title}"')
        lines.append(f"  ({event.link}) {event.summary or ''}".rstrip())
        lines += [f"  It cites {words.evidence_id}: {words.text}" for words in event.cited or ()]
    lines += [f"Warning: {warning}" for warning in shown.warnings or ()]
    return "\n".join([*lines, *filter(None, [shown.omitted])])


def _conversation_lines(conversation: ShortConversation, line_count: int) -> Iterator[str]:
    facts = ", ".join(filter(None, [conversation.session_id, conversation.model, conversation.date]))
    yield f'"{conversation.title}" ({facts})'
    where = f" Of {line_count:,} asked about: {conversation.where}." if conversation.where else ""
    yield f"  {conversation.confidence.capitalize()} confidence. {conversation.evidence}{where}"
    for name, speaker in SPEAKERS.items():
        if words := getattr(conversation, name):
            yield f"  {speaker} ({words.evidence_id}): {words.text}"
    if conversation.edit_id:
        yield f"  The call: {conversation.edit_id}"


def _within(result: Why, room: _Room) -> Synopsis:
    kept = result.conversations[: room.conversations]
    conversations = [_conversation(result, one, rank, room) for rank, one in enumerate(kept)]
    quoted = [words for one in conversations for name in SPEAKERS if (words := getattr(one, name))]
    events = [_event(event, room, quoted) for event in result.events[: room.events]]
    left_out = {
        "conversation": len(result.conversations) - len(kept),
        "turn": sum(len(one.turns) - 1 + one.turns_omitted for one in kept),
        "quotation": sum(len(one.turns[0].quotations()) for one in kept) - len(quoted),
        "cited text": sum(len(_unquoted(event, quoted)) for event in result.events[: room.events])
        - sum(len(event.cited or ()) for event in events),
        "team event": len(result.events) - len(events),
        "warning": len(result.warnings[room.warnings :]),
    }
    omitted = ", ".join(count(number, noun) for noun, number in left_out.items() if number)
    return Synopsis(
        *(result.outcome, result.conclusive, result.meaning, result.line_count, conversations, events),
        warnings=[one_line(warning, 200) for warning in result.warnings[: room.warnings]] or None,
        omitted=f"Left out: {omitted}. Ask about fewer lines, or raise max_bytes." if omitted else None,
    )


def _conversation(result: Why, whole: Conversation, rank: int, room: _Room) -> ShortConversation:
    short = ShortConversation(
        *(whole.session_id, _cut(whole.title, 2 * room.words_bytes), whole.model, day(whole.time)),
        *(whole.confidence, whole.lines_matched, " ".join(ground.detail for ground in whole.evidence)),
    )
    if result.line_count > 1 and whole.lines:
        short.where = _cut(ranges_text(whole.lines, result), 2 * room.words_bytes)
    turn = whole.turns[0]
    short.edit_id = turn.edit_id if rank < room.fully_quoted else None
    for name, quotation in turn.quotations().items():
        if rank < room.fully_quoted or (rank < room.quoted and name in _FIRST_QUOTED):
            text = quotation.text + ("…" if quotation.omitted_bytes else "")
            words = Words(quotation.evidence_id, _cut(text, _SHARES.get(name, 1) * room.words_bytes))
            setattr(short, name, words)
    return short


def _event(event: TeamEvent, room: _Room, quoted: list[Words]) -> ShortEvent:
    most = 3 * room.words_bytes
    cited = [Words(words.evidence_id, _cut(words.text, most)) for words in _unquoted(event, quoted)]
    return ShortEvent(
        *(event.event_id, event.event_type, _cut(event.title, most), event.standing, LINKS[event.link]),
        summary=_cut(event.summary, most) if event.summary != event.title else None,
        cited=cited[: 1 + room.words_bytes // 100] or None,
    )


def _unquoted(event: TeamEvent, quoted: list[Words]) -> list[Cited]:
    return [cited for cited in event.cited if all(cited.evidence_id != words.evidence_id for words in quoted)]


def _cut(text: str, bytes_max: int) -> str:
    """On one line, so that stored text cannot pass for a line of the answer."""
    line = " ".join(text.split())
    return line if len(line.encode()) <= bytes_max else f"{cut_to_bytes(line, bytes_max - 3)}…"
