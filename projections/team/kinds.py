"""The kinds under which a brief lists and counts events.

An event's kind is its type, or that of what it corrects, unless it is a standing rule or a proposal.
"""

from memkit.store.event import TYPES

STANDING = "standing"
# Its status is `proposed`, or it is a correction that nobody has confirmed. It is not in force.
PROPOSAL = "proposal"
KINDS = tuple(dict.fromkeys((STANDING, "decision", "handoff", *TYPES, PROPOSAL)))
# What can be a standing rule. A correction has a category of its own only if it corrects no known event.
RULE_CATEGORIES = ("decision", "correction")


def noun_of(kind: str) -> str:
    return "standing rule" if kind == STANDING else kind
