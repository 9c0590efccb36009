"""The inflected forms of an English or Russian word.

Inflecting the query costs nothing at index time, where stemming would cost 40%, and better rules
need no rebuild. Candidates are a stem plus each known ending; Snowball decides which really belong.
"""

import threading
from functools import cache, lru_cache

import tantivy

from memkit.projections.search.analysis import fold
from memkit.store.patterns import lazy

_ENGLISH_ENDINGS = """
s es e d ed ing ings ly ely edly ingly er ers ion ions ation ations ational ator ators
ate ates ated ating ately ative atives ive ives ively ivity ivities ment ments ement ements ness
eness ful fully al als ally ality ance ances ancy ence ences ency encies ant ants ent ents ently
able ables ably ability abilities ible ibly ibility ic ics ical ically icate ication ications ism ity ities
ize izes ized izing izer ization izations ous ously ional ionally
""".split()
# Stems such as polici, make and possibl lose their last letter in some forms.
_ENDINGS_FOR_LAST_LETTER = {"i": "y ying", "e": "ed ing ings", "l": "ility ilities"}
_RUSSIAN_ENDINGS = """
а я о е ы и у ю ь й ом ем ой ей ою ею ам ям ами ями ах ях ов ев ью ья ье ьи ьев ьям ьями ьях ия ие ии ию
ий ием иям иями иях ией ый ая яя ое ее ые ого его ому ему ым им ую юю ых их ыми ими ость ости остью остей
ть ти л ла ло ли ет ете ешь ют ут ит ите ишь ат ят йте ить ил ила ило или ать ал ала ало али ять ял яла
яли еть ел ела ели ует уют уй уйте ает ают аю аем аешь аете ай айте яет яют яю яем яй ыть ыл ыла ыли
ен ена ено ены ан ана ано аны н на но ны енный енная енное енные анный анная анное анные ный ная ное ные
ться ется ются ится ятся лся лась лось лись иться ился илась илось ились аться ался алась алось ались
ается аются яется яются уется уются ив ав ивший авший ающий ующий
""".split()
_IRREGULAR_GROUPS = """
become became, begin began begun, bind bound, bite bitten, blow blew blown, break broke broken,
bring brought, build built, buy bought, catch caught, child children, choose chose chosen, come came,
deal dealt, dig dug, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten,
fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, foot feet,
forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go goes went gone,
grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices, keep kept,
know knew known, lead led, learn learnt, leave left, lend lent, lose lost, make made, man men,
matrix matrices, mean meant, meet met, mouse mice, override overrode overridden, pay paid,
overwrite overwrote overwritten, person people, rebuild rebuilt, rerun reran, rewrite rewrote rewritten,
ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent, shake shook shaken,
shoot shot, show shown, shrink shrank shrunk, sing sang sung, sit sat, sleep slept, speak spoke spoken,
spend spent, stand stood, steal stole stolen, stick stuck, swim swam swum, take took taken, teach taught,
tear tore torn, tell told, think thought, throw threw thrown, tooth teeth, understand understood,
undo undid undone, wake woke woken, wear wore worn, win won, woman women, write wrote written
"""
_IRREGULAR = [group.split() for group in _IRREGULAR_GROUPS.split(",")]
_BASE_OF = {word: group[0] for group in _IRREGULAR for word in group}

_ABBREVIATION_MIN = 7
_HASH = lazy(r"(?=.*[0-9])(?=.*[a-f])[0-9a-f]{7,64}")

# An analyser keeps state between calls.
_stemming = threading.Lock()


@cache
def _stemmer(language: str) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
    return builder.filter(tantivy.Filter.stemmer(language)).build()


def _stems(language: str, words: list[str]) -> list[str]:
    with _stemming:
        return _stemmer(language).analyze(" ".join(words))


@lru_cache(maxsize=4096)
def forms(word: str) -> tuple[str, ...]:
    """Index terms that inflect one lower-case word, sorted, itself included. Most occur nowhere."""
    folded = fold(word)
    if _HASH.fullmatch(word):
        # Git and people shorten hashes.
        return tuple(word[:length] for length in range(_ABBREVIATION_MIN, len(word) + 1))
    if len(word) < 2 or not word.isalpha() or " " in folded:
        return (folded.strip(),)
    if folded.isascii():
        found = _english(folded)
    elif all("а" <= letter <= "я" or letter == "ё" for letter in word):
        found = {fold(form) for form in _russian(word.replace("ё", "е"))}
    else:
        found = set()
    return tuple(sorted(found | {folded}))


def _english(word: str) -> set[str]:
    base = _BASE_OF.get(word, word)
    [stem] = _stems("english", [base])
    candidates = [base, *(stem + ending for ending in ("", *_ENGLISH_ENDINGS))]
    candidates += [stem + stem[-1] + ending for ending in ("ed", "ing", "er", "ers")]
    candidates += [stem[:-1] + ending for ending in _ENDINGS_FOR_LAST_LETTER.get(stem[-1], "").split()]
    found = {c for c, its in zip(candidates, _stems("english", candidates), strict=True) if its == stem}
    return found.union(*(group for group in _IRREGULAR if group[0] in found))


def _russian(word: str) -> set[str]:
    [stem] = _stems("russian", [word])
    # Snowball cuts the forms of one word at different places, so a stem counts that is one ending away.
    roots = {stem} | {
        word[: -len(e)] for e in _RUSSIAN_ENDINGS if word.endswith(e) and len(word) - len(e) >= 4
    }
    if len(stem) > 4 and stem[-2] in "ое" and stem[-1] in "кц":
        roots.add(stem[:-2] + stem[-1])
    elif len(stem) > 3 and stem[-1] in "кц" and stem[-2] not in "аеиоуыэюя":
        roots |= {stem[:-1] + vowel + stem[-1] for vowel in "ое"}
    # After a lip consonant, some verb forms gain a letter: исправить, исправлен.
    roots |= {root + "л" for root in roots if len(root) > 3 and root[-1] in "бвмп"}
    roots |= {root[:-1] for root in roots if len(root) > 4 and root[-1] == "л" and root[-2] in "бвмп"}
    return {root + ending for root in roots for ending in ("", *_RUSSIAN_ENDINGS)}
