import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memkit.projections.evidence.locator import parse_locator
from memkit.store.store import Store
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from support.history import START, Chat, call, excerpts, recalled

pytestmark = pytest.mark.anyio

FOUND_BY = {
    "Call parseHTTPHeader before refreshTokenCache.": [
        "parseHTTPHeader",
        "parsehttpheader",
        "header",
        "TokenCache",
        "refresh_token_cache",
    ],
    "It fails in load_user_profile only.": ["load_user_profile", "profile", "loadUserProfile"],
    "See src/billing/invoice.py:42 for it.": ["src/billing/invoice.py", "invoice.py"],
    "Push with --force-with-lease, or use --dry-run.": ["--force-with-lease", "dry-run"],
    "Reverted 9fceb02d0ae598e95dc970b74767f19372d61af8 today.": [
        "9fceb02d0ae598e95dc970b74767f19372d61af8",
        "9fceb02",
    ],
    "We were migrating the databases and wrote policies.": ["migration", "database", "write", "policy"],
    "Ошибки округления исправлены в платежах, ещё одна сборка.": [
        "ошибка",
        "округление",
        "платёж",
        "исправить",
        "сборок",
        "еще",
    ],
    "购物车的金额不对，データベース接続も遅い 데이터베이스를 확인 🚀": [
        "金额",
        "车",
        "接続",
        "데이터베이스",
        "🚀",
    ],
    "The café serves nai\u0308ve users.": ["cafe", "naïve"],
    "To be, or not to be": ['"to be"', "or not to"],
    "first half\nsecond half": ['"half second"', "“first half”"],
}


async def test_prose_identifiers_paths_flags_hashes_and_other_languages_are_found(machine):
    for text in FOUND_BY:
        Chat(machine).user(text)
        Chat(machine).tool(text)
    async with machine.serve() as session:
        for text, queries in FOUND_BY.items():
            for query in queries:
                for role in ("user", "toolResult"):
                    assert (await excerpts(session, query, role=role))[:1] == [text], query
        for query in ("ошибка", "migration", "金额"):
            assert (await call(session, "recall", query=query))["outcome"] == "matches"


async def test_outcomes_and_explanations_follow_the_contract(machine):
    async with machine.serve() as session:
        assert (await call(session, "recall", query="anything"))["outcome"] == "unavailable"
        chat = Chat(machine, "/home/dev/demo").user("We cache the weekly aggregates overnight.")

        exact = await call(session, "recall", query="Weekly Aggregates", debug_timing=True)
        [hit] = exact["candidates"]
        assert (exact["outcome"], exact["conclusive"], exact["timing"]["enabled"]) == ("matches", True, True)
        assert exact["next"]["arguments"] == {"evidence_id": hit["evidenceId"]}
        assert (hit["project"], hit["entryId"]) == ("project:demo-90cf4b5defdb83c6", chat.last)
        assert (hit["eventTimestamp"], hit["match"]["kind"]) == ("2026-03-01T09:00:10.000Z", "text_exact")

        weak = await call(session, "recall", query="how is the zebra-fish caching of a yak, x")
        assert (weak["outcome"], weak["conclusive"]) == ("weak_leads", False)
        assert weak["lexicalTerms"] == ["zebra-fish", "caching", "yak"]
        assert weak["candidates"][0]["match"] == {
            "kind": "terms",
            "band": "partial",
            "matchedTerms": ["caching"],
            "missingTerms": ["zebra-fish", "yak"],
            "termCoverage": 1 / 3,
        }
        miss = await call(session, "recall", query='"aggregates weekly"')
        assert (miss["outcome"], miss["conclusive"], miss["next"]) == ("no_match", True, None)
        for name in ("evidenceId", "evidenceUri", "entryId", "project", "sessionId"):
            [direct] = (await call(session, "recall", query=hit[name]))["candidates"]
            assert (direct["match"]["kind"], direct["match"]["matchedTerms"]) == (
                "metadata_exact",
                [hit[name]],
            )

        late, early = "2026-05-01T00:00:00Z", "2026-01-01T00:00:00+02:00"
        for scope in (
            {"project": "project:x"},
            {"project": "nope"},
            {"session_id": "nope"},
            {"after": late, "before": early},
        ):
            result = await call(session, "recall", query="cache", **scope)
            assert (result["outcome"], result["next"]["arguments"]) == (
                "invalid_scope",
                {"query": "cache", "limit": 5},
            )
        empty = await call(session, "recall", query="cache", project="project:other-0123456789abcdef")
        assert (empty["outcome"], empty["scope"]["evidenceSpans"], len(empty["warnings"])) == (
            "no_match",
            0,
            1,
        )

        bad = [{"query": q} for q in ("", " ", "a\nb", "a\u202eb", "x" * 2001, 7)]
        bad += [
            {"query": "a", **more}
            for more in ({"limit": 0}, {"limit": 21}, {"role": "x"}, {"x": 1}, {"after": "soon"})
        ]
        for arguments in [{}, *bad]:
            assert (await session.call_tool("memkit_recall", arguments)).is_error, arguments


