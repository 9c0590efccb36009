"""Finding the value that belongs to a secret's name."""

from collections.abc import Iterator
from string import hexdigits

from memkit.projections.secrets.joints import Form, Joint, joint_at
from memkit.projections.secrets.judging import Tie, is_code, is_passphrase, is_secret, is_stand_in
from memkit.projections.secrets.names import Claim, Name, find_names
from memkit.projections.secrets.reading import Reading, Secret
from memkit.projections.secrets.tables import cells_below, cells_beside
from memkit.projections.secrets.values import Value, read_value
from memkit.projections.secrets.wording import is_password_like, is_random
from memkit.store.patterns import lazy

# Most names are followed by more prose or code, not by a value. Ruling that out early saves much work.
_NO_VALUE = lazy(
    r"(?: [a-z]{1,15}\b){7}|(?: [a-z]{1,15}\b)*+(?:[.,;)](?:\s|\Z)|\Z)|\.\w"
    r"""|\\*+": ?(?:\d{1,5}|null|true|false)[,}\n]"""
)
# `"value": …, "name": "API_KEY"`, which is read backwards from the name.
_NAME_FIELD = lazy(r"""\b(?:name|key)[\\"']{0,9} ?[:=] ?[\\"']{0,9}\Z""")
_VALUE_FIRST = lazy(r"""value[\\"']{0,9} ?[:=] ?(?=[^\n{}]*+(?:\n[ \t]*+)?\Z)""")
# `SecretStr("…")` and `[]byte("…")` hold the value that they are given.
_WRAPPER = lazy(r"""(?:new )?[\w.:\[\]]{1,40}\((?:default=)?(?=[br]?\\{0,8}["'])""")
_SCHEME = lazy(r"(?i)(?:bearer|basic|token|bot) ")
# Minified code has no spaces to end a value.
_MINIFIED = lazy(r"this\.|&&|\|\||===|\.[a-z]\w{2,40}\(|\A\w{1,2}[,;)}]")
_MINIFIED_LINE_MIN = 200
_LINE_OPENING = lazy(r"""[\s\d→>#*_`"'+-]*+(?:export |set |[\w.]*\.|[A-Z]\w* )?""")
_LINE_ENDING = lazy(r"""[\\"'`*,;)]*\s*(?:#.*|[\]}].*)?""")
_NEXT_WORD = lazy(r" (?![-#/$|&<>(\[])[^\s=:]{1,64}+(?!\S)")
# The further lines of base64 in a YAML block.
_WRAPPED = lazy(r"(?:\r?\n +[A-Za-z0-9+/]{40,}+=*+(?!\S))*+(?:\r?\n +[A-Za-z0-9+/]++=++(?!\S))?")
_PLAIN_WORDS = lazy(r"[a-z]{2,12}(?: [a-z]{2,12}){3,23}(?=[ \t]*+(?:[\r\n]|\Z|\\*\"))")
_SPACED_WORDS = lazy(r"([^\s=:]{1,64}+)((?: [^\s=:]{3,64}+){1,5}+)(?=[ \t]*+(?:[\r\n]|\Z))")
_LIST = lazy(
    r"""[\\"']{0,9} ?[:=] ?([\[{][^\[\]{}()]{1,4000}+(?=[\]}])"""
    r"""|(?:\r?\n *+- \S{8,}+(?<!:)){1,200}+)"""
)
_MEMBER = lazy(r"""(?:["']|- (?!["']))([^\s"'\\]{8,}+)(?![\\"']{1,9} ?:)""")
# These are more often a verb, a test's result or a memory aid.
_EVERYDAY_NAMES = ("pass", "mnemonic")

_Candidate = tuple[Value, Claim, Tie]


