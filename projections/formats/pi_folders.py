"""Where Pi and OMP keep their sessions. Both can be told in many ways, one of which they share."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from memkit.projections.formats.home import Home
from memkit.store.errors import MemkitError


class _Settings(msgspec.Struct):
    session_dir: str | None = msgspec.field(default=None, name="sessionDir")


class _SessionFolder(NamedTuple):
    folder: str = ""
    fault: str = ""


def pi_folders(home: Home) -> Iterator[str]:
    chosen = [os.path.expanduser(os.environ.get("PI_CODING_AGENT_SESSION_DIR", ""))]
    for agent in _pi_agents(home):
        yield f"{agent}/sessions"
        chosen.append(_setting(home, agent).folder)
    yield from (os.path.realpath(folder) for folder in chosen if os.path.isabs(folder))
    # Pi takes a relative folder from where it runs, and a project's own settings may name another.
    relative = [folder for folder in chosen if folder and not os.path.isabs(folder)]
    for project in home.projects:
        for name in filter(None, [*relative, _setting(home, f"{project}/.pi").folder]):
            folder = os.path.realpath(os.path.join(project, name)) if "\0" not in name else ""
            # Anyone may have written a repository's settings, so they cannot open up the whole home.
            if os.path.isdir(folder) and not Path(home.folder).is_relative_to(folder):
                yield folder


def pi_settings_faults(home: Home) -> dict[Path, str]:
    effect = "Until then, a sessionDir that it names is not archived"
    faults = {Path(agent, "settings.json"): _setting(home, agent).fault for agent in _pi_agents(home)}
    return {path: f"{fault} {effect}" for path, fault in faults.items() if fault}


def omp_agents(home: Home) -> Iterator[str]:
    """The one in use comes first. All profiles count, since another run may choose another."""
    base = os.path.normpath(os.path.join(home.folder, os.environ.get("PI_CONFIG_DIR") or ".omp"))
    chosen = [
        name for name in map(os.environ.get, ("OMP_PROFILE", "PI_PROFILE")) if name and name != "default"
    ]
    yield from (os.path.normpath(f"{base}/profiles/{profile}/agent") for profile in chosen)
    yield from filter(None, [home.chosen("PI_CODING_AGENT_DIR"), f"{base}/agent"])
    yield from (f"{profile}/agent" for profile in _folders_in(f"{base}/profiles"))
    if "XDG_DATA_HOME" in os.environ or os.path.isdir(f"{home.data}/omp"):
        yield from (f"{home.data}/omp", *_folders_in(f"{home.data}/omp/profiles"))


def _pi_agents(home: Home) -> list[str]:
    # Pi and OMP share PI_CODING_AGENT_DIR, so each keeps its default as well.
    usual = home.chosen("PI_AGENT_DIR") or f"{home.folder}/.pi/agent"
    return list(filter(None, (home.chosen("PI_CODING_AGENT_DIR"), usual)))


def _setting(home: Home, agent: str) -> _SessionFolder:
    path = Path(agent, "settings.json")
    try:
        chosen = os.path.expanduser(home.read_json(path, _Settings).session_dir or "")
        return _SessionFolder(os.path.realpath(chosen) if os.path.isabs(chosen) else chosen)
    except (FileNotFoundError, NotADirectoryError):
        return _SessionFolder()
    except OSError as error:
        return _SessionFolder(fault=f"cannot be read: {error.strerror}. Correct that.")
    except MemkitError as error:
        return _SessionFolder(fault=str(error).removeprefix(f"{path} "))
    except ValueError:
        return _SessionFolder(fault="has a sessionDir that is not a path. Correct it.")


def _folders_in(folder: str) -> list[str]:
    try:
        return sorted(entry.path for entry in os.scandir(folder) if entry.is_dir())
    except OSError:
        return []
