"""Power fails after every step of every kind of work. MEMKIT_TEST_CRASHES=10000 makes a long run."""

import errno
import itertools
import random
import shutil
from functools import partial

import pytest

from support.crashes import World, check, moments
from support.machine import CHECKOUT, OUTER_ENV
from support.simulated_disk import FLUSHING_CALL, Flushed, Named, drop, holed, keep, random_fate

CRASHES = int(OUTER_ENV.get("MEMKIT_TEST_CRASHES", 60))
IS_LONG = "MEMKIT_TEST_CRASHES" in OUTER_ENV

# Power is cut at every step of what follows the `|`.
STORIES = [
    "| write write",
    "| record record",
    "talk | capture talk capture",
    "write cache | erase",
    "write write_large | sync",
    "write teammate sync teammate | sync",
    "write write_large sync erase | sync",
    "write sync teammate_erases | sync",
    "write record | back_up",
    "write lose_tip | repair write",
    "talk capture | purge",
    "write | set_key change_key",
]
# The operation marked `!` is killed, and another process then repeats its work or builds on it.
KILLS = [
    "!record record",
    "record !record record",
    "!write write",
    "write !write write",
    "write !write sync",
    "write !write erase",
    "write !write back_up",
    "talk !capture capture",
    "talk capture talk !capture capture",
    "write cache !erase erase",
    "write erase write !erase erase",
    "write_large !sync sync",
    "write sync teammate !sync sync",
    "write sync erase !sync sync",
    "write sync erase !sync teammate sync",
    "write !write lose_tip repair",
    "write !write write write",
]


def told(story, folder):
    world = World(folder)
    before, _, after = story.partition("|")
    world.run(*before.split())
    world.disk.start = len(world.disk.trace)
    world.run(*after.split())
    return world


def killed(story, folder, call):
    """None if the operation has fewer calls."""
    world = World(folder)
    before, _, after = story.partition("!")
    victim, *rest = after.split()
    world.run(*before.split())
    if not world.kill(victim, call):
        return None
    world.disk.start = len(world.disk.trace)
    if rest[0] != victim:
        world.turn += 1
    world.run(*rest)
    return world


def killed_before_flushes(story, folder):
    """The worst moments to die: others can see what is not durable."""
    before, _, after = story.partition("!")
    world = World(folder / "whole")
    world.run(*before.split())
    start = len(world.disk.calls)
    world.run(after.split()[0])
    changes = [call for call in world.disk.calls[start:] if call not in ("read", "stat", "names", "lock")]
    for number, call in enumerate(changes):
        # Of a run of flushes, the first stands for the rest.
        if (
            call == "flush"
            and changes[number - 1] != "flush"
            and (world := killed(story, folder / str(number), number))
        ):
            yield world


class Checker:
    """Checks each distinct state once."""

    def __init__(self, folder):
        self.root, self.verdicts = folder / "crashed", {}

    def faults(self, image, promises):
        key = hash((frozenset(image.items()), len(promises)))
        if key not in self.verdicts:
            self.verdicts[key] = check(image, promises, self.root)
        return self.verdicts[key]


@pytest.mark.parametrize("story", STORIES)
def test_power_loss_at_every_step_keeps_every_promise(story, tmp_path):
    checker, rng = Checker(tmp_path), random.Random(story)
    for platter, promises in moments(told(story, tmp_path / "world").disk):
        for fate in [drop, random_fate(rng)] if IS_LONG else [rng.choice([drop, drop, random_fate(rng)])]:
            assert checker.faults(platter.image(fate), promises) == []
    assert checker.faults(platter.image(drop), promises) == []
    assert promises and len(checker.verdicts) > 3


@pytest.mark.parametrize("story", KILLS)
def test_work_that_builds_on_a_killed_process_is_durable(story, tmp_path):
    checker, rng = Checker(tmp_path), random.Random(story)
    for world in killed_before_flushes(story, tmp_path):
        *_, (platter, promises) = moments(world.disk)
        assert checker.faults(platter.image(drop), promises) == []
        for _ in range(10 * IS_LONG):
            assert checker.faults(platter.image(random_fate(rng)), promises) == []
    assert checker.verdicts