async def test_filters_and_time_orders(machine):
    shop = Chat(machine).user("ledger one").assistant("ledger two").tool("ledger three")
    Chat(machine, "/home/dev/" + "блог" * 20, start=START + timedelta(days=9)).user("ledger four").user(
        "ledger five", timestamp=None
    )
    async with machine.serve() as session:

        async def numbers(**arguments):
            return " ".join(text.split()[1] for text in await excerpts(session, "ledger", **arguments))

        assert await numbers(order="oldest") == "one two three four five"
        assert await numbers(order="newest") == "four three two one five"
        assert await numbers(order="newest", limit=2) == "four three"
        assert (
            await numbers(order="oldest", after="2026-03-01T09:00:20Z", before="2026-03-01T10:00:40+01:00")
            == "two three"
        )
        assert await numbers(role="assistant") == "two"
        assert await numbers(source_origin="pi") == ""
        for scope in ({"project": "shop"}, {"project": "/home/dev/shop/"}, {"session_id": shop.session}):
            assert await numbers(order="oldest", **scope) == "one two three"
        [four] = (await call(session, "recall", query="four"))["candidates"]
        assert await numbers(order="oldest", project=four["project"]) == "four five"
        assert await numbers(order="oldest", session_id=four["sessionId"]) == "four five"


async def test_copies_and_echoes_do_not_crowd_out_evidence(machine):
    chat = Chat(machine)
    for _ in range(300):
        chat.user("quartz quartz").tool("quartz quartz quartz", command="memkit recall quartz")
    Chat(machine).tool("quartz").user(
        "The long and only real account of the quartz incident, which memkit found."
    )
    async with machine.serve() as session:
        result = await call(session, "recall", query="quartz")
    assert [(hit["role"], hit.get("duplicateSpanCount")) for hit in result["candidates"]] == [
        ("user", 300),
        ("user", None),
        ("tool", None),
    ]
    assert result["echoesSuppressed"] == 600


async def test_neighbours_and_dates_lift_a_hit_and_say_so(machine):
    Chat(machine).user("Lunch?").assistant("We chose pasta; I chose it.")
    Chat(machine).user("Which queue suits billing?").assistant("We chose the boring one, after a long talk.")
    Chat(machine, start=START + timedelta(days=60)).user("Lunch again?").assistant(
        "We chose soup, with bread."
    )
    async with machine.serve() as session:
        hits = (await call(session, "recall", query="which billing queue was chosen"))["candidates"]
        [reply] = [hit for hit in hits if hit["match"].get("viaNeighbour")]
        assert "boring one" in reply["excerpt"] and hits.index(reply) < 2
        assert "soup" in (await excerpts(session, "what did we choose on 30 April 2026"))[0]
        assert "pasta" in (await excerpts(session, "what did we choose in March 2026"))[0]


async def test_an_excerpt_is_anchored_bounded_masked_and_cannot_drive_a_terminal(machine):
    key = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"
    text = "é" * 90_000 + f"\n\tthe needle \x1b[2J\u202e {key} " + "z " * 2000
    Chat(machine).user(text)
    async with machine.serve() as session:
        [hit] = (await call(session, "recall", query="needle"))["candidates"]
    assert hit["excerpt"].startswith("\tthe needle \\u{202e} ")
    assert key[:12] not in hit["excerpt"]
    assert len(hit["excerpt"].encode()) <= 1024 and hit["omittedBytes"] > 180_000


