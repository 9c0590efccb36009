"""The sources of an event that is about some code: the prompt behind it, its commit and its lines."""

from pathlib import Path

from memkit.projections.secrets.refusal import is_refused
from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.tools.common.text import one_line
from memkit.tools.history.results import Result
from memkit.tools.team.checks import Source
from memkit.tools.why.decisions import line_names
from memkit.tools.why.render import subject_name
from memkit.tools.why.request import WhyRequest
from memkit.tools.why.run import explained
from memkit.tools.why.subject import find_subject

# With a path and two commits they fit in one source.
_LINES_NAMED_MAX = 12
_COMMITS_NAMED_MAX = 2


class Behind(Result):
    title: str
    prompt_id: str
    # It leads `why` to the event in a clone whose owner lacks the conversation.
    code: Source


def behind(store: Store, folder: Path, request: WhyRequest) -> Behind:
    """Of the turn that wrote the most of the lines."""
    subject = find_subject(folder, request.target)
    if subject.kind == "file":
        raise UsageError(f"--why needs a line, as in {request.target}:42, or a range or a commit.")
    result = explained(store, subject)
    name = subject_name(result)
    if not result.conversations:
        gaps = "".join(f" {warning}" for warning in result.warnings)
        raise UsageError(f"no archived conversation wrote {name}, so there is no prompt to cite.{gaps}")
    best = result.conversations[0]
    if (prompt := best.turns[0].prompt) is None:
        raise UsageError(f"the archive has no prompt for the edit behind {name}. Use --cite instead.")
    hashes = [commit.hash for commit in subject.commits if not commit.is_cut_off][:_COMMITS_NAMED_MAX]
    names = line_names(subject)[:_LINES_NAMED_MAX]
    parts = [
        one_line(name, 150) if subject.kind == "lines" and not is_refused(name) else "",
        f"commit {' '.join(hashes)}" if hashes else "not committed yet",
        f"lines {' '.join(names)}" if names else "",
    ]
    return Behind(best.title, prompt.evidence_id, Source(kind="git", ref=", ".join(filter(None, parts))))
