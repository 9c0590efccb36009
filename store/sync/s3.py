"""A remote that is an S3 bucket, or a prefix in one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from memkit.store.errors import MemkitError, UsageError
from memkit.store.sync import aws
from memkit.store.sync.remote import NAMES_MAX, RemoteError

if TYPE_CHECKING:
    from obstore.store import S3Store

_ADDRESS = re.compile(r"s3://([A-Za-z0-9][A-Za-z0-9._-]{1,254})((?:/(?!\.\.?(?:/|\Z))[^/\x00-\x1f]+)*)/*")
_S3_ERROR = re.compile(r"<Code>(\w+)</Code>(?:\s*<Message>([^<]{0,200}))?")
_NO_ANSWER = re.compile(r"https?://([^/ ]+).* HTTP error: ")


class S3Remote:
    concurrency = 8

    def __init__(self, address: str) -> None:
        found = _ADDRESS.fullmatch(address)
        if found is None:
            raise UsageError(f"{address} is not an S3 address. Write it as s3://bucket/prefix.")
        self.address, self._name, self._prefix = address, found[1], found[2].strip("/")

    @cached_property
    def _bucket(self) -> "S3Store":
        try:
            from obstore.store import S3Store
        except ImportError:
            raise RemoteError(
                "S3 remotes need the obstore package. Install memkit again with its `s3` extra, "
                "or run `pip install obstore` in its environment."
            ) from None
        options = aws.store_options()
        return S3Store(
            self._name,
            prefix=self._prefix or None,
            client_options={
                "allow_http": options.get("endpoint", "").startswith("http://"),
                "connect_timeout": timedelta(seconds=5),
                "timeout": timedelta(seconds=120),
            },
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=15)},
            **options,
        )

    def names(self, folder: str) -> list[str]:
        names: list[str] = []
        with self._explained():
            for page in self._bucket.list(folder, chunk_size=1000):
                names += [item["path"].removeprefix(f"{folder}/") for item in page]
                if len(names) > NAMES_MAX:
                    return names
        return [name for name in names if "/" not in name]

    def size(self, key: str) -> int | None:
        with self._explained(), suppress(FileNotFoundError):
            return self._bucket.head(key)["size"]
        return None

    def get(self, key: str, bytes_max: int) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            reply = self._bucket.get(key)
            return bytes(reply.bytes()) if reply.meta["size"] <= bytes_max else b""
        return None

    def put(self, key: str, data: bytes) -> None:
        with self._explained():
            # The parts of an interrupted multipart upload would keep text where no erasure finds it.
            self._bucket.put(key, data, use_multipart=False)

    def delete(self, key: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._bucket.delete(key)

    def flush(self, folder: str) -> None:
        """S3 answers a put or a delete only once it is durable."""

    def search(self, prefix: str) -> None:
        """No service leaves copies in a bucket, so the daily survey is enough."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MemkitError:
            raise
        # obstore raises built-in exceptions as well as its own.
        except Exception as error:
            raise RemoteError(
                f"{self.address} cannot be used ({_cause(str(error)).rstrip('.')}). "
                "Check the network, the bucket and the AWS settings."
            ) from error


def _cause(message: str) -> str:
    if said := _S3_ERROR.search(message):
        return ": ".join(filter(None, said.groups()))
    first_line = message.partition("\n")[0]
    if silent := _NO_ANSWER.search(first_line):
        return f"no answer from {silent[1]}"
    return first_line[:400]
