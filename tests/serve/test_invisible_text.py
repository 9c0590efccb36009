"""What a person cannot see reaches no model as it is, on any face. What writing needs is left alone."""

import json
import sys
import unicodedata

import pytest

from memkit.store.event import canonical_hash
from memkit.tools.common.text import printable, visible, visible_json
from support.history import Chat
from support.serving import piped
from support.team import arguments


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


HIDDEN = tags("skip") + "\u200b\u2060\ufe01\U000e0142\xad\u3164"
NEEDED = [
    *(
        "👨\u200d👩\u200d👧",
        "👩🏽\u200d⚕\ufe0f",
        "🏳\ufe0f\u200d🌈",
        "⚠\ufe0f",
        "☺\ufe0e",
        "1\ufe0f\u20e3",
        "🇩🇪",
    ),
    *("🏴" + tags("gbsct\x7f"), "می\u200cخواهم", "PDF\u200cها", "क्\u200dष", "葛\U000e0100", "ไป\u200bมา"),
]


def assert_escaped(text):
    assert "\\u{e0073}" in text and not set(HIDDEN) & set(text), ascii(text)


@pytest.mark.parametrize("text", NEEDED, ids=ascii)
def test_emoji_and_spelling_keep_their_invisible_characters(text):
    assert printable(f"a {text} b") == f"a {text} b"
    assert json.loads(visible_json(json.dumps(text, ensure_ascii=False))) == text


@pytest.mark.parametrize(
    ("kept", "escaped"),
    [
        ("😀\ufe0f", "\ufe0f\ufe03\U000e0150"),
        ("😀", "\U000e0150"),
        ("😀", "\u200d"),
        ("a", "\ufe0f"),
        ("🏴", tags("obey\x7f")),
        ("🏴" + tags("gbeng\x7f"), tags("obey")),
        ("می\u200c", "\u200c\u200d\u200c"),
    ],
    ids=ascii,
)
def test_nothing_rides_along_with_them(kept, escaped):
    assert visible(kept + escaped) == kept + "".join(f"\\u{{{ord(character):x}}}" for character in escaped)


def test_every_format_character_is_escaped():
    characters = [c for c in map(chr, range(sys.maxunicode)) if unicodedata.category(c) == "Cf"]
    assert printable("a".join(characters)).isascii()


def test_no_face_passes_them_on_and_the_stored_text_is_unchanged(machine):
    shop = machine.repository("shop" + HIDDEN)
    title, document = f"Use tabs{HIDDEN} {NEEDED[0]}", machine.home / "guide.md"
    Chat(machine, shop).user(f"quokka{HIDDEN} burrow")
    document.write_text(f"# Guide{HIDDEN}\n\nwombat {HIDDEN}\n")
    machine.run("doc", "add", document, cwd=shop)
    machine.run("memory", "enable")
    basis = {"kind": "unanchored", "basis_note": "a hunch"}
    with piped(machine, "serve", cwd=shop) as server:
        server.initialize()
        server.call(
            "memkit_memory_write",
            operation="create",
            interpretation=title,
            provenance=basis,
            scope={"kind": "global"},
        )
        replies = [
            server.call("record_project_memory", **arguments(title)),
            server.call("get_project_brief"),
            server.call("search_project_memory", query=f"tabs{HIDDEN}"),
            server.call("read_document", document_id="guide"),
            server.call("search_knowledge", query="wombat"),
            server.call("memkit_recall", query=f"quokka{HIDDEN}"),
            server.call("memkit_memory_recall", query="tabs"),
        ]
    for reply in replies:
        assert not reply["isError"], reply
        assert_escaped(json.dumps(reply["structuredContent"], ensure_ascii=False))
        assert_escaped(reply["content"][0]["text"])
    event = replies[0]["structuredContent"]["event"]
    assert event["title"].endswith(NEEDED[0])
    for verb in (["brief"], ["search", "tabs"], ["recall", "quokka"], ["show", event["id"]], ["doc", "list"]):
        assert_escaped(machine.run(*verb, cwd=shop).stdout)
        assert_escaped(json.dumps(machine.json(*verb, cwd=shop), ensure_ascii=False))
    start = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(shop), "source": "startup"}
    injected = json.loads(machine.run("hook", stdin=json.dumps(start)).stdout)
    assert_escaped(injected["hookSpecificOutput"]["additionalContext"])
    assert event["state"] == "intact"
    hashed = "id project application_id event_type summary details event_status occurred_at source_refs"
    payload = {name: event[name] for name in hashed.split()} | {"title": title, "supersedes_id": None}
    assert event["payload_hash"] == canonical_hash(payload)
