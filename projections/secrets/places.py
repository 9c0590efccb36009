"""Secrets that have no name, and are known by where they stand: in a URL, a header or a command."""

import re
from collections.abc import Iterator

from memkit.projections.secrets.judging import Tie, is_run_together, is_secret, is_stand_in
from memkit.projections.secrets.names import Claim
from memkit.projections.secrets.reading import Reading, Secret
from memkit.projections.secrets.values import read_value
from memkit.projections.secrets.wording import is_password_like, is_random
from memkit.store.patterns import lazy

# A password that was pasted into a URL unencoded may hold anything but a space. The last `@` ends it.
_URL_PASSWORD = lazy(r"""://[^\s/:"'\\]{0,128}+:((?:(?!://)[^\s"]){1,256})@(?=[\w\[$<{/-])""")
_PORT_AND_PATH = lazy(r"\d+[/?#,;&)']")
_HOST_AND_PATH = lazy(r"@[a-z0-9][a-z0-9.-]+(?::\w+)?[/?,')]")
_URL_TOKEN = lazy(r"://([\w-]{20,256}+):?(?:x-oauth-basic)?@")
# Go's MySQL driver and Oracle's have no `://`.
_DRIVER_PASSWORD = lazy(r"""\w:([^\s"'`]{1,128})\Z""")
_COMMON_PASSWORDS = ("pass", "password", "passwd", "pwd", "pw", "secret", "token", "key")

_BEARER = lazy(r"bearer(?:\s++|%20)([a-z0-9._~+/|-]{11,}[a-z0-9_~+/-]=*+)")
_AUTHORIZATION = lazy(
    r"""authorization[\\"'`*\]:=>, ]{1,12}+(?!aws4|digest)[a-z-]{3,16} """
    r"""([a-z0-9._~+/:-]{7,}[a-z0-9_~+/-]=*+)"""
)
_COOKIES = lazy(
    r"""cookie(?:s?[\\"'`*\]]{0,9} ?[:=]|(?<=--cookie)|(?<=document.cookie) =)"""
    r"""[ \\"'`*]{0,12}+"""
)
_COOKIE = lazy(r"""([\w.$-]{1,80}+)=(?:\\*+")?([^\s;"'`\\]*+)(?:\\*+"(?=;))?(?:; ?)?""")
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")
_COOKIE_JAR = lazy(r"\t(?:TRUE|FALSE)\t\d++\t[^\t\n]{1,80}+\t([^\s\"]++)")

_ARGUMENTS = r"(?:[^\n|;]|\\\r?\n){0,400}?"
_USER = r"""(?:\\*+["'])?[^\s:"']{0,128}+:"""
# The word that must be in the text, and what leads up to the password.
_COMMANDS = [
    (word, lazy(re.escape(word) + lead))
    for word, lead in {
        "curl": rf"\b{_ARGUMENTS}\s(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_USER}",
        "mysql": rf"\w{{0,8}}(?= ){_ARGUMENTS} -p(?=\S)",
        "mariadb": rf"(?= ){_ARGUMENTS} -p(?=\S)",
        "mongo": rf"\w{{0,8}}(?= ){_ARGUMENTS} -p ",
        "sshpass": r" -p ?",
        " login": rf"(?= ){_ARGUMENTS} -p ",
        "sqlcmd": rf"{_ARGUMENTS} -P ?",
        "redis-cli": rf"{_ARGUMENTS} -a ",
        " pass:": r"(?:(?<=in .{5})|(?<=out .{5})|(?<=-pass .{5}))",
        "IDENTIFIED ": r"(?:WITH \w{1,40} )?BY ",
        "identified ": r"""(?:with \w{1,40} )?by (?=\\*+')""",
        "echo ": r"(?:-n )?(?=\S{4,200}+ ?\|[^\n]{0,200}?(?:--password-stdin|--with-token|sudo -S))",
        "auth=(": r"""\\*+["'][^\n,]{1,80}+, ?""",
        "BasicAuth(": r"""\\*+["'][^\n,]{1,80}+, ?(?=\\*+["'])""",
    }.items()
]
_CURL_TOKEN = lazy(rf"""curl\b{_ARGUMENTS}\s(?:-u|--user) [\\"']{{0,9}}+([\w.-]{{16,256}}+):""")
_PIN = lazy(r"""PIN(?<![A-Za-z]PIN)(?: code)?[\\"'*]{0,9}(?: is| ?[:=])[ \\"'`*]{0,9}(\d{4,8})\b""")
_CURL_COOKIES = lazy(rf"""curl\b{_ARGUMENTS}\s-b [\\"']{{0,9}}+""")


