"""What a search gives besides the matching words, and the queries that people really type."""

import re

import pytest

from support.history import Chat, call, excerpts
from support.terminal import on_a_terminal

pytestmark = pytest.mark.anyio

HASH = "9fceb02d0ae598e95dc970b74767f19372d61af8"
KEY = "ghp_" + "Zq8kT3vLx9WbN2mHc7RdY4sFj6PuA1eG5oKi"


def edit(chat, path):
    use = {"type": "tool_use", "id": f"toolu_{chat.session}", "name": "Write"}
    chat.write(chat.line("assistant", [use | {"input": {"file_path": path, "content": "x = 1\n"}}]))
    result = {"type": "tool_result", "tool_use_id": use["id"], "content": "File created successfully"}
    return chat.write(chat.line("user", [result]))


async def text_of(session, tool, **arguments):
    return (await session.call_tool(f"memkit_{tool}", arguments)).content[0].text


async def test_hits_spread_over_conversations_and_bring_title_branch_and_answer(machine):
    loud = Chat(machine).user("Tidy the ledger. " + "Some detail. " * 20, gitBranch="feature/" + "x" * 80)
    for number in range(8):
        loud.assistant(f"Rounding in the ledger is off, case {number}. " + "More words. " * 90)
    for number in range(4):
        chat = Chat(machine).user(f"Topic {number}: {'長い題名' * 30}", gitBranch="main")
        chat.assistant(f"The ledger has a rounding fault {number}. " + "ещё слова " * 90, gitBranch="main")
        chat.assistant(f"Done with {number}, using {KEY}. " + "So it ends. " * 90).user("Next").assistant(
            "No"
        )
    async with machine.serve("--profile", "history") as session:
        hits = (await call(session, "recall", query="ledger rounding"))["candidates"]
    assert len({hit["sessionId"] for hit in hits}) == 5
    [hit] = [hit for hit in hits if "fault 2" in hit["excerpt"]]
    assert (hit["title"][:8], hit["branch"]) == ("Topic 2:", "main")
    assert hit["answer"]["text"].startswith("Done with 2, using [secret:") and hit["answer"]["omittedBytes"]
    async with machine.serve("--results", "text") as session:
        text = await text_of(session, "recall", query="ledger rounding")
        whole = await text_of(session, "inspect", evidence_id=hit["answer"]["evidenceId"], window=0)
    assert len(text.encode()) < 3000 and text.count("evidence_id=") == 5
    assert "answer: Done with 2" in text and 'in "Topic 2:' in text and whole.count("So it ends.") == 90


async def test_what_was_said_comes_before_what_was_thought(machine):
    Chat(machine).user("Hello").assistant("We keep the cache for invoices.")
    thinker = Chat(machine).user("Hello")
    thinker.write(thinker.line("assistant", [{"type": "thinking", "thinking": "I keep an invoices cache."}]))
    async with machine.serve() as session:
        hits = (await call(session, "recall", query="cache invoices"))["candidates"]
    assert [hit["channel"] for hit in hits] == ["message", "reasoning"]


async def test_file_and_branch_narrow_a_search(machine):
    edit(Chat(machine).user("totals are wrong", gitBranch="fix"), "/home/dev/shop/src/cart.py")
    Chat(machine).user("totals are fine", gitBranch="main").user("totals again", gitBranch="fix")
    async with machine.serve() as session:
        assert await excerpts(session, "totals", file="src/cart.py") == ["totals are wrong"]
        assert await excerpts(session, "totals", file="art.py") == []
        assert set(await excerpts(session, "totals", branch="fix")) == {"totals are wrong", "totals again"}
        assert await excerpts(session, "totals", branch="main", file="cart.py") == []
    assert len(machine.json("recall", "totals", "--branch", "fix", "--file", "cart.py")["candidates"]) == 1


async def test_hashes_versions_and_quoted_errors_are_found_as_people_type_them(machine):
    found_by = {
        "Reverted 9fceb02 today.": [HASH, HASH[:12]],
        "We pinned v1.2.3 there.": ["1.2", "v1.2", "1.2.3"],
        """It says KeyError: "user_id" is missing.""": [
            '"KeyError: "user_id" is missing"',
            r'"KeyError: \"user_id\" is missing"',
        ],
    }
    for text in [*found_by, "Step 1 of 3, then 2.", "Call closeFile and then openDoor."]:
        Chat(machine).user(text)
    async with machine.serve() as session:
        for text, queries in found_by.items():
            for query in queries:
                assert await excerpts(session, query) == [text], query
        assert await excerpts(session, '"file open"') == []


