"""Finding a conversation by what a person or an agent calls it."""

from contextlib import suppress

from memkit.projections.evidence.conversations import main_thread, threads_of
from memkit.projections.evidence.scope import InvalidScope
from memkit.projections.evidence.tables import Thread
from memkit.projections.evidence.view import View
from memkit.projections.secrets import mask
from memkit.store.errors import UsageError
from memkit.tools.common.text import one_line
from memkit.tools.history.inspect import Unresolved, find_spans

CURRENT = "current"
_PREFIX_CHARACTERS_MIN = 4
# Where the groups of a UUID end. Those of Codex and Pi begin with the time, so eight are often too few.
_SHORT_LENGTHS = (8, 13, 18)
_CHOICES_MAX = 100
_TITLE_CHARACTERS_MAX = 100


def sessions_named(view: View, name: str, *, hidden_too: bool = False) -> list[list[Thread]]:
    """The threads of each session that a `sessionId`, a client's id or its start, or a locator means.

    Each list begins with the main thread. With `hidden_too`, removed roots are searched as well.
    """
    with suppress(Unresolved):
        name = view.thread(find_spans(view, name)[1][0].thread).qualified()
    qualifier, bare = split_session_id(name.strip())
    threads = [
        thread
        for thread in view.threads_of_sessions(bare, is_prefix=len(bare) >= _PREFIX_CHARACTERS_MIN)
        if (hidden_too or not view.rules.hides(thread.origin, thread.root)) and _is_in(thread, qualifier)
    ]
    heads: dict[tuple[str, str, str], Thread] = {}
    for thread in sorted(threads, key=lambda thread: (bool(thread.side_file), bool(thread.agent))):
        heads.setdefault((thread.origin, thread.root, thread.session), thread)
    exact = [head for head in heads.values() if head.session == bare]
    chosen = _furthest(exact or list(heads.values())[:_CHOICES_MAX])
    return [threads_of(view, head) for head in chosen]


def _furthest(heads: list[Thread]) -> list[Thread]:
    """A session that was restored on another machine is on both. Its name means the copy that went on."""
    best: dict[tuple[str, str], Thread] = {}
    for head in sorted(heads, key=lambda head: (head.last_ms or 0, head.said, not head.machine)):
        best[head.origin, head.session] = head
    return [head for head in heads if head.machine == best[head.origin, head.session].machine]


def title_of(view: View, thread: Thread) -> str:
    """Of a thread's conversation: masked, on one line, and the same wherever it is shown."""
    return one_line(mask(view.title(main_thread(view, thread).id)), _TITLE_CHARACTERS_MAX)


def name_of(view: View, main: Thread, *, short: bool = False) -> str:
    """The client's own id, or with `short` its start, unless that would mean another conversation too."""
    own = main.origin, main.root, main.session
    for name in [*(main.session[:length] for length in _SHORT_LENGTHS if short), main.session]:
        others = view.threads_of_sessions(name, is_prefix=name != main.session)
        if all((other.origin, other.root, other.session) == own for other in others):
            return name
    return main.qualified()


def with_caller(name: str | None, caller: str | None) -> str | None:
    """A `session_id` in which "current" is replaced by the id of the conversation that is calling."""
    if name != CURRENT:
        return name
    if not caller:
        raise UsageError(
            "this client does not say which conversation is calling, so 'current' names none. "
            "List this project's conversations: yours is likely the first."
        )
    return caller


def one_session(view: View, name: str) -> list[Thread]:
    found = sessions_named(view, name)
    if len(found) != 1:
        choices = "".join(f"\n  {threads[0].qualified()}" for threads in found[:10])
        cause = (
            f"fits several conversations:{choices}"
            if found
            else "is no archived conversation. `memkit sessions` lists them."
        )
        raise UsageError(f"{name!r} {cause}")
    return found[0]


def session_in_scope(view: View, name: str) -> list[Thread]:
    """For recall, to which a whole `sessionId` in a known root is a scope even while it holds nothing."""
    found, (qualifier, _) = sessions_named(view, name), split_session_id(name)
    if len(found) == 1:
        return found[0]
    if qualifier and not found:
        if any(_is_in(thread, qualifier) for thread in view.one_thread_of_each_root()):
            return []
        raise InvalidScope("session_id belongs to a root that is unknown or was removed.")
    choices = ", ".join(sorted(threads[0].qualified() for threads in found)[:4])
    cause = f"fits several conversations: {choices}" if found else "is not known"
    raise InvalidScope(f"session_id {cause}. Copy `sessionId` from a result.")


def split_session_id(name: str) -> tuple[str, str]:
    """What a `sessionId` says of origin and root, if anything; and the client's own id."""
    origin, root_hash, bare = [*name.split(":", 2), "", ""][:3]
    return (f"{origin}:{root_hash}:", bare) if bare and len(root_hash) == 64 else ("", name)


def _is_in(thread: Thread, qualifier: str) -> bool:
    return not qualifier or any(thread.qualified(mode).startswith(qualifier) for mode in (True, False))
