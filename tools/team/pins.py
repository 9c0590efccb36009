"""Citations: the words that an event quotes from a conversation, checked and pinned."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec.structs import replace

from memkit.projections.evidence.locator import MoonciteLocator, parse_locator
from memkit.projections.secrets import Secret
from memkit.projections.secrets.refusal import find_refused
from memkit.projections.team.event import CitedWords, Event
from memkit.store.errors import MemkitError, Refusal
from memkit.store.event import PIN_CHARACTERS_MAX, Locator, Pin, SourceRef, key_of
from memkit.store.snapshot import Project as ConversationProject
from memkit.store.store import Store
from memkit.tools.common.project_ids import WorkingFolder, has_grown, locate, place_of
from memkit.tools.common.text import choices
from memkit.tools.team import checks
from memkit.tools.team.checks import Source
from memkit.tools.team.principal import Principal
from memkit.tools.team.projects import ProjectAccess

if TYPE_CHECKING:
    from memkit.tools.history.citation import Citation

OUTSIDE = "EVIDENCE_OUTSIDE_PROJECT"
_Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,32}\Z")]
_MASK = re.compile(r"\[secret:")
_NEEDS_BRIDGE = (
    "This server cannot see your conversations. To cite evidence, connect through `memkit bridge`, which "
    "sends the cited words along; or use another kind of source."
)
_TIME = re.compile(r"[0-9T:.+Z -]{4,40}")


class SentPin(msgspec.Struct, forbid_unknown_fields=True):
    """What a bridge sends in `pins`, one for each source of kind `evidence`."""

    locator: Locator
    origin: _Name
    role: _Name
    time: str | None
    text: str


def sent_pins(value: object, _: str) -> list[SentPin] | None:
    """None if they are malformed. That is refused only once they are needed, which a replay never does."""
    with suppress(msgspec.ValidationError, UnicodeError):
        return msgspec.convert(value or [], list[SentPin])
    return None


def make_pins(
    access: ProjectAccess, sources: list[SourceRef], sent: list[SentPin] | None, cite_outside: bool
) -> list[Pin]:
    refs = [source.ref for source in sources if source.kind == "evidence"]
    if not access.principal.is_owner:
        return _claimed_pins(refs, sent)
    if sent != []:
        raise Refusal("INVALID_MEMORY_SOURCE", "Leave out pins: this server makes them from the sources.")
    return [
        _pin(access.store, ref, None if cite_outside else access.project.id, access.place) for ref in refs
    ]


def with_pins(store: Store, cwd: Path, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `record_project_memory` with this folder's branch and pins, for a remote server.

    Raises a `Refusal` for a citation that may not be made. Other mistakes are left for the server to name.
    """
    place, completed = place_of(store, cwd), dict(arguments)
    # A pin is made here or not at all, so a model cannot pass off words of its own as a quotation.
    completed.pop("pins", None)
    if place.repository and place.repository.branch:
        completed["branch"] = place.repository.branch
    try:
        sources = checks.sources(arguments.get("source_refs"))
    except Refusal:
        return completed
    if any("quote" in source for source in sources):
        sources = completed["source_refs"] = [Source(kind=s["kind"], ref=ref_of(store, s)) for s in sources]
    if pins := [_pin(store, s["ref"], place.project_id, place) for s in sources if s["kind"] == "evidence"]:
        completed["pins"] = msgspec.to_builtins(pins)
    return completed


def ref_of(store: Store, source: Source) -> str:
    """A source's `ref` as it is stored. With a quote, that is the locator of the words' range."""
    if "quote" not in source:
        return source["ref"]
    try:
        return _citation(store, source["ref"], source["quote"]).locator
    except Refusal:
        if _MASK.search(source["quote"]):
            advice = (
                "The quote holds a masked secret, which cannot be shared. Quote the words before or after it."
            )
            raise Refusal("POSSIBLE_SECRET_REFUSED", advice) from None
        raise


def unquoted(sources: list[Source]) -> list[Source]:
    """For a caller over HTTP, whose quotes only a bridge can look up."""
    if any("quote" in source for source in sources):
        raise Refusal("INVALID_MEMORY_SOURCE", _NEEDS_BRIDGE)
    return sources


def is_same_citing(sources: list[Source], held: Event) -> bool:
    """Whether these are the event's sources, as far as its pins can tell without the transcript."""
    from memkit.tools.history.quotation import find_quote

    pins = iter(held.citations)
    for source, stored in zip(sources, held.source_refs, strict=False):
        pin = next(pins, None) if stored.kind == "evidence" else None
        if pin and "quote" in source:
            is_same_text = parse_locator(source["ref"].partition("#")[0]) == parse_locator(
                pin.locator.partition("#")[0]
            )
            if not is_same_text or not (pin.state == "erased" or find_quote(pin.text, source["quote"])):
                return False
        elif (source["kind"], source["ref"]) != (stored.kind, stored.ref):
            return False
    return len(sources) == len(held.source_refs)


