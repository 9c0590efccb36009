"""Every address here is a mock on loopback, the one for a cloud machine's metadata included."""

import json
import shlex
import sys
from datetime import UTC, datetime, timedelta, timezone

import pytest
import zstandard

from memkit.store.store import Store
from memkit.store.sync import aws
from memkit.store.sync.s3 import Access, S3Remote
from memkit.tools.sync.operations import sync_project
from support.inprocess import Desk
from support.mock_s3 import MockS3
from support.teammates import ORIGIN

REMOTE = "s3://bucket/team"
KEYS = {"AWS_ACCESS_KEY_ID": "from-variables", "AWS_SECRET_ACCESS_KEY": "dummy"}


@pytest.fixture
def bucket():
    with MockS3() as mock:
        yield mock


@pytest.fixture
def elsewhere():
    with MockS3() as mock:
        yield mock


@pytest.fixture
def export(monkeypatch):
    def export(**variables):
        for name, value in variables.items():
            monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)

    return export


@pytest.fixture
def desk(machine, export, bucket, elsewhere):
    export(AWS_ENDPOINT_URL=bucket.url, AWS_EC2_METADATA_SERVICE_ENDPOINT=elsewhere.url)
    (machine.home / ".aws").mkdir()
    return Desk(machine.store, machine.repository("shop", ORIGIN))


def save(machine, name, text):
    (machine.home / ".aws" / name).write_bytes(text.encode())


def profile_keys(name):
    return f"[{name}]\naws_access_key_id = from-{name}\naws_secret_access_key = a%b\n"


def signers(bucket):
    """Who has signed since this was last asked."""
    found = {(request.key_id, request.token) for request in bucket.requests}
    bucket.requests.clear()
    return found


def remotes_file(machine):
    return machine.home / ".config/memkit/remotes.json"


def test_a_profile_gives_keys_without_a_leftover_token_and_variables_outrank_it(
    machine, desk, bucket, export
):
    save(
        machine,
        "config",
        "\ufeff[profile work]\r\nregion = eu-west-1\r\ns3 =\r\n  a = b\r\n[profile work]\r\n",
    )
    save(machine, "credentials", "\ufeff" + profile_keys("work"))
    bucket.region = "eu-west-1"
    export(AWS_PROFILE="work", AWS_SESSION_TOKEN="old")
    desk.run("sync", REMOTE, "--once")
    assert "HEAD" not in {request.method for request in bucket.requests}
    assert signers(bucket) == {("from-work", None)}
    export(**KEYS)
    desk.run("sync", REMOTE)
    desk.run("sync")
    assert signers(bucket) == {("from-variables", "old")}


def test_a_remote_remembers_its_endpoint_and_profile(machine, desk, bucket, elsewhere, export):
    services = f"[services ours]\ns3 =\n  endpoint_url = {bucket.url}\n"
    save(machine, "config", f"[profile work]\nendpoint_url = {elsewhere.url}\nservices = ours\n{services}")
    save(machine, "credentials", profile_keys("work") + profile_keys("other"))
    export(AWS_PROFILE="work", AWS_ENDPOINT_URL=None)
    project_id = desk.json("sync", REMOTE)["project_id"]
    export(AWS_PROFILE="other", AWS_ENDPOINT_URL=elsewhere.url, AWS_ENDPOINT_URL_S3=elsewhere.url, **KEYS)
    desk.run("record", "Ours")
    assert sync_project(Store(machine.store), project_id, REMOTE, unattended=True).pushed == 2
    for verb in (["sync"], ["status"], ["fsck", "--repair"]):
        desk.run(*verb)
    assert (signers(bucket), signers(elsewhere)) == ({("from-work", None)}, set())
    assert "a%b" not in remotes_file(machine).read_text()

    export(**dict.fromkeys(KEYS))
    desk.run("sync", REMOTE, "--once")
    desk.run("sync")
    assert (signers(bucket), signers(elsewhere)) == ({("from-work", None)}, {("from-other", None)})
    desk.run("sync", REMOTE)
    desk.run("sync")
    assert (signers(bucket), signers(elsewhere)) == (set(), {("from-other", None)})
    save(machine, "credentials", "")
    assert f"remembered at {elsewhere.url}, with the profile other" in desk.run("sync", code=1).stderr


def test_a_remote_at_amazon_stays_there_whatever_the_variables_say(desk, export, bucket):
    export(AWS_ENDPOINT_URL_S3=bucket.url, **KEYS)
    # Only the settings are looked at; nothing connects.
    config = S3Remote(REMOTE, Access(region="eu-west-1"))._bucket.config
    assert config["endpoint"] == config["endpoint_url_s3"] == "https://s3.eu-west-1.amazonaws.com"


