"""The manual matches the product."""

import re
import shlex
import subprocess

import click
import pytest

from memkit.tools.faces.cli.app import app
from support.history import Chat
from support.machine import CHECKOUT, MEMKIT
from support.own_machines import PASSPHRASE

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
UNATTENDED = {"install": ["--yes"], "erase": ["--yes"], "web": ["--no-browser"], "continue": ["--print"]}


def readme_commands():
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def test_every_command_in_the_readme_runs(machine):
    machine.add_samples()
    repository = machine.repository("src/till")
    Chat(machine, repository).user("How do we keep money?").assistant("Prices belong in integer minor units.")
    (machine.home / "src/client-project").mkdir()
    machine.env["MEMKIT_PASSPHRASE"] = PASSPHRASE
    locator, verbs = None, []
    for program, *typed in readme_commands():
        if program == "ci/verify":
            continue
        verbs.append(typed[0])
        arguments = [locator if word == "LOCATOR" else word.replace("~", str(machine.home)) for word in typed]
        arguments += UNATTENDED.get(typed[0], [])
        command = [CHECKOUT / "memkit" if program == "./memkit" else MEMKIT, *arguments]
        options = {"cwd": repository, "env": machine.env, "stdin": subprocess.DEVNULL, "text": True}
        if typed[0] == "web":
            with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as viewer:
                link = viewer.stdout.readline()
                viewer.terminate()
            assert link.startswith("http://127.0.0.1:")
            continue
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == 0 and done.stdout, (typed, done.stderr)
        if typed[0] == "recall":
            locator = done.stdout.split()[0]
    assert {"demo", "install", "erase", "record", "web"} <= set(verbs)


def commands(group=app, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield " ".join((*path, name)), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_verb_has_help_and_a_place_in_the_manual():
    manual = "\n".join(page.read_text() for page in PAGES)
    for name, command in commands():
        assert command.help, name
        assert " " in name or f"memkit {name}" in command.help, f"{name} has no example"
        assert re.search(rf"(`|memkit ){name}\b", manual), f"{name} is not in the manual"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}, anchor
