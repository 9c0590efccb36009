import json
import re
from datetime import date

import pytest

from memkit.projections.team.activity import Tally
from memkit.tools.faces.web.chart import chart
from memkit.tools.faces.web.markup import markdown
from support.machine import SAMPLES
from support.shop import AGREEMENT, PRICES, SECRET, SECRET_BODY, write_conversation
from support.team import Caller, copy_records
from support.viewer import viewer


def event_page(shop, name):
    return shop.viewer.open(f"/events/{shop.ids[name]}")


def titles(page):
    return re.findall(r'<a class="title"[^>]*>(.*?)</a>', page.html)


def marks(page):
    return set(re.findall("<mark[^>]*>(.*?)</mark>", page.html))


def test_two_clicks_lead_from_the_brief_to_the_words_behind_a_decision(shop):
    event = shop.viewer.click(shop.viewer.open("/"), "Move payment jobs to a PostgreSQL outbox")
    assert f"verified {AGREEMENT}" in event.text
    reader = shop.viewer.click(event, "Read in the conversation")
    anchor = event.link("Read in the conversation").partition("#")[2]
    assert AGREEMENT in re.search(rf'id="{anchor}" class="[^"]*target.*?</article>', reader.html, re.S)[0]
    assert "Cited by Move payment jobs" in reader.text


def test_the_brief_holds_what_is_in_force_and_names_conflicts(shop):
    brief = shop.viewer.open("/")
    assert "Outbox is live for 10% of orders" in titles(brief)
    assert "Run payment jobs on a Redis queue" not in titles(brief)
    assert 'Open conflict. 2 events each replace "Keep abandoned carts for 30 days"' in brief.text


def test_another_project_stays_chosen_from_page_to_page(shop):
    blog = shop.viewer.click(shop.viewer.open("/"), "local/blog")
    assert titles(shop.viewer.click(blog, "Timeline")) == ["Publish static pages"]


def test_a_superseded_event_leads_to_the_one_in_force(shop):
    page = event_page(shop, "cron")
    assert "Replaced by Run payment jobs on a Redis queue. In force now: Move payment jobs" in page.text
    assert titles(page) == ["Run payment jobs on a Redis queue", "Move payment jobs to a PostgreSQL outbox"]
    assert "Open conflict" in event_page(shop, "carts").text and "Open conflict" not in page.text


def test_words_whose_transcript_is_gone_are_read_from_the_archive(shop):
    page = event_page(shop, "cents")
    assert f"archived {PRICES}" in page.text
    assert "Why is the refund report off?" in shop.viewer.click(page, "Read in the conversation").text


def test_the_timeline_is_filtered_and_paged(shop):
    def found(**filters):
        return titles(shop.viewer.open("/timeline", **filters))

    assert found(type="incident") == ["17 customers charged twice"]
    assert found(standing="conflict") == [f"Keep abandoned carts for {days} days" for days in (90, 14, 30)]
    assert len(found(standing="superseded")) == 3
    assert "Move payment jobs to a PostgreSQL outbox" in found(type="decision", standing="in-force")
    assert "No events here" in shop.viewer.open("/timeline", until="2001-01-01").text
    first = shop.viewer.open("/timeline")
    both = titles(first) + titles(shop.viewer.click(first, "Older"))
    assert len(set(both)) == len(both) == 51


def test_each_bar_of_the_chart_leads_to_the_events_that_it_counts(shop):
    page = shop.viewer.open("/timeline")
    counts = [int(number) for number in re.findall(r'title="(\d+) events? in the week', page.html)]
    bars = [address for _, address in page.links if "since=" in address]
    assert sum(counts) == 51 and [len(titles(shop.viewer.fetch(bar))) for bar in bars] == counts


@pytest.mark.parametrize(
    ("first", "last", "unit"),
    [
        ("2026-03-01", "2026-03-01", "day"),
        ("2025-12-28", "2026-12-31", "week"),
        ("2023-01-31", "2026-12-01", "month"),
        ("1990-01-01", "2026-01-01", "year"),
        ("0002-01-01", "0009-01-01", "year"),
    ],
)
def test_the_chart_fits_any_stretch_of_time(first, last, unit):
    days = date.fromisoformat(first), date.fromisoformat(last)
    drawn = chart(days, lambda a, b: Tally(sum((a or date.min) <= day <= (b or date.max) for day in days)))
    assert drawn.unit == unit and len(drawn.bars) <= 60 and drawn.total == 2