def find_placed(reading: Reading) -> Iterator[Secret]:
    text, lowered = reading.text, reading.lowered
    if "@" in text:
        yield from _in_addresses(text)
    for word, pattern in (("bearer", _BEARER), ("authorization", _AUTHORIZATION)):
        for found in pattern.finditer(lowered) if word in lowered else ():
            if _is_issued(text[found.start(1) : found.end(1)]):
                yield Secret(*found.span(1), "authorization")
    if "cookie" in lowered:
        yield from _cookies(text, _COOKIES.finditer(lowered))
    if "curl" in text:
        yield from _cookies(text, _CURL_COOKIES.finditer(text))
        yield from _issued(_CURL_TOKEN, text, "credential")
    if "E\t" in text:
        yield from _issued(_COOKIE_JAR, text, "cookie")
    if "PIN" in text:
        yield from (Secret(*found.span(1), "password") for found in _PIN.finditer(text))
    for word, pattern in _COMMANDS:
        if word in text:
            yield from _in_commands(reading, pattern)


def _issued(pattern: re.Pattern[str], text: str, kind: str) -> Iterator[Secret]:
    return (Secret(*found.span(1), kind) for found in pattern.finditer(text) if _is_issued(found[1]))


def _is_issued(value: str) -> bool:
    return (
        is_random(value) or is_run_together(value) or (is_password_like(value) and len(value) >= 12)
    ) and not is_stand_in(value)


def _in_addresses(text: str) -> Iterator[Secret]:
    if "://" in text:
        for found in _URL_PASSWORD.finditer(text):
            start, password = found.start(1), _before_host(found[1])
            if not _PORT_AND_PATH.match(password) and _is_url_password(password):
                yield Secret(start, start + len(password), "url-password")
        yield from _issued(_URL_TOKEN, text, "url-password")
    at = text.find("@tcp(")
    while at >= 0:
        if (driver := _DRIVER_PASSWORD.search(text, max(0, at - 130), at)) and _is_url_password(driver[1]):
            yield Secret(*driver.span(1), "url-password")
        at = text.find("@tcp(", at + 1)


def _before_host(password: str) -> str:
    """The password without a host and path that a later `@` pulled in, as in `app:x@db/shop?by=a@b`."""
    host = _HOST_AND_PATH.search(password)
    return password[: host.start()] if host else password


def _is_url_password(password: str) -> bool:
    return password.lower() not in _COMMON_PASSWORDS and not is_stand_in(password)


def _cookies(text: str, headers: Iterator[re.Match[str]]) -> Iterator[Secret]:
    position = 0
    for header in headers:
        if header.end() < position:
            continue
        position = header.end()
        while cookie := _COOKIE.match(text, position):
            position = cookie.end()
            if cookie[1].lower() not in _COOKIE_ATTRIBUTES and len(cookie[2]) >= 8 and _is_issued(cookie[2]):
                yield Secret(*cookie.span(2), "cookie")


def _in_commands(reading: Reading, pattern: re.Pattern[str]) -> Iterator[Secret]:
    position = 0
    while found := pattern.search(reading.text, position):
        value = read_value(reading, found.end(), found.start())
        position = value.end if value else found.end()
        if value and not value.text.startswith("-") and is_secret(value, Claim.CHOSEN, Tie.LITERAL):
            yield Secret(value.start, value.end, "password")
