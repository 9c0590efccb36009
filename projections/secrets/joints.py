"""The ways in which a value is joined to its name, in code, settings, markup and sentences."""

from enum import Enum
from typing import NamedTuple

from memkit.projections.secrets.names import is_aspect
from memkit.store.patterns import lazy


class Form(Enum):
    PAIR = '"name": "NAME", "value": …, and its like in YAML, TOML, XML and options'
    ELEMENT = "<NAME>…</NAME>"
    TYPED = "NAME: str = …"
    BLOCK = "NAME: and the value on a line of its own"
    SIGN = "NAME: … or NAME=…"
    ARGUMENT = 'setNAME("…"), ("NAME", "…") or NAME || "…"'
    VERB = "NAME is …"
    HEADING = "## NAME and the value on a line of its own"
    SPACE = "NAME …"


class Joint(NamedTuple):
    form: Form
    text: str
    end: int
    # Words between the name and the sign, as in `API key for staging:`.
    words: str


_QUOTE = r"""\\{0,8}+["'`“‘]"""
_QUOTES = r"""[\\"']{0,9}"""
_GAP = r"[ \t\xa0]{0,80}+"
# What closes the name's own quotes, brackets or emphasis.
_CLOSED = r"""(?:\\{0,8}+["'`”’]|[\]*_?]|</(?:b|strong|code|em)>){0,6}+"""
# `Secret Access Key [None]`, `Password for 'https://host'`, `API key prod`.
_REMARK = (
    r"(?:(?: ?\([^\n()]{1,40}\)| \[[^\n\]]{0,40}\]"
    r"|(?P<words> (?:for|of|on|to|in)(?: (?:[^\s:=]|:(?=[/\d])){1,80}+){1,4}?| (?!is\b|was\b)[a-z]{2,12}))"
    rf"{_CLOSED})??"
)
_TYPE = r"(?::(?:[ \w.&<>\[\]|,?()]|(?<=[&<])'){1,60}?|(?: as)? [\w.*\[\]]{1,20}(?= )|\[\d{0,4}\])"
_SIGN = r"(?:===?|=>|::?=|\?=|<-|->|→|:-(?=\S{1,200}\})|[:：](?!:)|=|%3[ad](?:%22|%20){0,4}+)"
_BETWEEN_FIELDS = r"""[\s,;"'\\{<-]{1,80}+(?:\d{1,7}[\t→]\s{0,80}+)?"""
_OTHER_FIELD = rf"(?:{_BETWEEN_FIELDS}(?!name|key)\w{{1,20}}+{_QUOTES} {{0,20}}[:=] ?[^\n,{{}}]{{1,80}}?)"
_VALUE_FIELD = r"(?:(?:parameter|secret.?)?val(?:ue)?|default|secret.?string|(?<=--)body)"
_VALUE_SIGN = rf"(?:{_QUOTES}{_GAP}[:=]|>|(?<=--value) |(?<=--body) |(?<=-string) )"
_ATTRIBUTES = r"(?: [\w:]{1,20}=[^\s<>]{1,60}){0,3}"

# In the order in which they are tried. Each has the marks of which one must be near, so that most texts
# compile few of the patterns.
_FORMS = [
    (form, marks, lazy(pattern))
    for form, marks, pattern in (
        (
            Form.PAIR,
            ("val", "default", "-string", "secretstring", "--body"),
            rf"(?:</\w{{1,20}}>|{_OTHER_FIELD}{{0,2}}?){_BETWEEN_FIELDS}{_VALUE_FIELD}{_VALUE_SIGN}{_GAP}",
        ),
        (
            Form.ELEMENT,
            (">",),
            rf"(?:{_QUOTES}{_ATTRIBUTES}>|:?</\w{{1,8}}>\s{{0,80}}+<(?:string|td|dd)>)\s{{0,80}}+(?!<[^!c])",
        ),
        (Form.TYPED, ("=",), rf"{_CLOSED}{_TYPE}(?: = | ?= ?(?=[br]?{_QUOTE}[^\s,}}\]]))"),
        (
            Form.BLOCK,
            ("\n",),
            rf"{_CLOSED}{_REMARK}(?: is)?{_GAP}[:=：](?:\*\*)?(?:{_GAP}[|>(\\][+-]?)?(?:{_GAP}\r?\n){{1,4}}+"
            rf"(?:{_GAP}```\w{{0,20}}+\n{{1,2}})?(?: {{0,8}}\d{{1,7}}[\t→])?{_GAP}(?:- )?",
        ),
        (
            Form.SIGN,
            (":", "=", "<-", "->", "→", "：", "%3"),
            rf"{_CLOSED}{_REMARK}{_GAP}{_SIGN}(?:(?:\*\*?|__?|</b>|</strong>)(?= ))?{_GAP}",
        ),
        (Form.ARGUMENT, ('"', "'"), rf"(?:{_CLOSED}\)? ?(?:\|\||\?\?|or|\?:) ?|\(|{_QUOTE}, ?)(?={_QUOTE})"),
        (
            Form.VERB,
            (" is", " was", " to", " - ", "–", "—", "是", "为", "は"),
            rf"(?:{_CLOSED}{_REMARK} (?:(?:is|was)(?: now| set to)?|to|[-–—]):? | ?[是为は][:：]?){_GAP}",
        ),
        (Form.HEADING, ("\n",), r"(?:\*\*)?(?:\r?\n){1,2}+(?:```\w{0,20}+\n)?"),
        (Form.SPACE, ("",), rf"{_CLOSED}(?:[ \t]{{1,80}}+|,(?! ))(?![)\]}}])"),
    )
]
_NEAR_CHARACTERS = 300


def joint_at(lowered: str, name_end: int) -> Joint | None:
    near = lowered[name_end : name_end + _NEAR_CHARACTERS]
    for form, marks, pattern in _FORMS:
        if any(map(near.__contains__, marks)) and (found := pattern.match(lowered, name_end)):
            words = (found.groupdict().get("words") or "").strip()
            return None if is_aspect(words) else Joint(form, found[0], found.end(), words)
    return None
