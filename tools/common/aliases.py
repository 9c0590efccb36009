"""This machine's own names for git servers: git's `insteadOf` and ssh's `HostName`.

Both are read from their files, since a hook cannot afford a process at every prompt.
"""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from memkit.store.patterns import lazy
from memkit.tools.common.settings import xdg_dir

# git's own bound on nested includes. It also ends a file that includes itself.
_DEPTH_MAX = 10
_GIT_LINE = lazy(r'\s*(?:\[\s*([\w.-]+)\s*(?:"(.*?)")?\s*\])?\s*(?:([\w-]+)\s*=\s*((?:"[^"]*"|[^#;"])*))?')
_SSH_LINE = lazy(r"(?im)^[ \t]*(host|match|hostname|include)[ \t=]+([^#\r\n]*)")
_SSH_WORD = lazy(r'"[^"]*"|[^\s"]+')


class Rewrite(NamedTuple):
    """git puts `base` in place of `prefix` at the start of a URL."""

    prefix: str
    base: str
    # It is in a file that git includes only for some repositories.
    is_conditional: bool


class _HostName(NamedTuple):
    name: str
    # The patterns of each `Host` line that it stands under. All of those lines must match.
    conditions: tuple[list[str], ...]


def read_text(path: Path) -> str:
    """Empty for a file that is missing or unreadable."""
    try:
        return (
            path.read_bytes().decode("utf-8-sig", "surrogateescape").strip() if os.path.isfile(path) else ""
        )
    except OSError:
        return ""


def git_rewrites(repository_files: list[Path]) -> list[Rewrite]:
    """Every `insteadOf` that may hold. Only git can say which of them does."""
    return [rewrite for file in (*_git_files(), *repository_files) for rewrite in _rewrites_in(file)]


def _git_files() -> list[Path]:
    # A git from Homebrew or conda keeps its system settings below its own prefix.
    prefix = next((Path(path).parent for path in os.get_exec_path() if os.path.exists(f"{path}/git")), "/")
    system = [Path("/etc/gitconfig"), Path(prefix, "etc/gitconfig")]
    own = [xdg_dir("XDG_CONFIG_HOME", ".config") / "git/config", Path.home() / ".gitconfig"]
    chosen = (os.environ.get("GIT_CONFIG_SYSTEM"), system), (os.environ.get("GIT_CONFIG_GLOBAL"), own)
    return [file for named, usual in chosen for file in (usual if named is None else [Path(named)])]


def _rewrites_in(file: Path, is_conditional: bool = False, depth: int = 0) -> Iterator[Rewrite]:
    text = read_text(file) if depth <= _DEPTH_MAX else ""
    if "insteadof" not in text.lower() and "include" not in text.lower():
        return
    section = subsection = ""
    for line in filter(None, map(_GIT_LINE.match, text.splitlines())):
        if line[1]:
            section, subsection = line[1].lower(), line[2] or ""
        key, value = (line[3] or "").lower(), (line[4] or "").strip().replace('"', "")
        if (section, key) == ("url", "insteadof"):
            yield Rewrite(value, subsection, is_conditional)
        elif section in ("include", "includeif") and key == "path":
            included = file.parent / os.path.expanduser(value)
            yield from _rewrites_in(included, is_conditional or section == "includeif", depth + 1)


class SshHosts:
    """`ssh -G` would be exact, but it runs whatever commands the settings name under `Match exec`."""

    def __init__(self) -> None:
        files = (Path.home() / ".ssh/config", Path("/etc/ssh/ssh_config"))
        self._settings = [setting for file in files for setting in _host_names_in(file, file.parent)]

    def real_name(self, host: str) -> str:
        for setting in self._settings:
            if all(_matches(host, patterns) for patterns in setting.conditions):
                return setting.name.replace("%h", host)
        return host

    def aliases(self, hosts: set[str]) -> Iterator[tuple[str, str]]:
        """Each name that is spelled out for one of these hosts, and that host."""
        for setting in self._settings:
            for alias in setting.conditions[-1] if setting.conditions else ():
                host = setting.name.replace("%h", alias)
                if host in hosts and not set(alias) & set("*?!") and self.real_name(alias) == host:
                    yield alias, host


def _host_names_in(
    file: Path, folder: Path, outer: tuple[list[str], ...] = (), depth: int = 0
) -> Iterator[_HostName]:
    conditions = outer
    for keyword, rest in _SSH_LINE.findall(read_text(file) if depth <= _DEPTH_MAX else ""):
        words = [word.strip('"') for word in _SSH_WORD.findall(rest)]
        match keyword.lower(), [word.lower() for word in words]:
            case "host", patterns:
                conditions = (*outer, patterns)
            case "match", ["host" | "originalhost", patterns]:
                conditions = (*outer, patterns.split(","))
            case "match", criteria:
                # Any other criterion depends on the moment, which a project's identity must not.
                conditions = outer if criteria == ["all"] else (*outer, [])
            case "hostname", [name, *_]:
                yield _HostName(name, conditions)
            case "include", _:
                from glob import glob

                for word in words:
                    for included in sorted(glob(os.path.expanduser(word), root_dir=folder)):
                        yield from _host_names_in(folder / included, folder, conditions, depth + 1)


def _matches(host: str, patterns: list[str]) -> bool:
    found = [pattern for pattern in patterns if _fits(host, pattern.removeprefix("!"))]
    return bool(found) and not any(pattern.startswith("!") for pattern in found)


def _fits(host: str, pattern: str) -> bool:
    # Most are plain names, and compiling each of them would slow every hook.
    return fnmatchcase(host, pattern) if "*" in pattern or "?" in pattern else host == pattern
