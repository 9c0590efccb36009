"""Prefix search over documents, in memory.

It uses SQLite's FTS5, which scores a prefix with BM25. tantivy gives every prefix match the same score.
"""

import re
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from memkit.projections.secrets import mask
from memkit.projections.team.documents import Document
from memkit.store.errors import Damaged

_WORDS_MAX = 12
_EXCERPT_CHARACTERS_MAX = 1500
_lock = threading.Lock()


def query_words(query: str) -> list[str]:
    return re.findall(r"[^\W_]+", query)[:_WORDS_MAX]


def rank(documents: Sequence[Document], words: list[str]) -> list[Document]:
    """Those that match, best first. Scores depend on the documents given: pass all that the reader sees."""
    with _lock:
        if any(d.space.is_sound(blob) for d, blob in _index(tuple(documents)).damaged_blobs):
            _index.cache_clear()
        rows = _index(tuple(documents)).execute(
            "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY bm25(texts), rowid", (_match(words),)
        )
        return [documents[number] for (number,) in rows]


def excerpt(documents: Sequence[Document], words: list[str], document: Document) -> str:
    with _lock:
        rows = _index(tuple(documents)).execute(
            "SELECT snippet(texts, 1, '', '', ' … ', 32) FROM texts WHERE texts MATCH ? AND rowid = ?",
            (_match(words), documents.index(document)),
        )
        return str(next(rows, [""])[0])[:_EXCERPT_CHARACTERS_MAX]


def _match(words: list[str]) -> str:
    return " OR ".join(f'"{word}"*' for word in words)


class _Index(sqlite3.Connection):
    # The texts that were left out. The index is built again once one of them has been repaired.
    damaged_blobs: list[tuple[Document, str]]

    def __del__(self) -> None:
        self.close()


# A `Document` is replaced whenever its space gains a version or an erasure, so it can be the key.
@lru_cache(maxsize=4)
def _index(documents: tuple[Document, ...]) -> _Index:
    db = sqlite3.connect(":memory:", check_same_thread=False, factory=_Index)
    db.damaged_blobs = []
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute("CREATE VIRTUAL TABLE texts USING fts5(title, content, tokenize = unicode61)")
    for number, document in enumerate(documents):
        if item := document.current.item:
            blob = document.current.record.blobs[1]
            if not document.space.is_sound(blob):
                db.damaged_blobs.append((document, blob))
            with suppress(Damaged):
                row = (number, mask(item.title), mask(document.content(document.current)))
                db.execute("INSERT INTO texts (rowid, title, content) VALUES (?, ?, ?)", row)
    db.commit()
    return db