def find_named(reading: Reading) -> Iterator[Secret]:
    # A harmless value may hold another assignment. Only one such level is searched, to keep time linear.
    outer_end = inner_end = list_end = 0
    for name in find_names(reading):
        if name.end < inner_end:
            continue
        if _NO_VALUE.match(reading.text, name.end) and not _is_declared(reading, name):
            continue
        is_inner = name.end < outer_end
        for value, claim, tie in _candidates(reading, name):
            inner_end, outer_end = value.end if is_inner else inner_end, max(outer_end, value.end)
            if end := _secret_end(reading, name, value, claim, tie):
                inner_end = end
                yield Secret(value.start, end, name.kind)
                break
        for value, tie in _listed(reading, name) if name.start >= list_end else ():
            list_end = value.start
            if is_secret(value, name.claim, tie):
                yield Secret(value.start, value.end, name.kind)


def _listed(reading: Reading, name: Name) -> Iterator[tuple[Value, Tie]]:
    for cell in cells_below(reading, name):
        yield cell, Tie.STATED
    is_plural = reading.lowered[name.end - 1] == "s"
    found = _LIST.match(reading.text, name.end) if is_plural and name.claim > Claim.FAINT else None
    for member in _MEMBER.finditer(reading.text, *found.span(1)) if found else ():
        yield Value(*member.span(1), member[1], "", ""), Tie.NEARBY


def _candidates(reading: Reading, name: Name) -> Iterator[_Candidate]:
    joint = joint_at(reading.lowered, name.end)
    if joint and (candidate := _joined(reading, name, joint)):
        yield candidate
    for cell in cells_beside(reading, name):
        yield cell, name.claim, Tie.NEARBY
    if value := _value_before(reading, name):
        yield value, name.claim, Tie.STATED


def _value_before(reading: Reading, name: Name) -> Value | None:
    lowered, floor = reading.lowered, max(0, name.start - 400)
    if lowered.find("value", floor, name.start) < 0:
        return None
    field = _NAME_FIELD.search(lowered, max(0, name.start - 30), name.start)
    first = field and _VALUE_FIRST.search(lowered, floor, field.start())
    return read_value(reading, first.end(), first.start()) if first else None


def _joined(reading: Reading, name: Name, joint: Joint) -> _Candidate | None:
    text, spelled = reading.text, reading.text[name.start : name.end]
    wrapper = _WRAPPER.match(text, joint.end) if joint.form in (Form.SIGN, Form.TYPED) else None
    lead = wrapper or _SCHEME.match(text, joint.end)
    value = read_value(reading, lead.end() if lead else joint.end, name.start)
    if value is None or not _fills_its_place(reading, name, joint, value):
        return None
    if value.quote and (scheme := _SCHEME.match(value.text)):
        value = value._replace(start=value.start + scheme.end(), text=value.text[scheme.end() :])
    tie = Tie.NEARBY if wrapper or joint.words else _tie(reading, name, joint, value)
    is_loose = tie == Tie.NEARBY or joint.text.startswith(" :")
    is_doubtful = spelled.isupper() or is_loose or not is_password_like(value.text)
    if spelled.lower() in _EVERYDAY_NAMES and tie < Tie.LITERAL and is_doubtful:
        return None
    # A map's key is often a hash.
    is_in_url = text.endswith(("?", "&"), 0, name.start)
    if spelled == "key" and name.claim == Claim.FAINT and not is_in_url and not value.text.strip(hexdigits):
        return None
    # In a .env file, a value made of plain words is a secret too.
    is_variable = tie == Tie.LITERAL and spelled.isupper() and joint.text == "="
    is_credential = spelled.endswith("TOKEN") or (name.claim == Claim.ISSUED and spelled.endswith("KEY"))
    may_be_words = is_variable and is_credential and len(value.text) >= 8 and not value.text.isdecimal()
    return value, Claim.CHOSEN if may_be_words else name.claim, tie


def _fills_its_place(reading: Reading, name: Name, joint: Joint, value: Value) -> bool:
    if joint.form == Form.HEADING and not reading.line_before(name.start).startswith(("#", "**")):
        return False
    if joint.form in (Form.BLOCK, Form.HEADING):
        return _LINE_ENDING.fullmatch(value.after) is not None
    if joint.form == Form.ELEMENT:
        return value.after.lstrip("]> ")[:1] in ("<", "")
    is_long_line = len(reading.line_before(name.start)) > _MINIFIED_LINE_MIN
    return bool(value.quote) or not (is_long_line and _MINIFIED.search(value.text[:200]))


