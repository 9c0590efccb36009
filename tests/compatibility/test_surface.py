"""surface.txt has a line for each thing that a caller may rely on. To add new ones:

EXTEND_SURFACE=1 .venv/bin/pytest tests/compatibility/test_surface.py
"""

from pathlib import Path

import click

from memkit.store.store import Store
from memkit.tools.faces.cli.app import app
from memkit.tools.faces.mcp.profiles import owner_offers, team_offers
from memkit.tools.faces.mcp.spec import Call
from memkit.tools.faces.web.routes import make_app
from memkit.tools.faces.web.visit import Site
from memkit.tools.learned.switch import set_enabled
from memkit.tools.team.principal import SCOPES, Principal
from support.inprocess import Desk
from support.journal import remember
from support.machine import OUTER_ENV
from support.serving import http_server
from support.team import numbered

SNAPSHOT = Path(__file__).with_name("surface.txt")


def test_nothing_released_disappears_or_becomes_required(machine):
    released, present = set(SNAPSHOT.read_text().splitlines()), surface(machine)
    assert breaks(released, present) == []
    if OUTER_ENV.get("EXTEND_SURFACE"):
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(present)))
    else:
        assert sorted(present - released) == [], __doc__


def test_only_a_loss_or_a_new_demand_is_a_break():
    def lines(required, **properties):
        return set(_schema("tool t", {"type": "object", "properties": properties, "required": required}))

    order, text = {"type": "string", "enum": ["new", "old"]}, {"type": "string"}
    released = lines(["query"], query=text, order=order)
    nested = {"type": "object", "properties": {"key": text}, "required": ["key"]}
    assert not breaks(
        released, lines([], query=text, order=order | {"enum": ["new", "old", "best"]}, x=nested)
    )
    assert breaks(released, lines([], query=text, order=order | {"enum": ["new"]})) == [
        "tool t order value=old"
    ]
    assert breaks(released, lines(["order"], query=text, order=order)) == ["tool t order required"]
    assert breaks(released, lines(["x"], query=text, order=order, x=text)) == ["tool t x required"]
    assert breaks(released, lines([], order=order)) == ["tool t query", "tool t query type=string"]


def breaks(released, present):
    lost = [line for line in released - present if not line.endswith(" required")]
    demanded = [line for line in present - released if line.endswith(" required")]
    return sorted(lost + [line for line in demanded if line.rsplit(" ", 2)[0] in released])


def surface(machine):
    set_enabled(True)
    store, lines = Store(machine.store), set(_verb("memkit", app))
    offered = {name: owner_offers(store, name, False) for name in ("all", "history", "team", "mooncite")}
    remember(machine, machine.home, "decision", "First", request_id=numbered(1))
    (machine.home / "guide.md").write_text("Text")
    Desk(machine.store, machine.home).run("doc", "add", "guide.md")
    [project_id] = store.project_ids()
    offered["http"] = team_offers(store, Principal("caller", frozenset(SCOPES), {project_id: None}))
    lines |= {f"profile {profile} offers {name}" for profile, offers in offered.items() for name in offers}
    for prefix, profile in (("tool", "all"), ("tool", "mooncite"), ("http-tool", "http")):
        for name, offer in offered[profile].items():
            lines |= set(_schema(f"{prefix} {name}", offer.input_schema))
            if argument := _takes_a_project_number(offer, project_id):
                lines.add(f"{prefix} {name} {argument} type=integer")
    lines |= {f"page {route.path}" for route in make_app(Site(store, machine.home, "")).routes}
    with http_server(machine) as server:
        for method, path in (("GET", "/health"), ("HEAD", "/health"), ("POST", "/mcp")):
            if server.fetch(method, path)[0] not in (404, 405):
                lines.add(f"route {method} {path}")
    return lines


def _takes_a_project_number(tool, project_id):
    """Schemas declare one type, so the promise that an id may be a number is checked by making the call."""
    event = {"event_type": "decision", "title": "A", "summary": "B", "shared_safe": True}
    values = event | {"query": "first", "request_id": numbered(1), "document_id": "guide"}
    argument = "project" if tool.name == "get_work_context" else "project_id"
    if argument not in tool.input_schema["properties"]:
        return None
    needed = {key: values[key] for key in tool.input_schema.get("required", ()) if key != argument}
    given = (project_id, str(project_id), project_id + 1)
    errors = [tool.run(Call(needed | {argument: value})).is_error for value in given]
    return argument if errors == [False, False, True] else None


def _schema(name, schema):
    yield name
    # Some models' APIs refuse a whole request for one schema that has a choice of types.
    assert isinstance(schema.get("type"), str) and not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}, (
        name
    )
    yield f"{name} type={schema['type']}"
    yield from (f"{name} value={value}" for value in schema.get("enum", ()))
    for key, child in schema.get("properties", {}).items():
        yield from _schema(f"{name} {key}", child)
        if key in schema.get("required", ()):
            yield f"{name} {key} required"
    if "items" in schema:
        yield from _schema(f"{name} []", schema["items"])


def _verb(name, command):
    yield name
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        labels = [f"<{arguments.index(parameter) + 1}>"] if is_argument else parameter.opts
        for label in (*labels, *parameter.secondary_opts):
            yield f"{name} {label}"
            if not is_argument:
                yield f"{name} {label} type={'flag' if parameter.is_flag else 'value'}"
            yield from (f"{name} {label} value={value}" for value in getattr(parameter.type, "choices", ()))
            if parameter.required:
                yield f"{name} {label} required"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for verb in command.list_commands(context):
            yield from _verb(f"{name} {verb}", command.get_command(context, verb))
