"""Calling the team tools in this process, and moving records between stores as a sync would."""

import json
import uuid
from contextlib import contextmanager

from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.faces.mcp.spec import Call
from memkit.tools.faces.mcp.team import team_tools
from memkit.tools.team.principal import SCOPES, Principal
from memkit.tools.team.projects import resolve_project
from memkit.tools.team.registry import write_example

SOURCES = [{"kind": "git", "ref": "abc"}]


def numbered(number):
    return str(uuid.UUID(int=number, version=4))


def arguments(title="A title", **others):
    return {"event_type": "decision", "title": title, "summary": "A summary", "shared_safe": True} | others


class Caller:
    def __init__(self, store, principal, client="tests"):
        self.store, self.principal, self.client = store, principal, client
        self.tools = {tool.name: tool for tool in team_tools(store, principal)}

    @classmethod
    def owner(cls, store_path, folder, replica=None):
        return cls(Store(store_path, replica=replica), Principal.owner(folder))

    @property
    def space(self):
        return self.store.project(resolve_project(self.store, self.principal.folder).id)

    def reply(self, name, **given):
        reply = self.tools[name].run(Call(given, self.client))
        assert len(reply.text.encode()) < 20_000
        return reply

    def call(self, name, **given):
        reply = self.reply(name, **given)
        assert not reply.is_error, reply.text
        return json.loads(json.dumps(reply.result))

    def code(self, name, **given):
        """The code of a call that must fail, with a sentence of advice."""
        reply = self.reply(name, **given)
        code, _, advice = reply.text.partition(": ")
        assert reply.is_error and advice.endswith("."), reply.text
        return code

    def record(self, title="A title", **others):
        return self.call("record_project_memory", **arguments(title, **others))["event"]

    def correct(self, event, title="A correction", **others):
        correction = {"event_type": "correction", "event_status": "confirmed", "supersedes_id": event["id"]}
        return self.record(title, **correction | others)

    def read(self, event, **given):
        return self.call("read_project_memory", request_id=event["id"], **given)["event"]

    def brief(self, **given):
        return self.call("get_project_brief", **given)

    def timeline(self, **given):
        return self.call("get_project_timeline", **given)

    def found(self, query, **given):
        return [
            hit["event"]["title"]
            for hit in self.call("search_project_memory", query=query, **given)["results"]
        ]


def titles(events):
    return [event["title"] for event in events]


def copy_records(source, target, records=None):
    held = {record.id for record in target.records()}
    missing = [
        record for record in (source.records() if records is None else records) if record.id not in held
    ]
    with target.write(Actor()) as writer:
        for name in {name for record in missing for name in (record.actor, *record.blobs)}:
            writer.put(source.read(name))
        writer.adopt(missing)


def token_holder(store, grants, scopes=SCOPES, client_id="teammate"):
    granted = {project: None if names is None else frozenset(names) for project, names in grants.items()}
    return Caller(store, Principal(client_id, frozenset(scopes), granted))


def example_registry(folder):
    write_example(folder)
    return folder


@contextmanager
def editing(path):
    """Change a JSON file in place."""
    value = json.loads(path.read_text())
    yield value
    path.write_text(json.dumps(value))
