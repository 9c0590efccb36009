"""An insert-only tantivy index inside a cache's build folder."""

import errno
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import msgspec
import tantivy

from memkit.projections.cache import Unusable
from memkit.projections.search.analysis import WORD_BYTES_MAX, spaced
from memkit.store.system import return_freed_memory

TEXT = "text"
_TOKENIZER = "memkit"
_FREQUENCIES_KEPT = 20_000
_WRITER_HEAP_BYTES = 96_000_000
# tantivy queues this many documents for its writer, whatever their size.
_QUEUE_LENGTH = 10_000
_QUEUE_BYTES_MAX = 64_000_000
_LARGE_BATCH_BYTES = 1_000_000


@contextmanager
def engine_errors() -> Iterator[None]:
    """Wrap every use of tantivy, which reports damage as `ValueError` or as a Rust panic."""
    try:
        yield
    except BaseException as error:
        if type(error) is ValueError and (reason := os.strerror(errno.EMFILE)) in str(error):
            # No damage, and no reason to throw the index away.
            raise OSError(errno.EMFILE, reason) from None
        if type(error) is ValueError or type(error).__name__ == "PanicException":
            raise Unusable(f"its search index failed: {error}") from None
        raise


def schema_with_text() -> tantivy.SchemaBuilder:
    return add_words_field(tantivy.SchemaBuilder(), TEXT)


def add_words_field(builder: tantivy.SchemaBuilder, name: str) -> tantivy.SchemaBuilder:
    return builder.add_text_field(name, tokenizer_name=_TOKENIZER)


class TextIndex:
    """Writing needs the cache's lock: a second tantivy writer fails at once."""

    def __init__(self, folder: Path, schema: tantivy.Schema) -> None:
        self.schema = schema
        self._folder = folder
        self._index: tantivy.Index | None = None
        self._writer: tantivy.IndexWriter | None = None
        # The commit that is loaded. By content, since two commits may share a time and an inode.
        self.loaded: bytes | None = None
        self._frequencies: tuple[bytes | None, Callable[[str, str], int]] | None = None
        self._queued_sizes: deque[int] = deque(maxlen=_QUEUE_LENGTH)

    def searcher(self) -> tantivy.Searcher:
        """The latest commit, by whichever process."""
        while (commit := self.commit_on_disk()) is not None:
            try:
                with engine_errors():
                    index = self._open()
                    if self.loaded != commit:
                        index.reload()
                        self.loaded = commit
                    return index.searcher()
            except Unusable:
                # A later commit may have removed the files of this one.
                if self.commit_on_disk() == commit:
                    raise
        # An index that was deleted under a reader must not pass for an empty one.
        if not (self._folder if self._index is not None else self._folder.parent).exists():
            raise Unusable("its search index is gone")
        self.loaded = None
        return tantivy.Index(self.schema).searcher()

    def frequencies(self, latest: tantivy.Searcher) -> Callable[[str, str], int]:
        """Its `doc_freq`, remembered until the next commit: each call visits every segment."""
        if self._frequencies is None or self._frequencies[0] != self.loaded:
            self._frequencies = self.loaded, lru_cache(_FREQUENCIES_KEPT)(latest.doc_freq)
        return self._frequencies[1]

    def commit_on_disk(self) -> bytes | None:
        try:
            return (self._folder / "meta.json").read_bytes()
        except FileNotFoundError:
            return None

    def add(self, text: bytes, field: str = TEXT, **numbers: int | list[int]) -> None:
        """One document. `text` comes from `analysis.indexable`."""
        if self._writer is None:
            self._folder.mkdir(0o700, exist_ok=True)
            # What a writer that was killed had half written.
            for leftover in self._folder.glob(".tmp*"):
                leftover.unlink(missing_ok=True)
            with engine_errors():
                self._writer = self._open().writer(_WRITER_HEAP_BYTES, 1)
        # As JSON, it takes one call into the engine rather than one for each value.
        document = b'{"%b":"%b",%b' % (field.encode(), spaced(text), msgspec.json.encode(numbers)[1:])
        self._writer.add_json(document.decode())
        self._queued_sizes.append(len(document))

    def is_crowded(self) -> bool:
        """Long texts may be piling up in memory. Only a commit waits for the writer to take them."""
        return sum(self._queued_sizes) > _QUEUE_BYTES_MAX

    def commit(self) -> None:
        writer, self._writer = self._writer, None
        was_large = sum(self._queued_sizes) > _LARGE_BATCH_BYTES
        self._queued_sizes.clear()
        if writer is not None:
            with engine_errors():
                writer.commit()
                writer.wait_merging_threads()
            self.loaded = None
        if was_large:
            # The next writer is a new thread, which may draw on another heap.
            return_freed_memory()

    def close(self) -> None:
        """Drop uncommitted documents."""
        self._writer = self._index = self.loaded = self._frequencies = None
        self._queued_sizes.clear()

    def _open(self) -> tantivy.Index:
        if self._index is None:
            index = tantivy.Index(self.schema, str(self._folder))
            index.config_reader("manual")
            analyzer = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
            analyzer = analyzer.filter(tantivy.Filter.remove_long(WORD_BYTES_MAX))
            index.register_tokenizer(_TOKENIZER, analyzer.build())
            self._index = index
        return self._index


def best(searcher: tantivy.Searcher, query: tantivy.Query, limit: int, field: str) -> list[tuple[float, int]]:
    """The top (score, `field`) pairs, and all that tie with the last; equal scores by `field`.

    tantivy orders ties by segment layout, which differs between builds of the same records.
    """
    fetch = limit + 8
    while True:
        hits = searcher.search(query, fetch, count=False).hits
        # Sums of the same floats in another order differ in their last bits.
        floor = hits[limit - 1][0] * (1 - 1e-5) if len(hits) >= limit else 0.0
        if len(hits) < fetch or hits[-1][0] < floor:
            break
        fetch *= 8
    hits = [hit for hit in hits if hit[0] >= floor]
    values = searcher.fast_field_values(field, [address for _, address in hits])
    pairs = [(round(score, 4), int(value or 0)) for (score, _), value in zip(hits, values, strict=True)]
    return sorted(pairs, key=lambda pair: (-pair[0], pair[1]))
