from pathlib import Path

import click

from memkit.store.errors import UsageError
from memkit.tools.common.text import count, printable, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import answer, json_option, note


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
    from memkit.tools.admin.backup import BackupRequest, adopt_backup, back_up, merge_backup, verify_backup

    if verify_only + restore + adopt > 1:
        raise UsageError("give only one of --verify-only, --restore and --adopt.")
    request = BackupRequest(folder)
    folder = request.folder
    if verify_only:
        verified = verify_backup(request)
        answer(
            verified, as_json, f"{verified.folder} is exactly as it was backed up at {verified.created_at}."
        )
    elif adopt:
        said = f"{folder} is now a store: it can be written, and captures like any other."
        answer(adopt_backup(request), as_json, said)
    elif restore:
        merged = merge_backup(invocation.store, request, invocation.progress)
        erasures = f", {count(merged.erasures_added, 'erasure')} among them" if merged.erasures_added else ""
        added = f"{count(merged.records_added, 'record')}{erasures}"
        answer(
            merged, as_json, f"Restored {added} from {folder}; {merged.already_present:,} already present."
        )
        for warning in () if as_json else merged.warnings:
            note(printable(warning))
        if not merged.is_whole:
            raise SystemExit(1)
    else:
        receipt = back_up(invocation.store, request, invocation.progress)
        copied = (
            f"{count(receipt.records, 'record')} ({count(receipt.events, 'event')}, {size(receipt.bytes)})"
        )
        proof = "The copy was opened on its own and passed every check."
        answer(receipt, as_json, f"Backed up {copied} to {folder}.", proof)
