"""Whoever searches for a key wants to know where that key is, and no other."""

import random

import pytest

from memkit.store.store import Store
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from support.history import Chat
from support.made_up_secrets import draw

FIRST, SECOND, THIRD = (draw(random.Random(seed), 40) for seed in range(3))


def search(machine, query, **options):
    return recall(Store(machine.store), RecallRequest(query, limit=20, **options))


def openings(result):
    return sorted(hit.excerpt.split()[0] for hit in result.candidates)


@pytest.mark.parametrize("form", ["sk" + "-ant-api03-{}", "gh" + "p_{}", "API_KEY={}", "acme_live_{}"])
def test_a_key_matches_only_itself_however_it_is_coloured(machine, form):
    key, chat = form.format(FIRST), Chat(machine)
    chat.user(f"plain {key}.").user(f"other {form.format(SECOND)}").user(f"longer {key}x")
    chat.user(f"recased {form.format(FIRST.swapcase())}").user(f"prefix {form.format('')}")
    chat.tool(f"coloured \x1b[01;31m\x1b[K{key[:-20]}\x1b[m\x1b[K{key[-20:]}").user(
        f"hidden {key[:-9]}\u200b{key[-9:]}"
    )
    for order in ("relevance", "newest", "oldest"):
        assert openings(search(machine, key, order=order)) == ["coloured", "hidden", "plain"]
    assert openings(search(machine, f'"{key}"', role="tool")) == ["coloured"]
    missing = search(machine, form.format(THIRD))
    assert (missing.outcome, missing.conclusive) == ("no_match", True)


def test_the_answer_shows_where_the_key_is_and_not_the_key(machine):
    filler = "nothing here\n" * 200
    Chat(machine).user(f"TOKEN={SECOND}\n{filler}the place is {FIRST} indeed\n{filler}")
    query = f"where is password={FIRST}"
    answer, printed = machine.json("recall", query), machine.run("recall", query).stdout
    assert "the place is [secret:password] indeed" in printed
    assert FIRST[-12:].lower() not in f"{answer}{printed}".lower()
    assert answer["warnings"] == ["The query holds a secret, so its other words were not searched for."]


def test_a_key_too_long_for_the_index_is_not_said_to_be_absent(machine):
    Chat(machine).user(f"API_KEY={FIRST * 4}")
    assert search(machine, f"API_KEY={FIRST * 4}").outcome == "inconclusive"
