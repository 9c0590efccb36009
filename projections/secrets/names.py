"""Names that say that their value is secret, in any spelling, and how firmly they say it."""

import string
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from memkit.projections.secrets.reading import Reading
from memkit.projections.secrets.wording import is_random, words_of
from memkit.store.patterns import lazy


class Claim(IntEnum):
    """The firmer a name's claim, the less its value has to look like a secret."""

    # `stripe_key`: most names with `key` mean the key of a map.
    FAINT = 1
    # `token`, `password_admin`: it may be a parser's token, or something about a password.
    LIKELY = 2
    # `api_key`, `access_token`: a machine issued it.
    ISSUED = 3
    # `password`, `secret`: a person may have chosen it, so it may be words.
    CHOSEN = 4


class Name(NamedTuple):
    start: int
    end: int
    claim: Claim
    is_password: bool

    @property
    def kind(self) -> str:
        return "password" if self.is_password else "credential"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FOREIGN_PASSWORDS = (*"пароль 密码 密碼 パスワード 비밀번호 contraseña".split(), "mot de passe", "hasło")
_FOREIGN_KEYS = ("токен", "ключ", "密钥", "令牌", "トークン")
# Every name holds one of these.
_STEMS = ("pass", "pw", "secret", "token", "key", "cred", "auth", "psk", "jwt", "kennwort", "senha")
_RARE_STEMS = ("_pat", "_pin", "sig=", "signature", "mnemonic", " phrase", "_phrase", "pepper", "_salt")

_OWNERS = (
    "api|access|secret|private|priv|account|signing|encryption|crypto|master|licen[cs]e|auth|app|application"
    "|client|admin|service|session|refresh|bearer|bot|oauth|security|subscription|shared|preshared|consumer"
    "|deploy|hmac|jwt|aes|role|webhook|write|recovery|personal|storage|sas"
)
_PASSWORD = lazy(
    r"[a-z]*(?:pass(?:word|wd|wort|phrase|code)|pwd|kennwort)s?|masterauth|psk|senha|mnemonic"
    r"|(?:db|pg|ssh|user|admin|root|store|key|require|smtp|ftp|bind|mail)?(?:pass|pw)"
)
_SECRET = lazy(r"[a-z]*secrets?")
_TOKEN = lazy(r"([a-z]*)tokens?")
_KEY = lazy(rf"(?:[a-z]*?({_OWNERS}))?keys?")
_OWNER = lazy(_OWNERS)
_OTHER_CLAIMS = (
    dict.fromkeys(("credential", "credentials", "creds", "cred"), Claim.ISSUED)
    | dict.fromkeys(("auth", "authorization", "jwt", "pat", "pepper"), Claim.LIKELY)
    | dict.fromkeys(("sig", "salt"), Claim.FAINT)
)
_PAIRS = (
    dict.fromkeys(
        [("pass", "word"), ("pass", "phrase"), ("seed", "phrase"), ("recovery", "phrase")], "passphrase"
    )
    | {("amz", "signature"): "sig", ("goog", "signature"): "sig"}
    | dict.fromkeys([("user", "pin"), ("card", "pin"), ("admin", "pin"), ("sim", "pin")], "passcode")
)
# After a word such as `password`, these only say which secret it is.
_VARIANTS = _set(
    "prod production dev development staging stage test testing live local ci qa sandbox old new current "
    "default primary secondary backup admin root confirm confirmation again value val data base b hex raw "
    "plain plaintext text str string v one two"
)
# After such a word, these name something public that merely looks random.
_PUBLIC_ASPECTS = _set(
    "id ids name names url uri endpoint path paths file files dir hash hashes hashed digest fingerprint "
    "checksum sha arn ref reference version regex regexp chars pattern address mint contract"
)
# These most likely name something about the secret, such as its length.
_ASPECTS = _set(
    "type types kind count counts length len size limit usage used budget expiry expires expiration ttl "
    "lifetime timeout at time date policy rule rules format prefix suffix header field label title prompt "
    "placeholder hint message msg error err env var variable param provider manager store storage "
    "algorithm algo method mode scheme strength required enabled index command cmd helper source scope "
    "scopes status state rotation issuer audience domain host user username email code input class"
)
# Before `key` or `token`, these make it one that is no secret.
_HARMLESS_KEYS = _set(
    "public pub publishable site host cache sort foreign partition row object index lookup unique "
    "idempotency dedup dedupe routing translation gpg pgp"
)
_HARMLESS_TOKENS = _set("continuation pagination cancellation design")
# These name a secret only at the end of a name.
_EVERYDAY_WORDS = _set("pass pw auth authorization")
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_NAME_CHARACTERS_MAX = 60
_NAME_END = lazy(
    r"(?:[a-z0-9]|[_-]++(?=[a-z0-9])){0,60}+(?:\.(?:prod|dev|test|staging|value|\d)[a-z]{0,9}\b)?"
)
# These count as words in any case, as in `APIkey`, even with other letters joined to them.
_UNBROKEN = lazy(r"(?i)(?:api(?=key)|(?<=api)key|password)(?!s)")
_WORD_BEFORE = lazy(r"(?<![A-Za-z])[A-Za-z]++(?=[ .]\Z)")


