import os
import sys
from pathlib import Path

import click

from memkit.store.errors import UsageError
from memkit.store.store import Store
from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.meter import meter
from memkit.tools.faces.cli.output import json_option, note, print_json


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--verify-only", is_flag=True, help="Recheck the backup in DIR (or its manifest.json).")
@click.option("--restore", is_flag=True, help="Merge the backup in DIR into the store. DIR is only read.")
@click.option("--adopt", is_flag=True, help="Make DIR a store that `memkit --store DIR` may write to.")
@json_option
@click.pass_obj
def command(
    invocation: Invocation, folder: Path, verify_only: bool, restore: bool, adopt: bool, as_json: bool
) -> None:
    """Copy the store to a new folder and prove the copy, or restore one.

    Others may write meanwhile. `memkit --store DIR recall` searches a backup, and leaves it as it is.

    \b
    Examples:
      memkit backup ~/backups/memkit-2026-03-14
      memkit backup --verify-only ~/backups/memkit-2026-03-14
      memkit backup --restore ~/backups/memkit-2026-03-14
    """
    if verify_only + restore + adopt > 1:
        raise UsageError("give only one of --verify-only, --restore and --adopt.")
    folder = Path(os.path.abspath(os.path.expanduser(folder)))
    if restore:
        _restore(invocation.store, folder, as_json)
        return
    result, summary = (
        _verify(folder) if verify_only else _adopt(folder) if adopt else _back_up(invocation.store, folder)
    )
    if as_json:
        print_json(result)
    else:
        click.echo(printable(summary))


def _back_up(store: Store, folder: Path) -> tuple[object, str]:
    from memkit.store.backup import back_up

    receipt = back_up(store, folder, note if sys.stderr.isatty() else lambda _: None)
    return receipt, (
        f"Backed up {count(receipt.records, 'record')} ({count(receipt.events, 'event')}, "
        f"{size(receipt.bytes)}) to {folder}.\nThe copy was opened on its own and passed every check."
    )


def _verify(folder: Path) -> tuple[object, str]:
    from memkit.store.adoption import MANIFEST
    from memkit.store.disk import Disk
    from memkit.store.manifest import read_manifest, verify

    disk, path = Disk(), folder if folder.is_file() else folder / MANIFEST
    manifest = read_manifest(disk, path)
    verify(disk, path.parent, manifest)
    result = {"status": "confirmed", "manifest_verified": True}
    return result, f"{path.parent} is exactly as it was backed up at {manifest.created_at}."


def _adopt(folder: Path) -> tuple[object, str]:
    if not (backup := Store(folder)).exists():
        raise UsageError(f"there is no backup at {folder}.")
    backup.adopt()
    return {"status": "adopted"}, f"{folder} is now a store: it can be written, and captures like any other."


def _restore(store: Store, folder: Path, as_json: bool) -> None:
    from memkit.tools.admin.merge import merge_backup

    with meter() as progress:
        merged = merge_backup(store, Store(folder), progress)
    if as_json:
        print_json(merged)
    else:
        erasures = f", {count(merged.erasures_added, 'erasure')} among them" if merged.erasures_added else ""
        added = f"{count(merged.records_added, 'record')}{erasures}"
        click.echo(printable(f"Restored {added} from {folder}; {merged.already_present:,} already present."))
        for warning in merged.warnings:
            note(printable(warning))
    if not merged.is_whole:
        raise SystemExit(1)
