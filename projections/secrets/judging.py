"""Whether a value is a secret, given how firmly its name claims so and how it is attached to the name."""

from enum import IntEnum

from memkit.projections.secrets.names import Claim, names_a_secret
from memkit.projections.secrets.values import Value
from memkit.projections.secrets.wording import has_term, is_password_like, is_random, is_scrambled, words_of
from memkit.store.patterns import lazy


class Tie(IntEnum):
    """The closer the tie, the surer it is that the value is data, and not code or the rest of a sentence."""

    # `the password is x`, or the next cell of a table.
    NEARBY = 1
    # `password: x` or `password = x`, in the middle of a line.
    STATED = 2
    # The same on a line of its own, as in YAML, or as `password=x`.
    SETTING = 3
    # In quotes, in an option, or in a variable of the environment.
    LITERAL = 4


_CHARACTERS_JUDGED = 200
_REFERENCES = (
    # Variables of shells, formats and templates.
    r"\$\(?[A-Za-z_]+\d?(?::\w+)?\)?\Z|\$[A-Z][A-Z0-9_]*(?:\Z|[/:.-])",
    r"\$\([\w./-]+(?:\Z|[ )])|\$\d\Z",
    r"[a-z_-]*(?:%[sdvq][a-z_:-]*)+\W*\Z|%\(\w+\)s|%\w+%\Z",
    r"[\w:/.-]*\{[\w.\[\]'\"()!:]*\}[\w-]{0,3}\Z|__\w+__\Z",
    r".*(?:[$#]\{(?:[\w.]*[}(]|[A-Za-z_.]{4}|[{ ])|\{\{-?(?: |\Z|\.?[A-Za-z_]{3}[\w.]*(?:[ }]|\Z))|<%[= ])",
    # <description>, [description], and memkit's own mask.
    r"[<\[][A-Za-z][\w .:/|-]*(?:[>\]]\W*)?\Z|.*\[secret:",
    # The place where a secret is kept or discussed: an issue, a path, a URL or an address.
    r"(?i:bug|pr|issue|gh)?\W?#\d{1,6}\W*\Z|[a-z]{4,}(?:/[a-z0-9_-]+){3,}\Z",
    r"(?:~|\.{0,2}|[A-Z]:)[/\\]+(?:[a-z._-]{2,}|Users|Library)(?:[/\\]|\Z)",
    r"[a-z][a-z0-9+]*://|arn:aws|!(?:Ref|Sub)",
    r"[\w./-]+\.(?:pem|key|txt|json|ya?ml|env|md|go|py|[jt]sx?|p12|crt|gpg)(?::[\d:-]+)?\Z",
    r"[\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|org|net|io|dev|invalid|test|example)\Z",
    # Its encrypted or hashed form.
    r"ENC\[|\$(?:2[abxy]|argon2\w*|[156y])\$",
    # A date, a version, or a regular expression.
    r"\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?\Z|(?:v|[\^~]|[<>]=?)?\d+(?:\.[\dx]+)+\Z",
    r".*\[(?:[^\]]*(?:A-Z|a-z|0-9)|\^[\\\"' ])",
)
_REFERENCE = lazy("|".join(_REFERENCES))
_ELISION = lazy(r"\.\.\.|…|\*\*\*|•|(?i:x{4})x*")
_PLACEHOLDER = lazy(
    r"(?i)your|change.?(?:me|it|this)|replace.?(?:me|this|with)|example|dummy|placeholder|redacted|fake"
    r"|[ _-]here\Z"
)
_EXPRESSION = lazy(
    r"[*&!$@(\[{]*[A-Za-z_][\w$]*(?:(?:[?!]?\.|::|->)[A-Za-z_$][\w$]*)*[!?]?"
    r"(?:[(\[{<](?:[\w.,:=*&$/()\[\]{}<>+|?!-]|(?<=[)\]}]);)*"
    r"(?:(?<=[(\[{,=:+bfr])\\*['\"`].*)?)?[)\]}:]*"
)
_COLLECTION = lazy(r"""[(\[{]+\\*["'][\w.@-]{2,}\\*["']""")
_KEY_CHARACTERS = lazy(r"[\w+/=.~%-]+")
_OPERATORS = lazy(r"[.(\[{<]|::|->|\A[*&!$]")
_ARGUMENT = lazy(r"""["'`]""")
_BOAST = lazy(r"(?i)(?:my|super|top|very)[_-]?(?:super|secret|secure|strong|pass|pw)")
_LONG_NUMBER = lazy(r"\d{5}")
_HASH_OR_ID = lazy(r"(?i)[0-9a-f]{7,12}|[0-9a-f]{40}|sha\d+:.*|[a-z]+-\d+")
_SENTENCE_GOES_ON = lazy(r"""[`*"'”’]*[,;]? +[^\W\d_]""")
# What people write where a password would go when they are describing it.
_DESCRIPTIONS = frozenset(
    "pass password passwd pwd passphrase secret secrets token key api db user username name new old current "
    "confirm confirmation str string text number integer boolean object array bytes buffer varchar char "
    "secure unknown any null none nil undefined true false yes no not empty blank unset set optional "
    "default hidden include omit same origin inherit value input field prompt plain plaintext hash bcrypt "
    "scrypt argon salt vault keychain keyring bitwarden env environment variable config manual random "
    "strong weak short long valid invalid wrong incorrect mandatory minimum maximum length reset "
    "change policy see ask enter todo tbd unchanged redacted read write login error failure success okay "
    "done always never".split()
)
_SMALL_WORDS = frozenset(
    "a an the is are was were be been has have had do does not no never must should can cannot may will to "
    "of in on at for from with without by and or but if when we you it its this that each every all any "
    "only now please use uses enter least too via per your my our their "
    "they them across after before into over under between than then also".split()
)
# A quote followed by one of these closes a string and opens no value, as in `"password: " + value`.
_AFTER_A_STRING = " ,;)]}+.%:"
_DESCRIBING_ENDS = ("ed", "ly", "ing", "tion", "sion", "ble", "ment", "less", "ive", "ory", "ity")


