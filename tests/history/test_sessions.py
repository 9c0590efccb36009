"""`memkit sessions`, a conversation's digest and dialogue, and the tool that gives both."""

import json
import shutil
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from support.history import START, call
from support.machine import CHECKOUT
from support.serving import piped, request
from support.work import Work, listed, titles

KEY = "ghp_" + "k3Jd9sLq0Zx7Vb2Nm5Tr8Wy1Hc4Fg6PaEu0i"


def day(number):
    return START + timedelta(days=number)


def totals(machine):
    work = Work(machine, branch="totals").user("Fix the totals. Never use pandas.")
    work.todos(Read="completed", Sum="pending").edit("src/cart.py", "a = 1\nb = 2").edit(
        "lost.py", failed=True
    )
    work.use("ExitPlanMode", {"plan": "# Sum in cents"}).todos(Sum="completed", Negatives="in_progress")
    work.subagent(machine, "a1", "Write the tests").edit("tests/test_cart.py").assistant("Tests written.")
    work.assistant("Let me commit.").commit("abc1234", "Sum in cents").assistant("Totals add up.")
    work.user("<command-name>/model</command-name><command-args>opus</command-args>")
    work.user("go on").use(
        "Bash",
        {"command": "rm -r data"},
        "The user doesn't want to proceed with this tool use. To tell you how, the user said:\nKeep data/",
        failed=True,
    )
    return work.assistant(f"Used {KEY}. Still open: negative totals.")


def test_the_list_filters_and_pages(machine):
    shop, clone = (machine.repository(name, "https://example.invalid/shop.git") for name in ("shop", "clone"))
    Work(machine, shop, start=day(0)).user("oldest").edit("src/cart.py")
    Work(machine, clone, "tax", start=day(2)).user("in a clone").edit("src/cart.py").edit("docs/tax.md")
    Work(machine, "/home/dev/blog", start=day(4)).user("elsewhere").edit("lib/src/cart.py").edit(
        "a.py", failed=True
    )
    resumed = Work(machine, shop, start=day(1)).user("resumed")
    resumed.now, resumed.branch = day(6), "later"
    resumed.user("and again").edit("vendor/src/cart.py")

    assert titles(machine) == ["resumed", "elsewhere", "in a clone", "oldest"]
    assert titles(machine, "-n", 2, "--skip", 1) == ["elsewhere", "in a clone"]
    assert titles(machine, "--project", ".", cwd=shop) == ["resumed", "in a clone", "oldest"]
    assert titles(machine, "--project", "shop", "--branch", "main") == ["resumed", "oldest"]
    assert titles(machine, "--since", "2026-03-03", "--until", "2026-03-06") == ["elsewhere", "in a clone"]
    assert titles(machine, "--client", "codex") == titles(machine, "--file", "a.py") == []
    assert len(titles(machine, "--file", "src/cart.py")) == 4 and titles(machine, "--file", "art.py") == []
    assert titles(machine, "--file", "./src/cart.py", cwd=shop) == ["in a clone", "oldest"]
    assert titles(machine, "--file", "docs/") == ["in a clone"]

    text = machine.run("sessions", "-n", 1)
    assert text.stdout.splitlines() == [
        f"{resumed.session[:8]} resumed",
        "    2026-03-07 09:00 · claude-code · shop · later · 2 turns",
        "    Edited vendor/src/cart.py",
    ]
    assert "1 of 4. --skip 1" in text.stderr
    assert "not known" in machine.run("sessions", "--project", "nowhere", code=2).stderr
    machine.run("source", "remove", "claude-code", machine.home / ".claude/projects")
    assert titles(machine) == []


