import textwrap

import click


@click.command()
def command() -> None:
    """See memkit at work, in a throw-away store.

    It uses three invented conversations, and reads and writes nothing of yours.

    \b
    Example:
      memkit demo
    """
    from memkit.tools.faces.demo.tour import tour

    for number, step in enumerate(tour(), 1):
        click.secho(f"{number}. {step.heading}", bold=True)
        click.secho(f"   $ {step.command}", fg="cyan")
        click.echo(textwrap.indent(step.output, "   "))
    click.echo("That store is gone now. To search your own history, run: memkit recall WORDS")
    click.echo("To connect your agents, run: memkit install")
