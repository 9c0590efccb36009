"""What a person says in the middle of a turn, which clients file as the result of a tool."""

from memkit.projections.formats.model import Text


def credit_to_user(output: Text, typed: str) -> None:
    """Show only the person's words, as theirs. Nothing happens if there are none."""
    if typed.strip():
        output.role, output.channel, output.unwrapped, output.echo = "user", "message", typed.strip(), False
