"""How a bucket was reached. It is remembered with the remote, and holds no credential."""

import msgspec


class Access(msgspec.Struct, frozen=True, omit_defaults=True):
    # None for Amazon.
    endpoint: str | None = None
    region: str | None = None
    # None for the default profile.
    profile: str | None = None
    # The keys came from variables, so variables go on outranking the profile.
    keys_in_environment: bool = False
