"""Near spellings that exist, for a query's words that occur nowhere."""

import re
from contextlib import suppress
from difflib import get_close_matches

import tantivy

from memkit.projections.evidence.chronology import by_time
from memkit.projections.evidence.query import Query
from memkit.projections.evidence.retrieval import Retrieval
from memkit.projections.evidence.scope import Scope
from memkit.projections.evidence.tables import TIERS
from memkit.projections.search.analysis import indexable, spaced
from memkit.projections.search.index import TEXT
from memkit.projections.secrets import mask
from memkit.store.errors import Damaged

_WORD_CHARACTERS = range(4, 41)
_TWO_EDITS_CHARACTERS_MIN = 8
_WORDS_TRIED_MAX = 4
_TEXTS_READ_MAX = 6
_TEXT_CHARACTERS_MAX = 64 * 1024
_LIKENESS_MIN = 0.7


def respelled(query: Query, scope: Scope, retrieval: Retrieval) -> str | None:
    """The query with its unknown words corrected, if any could be."""
    found = zip(query.units, retrieval.present("message"), retrieval.present("activity"), strict=True)
    unknown = [
        unit.word
        for unit, *forms in found
        if not any(forms) and unit.word.isalpha() and len(unit.word) in _WORD_CHARACTERS
    ]
    text = query.text
    for word in unknown[:_WORDS_TRIED_MAX]:
        if better := _nearest(word, scope):
            text = re.sub(rf"(?<![^\W_]){word}(?![^\W_])", better, text, flags=re.IGNORECASE)
    return None if text == query.text else f'"{text}"' if query.is_phrase else text


def _nearest(word: str, scope: Scope) -> str | None:
    """It comes from a masked text, never from the index, whose terms include the parts of secrets."""
    view = scope.view
    for edits in (1, 2) if len(word) >= _TWO_EDITS_CHARACTERS_MIN else (1,):
        near = tantivy.Query.fuzzy_term_query(view.schema, TEXT, word, edits)
        for tier in TIERS:
            words: set[str] = set()
            for hit in by_time(scope, {tier: near}, "newest", _TEXTS_READ_MAX, collapse=False):
                with suppress(Damaged):
                    if len(text := view.seen(hit.span)) <= _TEXT_CHARACTERS_MAX:
                        words.update(spaced(indexable(mask(text))).decode().lower().split())
            if close := get_close_matches(word, filter(str.isalpha, words), 1, _LIKENESS_MIN):
                return close[0]
    return None
