"""`memkit secrets` says where secrets are, and never what they are."""

import json
import random
from urllib.parse import quote

import pytest

from memkit.store.errors import UsageError
from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.admin.secrets.stored import keep_number, stored_secret
from memkit.tools.admin.secrets.survey import survey
from support.erasing import holding
from support.history import Chat
from support.learned import Learner, pi_header, pi_message
from support.made_up_secrets import BASE64, BEGIN, END, draw

PATH = ".pi/agent/sessions/p/a.jsonl"
TOKEN, KEY, PASSWORD = "ghp_" + "a1B2" * 9, "AKIA" + "Q7" * 8, "tr0ub4dor" + "Zx9"


def test_secrets_are_listed_wherever_the_store_holds_them(machine):
    learner = Learner(machine)
    title = {"type": "session_info", "id": "t", "parentId": "b", "name": f"about {TOKEN}"}
    said = [pi_message("a", None, f"use\n{TOKEN}"), pi_message("b", "a", f'{{"password": "{PASSWORD}"}}')]
    learner.transcript(PATH, pi_header(), *said, title, {"type": "custom", "data": KEY})
    locator = learner.locator("use")
    # The older version of a rewritten file still holds them.
    learner.transcript(PATH, pi_header(), said[0], title)
    memory = learner.create(f"the token is {TOKEN}")
    listed, text = machine.json("secrets"), machine.run("secrets").stdout
    places = {(f["kind"], f["locator"] and f["locator"][:9], f["line"]) for f in listed["findings"]}
    assert places == {
        ("github-token", "memkit:pi", 2),
        ("password", "memkit:pi", 3),
        ("github-token", "memkit:pi", 3),
        ("aws-key", None, 5),
        ("github-token", "memkit-me", None),
    }
    assert listed["secrets"] == 3
    assert all(name in text for name in (locator, memory["memoryId"], "pi s-shop", "p/a.jsonl, line 5"))
    assert not any(secret[-8:] in text + json.dumps(listed) for secret in (TOKEN, KEY, PASSWORD))


def test_a_secret_that_crosses_chunks_is_found_once(machine):
    learner = Learner(machine)
    file = learner.transcript(PATH, pi_header(), pi_message("a", None, "hello"))
    for piece in ('{"type": "custom", "data": "' + TOKEN[:30], TOKEN[30:] + '"}\n', f'{{"x": "{TOKEN}"}}\n'):
        with file.open("a") as appended:
            appended.write(piece)
        found = survey(learner.store)
    assert (found.secrets, [finding.line for finding in found.findings]) == (1, [3])


def test_the_samples_hold_no_secret(machine):
    machine.add_samples()
    found = survey(Store(machine.store))
    assert found.findings == []
    assert found.scanned_bytes > 1_000_000


def test_an_erased_secret_is_no_longer_listed(machine):
    learner = Learner(machine)
    learner.transcript(PATH, pi_header(), pi_message("a", None, f"DB_PASSWORD={PASSWORD} and {TOKEN}"))
    assert survey(learner.store).secrets == 2
    machine.run("erase", "--text", "-", "--yes", stdin=PASSWORD)
    assert [finding.kind for finding in survey(learner.store).findings] == ["github-token"]


def numbers(store):
    """Of each listed line."""
    return {(f.relative_path, f.line): f.secret for f in survey(store).findings}


def said(*texts):
    return [pi_header(), *(pi_message(f"m{n}", None, text) for n, text in enumerate(texts))]


def test_one_key_has_one_number_and_all_its_spellings_are_known(machine):
    learner, value = Learner(machine), "Zq8vN3xLp0/Rt7YwB+" + "5mKd2HsF9cJe4UaG"
    coloured, unnamed = f"{value[:5]}\x1b[m\x1b[K{value[5:]}", f"{value[:9]}\u200b{value[9:]}"
    nested, encoded = value.replace("/", "\\/"), quote(value, safe="")
    texts = [f"API_KEY={value}", f"My API key is {value}.", f"token: \x1b[31m{coloured}\x1b[0m"]
    texts += [f'{{"secret": "{nested}"}}', f"https://app:{encoded}@host/", f"(Bearer {value})"]
    learner.transcript(PATH, *said(*texts, f"just {unnamed}"), {"type": "custom", "apiKey": value})
    found = survey(learner.store)
    assert (found.secrets, len(found.findings)) == (1, len(texts))
    secret = stored_secret(learner.store, 1)
    assert set(secret.spellings) == {value, coloured, unnamed, nested, encoded}
    assert value not in repr(secret)
    for unknown in (0, 2):
        with pytest.raises(UsageError, match=f"no secret has the number {unknown}"):
            stored_secret(learner.store, unknown)


