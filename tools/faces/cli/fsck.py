from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memkit.tools.common.text import count, one_line, printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, print_json

if TYPE_CHECKING:
    from memkit.tools.admin.fsck import Checkup, Problem

_SHOWN_MAX = 50


@click.command()
@click.option("--repair", is_flag=True, help="Heal from live transcripts, remotes and any --from.")
@click.option(
    "--from", "places", metavar="PLACE", multiple=True, help="A backup or a sync remote to repair from."
)
@json_option
@click.pass_obj
def command(invocation: Invocation, repair: bool, places: tuple[str, ...], as_json: bool) -> None:
    """Check every record and blob, and heal damage.

    Exits 1 if anything is damaged. A repair discards nothing, and never brings back erased text.

    \b
    Examples:
      memkit fsck
      memkit fsck --repair --from /mnt/backup/memkit
    """
    from memkit.tools.admin.fsck import FsckRequest, check_store

    if places and not repair:
        raise click.UsageError("--from needs --repair.")
    checkup = check_store(invocation.store, FsckRequest(repair, places), invocation.progress)
    if as_json:
        print_json(checkup)
    else:
        click.echo("\n".join(_lines(checkup)))
    if not checkup.ok:
        raise SystemExit(1)


def _lines(checkup: "Checkup") -> Iterator[str]:
    if healed := checkup.healed:
        records, blobs = count(healed.records, "record"), count(healed.blobs, "blob")
        yield f"Restored {records}, {blobs} and {count(healed.other_files, 'other file')}."
        if healed.documents:
            yield f"Wrote the current version of {count(healed.documents, 'document')} again."
    for label, problems in ((click.style("damage", fg="red"), checkup.damage), ("note", checkup.notes)):
        for problem in problems[:_SHOWN_MAX]:
            yield f"{label}: {printable(problem.path)} {printable(problem.message)}."
            yield from _touched(problem)
        if len(problems) > _SHOWN_MAX:
            yield f"{label}: {len(problems) - _SHOWN_MAX:,} more, which --json lists."
    verdict = "no damage" if checkup.ok else f"{count(len(checkup.damage), 'fault')}; the rest is sound"
    records, blobs = count(checkup.records, "record"), count(checkup.blobs, "blob")
    yield f"Checked {records} and {blobs} in {count(checkup.spaces, 'space')}: {verdict}."
    yield from checkup.advice


def _touched(problem: "Problem") -> Iterator[str]:
    for touched in problem.touches:
        ref = touched.ref if len(touched.ref) < 64 else touched.ref[:12]
        yield f"  touches {touched.kind} {printable(ref)}: {one_line(touched.description, 200)}"
    if more := problem.touches_total - len(problem.touches):
        yield f"  and {count(more, 'more record')}"
