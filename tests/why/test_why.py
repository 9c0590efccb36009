"""`memkit why`, on real repositories and the transcripts that wrote them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support.work import Work

CODE = """def total_cents(basket, tax_permille):
    net_cents = sum(item.cents * item.count for item in basket)
    return (net_cents * (1000 + tax_permille) + 500) // 1000
"""
BY_HAND = """def shipping_cents(parcel, destination):
    return destination.base_cents + parcel.grams * destination.cents_per_gram
"""
PROMPT = "Total the basket in whole cents, since floats lost a cent."
ORIGIN = "https://example.invalid/shop.git"


def commit(machine, folder, message="Total a basket"):
    machine.git(folder, "add", "--all")
    machine.git(folder, "commit", "-m", message)
    return machine.git(folder, "rev-parse", "HEAD")


def write(work, name="cart.py", text=CODE, **options):
    return work.use("Write", {"file_path": f"{work.folder}/{name}", "content": text}, **options)


@pytest.fixture
def shop(machine):
    return machine.repository("shop", ORIGIN)


@pytest.fixture
def work(machine, shop):
    work = Work(machine, shop).turn(PROMPT, "I would round once, on the total. Shall I?").user("yes")
    write(work.assistant("Writing it now.")).assistant("Half a cent now goes up.")
    (shop / "cart.py").write_text(CODE)
    return work


def named(machine, folder, target):
    found = machine.json("why", target, cwd=folder)
    return [one["sessionId"].rpartition(":")[2] for one in found["conversations"]]


def test_a_line_gives_the_words_around_its_edit_with_locators_that_verify(machine, shop, work):
    made = commit(machine, shop)
    found = machine.json("why", "cart.py:3", cwd=shop)
    [conversation] = found["conversations"]
    [turn] = conversation["turns"]
    assert (found["outcome"], conversation["confidence"]) == ("found", "high")
    assert found["commits"][0]["hash"] == made
    said = {name: turn[name]["text"] for name in ("prompt", "before", "answer")}
    assert said == {"prompt": PROMPT, "before": "Writing it now.", "answer": "Half a cent now goes up."}
    for locator in (turn["editId"], turn["prompt"]["evidenceId"], turn["proposal"]["evidenceId"]):
        assert machine.json("show", locator)["outcome"] == "verified"
    for target in ("cart.py", "cart.py:1-3", "HEAD", made[:8]):
        assert named(machine, shop, target) == [work.session]


def test_lines_are_traced_before_their_commit_and_after_history_is_rewritten(machine, shop, work):
    def is_traced(folder, target):
        return named(machine, folder, target) == [work.session]

    assert is_traced(shop, "cart.py:3")
    machine.git(shop, "switch", "-c", "totals")
    commit(machine, shop)
    machine.git(shop, "commit", "--amend", "-m", "Reworded")
    machine.git(shop, "switch", "main")
    (shop / "other.py").write_text(BY_HAND)
    commit(machine, shop, "By hand")
    machine.git(shop, "rebase", "main", "totals")
    assert is_traced(shop, "cart.py:3")
    machine.git(shop, "switch", "main")
    machine.git(shop, "merge", "--squash", "totals")
    assert is_traced(shop, commit(machine, shop, "Squashed"))

    (shop / "cart.py").write_text(CODE.replace("    ", "\t").replace(" * ", "*").replace("\n", "\r\n"))
    commit(machine, shop, "Reformat")
    machine.git(shop, "mv", "cart.py", "basket.py")
    commit(machine, shop, "Rename")
    work.path.unlink()
    machine.git(shop, "worktree", "add", "../tree", "-b", "tree")
    machine.git(shop, "clone", ".", "../clone")
    machine.git(machine.home / "clone", "remote", "set-url", "origin", ORIGIN)
    assert all(is_traced(machine.home / name, "basket.py:3") for name in ("shop", "tree", "clone"))


def test_a_persons_lines_are_credited_to_no_agent(machine, shop, work):
    write(work, "refused.py", BY_HAND, failed=True).edit("short.py", "return None")
    write(Work(machine, machine.repository("blog")).user("Elsewhere"), "elsewhere.py", BY_HAND)
    write(Work(machine, shop, start=datetime.now(UTC) + timedelta(days=1)).user("Later"), "late.py", BY_HAND)
    for name in ("refused.py", "elsewhere.py", "late.py"):
        (shop / name).write_text(BY_HAND)
    (shop / "short.py").write_text("return None\n")
    (shop / "cart.py").write_text(f"{CODE}\n{BY_HAND}")
    commit(machine, shop)
    for target in ("refused.py", "elsewhere.py", "late.py", "short.py", "cart.py:6"):
        found = machine.json("why", target, cwd=shop)
        assert (found["outcome"], found["conversations"]) == ("no_conversation", []), target
    [conversation] = machine.json("why", "cart.py", cwd=shop)["conversations"]
    assert conversation["lines"] == [{"path": "cart.py", "start": 1, "end": 3}]


def test_a_subagents_edit_is_traced_to_the_persons_prompt(machine, shop):
    work = Work(machine, shop).user(PROMPT)
    write(work.subagent(machine, "a1", "Write cart.py with a function for the total"))
    (shop / "cart.py").write_text(CODE)
    [conversation] = machine.json("why", "cart.py:2", cwd=shop)["conversations"]
    assert conversation["turns"][0]["prompt"]["text"] == PROMPT


def test_a_file_written_by_a_shell_command_is_traced(machine, shop):
    work = Work(machine, shop).user(PROMPT).command(f"cat > cart.py <<'END'\n{CODE}END")
    (shop / "cart.py").write_text(CODE)
    assert named(machine, shop, "cart.py:2") == [work.session]


def test_a_teammate_without_the_transcript_gets_the_decision_and_its_words(machine, shop, work):
    commit(machine, shop)
    refused = machine.run("record", "Round once", "--why", "cart.py:3", cwd=shop, code=2)
    assert PROMPT in refused.stdout + refused.stderr
    event = machine.json("record", "Round once", "--why", "cart.py:3", "--yes", cwd=shop)["event"]["id"]
    [own] = machine.json("why", "cart.py:2", cwd=shop)["events"]
    assert (own["eventId"], own["link"], own["inForce"]) == (event, "cites_turn", True)

    machine.run("record", "Round each line", "--supersedes", event, cwd=shop)
    machine.run("sync", machine.home / "remote", cwd=shop)
    mate = type(machine)(machine.home.parent / "mate")
    mate.git(mate.home, "clone", shop, "shop")
    mate.git(mate.home / "shop", "remote", "set-url", "origin", ORIGIN)
    mate.run("sync", machine.home / "remote", cwd=mate.home / "shop")
    found = mate.json("why", "cart.py:3", cwd=mate.home / "shop")
    [theirs] = [one for one in found["events"] if one["eventId"] == event]
    assert not found["conversations"] and not theirs["inForce"]
    assert [words["text"] for words in theirs["cited"]] == [PROMPT]


def test_erased_and_excluded_text_does_not_come_back(machine, shop, work):
    commit(machine, shop)
    machine.run("capture")
    machine.run("erase", "--text", "floats lost a cent", "--yes")
    shown = machine.run("why", "cart.py:3", cwd=shop).stdout
    assert "Half a cent" in shown and "floats lost" not in shown
    machine.run("exclude", shop)
    assert named(machine, shop, "cart.py:3") == []


def test_the_agent_trace_has_ranges_and_no_words(machine, shop, work):
    made = commit(machine, shop)
    printed = machine.run("why", "cart.py", "--agent-trace", cwd=shop).stdout
    trace = json.loads(printed)
    [[conversation]] = [file["conversations"] for file in trace["files"]]
    assert trace["vcs"] == {"type": "git", "revision": made} and "floats" not in printed
    assert [(lines["start_line"], lines["end_line"]) for lines in conversation["ranges"]] == [(1, 3)]


def test_what_cannot_be_asked_is_refused_by_name(machine, shop, work):
    (shop / "logo.png").write_bytes(b"\x89PNG\0\0\0")
    (machine.home / "loose.py").write_text(CODE)
    commit(machine, shop)
    for target, cause in [
        ("../loose.py:1", "repository"),
        ("deadbeef", "neither a file nor a commit"),
        ("--output=planted", "neither a file nor a commit"),
        ("logo.png", "binary"),
        ("cart.py:9", "3 lines"),
    ]:
        assert cause in machine.run("why", "--", target, cwd=shop, code=2).stderr, target
    assert not (shop / "planted").exists()
    without_git = machine.run("why", "cart.py:1", cwd=shop, env={"PATH": "/nowhere"}, code=None)
    assert without_git.returncode and "git" in without_git.stderr

    (shop / "-odd.py").write_text(BY_HAND)
    write(work, "-odd.py", BY_HAND)
    commit(machine, shop)
    assert work.session in machine.run("why", "--", "-odd.py:2", cwd=shop).stdout
    machine.git(machine.home, "clone", "--depth=1", shop.as_uri(), "shallow")
    assert "shallow" in " ".join(machine.json("why", "cart.py:2", cwd=machine.home / "shallow")["warnings"])


@pytest.mark.anyio
async def test_the_tool_answers_in_2_kb_however_much_was_said(machine, shop):
    work = Work(machine, shop).user(f"{PROMPT} {'Пожалуйста, подробно. ' * 500}").assistant("So. " * 900)
    write(work).assistant("Done. " * 900)
    (shop / "cart.py").write_text(CODE)
    async with machine.serve(cwd=shop) as session:
        reply = await session.call_tool("memkit_why", {"target": "cart.py:3"})
    assert PROMPT in reply.content[0].text and len(reply.content[0].text.encode()) < 2000
    assert reply.structured_content["conversations"][0]["sessionId"].endswith(work.session)