def test_a_key_block_has_one_number_however_it_is_laid_out(machine):
    learner = Learner(machine)
    lines = [BEGIN, *(draw(random.Random(n), 64, BASE64) for n in range(4)), END]
    numbered = "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines))
    layouts = ["\n".join(lines), "\r\n  ".join(lines), "\\n".join(lines), numbered]
    learner.transcript(PATH, *said(*layouts))
    assert set(numbers(learner.store).values()) == {1}
    secret = stored_secret(learner.store, 1)
    assert (secret.kind, len(secret.spellings)) == ("private-key", 4)


def test_later_text_changes_no_number(machine):
    learner, keys = Learner(machine), ["gh" + f"p_{draw(random.Random(n), 36)}" for n in range(7)]
    first = learner.transcript(PATH, *said(keys[0]))

    def append(text):
        with first.open("a") as file:
            file.write(text)

    steps = [
        lambda: learner.create(f"the token is {keys[1]}"),
        lambda: append('{"type": "custom", "data": "' + keys[2][:30]),
        lambda: learner.transcript(".pi/agent/sessions/a/0.jsonl", *said(keys[3], keys[0])),
        lambda: append(f'{keys[2][30:]}"}}\n{{"x": "{keys[4][:8]}'),
        lambda: learner.transcript(".pi/agent/sessions/a/0.jsonl", *said(keys[5], keys[3])),
        lambda: append(f'{keys[4][8:]}"}}\n'),
    ]
    for step in steps:
        survey(learner.store)
        step()
    order = [keys[n] for n in (0, 1, 2, 3, 5, 4)]
    assert [stored_secret(learner.store, n).spellings for n in range(1, 7)] == [[key] for key in order]
    before = numbers(learner.store)
    machine.run("rebuild")
    assert numbers(Store(machine.store)) == before


def test_a_kept_number_outlasts_its_secret(machine):
    learner = Learner(machine)
    learner.transcript(PATH, *said(TOKEN, KEY, f"DB_PASSWORD={PASSWORD}"))
    secret, before = stored_secret(learner.store, 2), numbers(learner.store)
    keep_number(learner.store, secret, Actor())
    assert numbers(learner.store) == before
    machine.run("erase", "--text", "-", "--yes", stdin=secret.spellings[0])
    assert [finding["secret"] for finding in machine.json("secrets")["findings"]] == [1, 3]
    with pytest.raises(UsageError):
        stored_secret(Store(machine.store), 2)
    assert "Retire the number" in machine.run("log", "--all").stdout


def test_secrets_are_found_all_along_one_huge_line_and_a_long_side_file(machine):
    learner, chance = Learner(machine), random.Random(0)
    keys = ["gh" + f"p_{draw(chance, 36)}" for _ in range(24)]
    padded = [f"{chance.randbytes(35_000).hex(' ', 8)} {key}" for key in keys]
    learner.transcript(PATH, pi_header(), {"type": "custom", "data": padded[:20]})
    chat = Chat(machine).user("hello")
    side = chat.path.with_suffix("") / "tool-results/out.txt"
    side.parent.mkdir(parents=True)
    side.write_text("\n".join(padded[20:] * 2))
    assert survey(learner.store).secrets == len(keys)


def test_a_secret_is_erased_by_its_number_in_every_spelling_and_the_others_keep_theirs(machine):
    coloured = f"\x1b[01;31m{TOKEN[:9]}\x1b[m{TOKEN[9:]}"
    Chat(machine).user(f"use {TOKEN}").tool(f"found {coloured} there").user(f"then {KEY}")
    done = machine.run("erase", "--secret", "1", "--yes")
    assert "github-token" in done.stderr and TOKEN[9:] not in done.stdout + done.stderr
    assert holding(machine.store, TOKEN[9:], TOKEN[:9]) == [] != holding(machine.store, KEY)
    assert [(f["secret"], f["kind"]) for f in machine.json("secrets")["findings"]] == [(2, "aws-key")]
    assert "no secret has the number 1" in machine.run("erase", "--secret", "#1", "--yes", code=2).stderr
