"""The viewer's pages of conversations and of code."""

import html
import re
import shutil
from datetime import timedelta

from support.history import START
from support.viewer import viewer
from support.work import Work

KEY = "ghp_" + "k3Jd9sLq0Zx7Vb2Nm5Tr8Wy1Hc4Fg6PaEu0i"
TYPED = "Edit __init__.py in C:\\_new\\*\n    keep   this\n\n[1]: https://example.invalid/a\n# no heading"
CODE = "def total_cents(basket):\n    return sum(item.cents * item.count for item in basket)\n"


def said(page):
    return re.findall(r'<a class="said[^>]*at=([^&]*)', page.html)


def test_search_and_the_list_are_filtered_counted_and_paged(machine):
    machine.add_samples()
    for day in range(45):
        work = Work(machine, f"/work/{'odd' if day % 2 else 'even'}", start=START + timedelta(days=day))
        work.user(f"Quokka count {day}").command("ls", f"quokka-{day}.txt")
    with viewer(machine) as running:
        page = running.open("/search", q="quokka", **{"in": "conversations"})
        assert "90 texts with any of these words" in page.text
        found = said(page)
        while "Next →" in page.text:
            found += said(page := running.click(page, "Next →"))
        assert len(found) == len(set(found)) == 90

        [odd] = re.findall('value="(project:odd[^"]*)"', page.html)
        for filters, total in [
            ({"within": odd}, 22),
            ({"within": odd, "since": "2026-03-02", "until": "2026-03-06"}, 3),
            ({"within": odd, "since": "0001-01-01", "until": "9999-12-31", "client": "claude-code"}, 22),
            ({"within": odd, "client": "codex"}, 0),
        ]:
            assert f"Conversations {total or 'None'} " in running.open("/conversations", **filters).text
            page = running.open("/search", q="quokka", **filters, **{"in": "conversations"})
            assert f" {2 * total} texts" in page.text if total else not said(page)
        assert "a project of the archive" in running.open("/conversations", 400, within="/etc").text


def test_a_conversation_has_its_digest_diffs_forks_and_typed_words(machine):
    work = Work(machine).user(TYPED).edit("src/cart.py", f"total = 2\ntoken = '{KEY}'")
    work.edit("lost.py", failed=True).subagent(machine, "a1", "Write the tests").assistant("Tests written.")
    work.commit("abc1234", "Sum in cents").assistant("It is **done**.")
    fork = Work(machine, start=work.now)
    fork.write(work.path.read_bytes().replace(work.session.encode(), fork.session.encode()))
    machine.run("capture")
    shutil.rmtree(machine.home / ".claude/projects")
    with viewer(machine) as running:
        page = running.open("/conversation", id=work.session[:8])
        assert f'<div class="prose typed">{TYPED}</div>' in html.unescape(page.html)
        assert "Edited src/cart.py +2 −1 Commits abc1234 Sum in cents Subagents Write the tests" in page.text
        assert re.findall(r'<tr class="(\w+)"', page.html) == ["removed", "added", "added"]
        assert KEY not in page.html and "<strong>done</strong>" in page.html
        assert f"memkit restore {work.session[:8]}" in page.text
        assert any(fork.session in address for _, address in page.links) and "Begins the same" in page.text
        assert "Subagent a1" in running.click(page, "Write the tests").text


def test_a_hit_and_a_citation_land_on_their_words_deep_in_a_long_message(machine):
    shop = machine.repository("shop")
    text = "A jar.\n" + "Some more words.\n" * 5000 + "Keep the marmalade jar shut.\n" + "The end.\n" * 5000
    Work(machine, shop).user("Hello").assistant(text)
    [hit] = machine.json("recall", "marmalade jar")["candidates"]
    at = text.rindex("jar")
    machine.run("record", "Shut it", "--cite", f"{hit['evidenceId']}#{at}-{at + 3}", cwd=shop)
    with viewer(machine, shop) as running:
        found, event = running.open("/search", q="marmalade jar"), running.click(running.open("/"), "Shut it")
        for page, words, landing in [
            (found, "Keep the marmalade", '<mark id="words">marmalade</mark> <mark>jar</mark> shut'),
            (event, "Read in the", 'marmalade <mark id="words">jar</mark> shut'),
        ]:
            reader = running.click(page, words)
            assert page.link(words).endswith("#words") and landing in reader.html
            assert "characters before this are left out" in reader.text


def test_someone_with_only_history_lands_on_it_and_reaches_the_code_that_it_wrote(machine):
    shop = machine.repository("shop")
    work = Work(machine, shop).user("Total the basket in whole cents")
    work.use("Write", {"file_path": f"{shop}/cart.py", "content": CODE})
    (shop / "cart.py").write_text(CODE)
    machine.git(shop, "add", "cart.py")
    machine.git(shop, "commit", "-m", "Total it")
    work.commit(made := machine.git(shop, "rev-parse", "--short", "HEAD"), "Total it").assistant("Done.")
    (shop / ".env").write_text("untracked words\n")
    (shop / "link").symlink_to(".env")
    machine.git(shop, "add", "link")
    with viewer(machine, shop) as running:
        listing = running.fetch(running.open("/", 307).headers["location"])
        assert "Nothing is recorded" in running.click(listing, "Brief").text
        reader = running.click(listing, "Total the basket")
        file, commit = running.click(reader, "as it is now"), running.click(reader, made)
        assert "return sum(item.cents" in file.text
        assert all("Total the basket in whole cents" in page.text for page in (file, commit))
        for path in (".env", "link", "../shop/.env", f"{shop}/.env", ".git/config", "*", "--help"):
            page = running.fetch(running.address("/file", path=path))
            assert "untracked words" not in page.html and (page.status == 404 or path == "link"), path
