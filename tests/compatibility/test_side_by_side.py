"""An upgrade leaves the released servers running, on the same store."""

import os
import time

import pytest

from support.erasing import holding
from support.history import Chat, excerpts, recalled
from support.released import released


def builds(machine):
    return set(machine.store.glob("cache/*evidence/v*"))


@pytest.mark.anyio
async def test_two_releases_keep_their_own_indexes_and_an_erasure_by_either_clears_both(machine):
    chat = Chat(machine).user("The walrus met an avocet.")
    older = released(machine)
    async with older.serve() as old, machine.serve() as new:
        for server in (old, new):
            assert await excerpts(server, "walrus")
        assert len(before := builds(machine)) == 2
        for number, server in enumerate((old, new, old)):
            chat.user(f"Bunting number{number}.")
            assert await excerpts(server, f"number{number}")
        assert builds(machine) == before

        for eraser, word in ((older, "walrus"), (machine, "avocet")):
            assert len({path.split("/")[1] for path in holding(machine.store, word)}) == 3
            eraser.run("erase", "--yes", "--text", word)
            assert holding(machine.store, word) == []
            for server in (old, new):
                assert await excerpts(server, word) == [] and await excerpts(server, "met")
    older.run("purge", "--yes")


def test_another_versions_index_goes_once_it_has_lain_idle_for_a_week(machine):
    Chat(machine).user("The walrus.")
    released(machine).run("capture")
    [theirs] = builds(machine)
    assert recalled(machine, "walrus") and theirs.exists()
    for file in theirs.iterdir():
        os.utime(file, (time.time() - 8 * 86400,) * 2)
    assert recalled(machine, "walrus")
    assert len(builds(machine)) == 1 and not theirs.exists()
