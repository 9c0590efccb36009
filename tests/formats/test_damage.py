"""Damage costs only what it touched, and no content makes a reader raise."""

import json
import random
import tracemalloc
from itertools import chain, repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memkit.projections.formats.model import RECORD_BYTES_MAX
from memkit.projections.formats.registry import ORIGINS, origin_named, reader_for, recognise
from support.transcripts import entries, evidence, flaws, sample_files, scan


def line(n, text=None, **extra):
    message = {"role": "user", "content": [{"type": "text", "text": text or f'say "{{{n}}}" \\'}]}
    record = {"parentUuid": f"u{n - 1}", "type": "user", "message": message, "uuid": f"u{n}", **extra}
    return json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace")


A, B, C = line(1), line(2), line(3)
DAMAGE = {
    "byte-order mark": (b"\xef\xbb\xbf" + A + b"\n" + B + b"\n", [A, B], 0),
    "CRLF and blank lines": (A + b"\r\n\r\n" + B + b"\r\n", [A, B], 0),
    "NUL run": (A + b"\n" + b"\0" * 5000 + B + b"\n", [A, B], 0),
    "NUL run between glued records": (A + b"\0" * 50 + B + b"\n", [A, B], 0),
    "glued": (A + B + C + b"\n", [A, B, C], 0),
    "glued, without a newline": (A + B, [A, B], 0),
    "cut, then NULs": (A[:70] + b"\0" * 50 + B + b"\n", [B], 1),
    "cut on both sides": (A[:70] + B + C[:40] + b"\n", [B], 2),
    "spliced": (A[:70] + B + b"\n" + A[70:] + b"\n" + C + b"\n", [B, C], 2),
    "spliced within a line": (A[:70] + B + A[70:] + b"\n", [B], 2),
    "not JSON": (A + b"\nhello\n[1]\n" + B + b"\n", [A, B], 2),
    "unfinished tail": (A + b"\n" + B[:-1], [A], 0),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_every_whole_record_is_recovered_however_the_file_grew(name):
    data, records, flaw_count = DAMAGE[name]
    found = scan("claude-code", data)
    assert [entry.raw for entry in entries(found)] == records
    assert [entry.offset for entry in entries(found)] == [data.index(raw) for raw in records]
    assert flaws(found) == ["malformed"] * flaw_count
    state, grown = None, []
    for size in range(len(data) + 1):
        reader = reader_for("claude-code", "project/session.jsonl", state)
        grown += reader.scan([data[reader.position : size]])
        state = reader.save()
    assert grown == found


def test_a_record_after_a_cut_at_any_byte_is_recovered():
    for cut in range(1, len(A)):
        assert [entry.raw for entry in entries(scan("claude-code", A[:cut] + B + b"\n"))] == [B]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (line(1, "half \ud83d an emoji"), "half \ufffd an emoji"),
        (line(1, "bad X byte").replace(b"X", b"\xff"), "bad \ufffd byte"),
        (line(1, "raw X tab").replace(b"X", b"\t"), "raw \t tab"),
        (line(1, "one\u2028line"), "one\u2028line"),
        (line(1, "kept", cost=float("nan"), toolUseResult="\udc00"), "kept"),
        (line(1, "kept", timestamp="X").replace(b'"X"', b"9" * 5000), "kept"),
        (line(1, "kept", timestamp=[], cwd=7, isSidechain={}, sessionId=False), "kept"),
    ],
    ids=range(7),
)
def test_an_odd_value_costs_only_itself(data, text):
    found = scan("claude-code", data + b"\n")
    assert (evidence(found), flaws(found)) == ([("user", text)], [])


def test_an_oversized_line_is_skipped_in_bounded_memory():
    chunks = chain([A + b'\n{"x":"'], repeat(b"x" * (1 << 20), 50), [b'"}\n' + B + b"\n"])
    tracemalloc.start()
    found = list(reader_for("claude-code", "p/s.jsonl").scan(chunks))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert flaws(found) == ["oversized"]
    assert [(entry.raw, entry.line) for entry in entries(found)] == [(A, 1), (B, 3)]
    assert peak < 1.5 * RECORD_BYTES_MAX


def test_a_nul_run_longer_than_any_record_hides_nothing():
    found = scan("claude-code", b"\0" * (RECORD_BYTES_MAX + 1) + A + b"\n")
    assert [entry.offset for entry in entries(found)] == [RECORD_BYTES_MAX + 1]


@pytest.mark.parametrize("origin", ORIGINS)
def test_deep_nesting_and_utf16_are_reported_as_unreadable(origin):
    deep = b'{"mapping":' + b"[" * 200_000 + b"]" * 200_000 + b"}\n"
    assert flaws(scan(origin, deep)) == ["unreadable"]
    assert "UTF-16" in scan(origin, '[{"mapping": {}}]\n'.encode("utf-16"))[0].reason


def check(origin, path, data):
    reader = reader_for(origin, path)
    for entry in entries(list(reader.scan([data]))):
        assert data[entry.offset : entry.offset + len(entry.raw)] == entry.raw
        again = {text.part: text.text for text in reader.reread(entry.raw).texts}
        assert len({text.part for text in entry.texts}) == len(entry.texts)
        assert all(isinstance(value, str) for value in (entry.id, entry.kind, entry.session.id))
        for text in entry.texts:
            assert text.text.strip().encode()
            assert text.text == again[text.part]
    reader_for(origin, path, reader.save())
    recognise(origin, path, data)
    origin_named(origin).folders_named(data)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


ODD = [None, True, -1, 2**70, 1e308, "", " ", "\ud800", "user", "text", [], [[]], [None, "x"], {}, {"#": 99}]


@pytest.mark.parametrize("seed", range(10))
def test_samples_with_values_of_the_wrong_type_are_read_without_raising(seed):
    rng = random.Random(seed)
    for _, origin, path, data in sample_files():
        if not path.endswith((".txt", ".log", ".md")):
            records = [json.loads(text) for text in ([data] if path.endswith(".json") else data.splitlines())]
            everywhere = list(places(records))
            for parent, key in rng.sample(everywhere, len(everywhere) // rng.choice([5, 10, 30])):
                parent[key] = rng.choice(ODD)
            check(origin, path, "\n".join(map(json.dumps, records)).encode())


PIECES = [*(bytes([byte]) for byte in b'{}[]":,\\\n\0\xff'), b'"mapping":', b'"message":', b"\\ud800", A]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data(), st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=12).map(b"".join))
def test_samples_with_bytes_cut_and_inserted_are_read_without_raising(draw, inserted):
    _, origin, path, data = sample_files()[draw.draw(st.integers(0, len(sample_files()) - 1))]
    start = draw.draw(st.integers(0, len(data)))
    check(origin, path, data[:start] + inserted + data[start + draw.draw(st.integers(0, 3000)) :])
