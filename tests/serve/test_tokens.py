import json
from datetime import UTC, datetime, timedelta

import pytest

from memkit.store.errors import MemkitError, UsageError
from memkit.store.store import Store
from memkit.tools.team.access.grants import authenticate
from memkit.tools.team.access.principals import LoadedPrincipals, load_principals, read_principals
from memkit.tools.team.access.tokens import create_token, list_tokens, parse_expiry, revoke_tokens
from support.demo_team import READ, WRITE, principal, sha256, token_of
from support.serving import piped

BOT = principal("bot", [READ], {"1": ["app"]})
CI = principal("ci", [READ, WRITE], {"1": ["app"]})


@pytest.fixture
def shop(machine):
    return machine.repository("shop", "git@git.example:acme/shop.git")


def load(machine, *principals, project_ids=(1,), encoding="utf-8"):
    path = machine.home / "principals.json"
    path.write_text(json.dumps({"principals": principals}), encoding)
    return load_principals(Store(machine.store), read_principals(path), project_ids)


def admits(machine, secret):
    return authenticate(Store(machine.store), secret.encode()) is not None


def test_a_token_for_this_repository_works_before_its_first_event_and_is_never_kept(machine, shop):
    secret = machine.run("token", "create", "ci", "--write", "--expires", "30d", cwd=shop).stdout.strip()
    assert admits(machine, secret)
    assert "has a token" in machine.run("token", "create", "ci", cwd=shop, code=1).stderr
    [listed] = machine.json("token", "list")["tokens"]
    assert (listed["client_id"], listed["state"], listed["scopes"]) == ("ci", "active", [READ, WRITE])
    space = Store(machine.store).space("access")
    kept = [space.read(name) for name in space.blobs.names()] + [record.line for record in space.records()]
    assert secret[4:].encode() not in b"".join(kept)

    with piped(machine, "serve", "--as", "ci") as server:
        server.initialize()
        assert server.call("get_project_brief", project_id="shop")["structuredContent"]["decisions"] == []
        assert server.call("memkit_recall", query="anything")["isError"]
        machine.run("token", "revoke", "ci")
        assert "MEMORY_PRINCIPAL_REQUIRED" in str(server.call("get_project_brief", project_id="shop"))
    assert "revoked" in machine.run("token", "list").stdout
    log = machine.run("log", "--oneline", "--space", "access").stdout.splitlines()
    assert [line.split(" ", 2)[2] for line in log] == ["Revoke the token of ci", "Grant a token to ci"]


@pytest.mark.parametrize(
    ("name", "projects", "applications", "cause"),
    [
        ("Two words", [], [], "a-z"),
        ("ci", ["absent"], [], "PROJECT_NOT_AVAILABLE"),
        ("ci", [], ["absent"], "applications of shop: default"),
        ("ci", [], ["default", "absent"], "'absent'"),
    ],
)
def test_a_mistaken_grant_stores_nothing(machine, shop, name, projects, applications, cause):
    with pytest.raises(MemkitError, match=cause):
        create_token(Store(machine.store), shop, name, projects, applications)
    assert not list(machine.store.rglob("*.jsonl"))


def test_an_expiry_lies_ahead():
    for typed, days in [("30d", 30), ("in 2 weeks", 14), ("a year", 365)]:
        assert abs(parse_expiry(typed) - datetime.now(UTC) - timedelta(days)) < timedelta(minutes=1)
    assert parse_expiry("14 March 2999").year == 2999
    for typed in ("yesterday", "2 days ago", "0d", "soon"):
        with pytest.raises(UsageError):
            parse_expiry(typed)


def test_loading_again_adds_nothing_and_revives_no_revoked_token(machine):
    assert load(machine, BOT, CI) == LoadedPrincipals(granted=["bot", "ci"])
    revoke_tokens(Store(machine.store), "bot")
    before = list(Store(machine.store).space("access").records())
    assert load(machine, BOT, CI, encoding="utf-16") == LoadedPrincipals(unchanged=["ci"], revoked=["bot"])
    assert load(machine, BOT | {"client_id": "renamed"}, CI).revoked == ["renamed"]
    assert list(Store(machine.store).space("access").records()) == before
    assert not admits(machine, token_of("bot"))


def test_a_registry_narrows_rotates_and_withdraws_only_its_own_tokens(machine, shop):
    by_hand, _ = create_token(Store(machine.store), shop, "by-hand")
    load(machine, principal("elsewhere", [READ], {"2": ["app"]}), project_ids=[2])
    load(machine, BOT, CI)
    load(machine, BOT, CI | {"scopes": [READ]})
    assert authenticate(Store(machine.store), token_of("ci").encode()).principal.scopes == {READ}

    assert load(machine, CI | {"token_sha256": sha256("new")}) == LoadedPrincipals(
        ["ci"], withdrawn=["bot", "ci"]
    )
    secrets = [token_of("bot"), token_of("ci"), "new", by_hand, token_of("elsewhere")]
    assert [admits(machine, secret) for secret in secrets] == [False, False, True, True, True]


@pytest.mark.parametrize(
    ("principals", "code"),
    [
        ([], "INVALID_PRINCIPALS"),
        ([BOT, BOT | {"token_sha256": sha256("other")}], "INVALID_PRINCIPALS"),
        ([BOT, BOT | {"client_id": "other"}], "INVALID_PRINCIPALS"),
        ([BOT | {"extra": 1}], "INVALID_PRINCIPALS"),
        ([BOT | {"scopes": ["memory:admin"]}], "INVALID_PRINCIPALS"),
        ([BOT | {"applications": {"1": []}}], "INVALID_PRINCIPALS"),
        ([BOT | {"projects": [1, 2]}], "INVALID_PRINCIPAL_SCOPE"),
    ],
)
def test_a_faulty_file_is_refused_whole(machine, principals, code):
    with pytest.raises(MemkitError, match=f"^{code}: "):
        load(machine, *principals)
    assert not machine.store.exists()


@pytest.mark.parametrize("has_later_record", [False, True])
def test_a_damaged_revocation_does_not_revive_its_token(machine, shop, has_later_record):
    store = Store(machine.store)
    secret, _ = create_token(store, shop, "leaked")
    revoke_tokens(store, "leaked")
    later = [create_token(store, shop, "later")[0]] if has_later_record else []
    [file] = store.space("access").log.files()
    file.path.write_bytes(file.path.read_bytes().replace(b"token.revocation", b"token.revocatioN"))

    assert not admits(machine, secret)
    assert list_tokens(Store(machine.store))[0].state == "suspended"
    replacement, _ = create_token(Store(machine.store), shop, "leaked")
    assert [admits(machine, each) for each in [secret, replacement, *later]] == [
        False,
        True,
        *[True] * len(later),
    ]
