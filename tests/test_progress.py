"""What a long command says on standard error when that is no terminal."""

from memkit.tools.faces.cli import progress as terminal


def test_large_steps_are_shown_at_once_and_together_and_small_ones_never(capsys):
    progress = terminal.TerminalProgress()
    with progress.step("Archiving", 1000, in_bytes=True) as advance:
        advance(500)
    with (
        progress.step("Archiving", 20_000_000, in_bytes=True) as archived,
        progress.step("Indexing", 40_000_000, in_bytes=True),
    ):
        archived(5_000_000)
    archived(5_000_000)
    assert capsys.readouterr() == ("", "Archiving 25%, Indexing 0%\n")


def test_counted_steps_are_shown_once_they_have_taken_a_while(capsys, monkeypatch):
    now = 100
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    for _ in terminal.TerminalProgress().each("Checking history", range(4)):
        now += 2
    assert capsys.readouterr().err == "Checking history: 3 of 4\n"
