"""Who said what in each archived file: enough to tell which files an erasure must read closely."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from memkit.projections.formats.model import Entry, Session, Text
from memkit.tools.admin.erase.by_message import Choice
from memkit.tools.admin.erase.findings import Findings
from memkit.tools.admin.erase.versions import Version


@dataclass
class _Tally:
    sessions: set[Session] = field(default_factory=set)
    # Hashes of all its texts, and of the chosen ones.
    texts: set[int] = field(default_factory=set)
    chosen: set[int] = field(default_factory=set)
    chosen_sessions: set[str] = field(default_factory=set)


def choose(
    findings: Findings,
    texts: Callable[[Version, Entry], list[Text]],
    takes_empty: Callable[[Version], bool] | None = None,
) -> Choice:
    """`takes_empty` decides about files with no message. Without it, single texts are erased."""
    tallies = {
        version: findings.once(("tally", version.id), partial(_tally, version, texts))
        for version in findings.each_version("Reading transcripts")
    }
    said = {text for tally in tallies.values() for text in tally.chosen}
    sessions = {session for tally in tallies.values() for session in tally.chosen_sessions}
    sources = {version.key for version, tally in tallies.items() if tally.chosen}
    speaking = {version.key for version, tally in tallies.items() if tally.sessions}
    if takes_empty:
        sources |= {v.key for v in tallies if v.key not in speaking and takes_empty(v)}
    neighbours = {version.key for version, tally in tallies.items() if not said.isdisjoint(tally.texts)}
    everyone = {session for tally in tallies.values() for session in tally.sessions}
    return Choice(sources, neighbours - sources, texts, _family(sessions, everyone), takes_empty is not None)


def _tally(version: Version, texts: Callable[[Version, Entry], list[Text]]) -> _Tally:
    tally = _Tally()
    for entry in version.entries():
        tally.sessions.add(entry.session)
        tally.texts.update(hash(text.text) for text in entry.texts)
        if chosen := texts(version, entry):
            tally.chosen.update(hash(text.text) for text in chosen)
            tally.chosen_sessions.add(entry.session.id)
    return tally


def _family(ids: set[str], sessions: set[Session]) -> set[str]:
    """These sessions, those that they were forked from, and all forks of either."""
    links = [{session.id, session.forked_from} for session in sessions if session.forked_from]
    family = set(ids)
    while joining := {name for link in links if not family.isdisjoint(link) for name in link} - family:
        family |= joining
    return family
