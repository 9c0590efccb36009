"""A remote that is an S3 bucket, or a prefix in one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from memkit.store.errors import MemkitError, UsageError
from memkit.store.sync.remote import NAMES_MAX, RemoteError

if TYPE_CHECKING:
    from obstore.store import S3Store

    from memkit.store.sync.aws import Account

_ADDRESS = re.compile(r"s3://([A-Za-z0-9][A-Za-z0-9._-]{1,254})((?:/(?!\.\.?(?:/|\Z))[^/\x00-\x1f]+)*)/*")
_S3_ERROR = re.compile(r"<Code>(\w+)</Code>(?:\s*<Message>([^<]{0,200}))?")
_NO_ANSWER = re.compile(r"https?://([^/ ]+).* HTTP error: ")
_WRONG_REGION = re.compile(r"redirect|region|AuthorizationHeaderMalformed|LocationConstraint", re.IGNORECASE)
_NO_LIBRARY = (
    "S3 remotes need the obstore and boto3 packages. Install memkit again with its `s3` extra, "
    "or run `pip install obstore boto3` in its environment."
)


class Access(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a bucket was reached. It is remembered with the remote, and holds no credential."""

    # None for Amazon.
    endpoint: str | None = None
    region: str | None = None
    # None for the default profile.
    profile: str | None = None
    # The keys came from variables, so variables go on outranking the profile.
    keys_in_environment: bool = False


class S3Remote:
    concurrency = 8

    def __init__(self, address: str, remembered: Access | None = None, *, is_named: bool = False) -> None:
        """`is_named` if a person has just typed the address, so that their settings count first."""
        self._remembered, self._is_named = remembered, is_named
        found = _ADDRESS.fullmatch(address)
        if found is None:
            raise UsageError(f"{address} is not an S3 address. Write it as s3://bucket/prefix.")
        self.address, self._name, self._prefix = address, found[1], found[2].strip("/")

    @property
    def access(self) -> Access:
        return self._account.access

    @cached_property
    def _account(self) -> "Account":
        try:
            from memkit.store.sync.aws import Account
        except ImportError:
            raise RemoteError(_NO_LIBRARY) from None
        with self._explained():
            return Account(self._remembered, is_named=self._is_named)

    @cached_property
    def _bucket(self) -> "S3Store":
        account = self._account
        from obstore.store import S3Store

        endpoint, region = account.access.endpoint, account.access.region or "us-east-1"
        # obstore reads the environment for itself, and only a setting that is given outranks that.
        if endpoint is None and any(name.startswith("AWS_ENDPOINT") for name in os.environ):
            endpoint = f"https://s3.{region}.amazonaws.com"
        endpoints: dict[str, Any] = dict.fromkeys(
            ("endpoint", "aws_endpoint_url_s3") if endpoint else (), endpoint
        )
        return S3Store(
            self._name,
            prefix=self._prefix or None,
            region=region,
            credential_provider=account.fetch,
            # Google Cloud Storage and Alibaba OSS lack the call that deletes several objects.
            disable_bulk_delete=True,
            client_options={
                "allow_http": (endpoint or "").startswith("http://"),
                "connect_timeout": timedelta(seconds=5),
                "timeout": timedelta(seconds=120),
            },
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=15)},
            **endpoints,
        )

    def names(self, folder: str) -> list[str]:
        """Every use begins with a listing, so this is where a wrong region shows, and is put right."""
        try:
            return self._names(folder)
        except RemoteError as error:
            if not _WRONG_REGION.search(str(error.__cause__)):
                raise
            with self._explained():
                if not self._account.find_region(self._name):
                    raise
        del self._bucket
        return self._names(folder)

    def _names(self, folder: str) -> list[str]:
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
        # obstore and botocore raise built-in exceptions as well as their own.
        except Exception as error:
            raise RemoteError(
                f"{self.address} cannot be used ({_cause(str(error)).rstrip('.')}). "
                f"Check the network, the bucket and the AWS settings.{self._what_is_remembered()}"
            ) from error

    def _what_is_remembered(self) -> str:
        if self._remembered is None or self._is_named:
            return ""
        place, profile = self._remembered.endpoint or "Amazon", self._remembered.profile or "default"
        return (
            f" It is remembered at {place}, with the profile {profile}; to change that, "
            f"run `memkit sync {self.address}` under the new settings."
        )


def _cause(message: str) -> str:
    if said := _S3_ERROR.search(message):
        return ": ".join(filter(None, said.groups()))
    first_line = message.partition("\n")[0]
    if silent := _NO_ANSWER.search(first_line):
        return f"no answer from {silent[1]}"
    return first_line[:400]
