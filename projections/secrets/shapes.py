"""Secrets that give themselves away: a provider's prefix, or the block of a private key."""

import re
from binascii import a2b_base64
from collections.abc import Callable, Iterator
from typing import NamedTuple

from memkit.projections.secrets.reading import Reading, Secret
from memkit.projections.secrets.wording import is_random
from memkit.store.patterns import lazy


class _Shape(NamedTuple):
    kind: str
    prefixes: str
    rest: str
    # For a prefix that also begins ordinary names, such as `sk-learn-compatible-estimator`.
    confirm: Callable[[str], bool] | None = None
    # What comes before the prefix, for a key whose fixed part is in its middle.
    lead: str = ""


def _is_encoded_private_key(rest: str) -> bool:
    return b"PRIVATE KEY" in a2b_base64(f"LS0tLS1CRUdJTi{rest[:50]}")


def _is_one_long_run(rest: str) -> bool:
    return is_random(rest) or max(map(len, rest.replace("_", "-").split("-"))) >= 20


def _pattern(prefix: str, shape: _Shape) -> re.Pattern[str]:
    literal = re.escape(prefix)
    # A word also starts after a percent code, a terminal's colour code, or an escape that is left undecoded.
    openings = ("%[0-9A-F]{2}", r"\\[bf0]", r"[\[;]\dm", r"[\[;]\d\dm")
    starts = [f"(?<![A-Za-z0-9]{literal})", *(f"(?<={opening}{literal})" for opening in openings)]
    boundary = "" if shape.lead else f"(?:{'|'.join(starts)})"
    return lazy(f"{literal}{boundary}({shape.rest})", re.ASCII)


_ALNUM, _HEX, _URL64, _BASE64 = "[A-Za-z0-9]", "[a-fA-F0-9]", r"[\w-]", "[A-Za-z0-9+/]"
_DOTTED = r"(?:\.[\w-]{2,}+)*+"
# A base64 image contains any short prefix by chance, so these must not follow base64.
_OUTSIDE_BASE64 = r"(?<![A-Za-z0-9+/]{2}[+/])(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2}))"
_SHAPES = (
    _Shape("aws-key", "AKIA ASIA ABIA ACCA", rf"[A-Z0-9]{{16}}(?!{_ALNUM})"),
    _Shape("aws-key", "ABSK bedrock-api-key-", rf"{_BASE64}{{40,}}+=*+", lead=_OUTSIDE_BASE64),
    _Shape("google-key", "AIza GOCSPX-", rf"{_URL64}{{28,}}+"),
    _Shape("google-key", "ya29.", rf"(?:[a-z]\.)?{_URL64}{{20,}}+{_DOTTED}"),
    _Shape("google-key", "AQ.", rf"{_URL64}{{30,}}+", is_random),
    _Shape("google-key", "1//", rf"{_URL64}{{30,}}+", is_random, lead=_OUTSIDE_BASE64),
    _Shape("azure-secret", "Q~", r"[\w~.-]{30,36}[\w~-]", is_random, lead=r"[\w~.-]{3}\d"),
    _Shape("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", rf"{_HEX}{{40,}}+"),
    _Shape("github-token", "ghs_", rf"{_ALNUM}++_eyJ{_URL64}++{_DOTTED}"),
    _Shape("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", rf"{_ALNUM}{{20,}}+"),
    _Shape("github-token", "github_pat_", r"\w{30,}+", _is_one_long_run),
    _Shape(
        "gitlab-token",
        "glpat- glrt- glrtr- gldt- glptt- glft- glcbt- glimt- gloas- glsoat- glffct- glagent- GR1348941",
        rf"{_URL64}{{20,}}+(?:(?:\.[a-z0-9]{{2}})?\.[a-z0-9]{{9}}(?![a-z0-9]))?",
    ),
    _Shape(
        "slack-token", "xox", r"(?:e\.xox)?[abcdeoprs]-(?:[A-Za-z0-9-]|%[23][BDF]){10,}+", _is_one_long_run
    ),
    _Shape("slack-token", "xapp-", r"\d-[A-Za-z0-9-]{10,}+"),
    _Shape("slack-webhook", "hooks.slack.com/", r"(?:services|triggers|workflows)/[A-Za-z0-9/]{24,}+"),
    _Shape("discord-webhook", "discord.com/api/ discordapp.com/api/", rf"webhooks/\d++/{_URL64}{{40,}}+"),
    _Shape("telegram-token", ":AA", rf"{_URL64}{{30,}}+", lead=r"(?<!%)(?<!%\d)\d{6,12}"),
    _Shape("model-key", "sk-", rf"{_URL64}{{20,}}+", _is_one_long_run),
    _Shape("model-key", "hf_ gsk_ xai- pplx- r8_", rf"{_ALNUM}{{30,}}+"),
    _Shape("stripe-key", "sk_ rk_", rf"(?:live|test|prod)_{_ALNUM}{{16,}}+"),
    _Shape("stripe-key", "whsec_", rf"{_BASE64}{{16,}}+=*+"),
    _Shape("sendgrid-key", "SG.", rf"{_URL64}{{16,}}+\.{_URL64}{{20,}}+"),
    _Shape("vault-token", "hvs. hvb. hvr.", rf"{_URL64}{{24,}}+{_DOTTED}", is_random),
    _Shape("age-key", "AGE-SECRET-KEY-", r"(?:PQ-)?1[A-Z0-9]{40,}+"),
    _Shape("1password-key", "ops_eyJ", r"[\w+/-]{40,}+=*+"),
    _Shape("1password-key", "A3-", r"[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}+){4,5}"),
    _Shape("databricks-token", "dapi", rf"{_HEX}{{32,}}+(?:-\d)?"),
    _Shape("linear-key", "lin_api_ lin_oauth_", rf"{_ALNUM}{{32,}}+"),
    _Shape("notion-token", "ntn_ secret_", rf"{_ALNUM}{{40,}}+", is_random),
    _Shape("shopify-token", "shpat_ shpca_ shppa_ shpss_", rf"{_ALNUM}{{32,}}+"),
    _Shape("supabase-key", "sbp_ sb_secret_", rf"{_URL64}{{20,}}+", is_random),
    _Shape("sentry-token", "sntrys_ sntryu_ sntrya_ sntryi_", r"[\w+/=]{40,}+"),
    _Shape("fly-token", "fo1_ fm1a_ fm1r_ fm2_", r"[\w+/-]{40,}+=*+"),
    _Shape("grafana-token", "glc_ glsa_", r"[\w+/]{32,}+=*+", is_random),
    _Shape("terraform-token", ".atlasv1.", r"[\w=-]{50,}+", lead=rf"{_ALNUM}{{14}}"),
    _Shape("package-token", "npm_ rubygems_", rf"{_ALNUM}{{36,}}+"),
    _Shape("package-token", "pypi-AgE dckr_pat_", rf"{_URL64}{{24,}}+"),
    # Doppler, PlanetScale, Postman, Pulumi, Heroku, Tailscale, Atlassian, Brevo, Square and OpenShift.
    _Shape("service-token", "dp.pt. dp.st. dp.sa. dp.ct.", rf"(?:{_URL64}{{1,35}}\.)?{_ALNUM}{{40,}}+"),
    _Shape(
        "service-token",
        "pscale_ PMAK- pul- HRKU- tskey- ATATT3 xkeysib- sq0atp- sq0csp- sha256~",
        r"[\w=-]{22,}+",
        is_random,
    ),
    _Shape("memkit-token", "mkt_", rf"{_URL64}{{40,}}+"),
    _Shape("jwt", "eyJ", rf"{_URL64}{{8,}}+(?:\.{_URL64}{{8,}}+\.{_URL64}*+)?", lambda rest: "." in rest),
    _Shape("private-key", "LS0tLS1CRUdJTi", rf"{_BASE64}{{50,}}+=*+", _is_encoded_private_key),
)
_PREFIXES = [
    (prefix, shape, _pattern(prefix, shape)) for shape in _SHAPES for prefix in shape.prefixes.split()
]
_LEADS = {shape.lead: lazy(rf"(?:{shape.lead})\Z", re.ASCII) for shape in _SHAPES if shape.lead}
_LEAD_CHARACTERS_MAX = 14
_SHAPE_CHARACTERS_MIN = 18