async def test_an_excerpt_starts_at_a_word_of_the_passage_that_has_most_of_the_query(machine):
    Chat(machine).user("Reconciliation. " + "Unrelated words. " * 200 + "So the refund broke reconciliation.")
    async with machine.serve() as session:
        [shown] = await excerpts(session, "reconciliation refund broken")
    assert shown.startswith(("Unrelated", "words")) and shown.endswith("the refund broke reconciliation.")


async def test_a_miss_suggests_a_spelling_that_exists_in_scope_and_is_no_secret(machine):
    Chat(machine).user("Kubernetes restarts the pod.").tool("idempotency check passed")
    password = "-".join(["Xylophonequartz7", "marmalade"])
    Chat(machine, "/home/dev/other").user(f"Use postgres://app:{password}@db.internal/app")
    async with machine.serve() as session:

        async def suggestion(query, **scope):
            return (await call(session, "recall", query=query, **scope)).get("didYouMean")

        assert await suggestion("kuberentes") == "kubernetes"
        assert await suggestion('"idempotancy chekc"') == '"idempotency check"'
        assert "Did you mean: kubernetes" in await text_of(session, "recall", query="kubernetas")
        assert await suggestion("kuberentes", project="other") is None
        assert await suggestion("marmalode") is None
        assert await suggestion("zeppelin") is None


async def test_a_match_in_team_memory_is_named(machine):
    shop, other = machine.home / "shop", machine.home / "other"
    for folder in (shop, other):
        folder.mkdir()
        Chat(machine, folder).user("Nothing much.")
    machine.run("record", "Drop Redis for sessions", "-m", "It lost data twice.", cwd=shop)
    [match] = machine.json("recall", "why did we drop redis")["teamMatches"]
    assert match["title"] == "Drop Redis for sessions"
    assert "Team memory has a match" in machine.run("recall", "redis", "--project", str(shop)).stdout
    assert "teamMatches" not in machine.json("recall", "redis", "--project", str(other))
    assert "teamMatches" not in machine.json("recall", "sessions in postgres or sqlite")
    machine.run("close", match["eventId"], cwd=shop)
    assert "teamMatches" not in machine.json("recall", "drop redis")


async def test_following_next_from_a_hit_reads_the_rest_of_its_conversation(machine):
    said = ["first " * 1500 + "alpha", "beta " * 200 + "gamma", *(f"short{n}" for n in range(7))]
    chat = Chat(machine)
    for text in said:
        chat.user(text)
    async with machine.serve() as session:
        step, read = (await call(session, "recall", query="alpha"))["next"], ""
        while step:
            result = await call(session, "inspect", **step["arguments"])
            step, read = result["next"], read + " ".join(span["text"] for span in result["window"])
    assert all(text.split()[-1] in read for text in said)


def test_a_person_gets_title_local_time_and_lines_and_a_script_its_old_form(machine):
    Chat(machine).user("Fix the ledger").assistant("Try:\ndef total():\n    return marmalade").assistant(
        "Done."
    )
    machine.env["TZ"] = "JST-9"
    seen = re.sub(r"\x1b\[\d+m|paged: |\r", "", on_a_terminal(machine, "recall", "marmalade"))
    assert seen.splitlines()[:6] == [
        "Fix the ledger",
        "2026-03-01 18:00 · assistant · claude-code · shop",
        *("    Try:", "    def total():", "        return marmalade", "    Answer: Done."),
    ]
    assert "conclusive" not in seen
    locator, *piped = machine.run("recall", "marmalade").stdout.splitlines()
    assert locator.startswith("memkit:claude-code:") and "conclusive=true" in piped[3]
    assert piped[:2] == [
        "2026-03-01 09:00 · assistant · claude-code · shop",
        "    Try: def total(): return marmalade",
    ]


async def test_tools_take_dates_and_the_starts_of_ids_as_the_command_line_does(machine):
    shop, chat = machine.repository("shop"), Chat(machine).user("Use marmalade")
    start = machine.json("record", "Use jam", cwd=shop)["event"]["id"][:8]
    async with machine.serve(cwd=shop) as session:
        assert await excerpts(session, "marmalade", after="1 March 2026", session_id=chat.session[:8])
        assert not await excerpts(session, "marmalade", before="2026-02")
        assert (await call(session, "sessions", after="2026-03-02"))["total"] == 0
        assert (
            "Use jam"
            in (await session.call_tool("read_project_memory", {"request_id": start})).content[0].text
        )
        fix = {"event_type": "correction", "event_status": "confirmed", "title": "No jam", "summary": "None."}
        for typed, is_error in [("0000ffff", True), (start, False)]:
            arguments = fix | {"supersedes_id": typed, "shared_safe": True}
            reply = await session.call_tool("record_project_memory", arguments)
            assert reply.is_error == is_error == ("INVALID_SUPERSEDES_ID" in reply.content[0].text)
    assert "Use jam" not in machine.run("search", "jam", cwd=shop).stdout
