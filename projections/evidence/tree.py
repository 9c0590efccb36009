"""A file's tree of entries, kept as the few places where it is not a straight line."""

from bisect import bisect_right

import msgspec

from memkit.projections.evidence.tables import entry_hash
from memkit.projections.formats.model import Entry

_NODE_BYTES = 4


class Tree(msgspec.Struct, array_like=True):
    """Nodes are numbered in file order."""

    count: int = 0
    last_id: str | None = None
    # (node, parent) wherever the parent is not the node before; -1 for a new root.
    breaks: list[tuple[int, int]] = []
    # The first node that the latest compaction kept.
    kept_from: int | None = None
    records: int = 0
    records_with_text: int = 0

    @classmethod
    def unpack(cls, packed: bytes | None) -> "Tree":
        return msgspec.msgpack.decode(packed, type=cls) if packed else cls()

    def add(self, entry: Entry, hashed: int, nodes: bytearray) -> int:
        """Returns the entry's node. `nodes` holds the hash of each earlier node's id."""
        node = self.count
        self.records += 1
        if entry.compacts:
            first_kept = _find(nodes, entry.first_kept) if entry.first_kept else None
            self.kept_from = node if first_kept is None else first_kept
        if entry.branch is not None:
            return node
        if entry.parent != self.last_id and node:
            # An unknown parent was lost to damage, which abandons nothing.
            parent = -1 if entry.parent is None else _find(nodes, entry.parent)
            if parent is not None:
                self.breaks.append((node, parent))
        nodes += hashed.to_bytes(_NODE_BYTES)
        self.count, self.last_id = node + 1, entry.id
        return node

    def current_runs(self) -> list[tuple[int, int]]:
        """The first and last node of each straight run on the way from the last node to its root."""
        runs, last = [], self.count - 1
        while last >= 0:
            at = bisect_right(self.breaks, (last, last))
            first, parent = self.breaks[at - 1] if at else (0, -1)
            runs.append((first, last))
            last = parent
        return runs[::-1]


def _find(nodes: bytearray, entry_id: str) -> int | None:
    wanted = entry_hash(entry_id).to_bytes(_NODE_BYTES)
    at = nodes.rfind(wanted)
    while at > 0 and at % _NODE_BYTES:
        at = nodes.rfind(wanted, 0, at + _NODE_BYTES - 1)
    return None if at < 0 else at // _NODE_BYTES
