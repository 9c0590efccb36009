"""Telling what a machine drew at random, and what a person chose as a password, from words."""

import re
from functools import cache
from itertools import pairwise

from memkit.store.patterns import lazy

# For each letter, those that commonly follow it. They make up 98% of the pairs in Python's own library,
# and under half of all possible ones.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklorstuy d:adeilnorstuy e:abcdefgilmnopqrstuvwxy "
    "f:aefilorstuy g:aeghilnorsu h:aeiortu i:abcdefgklmnoprstvxz j:aeou k:aeilnsw l:acdefilopstuy "
    "m:abeilmopsu n:acdefgiklnopstuvy o:abcdefgiklmnoprstuvwx p:adehiloprstuy q:u r:acdefgiklmnoprstuvwy "
    "s:acefhiklmnopstuwy t:acdefhilmoprstuwy u:abcdefgilmnoprst v:aeio w:aehinors x:aceipt y:eimnpst z:aeo"
)
_ABBREVIATIONS = frozenset(
    "id to of in on is by or at as no db os io ui ok up my jwt jws jwk gcp gpg pgp kms sdk cfg ctx pkg pwd "
    "aes gcm cbc rsa sha "
    "http https html xml json api url uri csrf xsrf hmac mfa otp totp ssh tls sql pkce oidc npm aws".split()
)
# Names of algorithms, standards and products, which have digits as passwords do.
_TERM = lazy(
    r"(?:hmac|hex|libs?)?(?:sha|md|aes|rsa|[hrep]s|ed|[xpbksuifv]|utf|base|argon|pbkdf|pkcs|oauth|auth|fido"
    r"|ec|ipv|u?int|float|tls|ssl|https?|python|postgres|pg|mysql|sqlite|node|java|php|chacha|poly|salsa"
    r"|blake|curve|secp|crc|rfc|iso|nist|fips|soc|saml|ntlmv|amd|arm|win|log|neo|web|erc|bip|gpt|boto|route"
    r"|office|varchar|bytes|latin|cp)\d{1,5}(?:id|[a-z]|mb4|[rk]1|gcm|cbc|sum|crypt|url|array|bytes|string)?"
    r"|\d{1,4}(?:fa|des|bits?|bytes?|chars?|[kmg]b?|ms|[smhdx]|mins?|days?|hours?|px|rem|st|nd|rd|th)"
    r"|1password|(?:cl|o)\d00k|\dx[ls]|[im]2[em]|e2ee?|i18n|0x[0-9a-f]{1,4}"
)
_TERM_IN_NAME = lazy(
    r"(?i:(?:ed|x)(?:25519|448)|sha(?:1|256|384|512)|base64|utf8|oauth2|pkcs\d\d?|x509|argon2)"
)
_WITH_DIGIT = lazy(r"(?<![^\W_])[A-Za-z]*+[0-9][A-Za-z0-9]*+")
_RUN = lazy(r"[A-Za-z0-9]+")
_FRAGMENT = lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_WORD = lazy(r"[a-z]{4}|[A-Z_]{6}|\s")
_MIXED = lazy(r"[^\W\d_][0-9]|[0-9][^\W\d_]")
_SYMBOL = lazy(r"\w[!@#$%^&*?~]++\w|\w[@#$%^&]|\w[!?*+=]{2}")
_CHARACTERS_JUDGED = 200
# The share of odd spots among a text's letters and digits from which it counts as random.
_ODD_SHARE = 0.22


@cache
def _common_pairs() -> frozenset[tuple[str, str]]:
    return frozenset((entry[0], second) for entry in _FOLLOWERS.split() for second in entry[2:])


def is_random(value: str) -> bool:
    runs = _RUN.findall(_without_terms(value))
    odd = list(map(_odd_spots, runs))
    if any(len(run) >= 16 and spots >= _ODD_SHARE * len(run) for run, spots in zip(runs, odd, strict=True)):
        return True
    return sum(odd) >= max(3, _ODD_SHARE * sum(map(len, runs)))


def is_scrambled(value: str) -> bool:
    """Many kinds of punctuation and no word between them, as a password manager makes."""
    value = value[:_CHARACTERS_JUDGED]
    kinds = sum(not character.isalnum() for character in set(value))
    has_both_cases = value.lower() != value != value.upper()
    return kinds >= 4 and len(value) >= 12 and has_both_cases and not _WORD.search(value)


def is_password_like(value: str) -> bool:
    """Letters with a digit or a symbol worked in, as in `hunter22`. Technical terms do not count."""
    value = _without_terms(value)
    return bool(_MIXED.search(value) or _SYMBOL.search(value))


def has_term(value: str) -> bool:
    return _without_terms(value) != value[:_CHARACTERS_JUDGED]


def words_of(name: str) -> list[str]:
    """`dbPassword2` gives db, password and 2."""
    return [fragment.lower() for fragment in _FRAGMENT.findall(name[:_CHARACTERS_JUDGED])]


def _without_terms(value: str) -> str:
    return _TERM_IN_NAME.sub("Term", _WITH_DIGIT.sub(_plain_if_term, value[:_CHARACTERS_JUDGED]))


def _plain_if_term(run: re.Match[str]) -> str:
    return "term" if _TERM.fullmatch(run[0].lower()) else run[0]


def _odd_spots(run: str) -> float:
    """Rare pairs of letters, changes of case that leave no word, and digits anywhere but at the end."""
    fragments = _FRAGMENT.findall(run)
    spots = 0.0
    for number, fragment in enumerate(fragments, 1):
        if fragment.isdigit():
            spots += (number < len(fragments)) + (len(fragment) / 3 if len(fragment) > 4 else 0)
        elif (word := fragment.lower()) not in _ABBREVIATIONS:
            spots += (len(word) <= 2 or fragment.isupper()) and len(fragments) > 1
            spots += sum(pair not in _common_pairs() for pair in pairwise(word))
    return spots
