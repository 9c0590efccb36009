"""Account exports are read as a stream, in reading order."""

import json
import tracemalloc
from itertools import chain, repeat

from memkit.projections.formats import splitter
from memkit.projections.formats.registry import reader_for
from support.transcripts import checked_scan, entries, evidence, flaws, scan


def node(name, parent, time=None, text=None):
    content = {"content_type": "text", "parts": [text or name]}
    message = {"id": name, "author": {"role": "user"}, "create_time": time, "content": content}
    return {"message": message, "parent": parent}


def conversation(text="hello", name="c1"):
    return {"mapping": {"a": node("a", None, text=text), "b": node("b", "a")}, "id": name}


def read(value):
    return scan(
        "chatgpt", value if isinstance(value, bytes) else json.dumps(value).encode(), "conversations.json"
    )


def test_messages_follow_parents_whatever_their_key_order_and_times():
    nodes = {
        "d": node("d", "c", 1),
        "old": node("old", "a", 2),
        "c": node("c", "gap", 3),
        "gap": {"message": None, "parent": "a"},
        "a": node("a", None),
    }
    found = entries(read({"id": "c1", "mapping": nodes, "current_node": "d"}))
    assert [(entry.line, entry.id, entry.parent, entry.branch) for entry in found] == [
        (1, "a", None, "current"),
        (2, "c", "a", "current"),
        (3, "d", "c", "current"),
        (4, "old", "a", "off_branch"),
    ]


def test_a_cycle_and_a_very_long_chain_are_read_whole():
    nodes = {f"n{n}": node(f"n{n}", f"n{(n - 1) % 5000}") for n in range(5000)}
    assert len(entries(read([{"mapping": nodes, "current_node": "n7"}]))) == 5000


def test_a_claude_edit_leaves_the_earlier_branch():
    parents = {"a": None, "b": "a", "c": "a"}
    messages = [
        {"uuid": n, "parent_message_uuid": p, "sender": "human", "text": n} for n, p in parents.items()
    ]
    found = entries(read([{"uuid": "c1", "chat_messages": messages}]))
    assert {entry.id: entry.branch for entry in found} == {"a": "current", "b": "off_branch", "c": "current"}


def test_brackets_escapes_and_surrogates_survive_any_chunking():
    data = (
        b"\xef\xbb\xbf" + json.dumps([conversation('}] \\" {[ \ud83d \\'), conversation()], indent=1).encode()
    )
    found = list(reader_for("chatgpt", "conversations.json").scan(data[n : n + 1] for n in range(len(data))))
    assert found == read(data)
    assert evidence(found)[0] == ("user", '}] \\" {[ \ufffd \\')


def test_a_truncated_export_gives_its_whole_messages_and_says_so():
    data = json.dumps([conversation("first"), conversation("second", "c2")]).encode()
    found = read(data[: data.rindex(b'"author"')])
    assert [text for _, text in evidence(found)] == ["first", "b", "second"]
    assert flaws(found) == ["unreadable"]


def test_an_oversized_conversation_costs_only_itself(monkeypatch):
    monkeypatch.setattr(splitter, "CONVERSATION_BYTES_MAX", 1000)
    data = json.dumps([conversation("x" * 5000), conversation("small")]).encode()
    found = list(reader_for("chatgpt", "c.json").scan(data[n : n + 300] for n in range(0, len(data), 300)))
    assert (flaws(found), evidence(found)[0]) == (["oversized"], ("user", "small"))
    assert found == read(data)


def test_other_json_is_foreign_but_an_empty_account_is_not():
    assert flaws(read([{"name": "a", "price": 3}])) == ["foreign"]
    assert read([]) == read([{"title": None, "create_time": 1, "id": "no mapping"}]) == []


def test_memory_does_not_grow_with_the_export():
    chunk = json.dumps(conversation("word " * 20_000)).encode() + b","
    tracemalloc.start()
    count = sum(1 for _ in reader_for("chatgpt", "c.json").scan(chain([b"["], repeat(chunk, 300))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 600
    assert peak < 20 * len(chunk)


def test_chatgpts_private_marks_are_not_seen_and_the_words_they_stand_for_are():
    marked = (
        'Ask \ue200entity\ue202["people", "Euler", 0]\ue201 or \ue200url\ue202the manual\ue202https://x.test\ue201'
        "\ue200cite\ue202turn0search1\ue201 about \ue203graphs\ue204【3†source】.\ue200cite\ue202turn0"
    )
    message = {
        "id": "m",
        "author": {"role": "assistant"},
        "content": {"content_type": "text", "parts": [marked]},
    }
    export = json.dumps([{"id": "c", "mapping": {"m": {"message": message}}}]).encode()
    found = checked_scan("chatgpt", export, "conversations.json")
    assert evidence(found) == [("assistant", "Ask Euler or the manual about graphs.")]
