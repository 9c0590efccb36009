"""Reading a document from a file, and checking that it may be shared."""

import hashlib
import os
import stat
from pathlib import Path

import msgspec

from memkit.store.blobs import hash_of
from memkit.store.document import CONTENT_BYTES_MAX, Item
from memkit.store.erasure.masking import mask_holders
from memkit.store.errors import MemkitError, Refusal
from memkit.store.space import Space
from memkit.tools.common.settings import decode_saved_text
from memkit.tools.team.checks import shareable


def read_text(path: Path, bytes_max: int = CONTENT_BYTES_MAX) -> str:
    """A regular file's text, with LF line ends and no byte-order mark."""
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            raise Refusal(
                "REFUSED_SOURCE",
                f"{path} is a symlink or a folder, not a regular file. Name the file itself.",
            )
        with open(path, "rb") as file:
            data = file.read(bytes_max + 1)
    except OSError as error:
        raise Refusal("REFUSED_SOURCE", f"{path} cannot be read: {error.strerror}.") from None
    try:
        text = decode_saved_text(data, path) if len(data) <= bytes_max else None
    except MemkitError as error:
        raise Refusal("REFUSED_SOURCE", str(error)) from None
    if text is None or len(text.encode()) > bytes_max:
        raise Refusal("SOURCE_TOO_LARGE", f"{path} is over {bytes_max:,} bytes. Split it.")
    if "\0" in text:
        raise Refusal("REFUSED_SOURCE", f"{path} is not text: it holds NUL bytes. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def sha256_of(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def check_shareable(item: Item, content: str) -> None:
    shareable(content, f"The document {item.id}")
    shareable(msgspec.json.encode(item).decode(), f"The title or another field of {item.id}")


def check_not_erased(space: Space, item: Item, content: str) -> None:
    """Such a version would be acknowledged, and then read back as filler."""
    if is_erased_text(space, hash_of(content.encode())):
        raise Refusal(
            "REFUSED_SOURCE", f"This exact text of {item.id} was erased, and stays so. Change the text."
        )
    if as_stored(space, item).id != item.id:
        raise Refusal(
            "INVALID_DOCUMENT", "This id holds text that was erased, and stays so. Give another id."
        )


def is_erased_text(space: Space, name: str) -> bool:
    """Whether a blob of this name would hold anything that has been erased."""
    erasures = space.erasures()
    return erasures.touches(erasures.original_of(name))


def as_stored(space: Space, item: Item) -> Item:
    """An item as it will read back: a field that held erased text before is masked again."""
    return msgspec.json.decode(mask_holders(space.erasures().marks, msgspec.json.encode(item)), type=Item)