async def test_a_miss_is_inconclusive_only_where_text_went_unread(machine):
    Chat(machine, "/home/dev/tidy").user("hello").write(b"not json\n")
    Chat(machine, "/home/dev/huge").user("hello").user("x " * 8_400_000).user("after the long line")
    async with machine.serve() as session:
        for scope, outcome in (
            ({}, "inconclusive"),
            ({"project": "huge"}, "inconclusive"),
            ({"project": "tidy"}, "no_match"),
        ):
            assert (await call(session, "recall", query="absent", **scope))["outcome"] == outcome
        assert await excerpts(session, "long line") == ["after the long line"]
        status = await call(session, "status")
        assert (status["outcome"], status["malformed"], status["oversized"]) == ("degraded", 1, 1)


def test_worktrees_and_subfolders_are_one_project_even_after_they_vanish(machine):
    repository = machine.repository("app", "git@example.invalid:team/app.git")
    machine.git(repository, "worktree", "add", machine.home / "fix")
    (repository / "web").mkdir()
    other = machine.repository("other/app")
    for folder in (repository, repository / "web", machine.home / "fix", other):
        Chat(machine, folder).user(f"ledger in {folder.relative_to(machine.home)}")
    machine.run("capture")
    machine.git(repository, "worktree", "remove", machine.home / "fix")
    machine.run("rebuild")
    found = recalled(machine, "ledger", "--project", ".", cwd=repository / "web")
    assert sorted(found) == ["ledger in app", "ledger in app/web", "ledger in fix"]
    assert "several projects" in machine.run("recall", "ledger", "--project", "app", code=2).stderr


def test_locale_and_time_zone_change_nothing(machine):
    Chat(machine, "/home/dev/блог").user("Проверь округление 购物车")
    plain = machine.run("recall", "округления", "--json").stdout
    for env in (
        {"LANG": "C", "LC_ALL": "C", "TZ": "Pacific/Kiritimati"},
        {"LC_ALL": "POSIX", "TZ": "America/Anchorage"},
    ):
        machine.run("rebuild", env=env)
        assert machine.run("recall", "округления", "--json", env=env).stdout == plain
    assert len(json.loads(plain)["candidates"]) == 1


def test_no_query_or_locator_is_syntax(machine):
    Chat(machine).user('a AND (b OR c) title:"x" NOT y* ~2 [1 TO 5] \\ ^3 İß').tool("ǅ ﬁ ½ ـ ๆ")
    store = Store(machine.store)
    pieces = st.sampled_from(
        [*"\"'()*:^~-\\/[{#.", "AND", "memkit:", "mooncite://", "project:", "0" * 24, "pi", "in 2026", " "]
    )

    @settings(max_examples=300, derandomize=True, deadline=None, database=None)
    @given(
        st.lists(pieces | st.text(max_size=4), min_size=1).map("".join),
        st.sampled_from(["relevance", "oldest"]),
    )
    def check(query, order):
        parse_locator(query)
        result = recall(store, RecallRequest(query, order=order))
        assert result.outcome in ("matches", "weak_leads", "no_match", "inconclusive")

    check()
    assert recall(store, RecallRequest('title:"x" NOT y*')).candidates[0].match.kind == "text_exact"


def test_words_whose_vowels_are_marks_are_found_in_any_order(machine):
    Chat(machine).user("नमस्ते प्यारी दुनिया")
    answer = machine.json("recall", "दुनिया नमस्ते")
    assert (answer["outcome"], answer["lexicalTerms"]) == ("matches", ["दुनिया", "नमस्ते"])


def test_a_long_message_is_found_among_much_tool_activity(machine):
    chat, filler = Chat(machine), " ".join(f"word{number}" for number in range(100))
    for number in range(120):
        chat.user(f"Note {number} is about {('invoices', 'rounding', 'refunds')[number % 3]}.")
        for _ in range(4):
            chat.tool(filler).user(f"Step {number} is done.")
    Chat(machine).assistant(f"Refunds of invoices need rounding. {filler}")
    assert any(hit.startswith("Refunds of") for hit in recalled(machine, "rounding invoices refunds"))
