import copy
import hashlib
import json
import random

import jsonschema
import pytest

from memkit.store.errors import MemkitError
from memkit.store.event import canonical_hash
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.team import authoring
from memkit.tools.team.documents import Health, health
from memkit.tools.team.registry import load_registry
from support.team import editing

SECRET = "pass" + "word=" + "Zx81kQp0" * 2


def load(agent, registry):
    return load_registry(agent.store, registry, Actor())


def record_ids(store):
    return [record.id for space in store.spaces() for record in space.records()]


def test_the_example_loads_again_and_again_without_duplicates(machine):
    machine.run("registry", "example", "new")
    (machine.home / "new/principals.example.json").rename(machine.home / "new/principals.json")
    assert "Documents: 3 changed" in machine.run("registry", "load", "new").stdout
    written = record_ids(Store(machine.store))
    again = machine.json("registry", "load", "new")
    assert (again["projects"]["changed"], len(again["principals"]["unchanged"])) == ([], 3)
    assert record_ids(Store(machine.store)) == written


def test_the_snapshot_hashes_the_catalogue_and_follows_edits_without_a_restart(agent, registry):
    def expected():
        documents = json.loads((registry / "documents.json").read_text())["documents"]
        projects = json.loads((registry / "projects.json").read_text())
        return canonical_hash({"documents": {item["id"]: item for item in documents}, "registry": projects})

    load(agent, registry)
    agent.record("Events and new projects change no snapshot")
    before = agent.call("get_work_context", project=" DEMO ")["snapshot_id"]
    assert health(agent.store) == Health(expected(), 3) and before == expected()
    with editing(registry / "projects.json") as file:
        file["projects"][0]["applications"][0]["reference_documents"] = ["other-guide", "cache-research"]
        file["projects"].reverse()
    with editing(registry / "documents.json") as file:
        file["documents"][1] |= {
            "title": "Café",
            "source_refs": [{"a": [1.5, None]}],
            "source_repository": "a/b",
        }
    load(agent, registry)
    context = agent.call("get_work_context", project="example-org/demo")
    assert context["snapshot_id"] == expected()
    assert [ref["id"] for ref in context["reference_documents"]] == ["other-guide", "cache-research"]
    assert agent.code("read_document", document_id="absent", snapshot_id=before) == "CONTENT_VERSION_GONE"
    assert agent.code("search_knowledge", query="", snapshot_id=before) == "CONTENT_VERSION_GONE"


def test_loading_again_keeps_what_was_done_by_hand_since(agent, editor, registry):
    load(agent, registry)
    authoring.approve(editor._replace(project="demo"), "cache-research", "review", None, "required")
    load(agent, registry)
    context = agent.call("get_work_context", project=1)
    assert [ref["id"] for ref in context["required_documents"]] == ["release-checklist", "cache-research"]
    assert context["status"] == "ok"


def first_document(**changes):
    def spoil(registry):
        with editing(registry / "documents.json") as file:
            file["documents"][0] |= changes

    return spoil


def first_application(**changes):
    def spoil(registry):
        with editing(registry / "projects.json") as file:
            file["projects"][0]["applications"][0] |= changes

    return spoil


def content(data):
    def spoil(registry):
        (registry / "documents/release-checklist.md").write_bytes(data)
        first_document(sha256=hashlib.sha256(data).hexdigest(), status="draft")(registry)

    return spoil


def linked_folder(registry):
    (registry / "linked").symlink_to("documents")
    first_document(path="linked/release-checklist.md")(registry)


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (first_document(path="../registry/documents/release-checklist.md"), "REFUSED_SOURCE"),
        (first_document(path="documents"), "REFUSED_SOURCE"),
        (first_document(path="absent.md"), "REFUSED_SOURCE"),
        (linked_folder, "REFUSED_SOURCE"),
        (content(b"caf\xe9"), "REFUSED_SOURCE"),
        (content(b"x" * 512_001), "SOURCE_TOO_LARGE"),
        (content(SECRET.encode()), "POSSIBLE_SECRET_REFUSED"),
        (first_document(sha256="0" * 64), "INVALID_DOCUMENT_HASH"),
        (first_document(approval=None), "INVALID_APPROVAL"),
        (first_document(id="other-guide"), "INVALID_REGISTRY"),
        (first_document(owner="nobody"), "INVALID_REGISTRY"),
        (first_document(review_due="2026-02-30"), "INVALID_REGISTRY"),
        (first_application(reference_documents=["absent"]), "INVALID_CONTEXT_DOCUMENT"),
        (first_application(required_documents=["cache-research"]), "INVALID_REQUIRED_DOCUMENT_STATUS"),
        (lambda registry: (registry / "principals.json").write_text("{}"), "INVALID_PRINCIPALS"),
    ],
)
def test_a_faulty_registry_is_refused_whole(machine, agent, registry, spoil, code):
    spoil(registry)
    with pytest.raises(MemkitError, match=f"^{code}: "):
        load(agent, registry)
    assert not machine.store.exists()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("utf-8", "\r")])
def test_files_saved_by_other_editors_are_the_same_registry(agent, registry, encoding, newline):
    load(agent, registry)
    for path in (*registry.glob("*.json"), *registry.glob("documents/*")):
        path.write_text(path.read_text(), encoding=encoding, newline=newline)
    loaded = load(agent, registry)
    assert loaded.projects.changed == loaded.documents.changed == []


def test_the_example_passes_its_own_schemas(registry):
    for name in ("projects", "documents", "principals"):
        schema = json.loads((registry / f"schemas/{name}.schema.json").read_text())
        jsonschema.validate(json.loads(next(registry.glob(f"{name}*.json")).read_text()), schema)
        assert "\\Z" not in json.dumps(schema)


def slots(value):
    for key in (
        value.keys() if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from slots(value[key])


def test_a_mutated_registry_is_refused_clearly_or_loads_and_reads(agent, registry):
    chance, outcomes = random.Random(3), set()
    oddities = [
        None,
        True,
        0,
        -1,
        2**70,
        1.5,
        "",
        " ",
        "a",
        "a\n",
        "../x",
        "é" * 300,
        "\ud800",
        "\0",
        [],
        [[]],
        {},
    ]
    originals = {
        name: json.loads((registry / f"{name}.json").read_text()) for name in ("projects", "documents")
    }
    for _ in range(250):
        name = chance.choice(list(originals))
        mutant = copy.deepcopy(originals[name])
        holder, key = chance.choice(list(slots(mutant)))
        if chance.random() < 0.15:
            del holder[key]
        elif isinstance(holder, list) and chance.random() < 0.5:
            holder.append(holder[key])
        else:
            holder[key] = chance.choice(oddities)
        for other, value in (originals | {name: mutant}).items():
            (registry / f"{other}.json").write_text(json.dumps(value))
        try:
            load(agent, registry)
        except MemkitError as error:
            outcomes.add(error.code)
        else:
            outcomes.add("loaded")
            jsonschema.validate(mutant, json.loads((registry / f"schemas/{name}.schema.json").read_text()))
            agent.call("get_work_context", project=1)
            agent.call("search_knowledge", query="prices")
    assert {"loaded", "INVALID_REGISTRY", "INVALID_CONTEXT_DOCUMENT"} <= outcomes