def _tie(reading: Reading, name: Name, joint: Joint, value: Value) -> Tie:
    spelled, line = reading.text[name.start : name.end], reading.line_before(name.start)
    # Backticks and curly quotes do not count, since prose puts them around the names of things.
    is_quoted = value.quote[:1] in ("'", '"')
    is_option = spelled.startswith("-") and not value.text.startswith("-")
    match joint.form:
        case Form.VERB if is_quoted and name.is_password:
            return Tie.SETTING
        case Form.ARGUMENT | Form.VERB | Form.HEADING:
            return Tie.NEARBY
        case Form.SPACE if is_option:
            return Tie.LITERAL if is_quoted else Tie.STATED
        case Form.SPACE:
            is_sql = spelled == "PASSWORD" and value.quote == "'"
            return Tie.LITERAL if is_sql or _is_declared(reading, name) else Tie.NEARBY
        case Form.BLOCK if not is_quoted:
            return Tie.STATED if "|" in joint.text or ">" in joint.text else Tie.NEARBY
    if is_quoted or joint.form == Form.ELEMENT:
        return Tie.LITERAL
    if joint.text == "=":
        if line.endswith(("(", ", ")) or value.after[:1] in (",", ")"):
            return Tie.STATED
        return (
            Tie.LITERAL if spelled.isupper() or is_option or line.endswith((";", "?", "&")) else Tie.SETTING
        )
    is_alone = joint.form == Form.PAIR or _LINE_OPENING.fullmatch(line)
    return Tie.SETTING if is_alone and _LINE_ENDING.fullmatch(value.after) else Tie.STATED


def _is_declared(reading: Reading, name: Name) -> bool:
    """In netrc, a Dockerfile and a few other places, a space is all that joins a value to its name."""
    before = reading.text[max(0, name.start - 200) : name.start]
    if before.endswith(("ENV ", "#define ", "setenv ", "setx ")):
        return True
    words = before.split()
    is_netrc = words[-2:-1] == ["login"] and (words[-4:-3] == ["machine"] or words[-3:-2] == ["default"])
    return is_netrc and reading.text[name.start : name.end] == "password"


def _secret_end(reading: Reading, name: Name, value: Value, claim: Claim, tie: Tie) -> int | None:
    """Where the secret that starts with `value` ends, if there is one. A bare password may hold spaces."""
    may_go_on = name.is_password and not value.quote and tie > Tie.NEARBY
    if may_go_on and (end := _phrase_end(reading, name, value)):
        return end
    if not is_secret(value, claim, tie):
        return None
    wrapped = _WRAPPED.match(reading.text, value.end) if len(value.text) >= 40 else None
    if wrapped and wrapped[0]:
        return wrapped.end()
    while may_go_on and _NEXT_WORD.match(reading.text, value.end):
        word = read_value(reading, value.end + 1, name.start)
        if word is None or word.quote or not _continues_password(word.text):
            break
        value = word
    return value.end


def _phrase_end(reading: Reading, name: Name, value: Value) -> int | None:
    """If the rest of a setting's line is a passphrase, where that ends."""
    if not value.after.startswith(" ") or not _LINE_OPENING.fullmatch(reading.line_before(name.start)):
        return None
    if (plain := _PLAIN_WORDS.match(reading.text, value.start)) and is_passphrase(plain[0]):
        return plain.end()
    spaced = _SPACED_WORDS.match(reading.text, value.start)
    if spaced and spaced[1].isalnum() and is_passphrase(spaced[1]):
        return spaced.end() if all(map(_continues_password, spaced[2].split())) else None
    return None


def _continues_password(word: str) -> bool:
    is_made_up = is_random(word) or (is_password_like(word) and not word.islower())
    return is_made_up and not is_stand_in(word) and not is_code(word)