def test_one_search_finds_events_documents_and_conversations_and_marks_the_words(shop):
    page = shop.viewer.open("/search", q="why the outbox job")
    assert {"outbox", "Outbox", "job", "jobs"} <= marks(page) and "the" not in marks(page)
    assert "outbox" in marks(shop.viewer.click(page, "Payments guide"))
    assert "outbox" in marks(shop.viewer.click(page, "Agreed: drop Redis"))
    assert "Correction chain" in shop.viewer.click(page, "Move payment jobs").text


def test_history_can_be_narrowed_to_the_project(shop):
    page = shop.viewer.open("/search", q="wishlist")
    assert "wishlist" in marks(page) and not marks(shop.viewer.click(page, "Only shop"))
    own = shop.viewer.open("/conversations")
    assert titles(own)[0] == "Why were some customers charged twice last week?" and len(titles(own)) == 4
    assert "Cart rounding" in titles(shop.viewer.click(own, "All projects"))


@pytest.mark.parametrize(
    "query", ["", "?!", '"', "a AND (b", "\x00", "支付", "x" * 3000, "<b>", SECRET], ids=len
)
def test_any_query_gets_a_page(shop, query):
    page = shop.viewer.open("/search", q=query)
    assert "<b>" not in page.html and SECRET_BODY not in page.html


def test_the_reader_renders_markdown_and_folds_tool_output(shop):
    page = shop.viewer.open("/conversation", at=shop.ids["agreement"])
    assert "<strong>queue</strong>" in page.html and '<td class="right">17</td>' in page.html
    assert '<span class="k">def</span>' in page.html
    assert len(re.findall('<details id="[^"]+" class="folded">', page.html)) == 4


@pytest.mark.parametrize("opening", [">", "- ", "> 1. ", "[", "**_"])
def test_deeply_nested_markdown_loses_no_text(opening):
    assert all("innermost" in markdown(opening * depth + "innermost") for depth in range(1, 45))


def test_a_hit_in_each_clients_transcript_opens_at_its_message(shop):
    samples = map(json.loads, (SAMPLES / "expected.jsonl").read_text().splitlines())
    phrases = {
        s["origin"]: s["phrase"] for s in samples if s.get("role") == "user" and "Downloads" not in s["file"]
    }
    assert len(phrases) == 6

    def page(address):
        return shop.viewer.fetch(address).html

    for phrase in phrases.values():
        hits = shop.viewer.open("/search", q=f'"{phrase}"').links
        address = next(address for _, address in hits if address.startswith("/conversation?"))
        assert address.endswith("#words")
        assert re.search(
            'class="message user target"(.(?!</article>))*<mark id="words">', page(address), re.S
        )


def test_a_long_conversation_is_paged_and_a_message_is_found_on_its_page(shop):
    hit = shop.viewer.click(shop.viewer.open("/search", q="number100"), "Migration step number100")
    assert "number100." in hit.text and "number59." not in hit.text and "number120." not in hit.text
    assert hit.text.startswith("Migration step number0.")
    last = shop.viewer.click(hit, "Later")
    assert "number120." in last.text and "row 11999 " not in last.text
    whole = shop.viewer.click(last, "Read all")
    assert "row 11999 of the dump" in shop.viewer.click(whole, "Next").text


def test_a_document_shows_each_version_and_what_changed(shop):
    page = shop.viewer.click(shop.viewer.open("/documents"), "Payments guide")
    changes = shop.viewer.click(page, "Changes")
    assert "<del>Redis queue</del>" in changes.html and "<ins>PostgreSQL outbox</ins>" in changes.html
    old = shop.viewer.click(page, "1.0.0")
    assert "earlier version" in old.text and "Redis queue" in old.text


