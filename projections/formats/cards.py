"""Cards: the small files in which some clients keep a conversation's title and folders.

Such a file may hold settings or credentials too, so it is never copied. What is archived in its place is
`{card, folders: [{cwd}], git_branch, kept}` and, if it has a title, `{card, title, by_user}`.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from memkit.projections.formats.lines import LineReader, LineState
from memkit.projections.formats.model import Entry, Found, Session
from memkit.projections.formats.texts import add_title
from memkit.projections.formats.values import OBJECT, Object, decode, digest, identifier, mapping, string
from memkit.store.errors import Unreadable

CARD_BYTES_MAX = 4 * 1024 * 1024


def card_lines(
    session: str,
    folders: Iterable[Any],
    title: Any,
    *,
    by_user: bool = False,
    git_branch: Any = None,
    kept: Object | None = None,
) -> bytes:
    """`kept` has the further fields without which the client would not resume the conversation."""
    named = [{"cwd": folder} for folder in folders if string(folder)]
    plain = {key: value for key, value in (kept or {}).items() if type(value) in (str, int, bool)}
    lines: list[Object] = [
        {"card": session, "folders": named, "git_branch": identifier(git_branch), "kept": plain}
    ]
    if string(title).strip():
        lines.append({"card": session, "title": title, "by_user": by_user})
    return b"".join(msgspec.json.encode(line) + b"\n" for line in lines)


def fields_of(archived: bytes) -> Object:
    """Both lines of an archived card, as one object."""
    lines = (mapping(decode(OBJECT, line)) for line in archived.split(b"\n"))
    return {key: value for line in lines for key, value in line.items()}


def text_of(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text. Save it as UTF-8") from None


def json_object(data: bytes) -> Object:
    if (value := decode(OBJECT, text_of(data).encode())) is None:
        raise Unreadable("is not a whole JSON object")
    return value


class CardReader(LineReader[Object, LineState]):
    links_in_record = True
    decoder = OBJECT
    state_type = LineState

    def read(self, record: Object, raw: bytes, offset: int, line: int) -> Iterable[Found]:
        if not (session := identifier(record.get("card"))):
            return ()
        entry = Entry(offset, line, raw, Session(session), "title", [], digest(raw), branch="current")
        entry.git_branch = identifier(record.get("git_branch"))
        add_title(entry.texts, "title", record.get("title"), by_user=record.get("by_user") is True)
        return (entry,) if entry.texts or entry.git_branch else ()