def is_secret(value: Value, claim: Claim, tie: Tie) -> bool:
    text = value.text[:_CHARACTERS_JUDGED]
    if len(text) < 4 or is_stand_in(text) or (not value.quote and is_code(text)):
        return False
    if claim > Claim.FAINT and is_scrambled(text):
        return True
    if any(map(str.isspace, text)) or (
        value.quote and text[0] in _AFTER_A_STRING and not _looks_made_up(text)
    ):
        return _is_secret_phrase(text, claim, tie)
    if claim > Claim.FAINT and is_run_together(text) and (text.islower() or tie > Tie.NEARBY):
        return True
    if claim == Claim.CHOSEN:
        return _is_chosen(value, text, tie)
    if text.isdecimal():
        return len(text) >= 12 and claim > Claim.FAINT and tie > Tie.NEARBY
    if claim == Claim.FAINT:
        return len(text) >= 20 and _is_one_key(text) and tie > Tie.NEARBY
    if tie == Tie.NEARBY:
        is_commit = claim < Claim.ISSUED and _HASH_OR_ID.fullmatch(text)
        return len(text) >= 16 and is_random(text) and not is_commit
    if is_random(text):
        return len(text) >= 8 and not (goes_on(value) and len(text) <= 12 and _HASH_OR_ID.fullmatch(text))
    if tie >= Tie.SETTING and len(text) >= 8 and _LONG_NUMBER.search(text) and not goes_on(value):
        return True
    if goes_on(value) or (not value.quote and text.isidentifier() and not text.islower()):
        return False
    return len(text) >= (8 if claim == Claim.ISSUED else 12) and is_password_like(text)


def is_stand_in(text: str) -> bool:
    """A variable, template, path, placeholder or mask where a secret would go."""
    text = text[:_CHARACTERS_JUDGED]
    if not any(map(str.isalnum, text)) or "\ufffd" in text:
        return True
    if _ELISION.search(text):
        return not any(len(part) >= 16 and is_random(part) for part in _ELISION.split(text))
    if _REFERENCE.match(text):
        # A random password can start like a variable by chance.
        return not (
            text[0] in "$<[%" and text[1:2] not in "{(" and "a-z" not in text and _is_jumble(text[1:])
        )
    is_variable = text.isupper() and text.isidentifier() and names_a_secret(text)
    is_placeholder = _PLACEHOLDER.search(text) and not any(map(str.isdigit, text))
    return bool(is_variable or is_placeholder) and not is_random(text)


def is_code(text: str) -> bool:
    """A call, an attribute or an element, as opposed to a password that has brackets in it."""
    if _COLLECTION.match(text):
        return True
    if is_scrambled(text) or not (_OPERATORS.search(text) and _EXPRESSION.fullmatch(text)):
        return False
    code = _ARGUMENT.split(text)[0]
    is_password = (
        code[-1].isdigit() and "(" not in code and is_password_like(code) and not names_a_secret(code)
    )
    return not _is_jumble(code) and not (is_password and code[-2].isdigit())


