"""A memkit that clients can always start: a clone may be moved, deleted or half edited."""

import compileall
import os
import re
import shutil
import sys
import sysconfig
import venv
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path

from blake3 import blake3

import memkit.projections
import memkit.store
import memkit.tools
from memkit.store.disk import TEMPORARY_PREFIX, Disk, temporary_beside
from memkit.store.errors import MemkitError
from memkit.store.store import LITTER
from memkit.tools import VERSION
from memkit.tools.clients.launcher import launcher_path, launcher_target
from memkit.tools.common.settings import xdg_dir

_PACKAGES = [Path(package.__path__[0]) for package in (memkit.store, memkit.projections, memkit.tools)]
_COPY_NAME = re.compile(rf"[0-9][^/]*-[0-9a-f]{{12}}|{re.escape(TEMPORARY_PREFIX)}[0-9a-f]{{16}}")


def copies_folder() -> Path:
    return Path.home() / ".local/lib/memkit"


def managed_command() -> Path | None:
    """This memkit's own executable, if a package manager such as pipx keeps it in a lasting place."""
    package = _PACKAGES[0]
    fleeting = (copies_folder(), xdg_dir("XDG_CACHE_HOME", ".cache"))
    if package.parent.name != "memkit" or package.parents[1].name not in ("site-packages", "dist-packages"):
        return None
    if any(package.resolve().is_relative_to(folder.resolve()) for folder in fleeting):
        return None
    for file in _own_distribution().files or []:
        if file.name == "memkit" and (executable := Path(str(file.locate())).resolve()).is_file():
            return launcher_path() if launcher_path().resolve() == executable else executable
    return None


def planned_copy() -> Path:
    if Path(sys.prefix).resolve().parent == copies_folder().resolve():
        return copies_folder() / Path(sys.prefix).name
    digest = blake3(os.fsencode(f"{sys.base_prefix} {sysconfig.get_python_version()}"))
    for source, name in _source_files():
        digest.update(os.fsencode(name) + b"\0" + source.read_bytes())
    for distribution in _dependencies():
        digest.update(f"{distribution.name}=={distribution.version}\n".encode())
    return copies_folder() / f"{VERSION}-{digest.hexdigest()[:12]}"


def make_copy(folder: Path, disk: Disk) -> bool:
    """Copy memkit and the libraries it runs with; nothing is downloaded. False if that was done before."""
    if (folder / "bin/python").exists():
        return False
    disk.make_folders(folder.parent)
    draft = temporary_beside(folder)
    try:
        venv.create(draft, symlinks=True)
        for script in (draft / "bin").glob("[aA]ctivate*"):
            script.unlink()
        _pin_python(draft / "bin")
        site = Path(sysconfig.get_path("purelib", "venv", {"base": str(draft)}))
        for source, name in _source_files():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, site / name)
            if os.path.exists(compiled := cache_from_source(source)):
                # Saves compiling it again; one that is out of date is replaced below.
                (site / name).with_name("__pycache__").mkdir(exist_ok=True)
                shutil.copy2(compiled, cache_from_source(site / name))
        compileall.compile_dir(site, ddir=folder / site.relative_to(draft), quiet=2)
        # With its requirements, the copy can be copied in turn.
        requirements = "".join(f"Requires-Dist: {line}\n" for line in _own_distribution().requires or [])
        (info := site / f"agent_memkit-{VERSION}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: agent-memkit\nVersion: {VERSION}\n{requirements}", "utf-8")
        for distribution in _dependencies():
            _copy_library(distribution, site)
        disk.flush(*(path for path in draft.rglob("*") if not path.is_symlink()))
        shutil.rmtree(folder, ignore_errors=True)
        disk.rename(draft, folder)
        disk.flush(folder.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return True


def _pin_python(folder: Path) -> None:
    """After an upgrade `python3` may be another version, which would not find the copy's libraries."""
    base = next(link.readlink() for link in folder.glob("python*") if link.readlink().is_absolute())
    versioned = base.with_name(f"python{sysconfig.get_python_version()}")
    if versioned.exists() and versioned.samefile(base):
        (folder / "python").unlink()
        (folder / "python").symlink_to(versioned)


def check_launcher() -> None:
    if os.path.lexists(launcher_path()) and launcher_target(launcher_path()) is None:
        raise MemkitError(
            f"{launcher_path()} was not made by `memkit install`, so nothing was changed. "
            "Move it away and run this again."
        )


def copies() -> list[Path]:
    return [path for path in sorted(copies_folder().glob("*")) if _COPY_NAME.fullmatch(path.name)]


def remove_copies(keep: list[Path | None]) -> None:
    for folder in copies():
        if folder not in keep:
            shutil.rmtree(folder)


def _source_files() -> Iterator[tuple[Path, Path]]:
    for top in ("__init__.py", "py.typed"):
        yield _PACKAGES[-1] / "api/top_level" / top, Path("memkit", top)
    for package in _PACKAGES:
        for file in sorted(package.rglob("*")):
            name = file.relative_to(package)
            if file.name.startswith(LITTER):
                continue
            if file.is_file() and (file.suffix in (".py", ".typed") or "data" in name.parts):
                yield file, Path("memkit", package.name, name)


def _own_distribution() -> metadata.Distribution:
    return metadata.distribution("agent-memkit")


@cache
def _dependencies() -> list[metadata.Distribution]:
    from packaging.requirements import Requirement

    found: dict[str, metadata.Distribution] = {}
    seen: set[tuple[str, str]] = set()
    waiting = [(_own_distribution(), "s3")]
    while waiting:
        distribution, extra = waiting.pop()
        for wanted in map(Requirement, distribution.requires or []):
            if wanted.marker is None or wanted.marker.evaluate({"extra": extra}):
                asked = {(wanted.name, name) for name in ("", *wanted.extras)} - seen
                seen |= asked
                with suppress(metadata.PackageNotFoundError):
                    needed = metadata.distribution(wanted.name)
                    found[needed.name] = needed
                    waiting += [(needed, name) for _, name in asked]
    return [found[name] for name in sorted(found)]


def _copy_library(distribution: metadata.Distribution, site: Path) -> None:
    if distribution.files is None:
        raise MemkitError(
            f"{distribution.name} was installed without a list of its files, so it cannot be copied. "
            "Run ./memkit install from a clone."
        )
    home = distribution.locate_file("")
    # Plain strings: there are thousands of files.
    names = [name for name in map(str, distribution.files) if not name.startswith("../")]
    for folder in {os.path.dirname(name) for name in names}:
        os.makedirs(f"{site}/{folder}", exist_ok=True)
    for name in names:
        source = f"{home}/{name}"
        if os.path.isfile(source):
            try:
                # Installers replace files and never edit them, so a hard link is as good as a copy.
                os.link(os.path.realpath(source) if os.path.islink(source) else source, f"{site}/{name}")
            except OSError:
                shutil.copy2(source, f"{site}/{name}")
