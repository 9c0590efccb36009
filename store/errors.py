"""Every failure that memkit explains. A message names the cause and the way out.

MemkitError
  UsageError        the call was wrong, or needs a confirmation
    InvalidScope    a search names a project or conversation that cannot be meant
  Refusal           has a `code` that a contract names, and `advice`
  StoreUnavailable  the store cannot be opened or written
  Busy              another process holds a lock that the caller chose not to wait for
  Damaged           stored bytes are missing or fail their hash
    Erased          on purpose
    Oversized       a remote's object is over the limit
    OtherSpace      a remote's segment belongs to another project
  Unusable          a cache must be rebuilt
    Late            a record arrived behind others that were built on its absence
  Unreadable        a transcript cannot be read
    Gone            it has vanished
  Unresolved        a locator leads to no text
  RemoteError       a remote cannot be reached, read or written
    OtherKey        its key is not this machine's
  WrongPassphrase   it opens no key of a sealed remote
  NewerSegment      a newer memkit wrote to the remote
  LedgerLost        sync's cache must be rebuilt
  BadReply          a team server's answer is unusable
"""

import errno
from typing import Literal


class MemkitError(Exception):
    exit_code = 1


class UsageError(MemkitError):
    exit_code = 2


class Refusal(MemkitError):
    def __init__(self, code: str, advice: str) -> None:
        super().__init__(f"{code}: {advice}")
        self.code, self.advice = code, advice


class StoreUnavailable(MemkitError):
    pass


class Busy(MemkitError):
    pass


class Damaged(MemkitError):
    pass


_ADVICE = {
    errno.ENOSPC: "Free some disk space and try again.",
    errno.EDQUOT: "Free some disk space and try again.",
    errno.EROFS: "It is read-only; copy the store to a writable place to change it.",
    errno.EACCES: "Check its owner and permissions.",
    errno.EPERM: "Check its owner and permissions.",
    errno.EMFILE: "Raise the limit (ulimit -n) and try again.",
    errno.ENFILE: "Close some programs and try again.",
    errno.EIO: "Check the disk, then run `memkit fsck`.",
}


def explain(error: BaseException) -> str:
    """Word an error, memkit's or the operating system's, for a person."""
    if not isinstance(error, OSError):
        return str(error)
    place = f": {error.filename}" if error.filename else ""
    return f"{error.strerror or error}{place}. {_ADVICE.get(error.errno or 0, '')}".rstrip()


# `access` may pass without the file changing, so such a file is tried again.
# `foreign`: it is another client's transcript.
Fault = Literal["access", "content", "limit", "foreign"]


class Unreadable(MemkitError):
    """The file is damaged, closed to us or past a limit. The message follows its name."""

    def __init__(self, message: str, fault: Fault = "content") -> None:
        super().__init__(message)
        self.fault: Fault = fault
