import os

import pytest

from memkit.store.errors import Refusal
from memkit.store.record import Actor
from memkit.tools.team import authoring
from memkit.tools.team.registry import load_registry
from support.team import Caller


def add(editor, name, text, on=None, library=False, **given):
    path = editor.principal.folder / name
    path.write_text(text)
    return authoring.add(editor, path, given, on, library=library)


def ids(refs):
    return [ref["id"] for ref in refs]


def test_a_document_goes_from_draft_to_required_to_deprecated(machine, shop, agent):
    def run(*args):
        return machine.run(*args, cwd=shop).stdout

    def context():
        result = agent.call("get_work_context")
        return result["status"], ids(result["required_documents"]), ids(result["reference_documents"])

    guide = shop / "docs/Style Guide.md"
    guide.parent.mkdir()
    guide.write_bytes("# Our style\r\nUse tabs.\r\n".encode("utf-16"))
    assert run("doc", "add", guide, "--required") == "Saved style-guide 1.0.0 (draft, required)\n"
    assert context() == ("requires_review", [], ["style-guide"])
    run("doc", "approve", "style-guide")
    assert context() == ("ok", ["style-guide"], [])
    assert run("doc", "add", guide).startswith("Unchanged")

    guide.write_text("# Our style\nUse spaces.\n")
    run("doc", "add", guide)
    assert "last approved version is 1.0.0" in agent.call("get_work_context")["warnings"][0]
    assert run("doc", "diff", "style-guide").endswith(" # Our style\n-Use tabs.\n+Use spaces.\n")
    old = agent.call("read_document", document_id="style-guide", version="1.0.0")
    assert (old["content"], old["status"], old["path"]) == (
        "# Our style\nUse tabs.\n",
        "approved",
        "docs/Style_Guide.md",
    )
    assert old["versions"] == ["1.0.0", "1.1.0"]
    assert "Use tabs." in run("show", "style-guide@1.0.0")

    run("doc", "deprecate", "style-guide")
    assert context() == ("ok", [], [])
    assert "style-guide  1.1.0  deprecated  unlisted  Our style" in run("doc", "list")
    assert "Use spaces" in run("search", "--documents", "spac")


def test_an_overdue_review_is_a_warning_until_it_is_approved_again(agent, editor):
    add(editor, "guide.md", "Text", review_due="2020-01-01")
    assert agent.call("get_work_context")["warnings"] == ["guide was due for review on 2020-01-01."]
    authoring.approve(editor, "guide", "review", None)
    assert agent.call("get_work_context")["warnings"] == []


def test_pages_count_characters_and_the_text_form_continues_where_it_stops(agent, editor):
    content = "😀é\n" * 5000
    add(editor, "long.md", content, kind="research")
    page = agent.call("read_document", document_id="long", cursor=1, limit=3)
    assert (page["content"], page["next_cursor"], page["data_only"]) == ("é\n😀", 4, True)
    last = agent.call("read_document", document_id="long", cursor=len(content))
    assert (last["content"], last["next_cursor"]) == ("", None)
    text = agent.reply("read_document", document_id="long", limit=12_000).text
    shown, _, more = text.partition("\n\n")[2].rpartition("\n[more")
    assert shown == content[: int(more.rpartition("=")[2][:-1])]


def test_bad_document_calls_get_their_codes(agent, editor):
    add(editor, "guide.md", "Text")
    for tool, given, code in [
        ("read_document", {"document_id": "absent"}, "DOCUMENT_NOT_AVAILABLE"),
        ("read_document", {"document_id": "guide", "version": "9.0.0"}, "DOCUMENT_NOT_AVAILABLE"),
        ("read_document", {"document_id": "guide", "cursor": 5}, "INVALID_PAGINATION"),
        ("read_document", {"document_id": "guide", "limit": 12_001}, "INVALID_PAGINATION"),
        ("search_knowledge", {"query": "x" * 501}, "INVALID_SEARCH"),
        ("search_knowledge", {"query": "a", "limit": 0}, "INVALID_SEARCH"),
        ("search_knowledge", {"query": "_ ?"}, "INVALID_QUERY"),
        ("get_work_context", {"task_summary": "x" * 2001, "task_kind": "x"}, "INVALID_TASK_SUMMARY"),
        ("get_work_context", {"task_kind": "x", "repo_sha": "x"}, "INVALID_TASK_KIND"),
        ("get_work_context", {"repo_sha": "A" * 40, "project": "absent"}, "INVALID_REPO_SHA"),
        ("get_work_context", {"project": "absent"}, "PROJECT_NOT_AVAILABLE"),
    ]:
        assert agent.code(tool, **given) == code


def test_a_refused_document_stores_nothing(machine, shop, editor):
    os.mkfifo(shop / "pipe")
    for attempt, code in [
        (
            lambda: add(editor, "a.md", "Hello\n" + "pass" + "word=" + "Zx81kQp0" * 2),
            "password, key or token, at line 2, column",
        ),
        (lambda: add(editor, "a.md", " \n"), "REFUSED_SOURCE"),
        (lambda: add(editor, "a.md", "Text", version="1"), "INVALID_DOCUMENT"),
        (lambda: add(editor, "Заметки.md", "Text"), "INVALID_DOCUMENT"),
        (lambda: authoring.add(editor, shop / "pipe", {}), "REFUSED_SOURCE"),
    ]:
        with pytest.raises(Refusal, match=code):
            attempt()
    assert not machine.store.exists()
    add(editor, "a.md", "One")
    with pytest.raises(Refusal, match="exists with other text"):
        add(editor, "a.md", "Two", version="1.0.0")


def test_search_matches_prefixes_and_filters_before_paging(agent, editor, registry):
    load_registry(agent.store, registry, Actor())
    add(editor, "long.md", "filler " * 50 + "Prícing rules " + "filler " * 50)
    found = agent.call("search_knowledge", query='PRIC "OR" NEAR(', limit=1)
    assert (ids(found["results"]), found["next_cursor"]) == (["cache-research"], 1)
    [hit] = agent.call("search_knowledge", query="pric", kind="project-guide", limit=1)["results"]
    assert hit["excerpt"].startswith(" … filler") and "Prícing" in hit["excerpt"]
    assert ids(agent.call("search_knowledge", query="pric", profile="backend")["results"]) == [
        "cache-research"
    ]


def test_two_projects_may_use_one_document_id(machine, agent, editor):
    other = Caller(agent.store, agent.principal.owner(machine.repository("blog")))
    add(editor, "guide.md", "Of the shop")
    add(editor._replace(principal=other.principal), "guide.md", "Of the blog")
    assert agent.call("read_document", document_id="guide")["content"] == "Of the shop"
    assert other.call("read_document", document_id="guide")["content"] == "Of the blog"
    outsider = Caller(agent.store, agent.principal.owner(machine.home))
    assert outsider.code("read_document", document_id="guide") == "AMBIGUOUS_PROJECT"
    assert outsider.call("read_document", document_id="guide", project_id="blog")["content"] == "Of the blog"