def failed_flush(folder, call):
    world = World(folder)
    world.run("record")
    fault = partial(OSError, errno.EIO, "Input/output error")
    if world.fail("record", call, fault, lasting=False, only=["flush"]) is None:
        return None
    world.disk.start = len(world.disk.trace)
    world.run("record")
    return world


def test_a_retry_does_not_trust_a_flush_that_failed(tmp_path):
    checker = Checker(tmp_path)
    for world in itertools.takewhile(bool, (failed_flush(tmp_path / str(n), n) for n in itertools.count())):
        *_, (platter, promises) = moments(world.disk)
        assert checker.faults(platter.image(drop), promises) == []
    assert checker.verdicts


def test_random_work_with_kills_and_repeated_power_loss(tmp_path):
    operations = (
        "write write write_large record capture erase sync sync teammate teammate_erases back_up".split()
    )
    checker = Checker(tmp_path)
    for seed in itertools.count():
        rng, world = random.Random(seed), World(tmp_path / "world")
        world.run("talk", "write")
        for _ in range(7):
            operation, luck = rng.choice(operations), rng.random()
            world.run("talk")
            world.disk.start = len(world.disk.trace)
            if luck < 0.6 and not operation.startswith("teammate"):
                world.kill(operation, rng.randrange(rng.choice([10, 40, 90])))
            else:
                world.run(operation)
            for platter, promises in moments(world.disk):
                if rng.random() < 0.25:
                    fate = rng.choice([drop, keep, *[random_fate(rng)] * 6])
                    assert checker.faults(platter.image(fate), promises) == [], f"seed {seed}, {operation}"
            if luck < 0.3:
                world.lose_power(random_fate(rng))
            if len(checker.verdicts) >= CRASHES:
                print(f"{len(checker.verdicts):,} distinct crash states, from {seed + 1:,} seeds")
                return
        shutil.rmtree(world.folder)


def drop_skipped(change, skipped):
    return None if skipped else change


def drop_skipped_removals(change, skipped):
    return None if skipped and isinstance(change, Named) and change.node is None else change


def drop_skipped_and_hole_the_rest(change, skipped):
    return None if skipped else holed(change, lambda sector: sector == 1) or change


def states_without(site, world, last_only):
    """Crash states in which a flush never happened, each beside the one in which it did. Latest first."""
    fates = (drop_skipped, drop, drop_skipped_removals, drop_skipped_and_hole_the_rest)
    steps = len(world.disk.trace) - world.disk.start
    pairs = zip(moments(world.disk, site), moments(world.disk), strict=True)
    states = [
        (platter.image(fate), control.image(fate), promises)
        for step, ((platter, promises), (control, _)) in enumerate(pairs)
        if (step == steps or not last_only) and platter.misses_the_flush
        for fate in fates
    ]
    return states[::-1]


def sites_in(world):
    return {site for step in world.disk.trace if isinstance(step, Flushed) for site in step.sites}


def flushes_in_source():
    for path in (CHECKOUT / "store").rglob("*.py"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if FLUSHING_CALL.search(line) and "def " not in line and path.name != "system.py":
                yield path.name, number


@pytest.mark.full
def test_removing_any_one_flush_is_caught(tmp_path):
    """Each call in `store/`, each call that leads to one, and each kind of path that a call flushes."""
    worlds = [told(story, tmp_path / f"told{n}") for n, story in enumerate(STORIES)]
    for number, story in enumerate(KILLS):
        worlds += killed_before_flushes(story, tmp_path / f"killed{number}")
    sites = {world: sites_in(world) for world in worlds}
    every_site, checker = set().union(*sites.values()), Checker(tmp_path)
    assert set(flushes_in_source()) - {(site[0], site[2]) for site in every_site} == set()

    def is_caught(site):
        return any(
            checker.faults(image, promises) and not checker.faults(control, promises)
            for last_only in (True, False)
            for world in worlds
            if site in sites[world]
            for image, control, promises in states_without(site, world, last_only)
        )

    assert [site for site in sorted(every_site) if not is_caught(site)] == []
    print(f"{len(every_site)} removals, all caught")