def test_a_remote_of_the_first_release_gains_its_settings_and_keeps_its_keys(machine, desk, bucket, export):
    export(**KEYS)
    project_id = desk.json("brief")["project"]["id"]
    entry = {"store": str(machine.store), "project": project_id, "remote": REMOTE}
    remotes_file(machine).parent.mkdir(parents=True)
    remotes_file(machine).write_text(json.dumps({"remotes": [entry]}))
    desk.run("sync")
    access = {"endpoint": bucket.url, "keys_in_environment": True}
    assert json.loads(remotes_file(machine).read_text()) == {"remotes": [entry | {"s3": access}]}


@pytest.mark.parametrize("configured", [{}, {"AWS_REGION": "us-west-2"}])
def test_the_region_is_discovered_once(desk, bucket, export, configured):
    export(**KEYS, **configured)
    bucket.region = "ap-south-1"
    desk.run("record", "Ours")
    assert desk.json("sync", REMOTE)["pushed"] == 2
    bucket.requests.clear()
    desk.run("sync")
    assert len(bucket.requests) == 2


def test_an_erasure_clears_a_bucket_and_an_idle_sync_stays_two_requests(desk, bucket, export):
    export(**KEYS)
    desk.run("record", "The word is tangerine")
    desk.run("sync", REMOTE)
    [name] = [name for name in bucket.objects if "/segments/" in name]
    bucket.objects |= {f"{name} 2": bucket.objects[name], f"{name} notes": zstandard.compress(b"Mine")}
    desk.run("erase", "--text", "tangerine", "--yes")
    report = desk.json("sync")
    assert (report["objects_cleared"], report["copies_cleared"]) == (1, 1)
    assert not any(b"tangerine" in zstandard.decompress(data) for data in bucket.objects.values() if data)
    for arguments in ([], [REMOTE]):
        bucket.requests.clear()
        assert f"s3://bucket/{name} notes: " in desk.run("sync", *arguments).stderr
        assert len(bucket.requests) == 2
    del bucket.objects[f"{name} notes"]
    assert desk.json("sync", "--repair")["problems"] == []


def use_process(machine, code):
    save(machine, "config", f"[default]\ncredential_process = {shlex.join([sys.executable, '-c', code])}\n")


@pytest.mark.parametrize("zone", [UTC, timezone(timedelta(hours=-7)), timezone(timedelta(hours=5.5))])
def test_a_credential_process_may_give_its_expiry_in_any_zone(machine, desk, bucket, zone):
    reply = {
        "Version": 1,
        "AccessKeyId": "from-process",
        "SecretAccessKey": "dummy",
        "SessionToken": "its-own",
    }
    reply["Expiration"] = (datetime.now(zone) + timedelta(hours=1)).isoformat()
    use_process(machine, f"print({json.dumps(reply)!r})")
    desk.run("sync", REMOTE)
    assert signers(bucket) == {("from-process", "its-own")}


@pytest.mark.parametrize(
    ("code", "said"),
    [("import sys; sys.exit('Log in first')", "Log in first"), ("import time; time.sleep(60)", "timed out")],
)
def test_a_credential_process_that_fails_is_named(machine, desk, monkeypatch, code, said):
    monkeypatch.setattr(aws, "_PROCESS_WAIT_S", 0.1 if said == "timed out" else 60)
    use_process(machine, code)
    assert said in desk.run("sync", REMOTE, code=1).stderr


@pytest.mark.parametrize(
    "config",
    [
        "",
        "[default]\nrole_arn = arn:aws:iam::123456789012:role/a\ncredential_source = Ec2InstanceMetadata\n",
    ],
)
def test_the_machines_role_is_asked_for_only_when_that_is_allowed(machine, desk, elsewhere, export, config):
    save(machine, "config", config)
    assert "credentials" in desk.run("sync", REMOTE, code=1).stderr
    assert elsewhere.requests == []
    export(**{aws.INSTANCE_ROLE: "1"})
    desk.run("sync", REMOTE, code=1)
    assert elsewhere.requests[0].path == "/latest/api/token"


def test_finding_the_region_asks_no_metadata_address(desk, bucket, elsewhere, export):
    export(AWS_DEFAULTS_MODE="auto", **KEYS)
    bucket.region = "ap-south-1"
    desk.run("sync", REMOTE)
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("AWS_ACCESS_KEY_ID", "dummy\r", "AWS_ACCESS_KEY_ID holds a space, a line break"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:8333", "not an http:// or https:// address"),
        ("AWS_PROFILE", "absent", "(absent) could not be found"),
        ("AWS_CONFIG_FILE", __file__, "Unable to parse config file"),
    ],
)
def test_a_bad_setting_is_named(desk, export, name, value, said):
    export(**KEYS | {name: value})
    assert said in desk.run("sync", REMOTE, code=1).stderr
