"""The AWS settings, as botocore reads them. Import it only for an S3 remote: it needs the `s3` extra."""

import configparser
import os
import re
import subprocess
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import botocore.configloader
import botocore.session
from botocore.config import Config
from botocore.configprovider import ConfiguredEndpointProvider, ConstantProvider
from botocore.credentials import ProcessProvider
from botocore.exceptions import BotoCoreError, ClientError
from msgspec.structs import replace
from obstore.auth.boto3 import Boto3CredentialProvider

from memkit.store.sync.remote import RemoteError
from memkit.store.sync.s3 import Access

if TYPE_CHECKING:
    from obstore.store import S3Credential

INSTANCE_ROLE = "MEMKIT_S3_INSTANCE_ROLE"
_PROCESS_WAIT_S = 60
# botocore renews credentials at least ten minutes before they expire, so obstore must ask again sooner.
_CREDENTIALS_KEPT = timedelta(minutes=9)


class _SettingsParser(configparser.RawConfigParser):
    def read(self, filenames: Any, encoding: str | None = "utf-8-sig") -> Any:
        return super().read(filenames, encoding)


# botocore refuses a file with a byte-order mark or a repeated section, and offers no option to accept one.
botocore.configloader.configparser = SimpleNamespace(
    RawConfigParser=partial(_SettingsParser, strict=False), Error=configparser.Error
)


class _BoundedProcess(subprocess.Popen[bytes]):
    """A `credential_process` that waits for a person must not hold up every later sync."""

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[bytes, bytes]:
        try:
            return super().communicate(input, timeout or _PROCESS_WAIT_S)
        finally:
            self.kill()


class Account:
    """What is remembered outranks the environment, unless a person has just named the remote again."""

    def __init__(self, remembered: Access | None, *, is_named: bool) -> None:
        is_fixed, known = remembered is not None and not is_named, remembered or Access()
        profile = _first("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
        if is_fixed:
            profile = known.profile or (profile if known.keys_in_environment else None)
        profile = profile or known.profile
        self._session = _session(profile, prefers_environment=not is_fixed or known.keys_in_environment)
        endpoint = known.endpoint if is_fixed else _configured_endpoint(self._session) or known.endpoint
        region = known.region if endpoint == known.endpoint else None
        region = region or _first("AWS_REGION") or self._session.get_config_variable("region") or None
        _require_plain(endpoint=endpoint, region=region)
        if endpoint and not _is_url(endpoint):
            raise RemoteError("the S3 endpoint in the AWS settings is not an http:// or https:// address.")
        is_from_environment = self._find_credentials() == "env"
        self._provider = Boto3CredentialProvider(self._session, ttl=_CREDENTIALS_KEPT)
        # Fetched now, so that a fault is reported in memkit's words and not in obstore's.
        self.fetch()
        reached = Access(endpoint, region, profile, is_from_environment)
        self.access = replace(known, region=region) if is_fixed else reached

    def fetch(self) -> "S3Credential":
        found = self._provider()
        _require_plain(
            AWS_ACCESS_KEY_ID=found["access_key_id"],
            AWS_SECRET_ACCESS_KEY=found["secret_access_key"],
            AWS_SESSION_TOKEN=found.get("token"),
        )
        return found

    def find_region(self, bucket: str) -> bool:
        """Ask where the bucket is, and say whether that is elsewhere than was thought."""
        tried = self.access.region or "us-east-1"
        config = Config(
            connect_timeout=5,
            read_timeout=15,
            retries={"total_max_attempts": 1},
            ignore_configured_endpoint_urls=True,
            s3={"addressing_style": "path"},
        )
        try:
            client = self._session.create_client(
                "s3", tried, endpoint_url=self.access.endpoint, config=config
            )
            reply = client.head_bucket(Bucket=bucket)
        except ClientError as refusal:
            # A refusal names the region too.
            reply = refusal.response
        except BotoCoreError:
            return False
        region = reply.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("x-amz-bucket-region", tried)
        if region == tried or not re.fullmatch(r"[A-Za-z0-9-]{1,63}", region):
            return False
        self.access = replace(self.access, region=region)
        return True

    def _find_credentials(self) -> str:
        """Returns botocore's name for where they come from."""
        credentials = self._session.get_credentials()
        if credentials is None:
            raise RemoteError(
                "no S3 credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set up "
                f"an AWS profile. On a cloud machine with a role, set {INSTANCE_ROLE}=1."
            )
        if credentials.method == "assume-role" and "mfa_serial" in self._session.get_scoped_config():
            raise RemoteError(
                "the AWS profile asks for an MFA code, which sync cannot. Use a credential_process."
            )
        return str(credentials.method)


def _session(profile: str | None, *, prefers_environment: bool) -> Any:
    session = botocore.session.Session()
    # Not `Session(profile=…)`, which would also switch off the credentials that variables give.
    session.get_component("config_store").set_config_provider("profile", ConstantProvider(profile))
    if os.environ.get(INSTANCE_ROLE) != "1":
        # A profile can lead to the metadata address too, by `credential_source` or `defaults_mode`.
        # Every way there shares this number.
        session.set_config_variable("metadata_service_num_attempts", 0)
    chain = session.get_component("credential_provider")
    popen = partial(_BoundedProcess, stdin=subprocess.DEVNULL)
    chain.remove("custom-process")
    chain.insert_before(
        "config-file", ProcessProvider(profile or "default", lambda: session.full_config, popen)
    )
    if not prefers_environment:
        from_variables = chain.get_provider("env")
        chain.remove("env")
        chain.insert_after("config-file", from_variables)
    return session


def _configured_endpoint(session: Any) -> str | None:
    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    in_files = ConfiguredEndpointProvider(session.full_config, session.get_scoped_config(), "s3")
    return _first("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT") or in_files.provide()


def _require_plain(**settings: str | None) -> None:
    for name, value in settings.items():
        # obstore panics on what cannot go in a header or an address.
        if not re.fullmatch(r"[!-~]*", value or ""):
            raise RemoteError(f"the AWS setting {name} holds a space, a line break or another odd character.")


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _first(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)
