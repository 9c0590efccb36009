"""Which git repository a folder belongs to. Read from its files where possible: hooks cannot afford git."""

import os
import re
from functools import cache, cached_property
from pathlib import Path

from memkit.projections.identity import (
    ORIGIN,
    host_of,
    identity_as_written,
    is_folder,
    is_on_public_host,
    is_ssh,
    normalise_url,
    spellings,
)
from memkit.store.patterns import lazy
from memkit.store.record import Actor
from memkit.tools.common.aliases import Rewrite, SshHosts, git_rewrites, read_text

_ORIGIN_URL = lazy(
    r'^\s*\[\s*(?i:remote)\s+"origin"\s*\][^\[]*?^\s*(?i:url)\s*=\s*"?([^\r\n"]+)', re.MULTILINE
)
# A host that means something only from here: an IP address, or a name without a domain.
_LOCAL_HOST = lazy(r"[0-9.]+|\[.*\]|[^.]+")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# What HEAD holds when the real one is in a reftable.
_NOT_A_BRANCH = "ref: refs/heads/.invalid"


class Repository:
    def __init__(self, worktree: Path, git_dir: Path) -> None:
        self._git_dir, self._common = git_dir, _common_dir(git_dir)
        self.worktree = worktree
        # The main working tree, also when the folder is in a linked one.
        is_main = self._common == git_dir
        self.folder = (
            self._common.parent if self._common.name == ".git" else worktree if is_main else self._common
        )
        self._url = _origin_url(worktree, self._common)

    @cached_property
    def identity(self) -> str | None:
        """What the store keeps: `origin:HOST/PATH` as this clone spells it, else `commit:ROOT`.

        None before the first commit. To tell whether a stored one means this repository, use `identities`.
        """
        if isinstance(self._url, str):
            return ORIGIN + normalise_url(self._url)
        roots = git(self._url, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
        return f"commit:{roots.split()[-1]}" if roots else None

    @cached_property
    def identities(self) -> tuple[str, ...]:
        """Every identity that it answers to: the canonical one, then those that its clones may have."""
        own = (self.identity,) if self.identity else ()
        if not isinstance(self._url, str):
            return own
        if self._url.startswith("file:///"):
            # It is the same project as the folder that it was cloned from, while that is there.
            source = Path(self._url.removeprefix("file://").rstrip("/").removesuffix("/.git"))
            upstream = Repository(source, git_dir) if (git_dir := _git_dir(source)) else None
            if upstream is None or str(upstream._url).startswith("file:"):
                return own
            return (*upstream.identities, *own)
        settings = [self._common / "config", self._git_dir / "config.worktree"]
        return _identities(self._url, self.worktree, git_rewrites(settings))

    def linked_worktrees(self) -> list[Path]:
        """Also those that were deleted, until git prunes them."""
        pointers = self._common.glob("worktrees/*/gitdir")
        return [Path(os.path.normpath(p.parent / text)).parent for p in pointers if (text := read_text(p))]

    @cached_property
    def branch(self) -> str | None:
        head = read_text(self._git_dir / "HEAD")
        if head == _NOT_A_BRANCH:
            head = f"ref: {git(self.worktree, 'symbolic-ref', '--quiet', 'HEAD')}"
        is_branch = head.startswith("ref: refs/heads/") and head != _NOT_A_BRANCH
        return head.removeprefix("ref: refs/heads/") if is_branch else None


def find_repository(folder: Path) -> Repository | None:
    """Also works for a folder that is gone, while a parent of it is still in the repository."""
    for worktree in (folder, *folder.parents):
        if git_dir := _git_dir(worktree):
            return Repository(worktree, git_dir)
    return None


def identity_of_url(url: str) -> str | None:
    """The canonical identity of a remote that is known without its clone. None for a folder."""
    if identity_as_written(url) is None:
        return None
    return _identities(url.strip(), Path("/"), git_rewrites([]))[0]


def git(folder: Path, *arguments: str, timeout_s: float = 20) -> str | None:
    """What a read-only git command prints, or None if it fails or git is missing."""
    import subprocess

    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            # A partial clone would otherwise ask its remote for an object that it lacks.
            env=os.environ | {"GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout_s,
        )
    except (OSError, UnicodeError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None


def login() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def local_actor(
    client: str | None = None, conversation: str | None = None, folder: Path | None = None
) -> Actor:
    return Actor(_person(str(folder or os.getcwd())), client, conversation)


@cache
def _person(folder: str) -> str:
    return git(Path(folder), "config", "user.name") or login()


def _git_dir(worktree: Path) -> Path | None:
    marker = worktree / ".git"
    pointer = read_text(marker)
    git_dir = worktree / pointer.removeprefix("gitdir: ") if pointer.startswith("gitdir: ") else marker
    return Path(os.path.normpath(git_dir)) if os.path.isfile(git_dir / "HEAD") else None


def _common_dir(git_dir: Path) -> Path:
    return Path(os.path.normpath(git_dir / read_text(git_dir / "commondir")))


def _origin_url(worktree: Path, common: Path, hops_left: int = 4) -> str | Path:
    """The origin's URL, or without one the working tree whose root commit names the project."""
    if found := _ORIGIN_URL.search(read_text(common / "config")):
        if not is_folder(found[1]):
            return found[1].strip()
        # A clone of a local folder is the same project as that folder.
        upstream = _git_dir(Path(os.path.normpath(worktree / normalise_url(found[1]))))
        if upstream and hops_left:
            return _origin_url(upstream.parent, upstream, hops_left - 1)
    return worktree


def _identities(url: str, folder: Path, rewrites: list[Rewrite]) -> tuple[str, ...]:
    ssh_hosts, written = SshHosts(), ORIGIN + normalise_url(url)
    # A public host's name is no alias, even if this machine reaches it through a mirror.
    reached = written if is_on_public_host(written) else _reached(url, folder, rewrites, ssh_hosts)
    # Nor is a server's proper name, if this machine reaches it by its address or through a tunnel.
    is_detour = host_of(reached) in _LOOPBACK or (
        _LOCAL_HOST.fullmatch(host_of(reached)) and not _LOCAL_HOST.fullmatch(host_of(written))
    )
    known = [*spellings(written if is_detour else reached), written]
    return tuple(dict.fromkeys([*known, *_aliased(known, rewrites, ssh_hosts)]))


def _reached(url: str, folder: Path, rewrites: list[Rewrite], ssh_hosts: SshHosts) -> str:
    """The identity of the address that git would connect to."""
    if any(url.startswith(rewrite.prefix) for rewrite in rewrites):
        # This only prints the URL.
        rewritten = git(folder, "ls-remote", "--get-url", "--", url)
        url = rewritten if rewritten and not is_folder(rewritten) else url
    host, slash, path = normalise_url(url).partition("/")
    if is_ssh(url):
        host = ssh_hosts.real_name(host)
    return f"{ORIGIN}{host}{slash}{path}"


def _aliased(identities: list[str], rewrites: list[Rewrite], ssh_hosts: SshHosts) -> list[str]:
    """The identities of other clones on this machine, which name the same repository by an alias."""
    found = [
        identity.replace(ORIGIN + host, ORIGIN + alias, 1)
        for alias, host in ssh_hosts.aliases(set(map(host_of, identities)) - set(_LOOPBACK))
        for identity in identities
        if host_of(identity) == host
    ]
    for identity in [*identities, *found]:
        for prefix, base, is_conditional in rewrites:
            # The `x` keeps a slash at the end of `base` from being stripped.
            start = ORIGIN + normalise_url(f"{base}x").removesuffix("x")
            if not is_conditional and identity.startswith(start):
                found.append(ORIGIN + normalise_url(prefix + identity.removeprefix(start)))
    return [identity for identity in found if not is_on_public_host(identity)]
