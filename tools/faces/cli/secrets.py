from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memkit.tools.common.text import count, one_line, size
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, note, page, print_json

if TYPE_CHECKING:
    from memkit.tools.admin.secrets.survey import Occurrence, Survey

_ADVICE = """\
Rotate each one that is real: it was sent to a model, and your transcripts and backups hold it too.
`memkit show LOCATOR` shows one in its place, masked. `memkit erase --secret N` removes every copy of one
from the store."""


@click.command()
@json_option
@click.pass_obj
def command(invocation: Invocation, as_json: bool) -> None:
    """List where the archive holds secrets, without printing them.

    Reads every archived byte, searchable or not, and learned memory. Each secret has one number,
    however it is escaped or coloured, and new conversations do not change it.

    \b
    Example:
      memkit secrets
    """
    from memkit.tools.admin.secrets.survey import survey

    found = survey(invocation.store, invocation.progress)
    if as_json:
        print_json(found)
        return
    page(_lines(found))
    for warning in found.warnings:
        note(warning)


def _lines(found: "Survey") -> Iterator[str]:
    groups: dict[str, list[Occurrence]] = {}
    for finding in found.findings:
        groups.setdefault(_conversation(finding), []).append(finding)
    for name, findings in groups.items():
        yield click.style(name, bold=True)
        for finding in findings:
            line = f"{one_line(finding.relative_path or '', 300)}, line {finding.line} (not searchable)"
            yield f"  #{finding.secret:<3} {finding.kind:<18} {finding.locator or line}"
        yield ""
    scanned = f"{size(found.scanned_bytes)} of transcripts"
    if found.findings:
        places = count(len(found.findings), "place")
        yield f"Found {count(found.secrets, 'secret')} in {places}, in {scanned}."
        yield _ADVICE
    else:
        yield f"Found no secret of a kind that memkit knows in {scanned}."


def _conversation(finding: "Occurrence") -> str:
    if finding.relative_path is None:
        return "learned memory"
    name = finding.session_id.split(":", 2)[-1] if finding.session_id else finding.relative_path
    return one_line(f"{finding.source_origin} {name} {finding.title or ''}", 200)
