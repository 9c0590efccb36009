from pathlib import Path

import click
import msgspec

from memkit.tools.common.text import printable
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import json_option, note, page, print_json
from memkit.tools.faces.cli.team_options import table


@click.group()
def command() -> None:
    """Let others call `memkit serve --http`.

    \b
    Examples:
      memkit token create ci-bot --write --expires 90d
      memkit token list
      memkit token revoke ci-bot
    """


@command.command()
@click.argument("name")
@click.option("--project", "projects", metavar="NAME", multiple=True, help="Repeatable. Default: this one.")
@click.option("--application", "applications", metavar="ID", multiple=True, help="Repeatable. Default: all.")
@click.option("--write", "may_write", is_flag=True, help="Let it record events. Default: read only.")
@click.option("--expires", metavar="WHEN", help="A date, or a span such as 30d. Default: never.")
@json_option
@click.pass_obj
def create(
    invocation: Invocation,
    name: str,
    projects: tuple[str, ...],
    applications: tuple[str, ...],
    may_write: bool,
    expires: str | None,
    as_json: bool,
) -> None:
    """Make a token and print it, this once. NAME is shown as the author of its events.

    \b
    Example:
      memkit token create ci-bot --write --expires 90d
    """
    from memkit.tools.admin.records.access import grants_text
    from memkit.tools.team.access.tokens import create_token, parse_expiry

    expires_at = parse_expiry(expires) if expires else None
    secret, token = create_token(
        invocation.store, Path.cwd(), name, projects, applications, may_write=may_write, expires_at=expires_at
    )
    if as_json:
        print_json({"token": secret, **msgspec.structs.asdict(token)})
        return
    may = "read and write" if may_write else "read (--write would let it record)"
    until = f", until {expires_at:%Y-%m-%d %H:%M} UTC" if expires_at else ""
    note(printable(f"{name} may {may} project {grants_text(invocation.store, token.applications)}{until}."))
    note("Copy its token now: only a hash is kept.")
    click.echo(secret)


@command.command("list")
@json_option
@click.pass_obj
def list_(invocation: Invocation, as_json: bool) -> None:
    """List every token, and whether it still works.

    \b
    Example:
      memkit token list
    """
    from memkit.tools.admin.records.access import grants_text
    from memkit.tools.team.access.tokens import list_tokens

    tokens = list_tokens(invocation.store)
    if as_json:
        print_json({"tokens": tokens})
        return
    if not tokens:
        note("There are no tokens. Make one with `memkit token create NAME`.")
        return
    rows = [("NAME", "STATE", "MAY", "EXPIRES", "PROJECTS")]
    for token in tokens:
        may = ", ".join(scope.removeprefix("memory:") for scope in token.scopes) or "nothing"
        expires = f"{token.expires_at:%Y-%m-%d %H:%M}Z" if token.expires_at else "never"
        rows.append(
            (token.client_id, token.state, may, expires, grants_text(invocation.store, token.applications))
        )
    page(map(printable, table(rows)))
    if any(token.state == "suspended" for token in tokens):
        note("A lost record may have revoked the suspended tokens. Run `memkit fsck`, or make new ones.")


@command.command()
@click.argument("name")
@json_option
@click.pass_obj
def revoke(invocation: Invocation, name: str, as_json: bool) -> None:
    """End a token for good. Running servers refuse it from its next call.

    \b
    Example:
      memkit token revoke ci-bot
    """
    from memkit.tools.team.access.tokens import revoke_tokens

    tokens = revoke_tokens(invocation.store, name)
    if as_json:
        print_json({"tokens": tokens})
    else:
        click.echo(f"The token of {printable(name)} is revoked.")