_KEY_BLOCK = lazy(
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----((?s:(?!-----).)*+)(-----END [A-Z0-9 ]{0,60}-*+)?"
)
# The lines of a key whose end was cut off, perhaps numbered, quoted or indented.
_KEY_LINES = lazy(
    rf"(?s:.{{0,200}}?){_BASE64}{{20,}}+(?:(?s:.{{1,24}}?){_BASE64}{{40,}}+)*+=*+(?:\s++[\w+/=]++)?", re.ASCII
)
_SHORT_KEY = lazy(r"\s++[\w+/=\s]{4,}+", re.ASCII)


def find_shaped(reading: Reading) -> Iterator[Secret]:
    text = reading.text
    # Looking for each prefix is most of the detector's work, and few words are long enough to be a key.
    long_words = " ".join([word for word in text.split() if len(word) >= _SHAPE_CHARACTERS_MIN])
    for prefix, shape, pattern in _PREFIXES if long_words else ():
        if prefix in long_words:
            yield from _with_prefix(text, pattern, shape)
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)


def _with_prefix(text: str, pattern: re.Pattern[str], shape: _Shape) -> Iterator[Secret]:
    position = 0
    while found := pattern.search(text, position):
        start, position = found.span()
        opening = (
            _LEADS[shape.lead].search(text, max(0, start - _LEAD_CHARACTERS_MAX), start)
            if shape.lead
            else found
        )
        if opening and (shape.confirm is None or shape.confirm(found[1])):
            yield Secret(opening.start(), _end_without_emphasis(text, opening.start(), position), shape.kind)


def _end_without_emphasis(text: str, start: int, end: int) -> int:
    """In `_KEY_` the last underscore is Markdown's."""
    marks = next((marks for marks in ("__", "_") if text.endswith(marks, 0, start)), "")
    return end - len(marks) if text.endswith(marks, 0, end) else end


def _private_keys(text: str) -> Iterator[Secret]:
    """Code that only names the two marker lines holds no key."""
    for found in _KEY_BLOCK.finditer(text):
        lines = _KEY_LINES.match(text, *found.span(1))
        if found[2] and (lines or _SHORT_KEY.fullmatch(found[1])):
            yield Secret(*found.span(), "private-key")
        elif lines:
            yield Secret(found.start(), lines.end(), "private-key")