def test_a_digest_is_the_transcripts_own_words(machine):
    work = totals(machine)
    machine.run("capture")
    shown = machine.json("show", work.session[:8])
    digest = shown["digest"]
    assert (digest["title"], digest["branch"], digest["turnCount"]) == (
        "Fix the totals. Never use pandas.",
        "totals",
        2,
    )
    files = [(file["path"], file["linesAdded"], file["linesRemoved"]) for file in digest["files"]]
    assert files == [("src/cart.py", 2, 1), ("tests/test_cart.py", 1, 1)]
    assert [(c["hash"], c["subject"]) for c in digest["commits"]] == [("abc1234", "Sum in cents")]
    assert digest["plan"]["prose"]["text"] == "# Sum in cents"
    steps = [(step["text"], step["status"]) for step in digest["plan"]["steps"]]
    assert steps == [("Sum", "completed"), ("Negatives", "in_progress")]
    assert digest["lastAnswer"]["text"].endswith("Still open: negative totals.") and KEY not in json.dumps(
        shown
    )
    [agent] = digest["subagents"]
    texts = {message["evidenceId"]: message["text"] for message in shown["messages"]}
    assert (
        agent["title"] in texts[agent["evidenceId"]]
        and "abc1234" in texts[digest["commits"][0]["evidenceId"]]
    )
    assert "b = 2" in texts[digest["files"][0]["evidenceId"]]
    assert not digest["isFileGone"] and len(listed(machine)) == 1

    work.path.unlink()
    opening = machine.run("show", work.session).stdout.partition("\n\n")[0]
    assert opening.startswith(f"conversation {work.session} (claude-code)\n")
    assert f"memkit restore {work.session[:8]}" in opening and "negative totals" in opening


def test_steps_follow_their_updates(machine):
    work = Work(machine).user("Plan it")
    for number, subject in enumerate(["Parse", "Print"], 1):
        work.use("TaskCreate", {"subject": subject}, result={"task": {"id": str(number), "subject": subject}})
    work.use("TaskUpdate", {"taskId": "1", "status": "completed"})
    work.use("TaskUpdate", {"taskId": "2", "status": "completed"}, failed=True)
    machine.run("capture")
    steps = machine.json("show", work.session)["digest"]["plan"]["steps"]
    assert [(step["text"], step["status"]) for step in steps] == [
        ("Parse", "completed"),
        ("Print", "pending"),
    ]


def test_the_dialogue_has_only_prompts_and_closing_answers(machine):
    work = totals(machine)
    kept = work.last
    work.turn("Try floats", "Floats it is.")
    work.last = kept
    work.user("Now refunds").compact("We summed in cents.").assistant("Refunds work.")
    text = machine.run("show", work.session, "--dialogue").stdout
    said = [line.strip() for line in text.splitlines() if line.startswith(" ")]
    assert said[:4] == ["Fix the totals. Never use pandas.", "Totals add up.", "go on", "Keep data/"]
    assert said[5:] == ["Try floats", "Floats it is.", "Now refunds", "Refunds work."]
    turns = machine.json("show", work.session, "--dialogue")["turns"]
    assert [turn.get("isAbandoned", False) for turn in turns] == [False, False, True, False]
    assert turns[3]["summary"]["text"] == "We summed in cents."


def test_markdown_shows_stored_text_and_lets_it_do_nothing(machine):
    work = totals(machine).edit("/home/dev/.ssh/config")
    typed = "__init__.py has\n    a \\ and ```"
    work.turn(typed, "**Done**, see `<b>`").turn("ask @alice", "Fixes #12").turn(
        "more", "</details><img src=x>"
    )
    work.turn("last", "```\nnever closed")
    page = MarkdownIt().render(machine.run("show", work.session, "--markdown").stdout)
    assert "<h2>Fix the totals. Never use pandas.</h2>" in page and "<code>src/cart.py</code>" in page
    assert "<strong>Done</strong>" in page and ".ssh" not in page and "1 not shown" in page
    for text in (typed, "ask @alice", "Fixes #12", "&lt;/details&gt;&lt;img src=x&gt;"):
        assert f'<code class="language-text">{text}\n</code>' in page
    assert page.count("</details>") == 1 and page.rstrip().endswith("</details>") and KEY not in page


