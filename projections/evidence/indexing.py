"""The job of building one shard. It only reads the catalogue and the archive, so a worker can do it."""

from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from memkit.projections.cache import Unusable, connect
from memkit.projections.evidence.catalogue import Catalogue
from memkit.projections.evidence.messages import BYTES_KEPT_MAX, read_terms
from memkit.projections.evidence.shards import Plan
from memkit.projections.evidence.tables import (
    ECHO,
    ROLE_KEYS,
    Repeat,
    Span,
    Tag,
    index_schema,
    index_time,
    short_key,
)
from memkit.projections.search.analysis import indexable
from memkit.projections.search.index import TEXT, TextIndex, engine_errors
from memkit.store.errors import Damaged
from memkit.store.space import Space

_ENTRY, _PLACE, _THREAD, _SETTING = map(int, (Tag.ENTRY, Tag.PLACE, Tag.THREAD, Tag.SETTING))
_REMEMBERED_BYTES = (200, 64 * 1024)

# For some pieces, by their first span: the spool that still has their texts, and where.
SpooledTexts = dict[int, tuple[Path, int]]


def build_shard(space: Space, build: Path, plan: Plan, spooled: SpooledTexts, folder: Path) -> None:
    space.erasures()
    index = TextIndex(folder, index_schema())
    with closing(connect(build)) as db, closing(Catalogue(space, db, {})) as catalogue, engine_errors():
        for first, last in plan.pieces:
            spans = catalogue.spans_between(first, last)
            terms = (
                _talk(catalogue, spans)
                if plan.tier == "talk"
                else _activity(catalogue, spans, spooled.get(first))
            )
            for span, text in zip(spans, terms, strict=True):
                _add(index, catalogue, span, text)
        index.commit()
    _analysed.cache_clear()


def _add(index: TextIndex, catalogue: Catalogue, span: Span, terms: bytes) -> None:
    shape = catalogue.shape(span)
    if shape.repeat == Repeat.AT_ONCE:
        index.add(b"", span=span.id, time=0, key=[short_key(span.digest), int(Tag.REPEAT)])
        return
    keys = [
        short_key(span.digest),
        _ENTRY | span.entry_hash,
        _PLACE | span.place,
        _THREAD | span.thread,
        _SETTING | span.setting,
        int(Tag.ECHO) if shape.echo else ROLE_KEYS[shape.role],
    ]
    index.add(terms, ECHO if shape.echo else TEXT, span=span.id, time=index_time(span.time_ms), key=keys)


def _talk(catalogue: Catalogue, spans: list[Span]) -> Iterator[bytes]:
    kept = read_terms(catalogue.db, (span.id for span in spans))
    for span in spans:
        terms = kept.get(span.id)
        yield terms if terms is not None and len(terms) < BYTES_KEPT_MAX else _from_archive(catalogue, span)


def _activity(catalogue: Catalogue, spans: list[Span], spooled: tuple[Path, int] | None) -> list[bytes]:
    if spooled:
        with suppress(FileNotFoundError), spooled[0].open("rb") as spool:
            spool.seek(spooled[1])
            return [_terms_of(spool.read(int.from_bytes(spool.read(4)))) for _ in spans]
    return [
        b"" if catalogue.shape(s).repeat == Repeat.AT_ONCE else _from_archive(catalogue, s) for s in spans
    ]


def _from_archive(catalogue: Catalogue, span: Span) -> bytes:
    try:
        return _terms_of(catalogue.seen(span).encode())
    except Damaged:
        raise Unusable("a snapshot was damaged since it was parsed") from None


def _terms_of(encoded: bytes) -> bytes:
    """An agent reads the same file, and runs the same tests, again and again."""
    recurs = _REMEMBERED_BYTES[0] < len(encoded) < _REMEMBERED_BYTES[1]
    return _analysed(encoded) if recurs else _analysed.__wrapped__(encoded)


@lru_cache(maxsize=256)
def _analysed(encoded: bytes) -> bytes:
    return indexable(encoded.decode(), encoded)
