"""The top-level command: finds a verb's module, and turns failures into messages and exit codes."""

import gc
import importlib
import io
import keyword
import os
import sys
from functools import cached_property
from typing import Any

import click

from memkit.store.errors import MemkitError, explain
from memkit.store.store import Store
from memkit.tools import VERSION
from memkit.tools.api.opening import open_store
from memkit.tools.common import settings
from memkit.tools.common.text import printable
from memkit.tools.faces.cli.progress import TerminalProgress

VERBS = {
    "Search your history": "recall sessions continue why capture source exclude restore secrets memory",
    "Share a project's memory": (
        "record close standing settle brief search doc project token registry import sync"
    ),
    "Look after the store": "demo log show status rebuild fsck backup erase purge",
    "Connect clients": "install disable uninstall serve bridge hook web",
}
_SERVERS = ("serve", "bridge", "web")
# More than a short command makes, so that it never stops to collect.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class Invocation:
    """What every verb receives, through `@click.pass_obj`."""

    def __init__(self, store_option: str | None) -> None:
        self.store_path = settings.store_path(store_option)
        self.progress = TerminalProgress()

    @cached_property
    def store(self) -> Store:
        return open_store(self.store_path, self.progress)

    def close(self) -> None:
        self.progress.close()
        if "store" in vars(self):
            self.store.close()


class _Verbs(click.Group):
    """Imports only the verb that was asked for, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [verb for verbs in VERBS.values() for verb in verbs.split()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = f"memkit.tools.faces.cli.{cmd_name}{'_' if keyword.iskeyword(cmd_name) else ''}"
        command: click.Command = importlib.import_module(module).command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing:
            if args == ["help"]:
                click.echo(ctx.get_help())
                ctx.exit()
            args = [*args[1:], "--help"] if args[0] == "help" else args
            if args[0] not in (verbs := self.list_commands(ctx)) and not args[0].startswith("-"):
                from difflib import get_close_matches

                guesses = [f" Did you mean {verb!r}?" for verb in get_close_matches(args[0], verbs, 1, 0.7)]
                ctx.fail(f"No such command {args[0]!r}.{''.join(guesses)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            verb = ctx.invoked_subcommand
            if error.option_name == "--store":
                advice = f"--store goes before the verb: memkit --store DIR {verb}"
                raise click.UsageError(advice, error.ctx) from None
            if verb in ("recall", "search"):
                advice = f"To search for words that start with a dash: memkit {verb} -- WORDS"
                raise click.UsageError(f"{error.format_message()}\n{advice}", error.ctx) from None
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, verbs in VERBS.items():
            commands = [(verb, self.get_command(ctx, verb)) for verb in verbs.split()]
            with formatter.section(heading):
                formatter.write_dl([(verb, c.get_short_help_str(66)) for verb, c in commands if c])


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--store",
    metavar="DIR",
    help="The store to use. Default: $MEMKIT_STORE, else ~/.local/share/memkit/store.",
)
@click.version_option(VERSION, message="memkit %(version)s")
@click.pass_context
def app(ctx: click.Context, store: str | None) -> None:
    """Durable, shared, checkable memory for coding agents. New here? Run `memkit demo`."""
    ctx.obj = Invocation(store)
    if ctx.invoked_subcommand not in _SERVERS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        ctx.call_on_close(ctx.obj.close)
    gc.enable()


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Stored text is Unicode whatever the locale says.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="memkit")
    except MemkitError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(explain(error), 1)
    except Exception as error:
        if os.environ.get("MEMKIT_DEBUG"):
            raise
        _fail(f"internal error ({type(error).__name__}: {error}). MEMKIT_DEBUG=1 shows where.", 1)


def _fail(message: str, exit_code: int) -> None:
    click.echo(f"memkit: {printable(message)}", err=True)
    sys.exit(exit_code)