def preview(store: Store, source: Source) -> Pin:
    """What citing a source would share, for a person to read before agreeing."""
    return _pin(store, ref_of(store, source), None, None)


def with_pin_states(store: Store, principal: Principal, event: Event) -> Event:
    """Check the event's pins against the transcripts, which only the store's owner may read."""
    if not principal.is_owner or not event.citations or not store.history.exists():
        return event
    return replace(event, citations=[_checked(store, cited) for cited in event.citations])


def is_archived(store: Store, locator: str) -> bool:
    """Whether this store's history knows the locator, even as erased or hidden."""
    from memkit.tools.history.citation import cite
    from memkit.tools.history.inspect import Unresolved

    try:
        return store.history.exists() and bool(cite(store, locator))
    except Unresolved as failure:
        return failure.outcome not in ("unavailable", "corrupt")


def _checked(store: Store, cited: CitedWords) -> CitedWords:
    from memkit.tools.history.citation import cite

    if cited.state == "pinned":
        # A teammate does not hold the transcript, and that is no fault.
        with suppress(MemkitError, OSError):
            citation = cite(store, cited.locator)
            if (citation.text, citation.role) == (cited.text, cited.role):
                return replace(cited, state=citation.outcome)
    return cited


def _citation(store: Store, ref: str, quote: str | None = None) -> "Citation":
    from memkit.tools.history.citation import cite

    try:
        return cite(store, ref, quote)
    except MemkitError as error:
        raise Refusal("INVALID_MEMORY_SOURCE", f"The evidence cannot be cited: {error}") from None


def _pin(store: Store, ref: str, project_id: int | None, place: WorkingFolder | None) -> Pin:
    """With a `project_id`, the conversation must belong to that project."""
    citation = _citation(store, ref)
    if project_id and not any(_belongs(store, own, project_id, place) for own in citation.projects):
        raise Refusal(
            OUTSIDE,
            "That conversation is not from this project, so its words cannot be shared here. Cite another, "
            "or ask a person to record the event with `memkit record --cite`.",
        )
    pin = Pin(citation.locator, citation.origin, citation.role, citation.time, citation.text)
    return _shareable(pin, citation.secrets)


def _belongs(
    store: Store, project: ConversationProject, project_id: int, place: WorkingFolder | None
) -> bool:
    if locate(store, Path(project.folder), project.identity).project_id == project_id:
        return True
    # The conversation may be older than the repository's first commit or remote.
    if place is None or place.identity is None or Path(project.folder) != place.folder:
        return False
    return has_grown(place.folder, key_of(project.identity) if project.identity else None, place.identity)


def _claimed_pins(refs: list[str], pins: list[SentPin] | None) -> list[Pin]:
    if pins is None:
        raise Refusal("INVALID_MEMORY_SOURCE", "pins is malformed. Leave it to `memkit bridge` to fill in.")
    if len(pins) != len(refs):
        raise Refusal("INVALID_MEMORY_SOURCE", _NEEDS_BRIDGE)
    for ref, pin in zip(refs, pins, strict=True):
        # An older kind of locator can be matched to its pin only by whoever holds the transcript.
        locator = parse_locator(ref)
        if not isinstance(locator, MoonciteLocator) and (locator is None or str(locator) != pin.locator):
            raise Refusal(
                "INVALID_MEMORY_SOURCE", "Each evidence ref must be the evidence_id of the pin sent for it."
            )
    if not all(pin.time is None or _TIME.fullmatch(pin.time) for pin in pins):
        raise Refusal("INVALID_MEMORY_SOURCE", "A pin's time must be ISO 8601, or null.")
    return [
        _shareable(Pin(pin.locator, pin.origin, pin.role, pin.time, pin.text, claimed=True)) for pin in pins
    ]


def _shareable(pin: Pin, touched: Sequence[Secret] = ()) -> Pin:
    """`touched` are the secrets of the whole message that the cited range reaches into."""
    narrow = "Give a quote of only the words that matter."
    if not checks.is_text(pin.text, PIN_CHARACTERS_MAX) or not pin.text.strip():
        raise Refusal(
            "INVALID_MEMORY_SOURCE",
            f"Cited words must be 1 to {PIN_CHARACTERS_MAX:,} characters of text; these are "
            f"{len(pin.text):,}. {narrow}",
        )
    cited = parse_locator(pin.locator)
    shift = (cited.range or (0,))[0] if cited and not isinstance(cited, MoonciteLocator) else 0
    own = [Secret(start + shift, end + shift, kind) for start, end, kind in find_refused(pin.text)]
    if secrets := touched or own:
        # The words are not quoted: cut to a range, they may no longer show what to mask.
        places = choices(f"characters {start}-{end} ({kind})" for start, end, kind in secrets)
        raise Refusal(
            "POSSIBLE_SECRET_REFUSED",
            f"The cited words seem to hold a password, key or token, at {places}. {narrow}",
        )
    return pin