def find_names(reading: Reading) -> list[Name]:
    text, lowered = reading.text, reading.lowered
    names: dict[int, Name] = {}
    for stem in _STEMS + _RARE_STEMS:
        for at in _positions(lowered, stem) if stem in lowered else ():
            at += stem[0] in " _"
            before = text[max(0, at - _NAME_CHARACTERS_MAX) : at]
            outside = before.rstrip(_NAME_CHARACTERS)
            start, ending = at - len(before) + len(outside), _NAME_END.match(lowered, at)
            end = ending.end() if ending else at
            # Skip memkit's own mask, and the name of the file /etc/passwd.
            if lowered.startswith("[secret:", at - 1) or lowered.startswith("etc/passwd", at - 4):
                continue
            owner = _WORD_BEFORE.search(outside[-16:])
            if claim := _claim(text[start:end], owner[0].lower() if owner else ""):
                names[end] = Name(start, end, *claim)
    if not lowered.isascii() or "mot de" in lowered:
        for stem in _FOREIGN_PASSWORDS + _FOREIGN_KEYS:
            meaning = (Claim.CHOSEN, True) if stem in _FOREIGN_PASSWORDS else (Claim.LIKELY, False)
            names |= {at + len(stem): Name(at, at + len(stem), *meaning) for at in _positions(lowered, stem)}
    return sorted(names.values())


def is_aspect(words: str) -> bool:
    """Whether words after a name, as in `token count`, turn it to something about the secret."""
    return any(word in _ASPECTS or word in _PUBLIC_ASPECTS for word in words_of(words)[:1])


def names_a_secret(text: str) -> bool:
    return _claim(text[: 2 * _NAME_CHARACTERS_MAX], "") is not None


def _positions(text: str, stem: str) -> Iterator[int]:
    at = text.find(stem)
    while at >= 0:
        yield at
        at = text.find(stem, at + len(stem))


@lru_cache(maxsize=4096)
def _claim(name: str, word_before: str) -> tuple[Claim, bool] | None:
    """How firmly a name claims a secret, and whether a password. Its last word with a claim decides."""
    # A random id may contain `key` or `pw` by chance.
    if any(
        len(run) >= 16 and run.lower() != run != run.upper() and is_random(run) for run in name.split("_")
    ):
        return None
    words = [word_before, *words_of(_UNBROKEN.sub(lambda found: f"_{found[0].lower()}_", name))]
    for index in range(len(words) - 1, 0, -1):
        owner, word, rest = words[index - 1], words[index], words[index + 1 :]
        word = _PAIRS.get((owner, word), word)
        claim = _claim_of_word(word, owner)
        others = [other for other in rest if other not in _VARIANTS and not other.isdigit()]
        if claim is None or (others and (claim == Claim.FAINT or word in _EVERYDAY_WORDS)):
            continue
        edges, is_page = others[:1] + others[-1:], words[index - 2 : index] == ["next", "page"]
        if not _PUBLIC_ASPECTS.isdisjoint(edges) or is_page or [word, *rest] == ["pass", "value"]:
            return None
        if not _ASPECTS.isdisjoint(edges):
            claim = Claim.FAINT
        elif others:
            claim = min(claim, Claim.ISSUED if name.isupper() or _PASSWORD.fullmatch(word) else Claim.LIKELY)
        elif name.isupper() and "_" in name:
            # A variable of the environment is seldom a map's key.
            claim = max(claim, Claim.LIKELY)
        return claim, _PASSWORD.fullmatch(word) is not None
    return None


@lru_cache(maxsize=4096)
def _claim_of_word(word: str, owner: str) -> Claim | None:
    if _PASSWORD.fullmatch(word) or _SECRET.fullmatch(word):
        return Claim.LIKELY if word.endswith("s") and not word.endswith("ss") else Claim.CHOSEN
    if found := _TOKEN.fullmatch(word) or _KEY.fullmatch(word):
        owner = found[1] or owner
        if owner in (_HARMLESS_TOKENS if "token" in word else _HARMLESS_KEYS):
            return None
        if _OWNER.fullmatch(owner):
            return Claim.LIKELY if word.endswith("s") else Claim.ISSUED
        return Claim.LIKELY if "token" in word else Claim.FAINT
    return _OTHER_CLAIMS.get(word)
