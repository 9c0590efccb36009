import os
import signal
from pathlib import Path

import click

from memkit.tools.clients.catalogue import CLIENTS
from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import local_time, note


class _WithClientOptions(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["client options"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@click.command(cls=_WithClientOptions)
@click.argument("session", required=False)
@click.option(
    "--in",
    "client",
    type=click.Choice(list(CLIENTS)),
    metavar="CLIENT",
    help=f"One of {', '.join(CLIENTS)}. Default: the one that held it.",
)
@click.option("--print", "only_print", is_flag=True, help="Only print the handoff.")
@click.pass_context
def command(ctx: click.Context, session: str | None, client: str | None, only_print: bool) -> None:
    """Pick a conversation up where it stopped, in any client.

    SESSION defaults to this branch's latest conversation. Its own client resumes it. Another starts with
    a handoff in the conversation's own words. Whatever follows -- is passed to the client.

    \b
    Examples:
      memkit continue
      memkit continue --in codex
      memkit continue 54a08472 --in claude-code -- --model opus
    """
    from memkit.tools.admin.continuing import ContinueRequest, prepare_continue, preview_continue
    from memkit.tools.history.refresh import Refresher

    invocation: Invocation = ctx.obj
    invocation.store.shared(Refresher).progress = invocation.progress
    request = ContinueRequest(Path.cwd(), session, client, ctx.meta["client options"])
    preview = preview_continue(invocation.store, request)
    if only_print:
        click.echo(preview.text)
        return
    launch, digest = prepare_continue(invocation.store, preview), preview.handoff.digest
    invocation.close()
    for warning in launch.warnings:
        note(printable(f"Warning: {warning}"))
    which = f'"{digest.title or "Untitled"}" ({digest.short_id}, {local_time(digest.last_at)})'
    note(f"{'Resuming' if launch.is_resumed else 'Handing over'} {which} in {printable(launch.folder)}")
    os.chdir(launch.folder)
    # Python ignores these two, and a program that it starts in its place would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(launch.command[0], launch.command, os.environ | {"PWD": launch.folder})
