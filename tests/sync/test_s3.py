import json
import random
import time

import pytest

from memkit.store import event
from memkit.store.record import Actor
from memkit.store.store import Store
from support.machine import MEMKIT
from support.own_machines import Own, decrypted
from support.seaweed import KEYS, Seaweed
from support.teammates import Teammate

pytestmark = pytest.mark.full

REMOTE = "s3://memkit/our team"
BLOBS = 1100
COUNT = "print(sum(len(page) for page in bucket.list('our team')))"
EVERYTHING = """
import zstandard
for page in bucket.list('our team'):
    for item in page:
        if item['size']:
            print(zstandard.decompress(bytes(bucket.get(item['path']).bytes())).replace(b' large', b''))
"""
DOWNLOAD = """
import pathlib
for item in (item for page in bucket.list('our team') for item in page):
    file = pathlib.Path({folder!r}, item['path'])
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(bytes(bucket.get(item['path']).bytes()) if item['size'] else b'')
"""


@pytest.fixture
def s3(tmp_path):
    server = Seaweed(tmp_path / "seaweed")
    try:
        server.start()
        yield server
    finally:
        server.close()


def finished(process, code=0):
    printed, errors = process.communicate(timeout=300)
    assert process.returncode == code, errors
    return json.loads(printed) if code == 0 else errors


def test_a_real_s3_server_with_paged_listings_and_a_restart_in_mid_transfer(s3, tmp_path):
    ann, bob = Teammate(tmp_path, "ann"), Teammate(tmp_path, "bob")

    def sync(teammate, *arguments, **options):
        return s3.memkit(teammate, teammate.shop, "sync", "--json", *arguments, **options)

    project_id = ann.json("record", "The code word is tangerine")["event"]["project"]
    space = Store(ann.store).project(project_id)
    with space.write(Actor("ann")) as writer:
        # Each is too large to be bundled, so it is an object of its own.
        for number in range(BLOBS):
            writer.add("note", [writer.put(b"%d" % number + b" large" * 11_000)])

    wrong_key = sync(ann, REMOTE, env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "SignatureDoesNotMatch" in finished(wrong_key, code=1)
    assert "NoSuchBucket" in finished(sync(ann, "s3://absent"), code=1)

    pushing = sync(ann, REMOTE)
    while int(s3.python(COUNT)) < 20:
        assert pushing.poll() is None
        time.sleep(0.05)
    s3.stop()
    assert "no answer from 127.0.0.1:8333" in finished(pushing, code=1)
    s3.start()
    assert 20 <= int(s3.python(COUNT)) < BLOBS
    assert finished(sync(ann))["ahead"] == 0

    fetched = finished(sync(bob, REMOTE))
    assert (fetched["pulled"], fetched["behind"], fetched["problems"]) == (BLOBS + 2, 0, [])
    theirs = Store(bob.store).project(project_id)
    assert [record.line for record in theirs.records()] == [record.line for record in space.records()]
    assert [record.kind for record in theirs.records()].count(event.KIND) == 1
    bob.run("fsck")
    assert finished(sync(bob))["traffic"] == {"requests": 2, "bytes_sent": 0, "bytes_received": 0}

    # Had a listing stopped at its first page, the rest of the blobs would be reported as lost.
    assert "tangerine" in s3.python(EVERYTHING)
    bob.run("erase", "--text", "tangerine", "--yes")
    cleared = finished(sync(bob))
    assert (cleared["objects_cleared"], cleared["problems"]) == (1, [])
    assert "tangerine" not in s3.python(EVERYTHING)
    assert finished(sync(ann))["blobs_erased"] == 1
    # The endpoint is remembered, so a server that was started with only the keys finds the bucket.
    only_keys = s3.popen(MEMKIT, "sync", "--json", env=bob.env | KEYS, cwd=bob.shop)
    assert finished(only_keys)["traffic"]["requests"] == 2
    assert ann.titles() == ["The code word is *********"]


def test_history_in_a_bucket_shows_nothing_and_decrypts_by_the_format_page(s3, tmp_path):
    desk, lap = Own(tmp_path, "desk"), Own(tmp_path, "lap")

    def sync(own, *arguments):
        return finished(s3.memkit(own, own.shop, "sync", "--json", *arguments))

    desk.work().turn("The gate code is tangerine-walrus", random.Random(1).randbytes(200_000).hex())
    for own in (desk, lap):
        assert sync(own, "--history", REMOTE, "--name", own.name)["problems"] == []
    assert lap.found("tangerine") == [("The gate code is tangerine-walrus", "desk")]
    assert sync(lap, "--history")["traffic"]["requests"] <= 2 * 3

    s3.python(DOWNLOAD.format(folder=str(tmp_path / "bucket")))
    files = [path for path in (tmp_path / "bucket").rglob("*") if path.is_file()]
    stored = b"".join(bytes(path.relative_to(tmp_path)) + path.read_bytes() for path in files)
    hashes = [path.name for path in desk.store.glob("history/blobs/*/*")]
    assert not [text for text in ("tangerine", "desk-shop", ".claude", *hashes) if text.encode() in stored]
    assert not [name for name in hashes if bytes.fromhex(name) in stored]
    assert b"tangerine-walrus" in decrypted(tmp_path / "bucket/our team")

    desk.run("record", "Use cents", cwd=desk.shop)
    assert sync(desk, REMOTE)["pushed"] == sync(lap, REMOTE)["pulled"] == 2