def test_every_client_has_a_digest(machine):
    shutil.copytree(CHECKOUT / "tests/samples-edits/home", machine.home, dirs_exist_ok=True)
    found = listed(machine)
    assert {one["sourceOrigin"] for one in found} == {
        "claude-code",
        "codex",
        "pi",
        "omp",
        "gemini",
        "opencode",
    }
    for one in found:
        digest = machine.json("show", one["shortId"])["digest"]
        assert [file["path"] for file in digest["files"]] == one["files"] != [], one
        assert not any(path.startswith("/") for path in one["files"]), one
        assert digest["turnCount"] == one["turnCount"] > 0 and digest["commits"] and digest["lastAnswer"], one
        assert not digest["isFileGone"]


def test_forks_name_each_other(machine):
    original = Work(machine).turn("Start here", "Started.")
    twin = Work(machine, start=day(1))
    twin.write(original.path.read_bytes().replace(original.session.encode(), twin.session.encode()))
    before = original.path.stat().st_size
    original.compact("So far, so good.").turn("Then this", "Done.")
    fork = Work(machine, start=day(2))
    fork.write(original.path.read_bytes()[before:].replace(original.session.encode(), fork.session.encode()))

    machine.run("capture")

    def relatives(work):
        forks = machine.json("show", work.session)["digest"]["forks"]
        return {one["sessionId"].rpartition(":")[2]: one["relation"] for one in forks}

    assert relatives(original) == {twin.session: "same_start", fork.session: "fork"}
    assert relatives(fork) == {original.session: "parent"}


@pytest.mark.anyio
async def test_the_tool_lists_and_pages_by_turn(machine):
    work = Work(machine)
    for number in range(1, 13):
        work.turn(f"Question {number}", f"Answer {number} " + "and so on " * 200 + "to the end.")
    Work(machine, start=day(1)).turn("Another", "Yes.")
    async with machine.serve() as session:
        first = await call(session, "sessions", limit=1)
        second = await call(session, "sessions", offset=first["nextOffset"])
        assert (first["total"], second["nextOffset"]) == (2, None)
        name, seen = second["conversations"][0]["sessionId"], []
        page = await call(session, "sessions", session_id=name)
        answer = page["digest"]["lastAnswer"]
        assert answer["text"].startswith("Answer 12") and answer["text"].endswith("to the end.")
        assert len(answer["text"].replace(" […] ", "")) + answer["omittedBytes"] == 2021
        while True:
            assert len(json.dumps(page)) < 9000
            seen += [turn["prompt"]["text"] for turn in page["turns"]]
            if not page["nextTurn"]:
                break
            page = await call(session, "sessions", session_id=name, turn=page["nextTurn"])
        assert seen == [f"Question {number}" for number in range(1, 13)]
        [last] = (await call(session, "sessions", session_id=name, turn=-1, limit=1))["turns"]
        assert last["turn"] == 12 and "omittedBytes" not in last["answer"]
        for arguments, cause in [
            ({"session_id": name, "turn": 13}, "has 12 turns"),
            ({"turn": 1}, "needs a 'session_id'"),
            ({"session_id": "current"}, "does not say"),
            ({"session_id": "nothing"}, "no archived conversation"),
            ({"source_origin": "vim"}, "must be one of"),
        ]:
            reply = await session.call_tool("memkit_sessions", arguments)
            assert reply.is_error and cause in reply.content[0].text


def test_current_is_the_callers_own_conversation(machine):
    own, other = (Work(machine).turn(f"quokka {name}", "Noted.") for name in ("own", "other"))
    with piped(machine, "serve") as server:
        server.initialize("codex-mcp-client")

        def ask(tool, **arguments):
            message = request(7, "tools/call")
            message["params"] = {"name": tool, "arguments": arguments, "_meta": {"threadId": own.session}}
            return server.ask(message)["result"]["content"][0]["text"]

        for text in (
            ask("memkit_sessions", session_id="current"),
            ask("memkit_recall", query="quokka", session_id="current"),
        ):
            assert "quokka own" in text and other.session not in text
