"""Random writes, captures, erasures and rebuilds, against a model that only knows which words are alive."""

import random
import shutil

import pytest

from memkit.tools.admin.erase.targets import Conversation, Event, ExactText, Message
from support.erasing import Transcript, assert_sound, erase, hits, holding, is_found, locator, outcome
from support.team import Caller

STEPS = 40


class World:
    def __init__(self, machine, seed):
        self.machine, self.store, self.random = machine, machine.store, random.Random(seed)
        self.folder = machine.repository("shop")
        self.team = Caller.owner(self.store, self.folder)
        self.alive, self.dead = set(), set()
        # Every word is said once. For each message, by its first word: all its words, and its first locator.
        self.messages, self.locators = {}, {}
        # For each conversation, the messages that it ever held; for each event, its word.
        self.talks, self.events = {}, {}
        self.start()

    def word(self):
        word = "".join(self.random.choices("bcdfghjklmnpqrstvwxz", k=12))
        self.alive.add(word)
        return word

    def kill(self, words):
        self.dead |= set(words)
        self.alive -= self.dead

    def pick(self, things):
        return self.random.choice(list(things))

    def live_talk(self):
        return self.pick([talk for talk in self.talks if talk.path.exists()] or [self.start()])

    def start(self):
        talk = Transcript(self.machine, self.folder)
        self.talks[talk] = []
        self.say(talk)
        return talk

    def say(self, talk=None):
        talk, words = talk or self.live_talk(), (self.word(), self.word())
        talk.say(f'{words[0]} "é"\n{words[1]}')
        self.messages[words[0]] = words
        self.talks[talk].append(words[0])
        if self.random.random() < 0.6:
            self.locators[words[0]] = locator(self.store, words[0])

    def fork(self):
        talk = self.live_talk()
        self.talks[talk.fork()] = [name for name in self.talks[talk] if name in str(talk.records)]

    def rewrite(self):
        hits(self.store, "anything")
        talk = self.live_talk()
        talk.rewrite(talk.records[1:] + talk.records[:1])

    def delete(self):
        hits(self.store, "anything")
        self.live_talk().path.unlink()

    def record(self):
        word = self.word()
        cited = [ref for name, ref in self.locators.items() if self.alive >= set(self.messages[name])]
        sources = [{"kind": "evidence", "ref": self.pick(cited)} if cited else {"kind": "git", "ref": "abc"}]
        self.events[self.team.record(f"Decided {word}", source_refs=sources)["id"]] = word

    def rebuild(self):
        shutil.rmtree(self.store / "cache", ignore_errors=True)

    def erase_text(self):
        if self.alive:
            word = self.pick(sorted(self.alive))
            erase(self.store, ExactText(word))
            self.kill([word])

    def erase_message(self):
        words = self.pick(self.messages.values())
        if left := [word for word in words if word in self.alive]:
            erase(self.store, Message(locator(self.store, left[0])))
            self.kill(words)

    def erase_conversation(self):
        talk = self.pick(self.talks)
        erase(self.store, Conversation(talk.session))
        self.kill(word for name in self.talks[talk] for word in self.messages[name])

    def erase_event(self):
        if self.events:
            event_id = self.pick(self.events)
            erase(self.store, Event(event_id))
            self.kill([self.events[event_id]])

    def check(self):
        for word in {word for words in self.messages.values() for word in words}:
            assert is_found(self.store, word) == (word in self.alive), word
        for name, cited in self.locators.items():
            intact = self.alive >= set(self.messages[name])
            assert outcome(self.store, cited) in (("verified", "archived") if intact else ("erased",))
        for word in self.events.values():
            assert bool(self.team.found(word)) == (word in self.alive)
        assert holding(self.store, *self.dead) == []
        assert_sound(self.store)


WEIGHTS = {"say": 6, "start": 1, "fork": 3, "rewrite": 2, "delete": 1, "record": 3, "rebuild": 1}
WEIGHTS |= {"erase_text": 3, "erase_message": 2, "erase_conversation": 1, "erase_event": 1}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 6))])
def test_the_store_agrees_with_the_model(machine, seed):
    world = World(machine, seed)
    for step in range(1, STEPS + 1):
        [action] = world.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        print(action)
        getattr(world, action)()
        if step % 20 == 0:
            world.check()
    assert world.dead
