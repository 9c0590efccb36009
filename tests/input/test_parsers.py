"""Arbitrary input to the small parsers: logs, tips, locators, dates and settings."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from memkit.projections.evidence.locator import Locator, parse_locator
from memkit.store.blobs import hash_of
from memkit.store.disk import Disk
from memkit.store.errors import UsageError
from memkit.store.fsck import check
from memkit.store.logfile import LogFile, Tip
from memkit.store.record import Actor, parse
from memkit.store.store import Store
from memkit.tools.common.dates import parse_date
from memkit.tools.common.settings import config_dir
from support.history import Chat
from support.inprocess import Desk


def fuzz(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=HealthCheck,
        phases=[Phase.explicit, Phase.generate],
    )


def json_values(words):
    texts = st.sampled_from(words) | st.text(max_size=8)
    leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts
    return st.recursive(
        leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(texts, v, max_size=3), max_leaves=6
    )


JUNK = st.binary(max_size=40) | st.sampled_from([b"\n", b"\r\n", b"\0" * 5000, b'{"id":"', b"\xef\xbb\xbf"])


@fuzz(60)
@example([(0, 1, b"\0" * 5000)], None)
@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 400), JUNK), max_size=4), st.none() | JUNK)
def test_a_spliced_log_gives_only_written_records_tells_of_losses_and_takes_more(
    tmp_path_factory, splices, tip
):
    store = Store(tmp_path_factory.mktemp("log"))
    with store.history.write(Actor()) as writer:
        for number in range(6):
            writer.add("note", data={"number": number})
    written, [file] = {record.line for record in store.history.records()}, store.history.log.files()
    data = bytearray(file.path.read_bytes())
    for start, length, junk in splices:
        data[start : start + length] = junk
    file.path.write_bytes(data)
    if tip is not None:
        file.tip_path.write_bytes(tip)

    store = Store(store.path)
    left = {record.line for record in store.history.records()}
    assert written & set(bytes(data).split(b"\n")) <= left <= written
    assert {record.line for record in store.history.log.newest_first()} == left
    codes = {finding.code for finding in check(store).findings}
    assert left == written or codes & {"lost_records", "tip"}
    with store.history.write(Actor()) as writer:
        writer.add("note")
        [added] = writer.commit()
    assert {record.line for record in Store(store.path).history.records()} == left | {added.line}
    assert file.path.read_bytes().startswith(data)


@fuzz(200)
@given(
    st.dictionaries(
        st.sampled_from("id prev replica clock time kind actor blobs data torn line".split()),
        json_values(["x"]),
        max_size=2,
    )
)
def test_a_line_with_a_true_hash_and_any_fields_is_a_record_or_nothing(odd):
    fields = {"prev": None, "replica": "0" * 16, "clock": 1, "time": "2026-03-01T09:00:00Z", "kind": "note"}
    body = json.dumps(fields | {"actor": "0" * 64, "blobs": [], "data": {}} | odd).encode()
    line = b'{"id":"' + hash_of(body).encode() + b'",' + body[1:]
    record = parse(line)
    assert (record.id, record.line) == (hash_of(body), line) if record else odd


@fuzz(100)
@given(st.integers(0, 2**40), st.integers(0, 107), st.binary(min_size=1, max_size=3))
def test_a_changed_tip_is_never_believed(tmp_path, end, place, junk):
    file, tip = LogFile(Disk(), tmp_path, "0" * 16, 1), Tip(end, 7, "a" * 64)
    file.tip_path.unlink(missing_ok=True)
    file.set_tip(tip)
    sound = file.tip_path.read_bytes()
    changed = sound[:place] + junk + sound[place + len(junk) :]
    file.tip_path.write_bytes(changed)
    assert file.tip() == (tip if changed == sound else None)


_PIECES = [
    "memkit",
    "mooncite",
    ":",
    "://",
    "/",
    "pi",
    "a" * 24,
    "message.content",
    "#",
    "-",
    "12",
    "%ff",
    "٣",
]


@fuzz(200)
@given(
    st.lists(st.sampled_from(_PIECES) | st.text(max_size=2), max_size=6), st.integers(0, 60), st.booleans()
)
def test_a_locator_with_anything_put_into_it_is_refused_or_keeps_its_meaning(pieces, place, is_ours):
    sound = f"memkit:pi:{'a' * 24}:message.content#1-9" if is_ours else f"mooncite://pi/{'a' * 24}/s/e/0"
    locator = parse_locator(sound[:place] + "".join(pieces) + sound[place:])
    assert pieces or locator
    if isinstance(locator, Locator):
        assert parse_locator(str(locator)) == parse_locator(locator.uri) == locator


_DATE_WORDS = (
    "0 1 31 0001 9999 999999 2026-03-14 0001-01-01 9999-12-31 T 23:59:60 24:00 Z +23:59 -23:59 march "
)
_DATE_WORDS += "years w ago last monday - / . ٣ \0 \udcff"


@fuzz(400)
@given(st.lists(st.sampled_from([*_DATE_WORDS.split(), " "]) | st.text(max_size=3), max_size=5).map("".join))
def test_any_text_is_a_moment_or_is_refused_with_examples(text):
    try:
        assert parse_date(text).tzinfo is UTC
    except UsageError as error:
        assert "2026-03-14" in str(error)


@fuzz(100)
@given(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)), st.integers(-1439, 1439))
def test_a_time_with_an_offset_means_that_moment(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    assert parse_date(moment.isoformat()) == moment


_PATHS = ["/", "/x", "/x\0y", "~\0", "~nobody-here/x", "x", "", "/\ud800", "/" + "x" * 5000]
_SOURCES = st.fixed_dictionaries(
    {"origin": st.sampled_from(["pi", "PI", ""]), "root": st.sampled_from(_PATHS[1:])}
)


@pytest.mark.parametrize(
    ("name", "likely"),
    [
        (".config/memkit/sources.json", st.fixed_dictionaries({"sources": st.lists(_SOURCES, max_size=2)})),
        (".pi/agent/settings.json", st.fixed_dictionaries({"sessionDir": st.sampled_from(_PATHS[1:])})),
    ],
    ids=["sources", "pi"],
)
def test_any_settings_file_is_used_or_named_as_the_fault(machine, name, likely):
    Chat(machine).user("The kettle is broken.")
    desk, path = Desk(machine.store, machine.home), machine.home / name
    config_dir().mkdir(parents=True)
    path.parent.mkdir(parents=True, exist_ok=True)

    @fuzz(50)
    @given(
        (likely | json_values(["sources", "version", "sessionDir"])).map(json.dumps).map(str.encode) | JUNK
    )
    def check_with(content):
        path.write_bytes(content)
        done = desk.run("capture", code=None)
        assert done.code == 0 or (path.parent == config_dir() and path.name in done.stderr), done

    check_with()
