from memkit.projections.cache import discard_caches
from memkit.projections.evidence.cache import Evidence
from memkit.store.store import Store
from support.history import Chat


def test_an_index_that_is_discarded_under_a_reader_again_and_again_is_never_taken_for_empty(machine):
    Chat(machine).user("The kettle is broken.")
    machine.run("capture")
    evidence, discards = Evidence(Store(machine.store)), iter(range(6))

    def count(db):
        if next(discards, None) is not None:
            discard_caches(Store(machine.store))
        return evidence.indexes["talk"].searcher().num_docs

    assert evidence.query(count) == 1
    assert next(discards, None) is None
