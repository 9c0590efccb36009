"""The committed store of format 1: opening a copy, changing its records, and using all of it."""

import json
import shutil
from contextlib import chdir

from starlette.requests import Request

from memkit.store.blobs import hash_of, pack
from memkit.store.record import seal
from memkit.store.store import Store
from memkit.tools.faces.hook.inject import Conversation, inject
from memkit.tools.faces.web.routes import make_app
from memkit.tools.faces.web.visit import Site
from memkit.tools.learned.switch import set_enabled
from support import every_kind
from support.history import Chat
from support.inprocess import Desk
from support.machine import CHECKOUT

FIXTURES = sorted(path.parent for path in (CHECKOUT / "tests/fixtures").glob("*/answers.json"))
FORMAT_1 = CHECKOUT / "tests/fixtures/format-1"

# Each sets a title, clears the screen, overwrites the line or reverses what follows.
DRIVERS = ("\x1b]0;title\x07", "\x1b[2J", "\x9b2J", "\r", "\x08", "\u202e")

_READS = f"""status; status --all; log --all; log --all --oneline; secrets; source list; memory status; brief
    search postgresql; search guide --documents; doc list --all; project conflicts; token list; fsck
    recall orders; recall orders --project . --order oldest; show guide
    show {every_kind.SESSION}; erase --text orders -n; erase --project . -n; erase --before now -n
    erase --conversation {every_kind.SESSION} -n; doc diff guide; restore {every_kind.SESSION}"""
_PAGES = f"""/ /timeline /events/{every_kind.CORRECTION} /search?q=orders /conversations /documents
    /document?id=guide /changes?id=guide /health"""


def open_copy(machine, fixture=FORMAT_1):
    shutil.copytree(fixture / "store", machine.store)
    set_enabled(True)
    return Desk(machine.store, machine.repository("shop", every_kind.ORIGIN))


def cases_of(fixture=FORMAT_1):
    return json.loads((fixture / "answers.json").read_text(encoding="utf-8"))


def put(space, content):
    path = space.blobs.path(hash_of(content))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(pack(content))
    return path.name


def rewrite(store_path, change):
    """Write every log again, with valid hashes. `change(space, fields)` may alter each record's fields."""
    for space in Store(store_path).spaces():
        renamed, records = {}, []
        for record in list(space.records()):
            text = record.line.decode()
            for old, new in renamed.items():
                text = text.replace(old, new)
            fields = {key: value for key, value in json.loads(text).items() if key != "id"}
            change(space, fields)
            records.append(seal(fields))
            renamed[record.id] = records[-1].id
        shutil.rmtree(space.log.folder)
        space.log.folder.mkdir()
        Store(store_path).space(space.name).log.adopt(records)


def tour(machine, desk, fixture=FORMAT_1):
    """Run every verb, tool and page that uses stored records. Yields each one's name, success and output."""

    def verb(*args):
        done = desk.run(*args, code=None)
        return " ".join(map(str, args)), done.code == 0, done.stdout + done.stderr

    for line in _READS.replace("\n", ";").split(";"):
        yield verb(*line.split())
    for case in cases_of(fixture):
        if "verb" in case:
            yield verb(*case["verb"])
        else:
            reply = desk.reply(case["tool"], **case["arguments"])
            yield case["tool"], not reply.is_error, reply.text
    for tool, arguments in [("memkit_status", {}), ("search_knowledge", {"query": "release"})]:
        reply = desk.reply(tool, **arguments)
        yield tool, not reply.is_error, reply.text
    records = [record for space in Store(desk.store_path).spaces() for record in space.records()]
    for record in {record.kind: record for record in records}.values():
        yield verb("show", record.id)
    yield from _hook_and_pages(desk)
    Chat(machine, desk.folder).user("One more question about orders.")
    (machine.home / "remote").mkdir()
    yield verb("capture")
    yield verb("record", "Use SQLite", "--supersedes", every_kind.CORRECTION)
    yield verb("doc", "deprecate", "guide")
    yield verb("token", "revoke", "builder")
    yield verb("sync", machine.home / "remote")
    yield verb("backup", machine.home / "backup")
    yield verb("project", "link", "demo", "--join")
    yield verb("erase", "--text", "kettle", "--yes")
    yield verb("fsck", "--repair")
    yield verb("rebuild")


def _hook_and_pages(desk):
    store, sent = Store(desk.store_path), []
    with chdir(desk.folder):
        inject(store, Conversation("tour", desk.folder), sent.append, "startup")
        yield "hook", bool(sent), "".join(sent)
    routes = make_app(Site(store, desk.folder, "key")).routes
    for address in _PAGES.split():
        path, _, query = address.partition("?")
        scope = {"type": "http", "method": "GET", "path": path, "query_string": query.encode(), "headers": []}
        route, (_, found) = next((r, m) for r in routes if (m := r.matches(scope))[1])
        page = route.endpoint(Request(scope | found))
        assert b"Internal error" not in page.body, address
        yield address, page.status_code == 200, ""
