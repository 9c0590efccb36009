import json

import pytest

from memkit.projections.cache import discard_caches
from memkit.store.blobs import hash_of
from memkit.store.erasure import erasing
from memkit.store.erasure.erasing import Redactions
from memkit.store.erasure.filler import Range
from memkit.store.erasure.marks import AllMarks, Copies, Holder, Marks, fingerprint
from memkit.store.erasure.masking import mask_again
from memkit.store.erasure.records import Erased
from memkit.store.errors import Damaged
from memkit.store.record import Actor
from memkit.store.store import Store

TEXT = b'{"note":"alpha beta gamma"}'
NAME = hash_of(TEXT)
ALPHA, GAMMA = Range(9, 14), Range(20, 25)


def store_with_note(path, replica="a" * 16):
    store = Store(path, replica=replica)
    with store.history.write(Actor()) as writer:
        writer.add("note", [writer.put(TEXT)])
    return store


def erase(store, **cuts):
    with store.history.write(Actor("eraser")) as writer:
        erasing.erase(store, [(writer, Redactions(**cuts))], discard_caches)


def stored(store):
    return b"\n".join(store.history.blobs.read(name) for name in store.history.blobs.names())


def send_rules(giver, taker):
    held = {record.id for record in taker.history.records()}
    new = [record for record in giver.history.rules() if record.id not in held]
    with taker.history.write(Actor()) as writer:
        for record in new:
            writer.put(giver.history.read(record.actor))
        writer.adopt(new)
    return new


def test_an_erased_range_reads_as_filler_and_cannot_be_put_back(tmp_path):
    store = store_with_note(tmp_path / "a")
    reader = Store(store.path).history
    assert reader.read(NAME) == TEXT
    erase(store, ranges={NAME: [ALPHA]})
    with store.history.write(Actor()) as writer:
        assert writer.put(TEXT) == NAME
    assert reader.read(NAME) == b'{"note":"***** beta gamma"}'
    assert b"alpha" not in stored(store)


def test_a_blob_erased_whole_needs_no_file_and_can_be_written_anew(tmp_path):
    store = store_with_note(tmp_path / "a")
    erase(store, whole={NAME})
    with pytest.raises(Erased):
        store.history.read_as(NAME, dict)
    assert store.history.erasures().files_for(NAME) == []
    assert b"beta" not in stored(store)
    with store.history.write(Actor()) as writer:
        name = writer.put_json(json.loads(TEXT), anew=True)
    assert store.history.read_as(name, dict) == json.loads(TEXT)


def test_a_damaged_replacement_is_not_returned(tmp_path):
    store = store_with_note(tmp_path / "a")
    erase(store, ranges={NAME: [ALPHA]})
    store.history.blobs.path(store.history.erasures().files_for(NAME)[0]).write_bytes(b"other")
    with pytest.raises(Damaged):
        store.history.read(NAME)


def test_concurrent_erasures_hide_at_once_and_converge_when_confirmed(tmp_path):
    one, other = store_with_note(tmp_path / "a"), store_with_note(tmp_path / "b", "b" * 16)
    erase(one, ranges={NAME: [ALPHA]})
    erase(other, ranges={NAME: [GAMMA]})
    send_rules(one, other)
    send_rules(other, one)
    for store, hidden in ((one, b"gamma"), (other, b"alpha")):
        assert store.history.read(NAME) == b'{"note":"***** beta *****"}'
        assert hidden in stored(store)
        with store.history.write(Actor()) as writer:
            erasing.confirm(store, writer, erasing.waiting(store.history), discard_caches)
        assert hidden not in stored(store)
    send_rules(one, other)
    send_rules(other, one)
    assert one.history.erasure_stamp() == other.history.erasure_stamp()
    assert erasing.waiting(one.history) == erasing.waiting(other.history) == []
    assert Store(one.path).history.read(NAME) == b'{"note":"***** beta *****"}'


def masked(marks, content, source=""):
    blocks = [content[i : i + 7] for i in range(0, len(content), 7)]
    return b"".join(mask_again(AllMarks([marks]), blocks, source))


def test_a_string_is_masked_again_however_it_is_escaped():
    plain = "clé\nsecret é".encode()
    marks = Marks(holders=[Holder(fingerprint(plain), len(plain), (Range(5, 14),))])
    assert masked(marks, b'{"a":"cl\\u00e9\\nsecret \\u00e9"}\n') == b'{"a":"cl\\u00e9\\n*************"}\n'
    assert masked(marks, '{"a":"clé\\nsecret é"}\n'.encode()) == '{"a":"clé\\n*********"}\n'.encode()


def test_a_half_written_string_is_masked_whole():
    marks = Marks(holders=[Holder(fingerprint(b"x"), 1, (Range(0, 1),))])
    assert masked(marks, b'{"a":"done"}\n{"a":"hal') == b'{"a":"done"}\n{"a":"***'


def test_an_erased_message_is_masked_only_in_its_own_file_and_forks():
    marks = Marks(copies=[Copies(fingerprint(b"yes"), fingerprint(b"message-1"), ["own"])])
    assert masked(marks, b'{"text":"yes","id":"message-1"}\n') == b'{"text":"***","id":"message-1"}\n'
    assert masked(marks, b'{"text":"yes"}\n', "own") == b'{"text":"***"}\n'
    assert masked(marks, b'{"text":"yes","id":"message-2"}\n') == b'{"text":"yes","id":"message-2"}\n'