def goes_on(value: Value) -> bool:
    return _SENTENCE_GOES_ON.match(value.after) is not None


def is_run_together(text: str) -> bool:
    """Whether letters are too many for one word, as in `correcthorsebattery`."""
    is_word = text.isascii() and text.isalpha() and (text.islower() or text.isupper())
    return is_word and len(text) >= 17 and not text.lower().endswith(_DESCRIBING_ENDS)


def is_passphrase(text: str) -> bool:
    words = text.lower().split()
    describing = [word for word in words if word in _DESCRIPTIONS or word.endswith(_DESCRIBING_ENDS)]
    return _SMALL_WORDS.isdisjoint(words) and len(describing) < len(words) / 4 and not has_term(text)


def _looks_made_up(text: str) -> bool:
    return is_random(text) or (is_password_like(text) and any(map(str.isdigit, text)))


def _is_jumble(text: str) -> bool:
    """Random, and not merely abbreviated as names in code are."""
    return is_random(text) and (is_password_like(text) or len(words_of(text)) > len(text) / 3 >= 5)


def _is_one_key(text: str) -> bool:
    is_hex = not text.lower().strip("0123456789abcdef-")
    if is_hex:
        return len(text) in (32, 48, 64) and is_random(text)
    if not _KEY_CHARACTERS.fullmatch(text):
        return False
    longest = max(text.replace("-", "_").replace("/", "_").split("_"), key=len)
    return (
        len(longest) >= 12 and is_random(longest) and is_random(text) and not (text.islower() and "/" in text)
    )


def _is_secret_phrase(text: str, claim: Claim, tie: Tie) -> bool:
    if text[0] in _AFTER_A_STRING or text[-1] == " " or len(text) > 128:
        return False
    if claim < Claim.ISSUED or tie < Tie.SETTING:
        return False
    words = text.split()
    # Some providers print a key in groups of four.
    is_grouped = all(len(word) == 4 for word in words) and is_random(text)
    if is_grouped or all(map(_looks_made_up, words)):
        return True
    if claim < Claim.CHOSEN or (names_a_secret(text) and not any(map(str.isdigit, text))):
        return False
    if not text.isascii() or any(mark in text for mark in "({[=\\"):
        return any(map(_is_jumble, words))
    return is_passphrase(text) or any(map(_looks_made_up, words)) or _is_private_sentence(words)


def _is_private_sentence(words: list[str]) -> bool:
    """True of `open the pod bay doors`. False of messages, which are capitalised or describe a password."""
    return words[0].islower() and not any(
        word in _DESCRIPTIONS or word.endswith(_DESCRIBING_ENDS) for word in words
    )


def _is_chosen(value: Value, text: str, tie: Tie) -> bool:
    in_sentence = tie == Tie.NEARBY or (tie < Tie.LITERAL and not value.quote and goes_on(value))
    if len(text) < 6:
        return tie >= Tie.SETTING and not in_sentence and is_password_like(text) and text.isalnum()
    if text.isdecimal():
        return tie > Tie.NEARBY
    if is_random(text):
        is_telling = (is_password_like(text) or len(text) >= 16) and not _HASH_OR_ID.fullmatch(text)
        return tie > Tie.NEARBY or is_telling
    if is_password_like(text):
        return tie == Tie.LITERAL or not _is_numbered_variable(text)
    if in_sentence or has_term(text) or _DESCRIPTIONS.issuperset(words_of(text)):
        return False
    return tie == Tie.LITERAL or _are_chosen_words(value, text, tie)


def _is_numbered_variable(text: str) -> bool:
    """True of `password2` and `first_try1`, and false of `password123`."""
    is_numbered = text.isidentifier() and text[-1].isdigit() and text[-2].isalpha()
    return is_numbered and (names_a_secret(text) or "_" in text)


def _are_chosen_words(value: Value, text: str, tie: Tie) -> bool:
    """Whether words are a password, and not a variable, a type or a description."""
    words = words_of(text)
    if any(len(word) >= 2 and word.isdigit() for word in words):
        return True
    if tie == Tie.SETTING and _BOAST.match(text):
        return True
    if "_" in text or text.endswith(_DESCRIBING_ENDS):
        return False
    if text.islower() and text.isalpha() and len(text) >= 12:
        return True
    if tie < Tie.SETTING or value.after.startswith((",", ";")) or names_a_secret(text):
        return False
    return text.islower() or (text[0].isupper() and len(words) >= 3 and is_passphrase(" ".join(words)))
