"""What `why` answers."""

from typing import ClassVar, Literal

from msgspec import UNSET, UnsetType

from memkit.tools.history.results import Result

Confidence = Literal["high", "medium"]
Outcome = Literal["found", "no_conversation", "inconclusive"]


class Target(Result, omit_defaults=True):
    kind: Literal["lines", "file", "commit"]
    path: str | None = None
    start: int | None = None
    end: int | None = None
    # The commit that was named, or else the one that is checked out.
    revision: str | None = None
    # The file differs from that commit's.
    is_modified: bool = False


class Lines(Result, omit_defaults=True):
    path: str
    start: int
    end: int
    # The commit removed them, and they are numbered as in its parent.
    removed: bool = False


class Quotation(Result, omit_defaults=True):
    evidence_id: str
    text: str
    omitted_bytes: int = 0


class Turn(Result, omit_defaults=True):
    """The words around one edit. See `Around` for what each is."""

    # Of a conversation that only made the commit, that command.
    edit_id: str
    time: str | None
    model: str | None
    lines: list[Lines]
    prompt: Quotation | None = None
    proposal: Quotation | None = None
    remark: Quotation | None = None
    before: Quotation | None = None
    after: Quotation | None = None
    answer: Quotation | None = None

    def quotations(self) -> dict[str, Quotation]:
        """In the order in which they were said."""
        names = ("prompt", "proposal", "remark", "before", "after", "answer")
        return {name: quotation for name in names if (quotation := getattr(self, name))}


class Ground(Result, omit_defaults=True):
    # `edit` and `commit` speak for the conversation. The others are reasons for doubt.
    kind: str
    detail: str
    evidence_id: str | None = None


class Conversation(Result):
    session_id: str
    title: str
    source_origin: str
    model: str | None
    time: str | None
    confidence: Confidence
    lines_matched: int
    lines: list[Lines]
    evidence: list[Ground]
    # Those with the most lines first.
    turns: list[Turn]
    turns_omitted: int
    # Only where the history is of several machines.
    machine: str | UnsetType = UNSET


class Committer(Result):
    """The conversation that ran `git commit`, which need not have written anything."""

    session_id: str
    title: str
    evidence_id: str


class CommitFacts(Result, omit_defaults=True):
    hash: str
    author: str
    time: str | None
    subject: str
    made_in: Committer | None = None


class Cited(Result):
    evidence_id: str
    role: str | None
    text: str


class TeamEvent(Result):
    event_id: str
    event_type: str
    title: str
    summary: str
    actor: str
    time: str
    # `recorded_at_commit`: it names the commit only because that was checked out at the time.
    link: Literal["cites_turn", "names_line", "names_commit", "recorded_at_commit"]
    in_force: bool
    # In words: in force, proposed, superseded by which event, and so on.
    standing: str
    superseded_by: list[str]
    cited: list[Cited]


class Why(Result, kw_only=True):
    outcome: Outcome
    conclusive: bool
    meaning: str
    target: Target
    # Blank lines count too.
    line_count: int
    lines_matched: int
    conversations: list[Conversation]
    commits: list[CommitFacts]
    events: list[TeamEvent]
    warnings: list[str]
    # The lines of a file that were asked about, masked.
    text: list[str] | UnsetType = UNSET
    # Those of them that no commit has yet.
    uncommitted: list[Lines]

    not_in_json: ClassVar = ("text",)
