"""History in `log` and `show`."""

import textwrap
from typing import TYPE_CHECKING

from memkit.projections import rules
from memkit.projections.formats.home import path_in
from memkit.store import machines
from memkit.store import snapshot as snapshots
from memkit.store.errors import Damaged, MemkitError, UsageError
from memkit.store.record import Record
from memkit.store.space import Space
from memkit.store.store import Store
from memkit.store.sync import receipts
from memkit.tools.admin.records.description import Describe, Description, Shown
from memkit.tools.common.text import count, size

if TYPE_CHECKING:
    from memkit.projections.evidence.view import View
    from memkit.tools.history.conversation import Conversation
    from memkit.tools.history.digest import Digest
    from memkit.tools.history.inspect import Inspection
    from memkit.tools.history.refresh import Coverage
    from memkit.tools.history.results import SpanFacts

# The whole of each text follows the digest.
_DIGEST_TEXT_BYTES = 2000


def _snapshot(store: Store, space: Space, record: Record) -> Description:
    snapshot = snapshots.snapshot_of(record)
    if record.id in space.recent_erasures().marks.snapshots:
        return Description("Archive a transcript that was later erased")
    added = size(sum(snapshot.lengths))
    try:
        source = snapshots.source_of(space, record)
    except Damaged:
        return Description(f"Archive {added} of a file whose name is lost")
    path = f"{source.path}/{source.member}" if source.member else source.path
    body = [path_in(source.root, path), f"{size(snapshot.size)} in all, of which {added} is new"]
    body += [f"Project: {project.folder}" for _, project in source.projects[:1]]
    fields = {"origin": source.origin, "root": source.root, "path": path, "bytes": snapshot.size}
    change = f"+{added}" if snapshot.parent else added
    return Description(f"Archive {source.origin} {path.rpartition('/')[2]} ({change})", body, fields=fields)


def _rule(store: Store, space: Space, record: Record) -> Description:
    text, active = rules.rule_text(space, record), record.data_as(rules.Rule).active
    if record.kind == rules.ROOT:
        return Description(f"{'Hide' if active else 'Show again'} the {text.origin} root {text.path}")
    return Description(f"{'Exclude' if active else 'Stop excluding'} {text.path}")


def _machine(store: Store, space: Space, record: Record) -> Description:
    name = machines.name_of(store.history, record.machine)
    if record.kind == machines.KIND:
        return Description(f"Sync the history of the machine {name}")
    number = len(machines.ids_in(record))
    if record.kind == machines.CLAIM:
        return Description(f"Note that {name} wrote {count(number, 'earlier record')}")
    return Description(f"Note that {name} has taken {count(number, 'erasure')}")


DESCRIBE: dict[str, Describe] = {
    snapshots.KIND: _snapshot,
    **dict.fromkeys((machines.KIND, machines.CLAIM, receipts.KIND), _machine),
    rules.ROOT: _rule,
    rules.EXCLUSION: _rule,
    rules.KEPT_NUMBER: lambda *_: Description("Retire the number of a secret that is being erased"),
}


def find(store: Store, ref: str, raw: bool) -> list[Shown]:
    """A locator with its window, or a whole conversation."""
    from memkit.tools.history.arguments import InspectRequest
    from memkit.tools.history.conversation import read_conversation
    from memkit.tools.history.digest import Room, digest_of
    from memkit.tools.history.inspect import inspect
    from memkit.tools.history.results import with_fresh_view
    from memkit.tools.history.sessions import sessions_named

    if ref.startswith(("memkit:", "mooncite:")):
        checked = inspect(store, InspectRequest(_completed(store, ref)), whole=True, raw=raw)
        if checked.outcome in ("unavailable", "corrupt"):
            raise MemkitError(f"{ref}: {checked.message}")
        return [Shown(checked.evidence_id, checked.as_dict(), inspection_lines(checked))]
    if not store.history.exists():
        return []

    def read(view: "View", coverage: "Coverage") -> list[Shown]:
        sessions = sessions_named(view, ref)
        found = []
        for threads in sessions:
            # Where there are several, only their names are needed.
            one = read_conversation(view, threads, limit=1 if len(sessions) > 1 else None, raw=raw)
            digest = digest_of(view, threads, Room(_DIGEST_TEXT_BYTES)) if len(sessions) == 1 else None
            fields = one.as_dict() | {"digest": digest and digest.as_dict()}
            found.append(Shown(one.session_id, fields, _conversation_lines(one, digest)))
        return found

    return with_fresh_view(store, read)


def _completed(store: Store, ref: str) -> str:
    """Like a git hash, a locator may be cut short, to the first eight digits of its hash."""
    from memkit.projections.evidence.resolve import locators_starting
    from memkit.tools.history.results import with_fresh_view

    found = with_fresh_view(store, lambda view, _: locators_starting(view, ref))
    if len(found) > 1 and ref not in found:
        raise UsageError(f"{ref} fits several texts:" + "".join(f"\n  {locator}" for locator in found))
    return found[0] if len(found) == 1 else ref


def inspection_lines(checked: "Inspection") -> list[str]:
    from memkit.tools.history.render import bare_session, project_name, verdict

    lines = [
        f"evidence {checked.evidence_id}",
        f"{verdict('inspection', checked.outcome, checked.conclusive)} {checked.meaning}",
    ]
    if checked.target and checked.locator:
        lines += [
            f"Project:  {project_name(checked.target.project)}",
            f"Session:  {bare_session(checked.target.session_id)} ({checked.target.source_origin})",
            f"File:     {checked.locator.relative_path}, line {checked.locator.line}",
        ]
    for span in checked.window:
        lines += _message_lines(
            span, span.text + (" …" if span.omitted_bytes else ""), span.relation == "target"
        )
    return lines


def _conversation_lines(found: "Conversation", digest: "Digest | None") -> list[str]:
    from memkit.tools.history.render import bare_session, project_name, verdict
    from memkit.tools.history.sessions_text import digest_lines, utc

    lines = [f"conversation {bare_session(found.session_id)} ({found.source_origin})"]
    lines += [
        (
            f"{verdict('inspection', 'archived', True)} {found.message_count} "
            f"texts, from the hash-checked archive."
        )
    ]
    lines += [f"Title:    {found.title}"] if found.title else []
    lines += [f"Project:  {project_name(found.project)}"] if found.project else []
    lines += digest_lines(digest, utc) if digest else []
    agent = ""
    for message in found.messages:
        if message.agent != agent:
            lines += ["", f"--- subagent {(agent := message.agent)} ---"]
        lines += _message_lines(message, message.text, False)
    return lines


def _message_lines(facts: "SpanFacts", text: str, is_target: bool) -> list[str]:
    from memkit.tools.history.render import speaker

    when = (facts.event_timestamp or "")[:19].replace("T", " ")
    heading = f"{'>>> ' if is_target else ''}{speaker(facts)}  {when}  {facts.evidence_id}"
    return ["", heading, *textwrap.indent(text.rstrip(), "    ").split("\n")]