@pytest.mark.parametrize(
    ("path", "parameters", "status", "words"),
    [
        ("/events/nonsense", {}, 400, "UUID"),
        ("/events/3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b", {}, 404, "no such event"),
        ("/", {"project": "nowhere"}, 404, "Name one of these projects"),
        ("/timeline", {"since": "soon"}, 400, "must be a day"),
        ("/timeline", {"type": "rumour"}, 400, "one of: milestone"),
        ("/timeline", {"page": "9" * 30}, 400, "whole number"),
        ("/timeline", {"page": "999999999"}, 200, "No events here"),
        ("/conversation", {}, 404, "no archived conversation"),
        ("/conversation", {"at": "memkit:codex:zz"}, 404, "not an evidence_id"),
        ("/message", {}, 404, "not an evidence_id"),
        ("/document", {"id": "absent"}, 404, "No document"),
        ("/changes", {"id": "payments", "from": "7.0.0"}, 404, "no such version"),
    ],
)
def test_a_bad_address_is_explained(shop, path, parameters, status, words):
    assert words in shop.viewer.open(path, status, **parameters).text


def test_every_link_works_shows_no_secret_and_writes_no_record(shop):
    def logs():
        return {file: file.read_bytes() for file in shop.machine.store.glob("**/log/*") if file.is_file()}

    before, pages = logs(), shop.viewer.crawl()
    assert len(pages) > 20 and sum("[secret:github" in page.html for page in pages.values()) >= 3
    for address, page in pages.items():
        assert page.status == 200 and SECRET_BODY not in page.html, address
        assert not re.search("[\U000e0073\u200b]|&#xE0073;", page.html), address
        assert not re.search("<(img|iframe|style|b)[ >]|<script>|href=.javascript", page.html, re.I), address
    assert before and logs() == before


def test_an_empty_home_says_what_to_do_on_every_page(machine):
    advice = {
        "/": "memkit record",
        "/timeline": "memkit record",
        "/conversations": "memkit source list",
        "/documents": "memkit doc add",
        "/health": "memkit install",
        "/search": "no history to search",
    }
    with viewer(machine) as running:
        for path, words in advice.items():
            assert words in running.open(path, q="anything").text
    assert not list(machine.store.glob("projects/*"))


def test_a_citation_follows_what_becomes_of_its_words(machine, monkeypatch):
    folder = machine.repository("app")
    monkeypatch.chdir(folder)
    write_conversation("one", 1, [("user", "Ship on the marmalade schedule.")])
    locator = machine.json("recall", "marmalade")["candidates"][0]["evidenceId"]
    event = machine.json("record", "Ship weekly", "--cite", f"{locator}#12-21", cwd=folder)["event"]
    with viewer(machine, folder) as running:
        path = f"/events/{event['id']}"
        assert '<mark id="words">marmalade</mark>' in running.click(running.open(path), "Read in the").html
        machine.run("source", "remove", "claude-code", machine.home / ".claude/projects")
        page = running.open(path)
        assert "pinned marmalade" in page.text and "Read in the" not in page.text
        machine.run("erase", "--text", "marmalade", "--yes", cwd=folder)
        page = running.open(path)
        assert "These words were erased" in page.text and "marmalade" not in page.html
        machine.run("erase", "--event", event["id"], "--yes", cwd=folder)
        assert "This event's text was erased" in running.open(path).text
        assert all("Ship weekly" not in page.html for page in running.crawl().values())


def test_two_replicas_contents_for_one_id_are_both_shown(machine):
    folder = machine.repository("app")
    here, there = Caller.owner(machine.store, folder), Caller.owner(machine.home / "other", folder, "b" * 16)
    event = here.record("Ship weekly")
    there.record("Ship daily", request_id=event["id"])
    copy_records(there.space, here.space)
    with viewer(machine, folder) as running:
        brief = running.open("/")
        assert "Two replicas recorded different content" in brief.text
        page = running.click(brief, "Ship")
        assert "Ship weekly" in page.text and "Ship daily" in page.text and "conflict" in page.text


def test_health_finds_damage_and_the_other_pages_survive_it(machine):
    folder, remote = machine.repository("app"), machine.home / "remote"
    machine.run("record", "Ship weekly", cwd=folder)
    remote.mkdir()
    machine.run("sync", remote, cwd=folder)
    with viewer(machine, folder) as running:
        page = running.open("/health")
        assert "No damage" in page.text and "remote: up to date" in page.text
        link = running.open("/").link("Ship weekly")
    for blob in machine.store.glob("projects/*/blobs/**/*"):
        if blob.is_file():
            blob.unlink()
    with viewer(machine, folder) as running:
        assert "memkit fsck --repair" in running.open("/health").text
        assert "damaged" in running.open("/timeline").text and "fails its hash" in running.open("/").text
        assert "memkit fsck" in running.open(link.partition("?")[0], 500).text
