"""Every locator that the release gave out still leads to the same characters."""

import json
import random

import pytest

from support.released import released_texts
from support.transcripts import EDIT_SAMPLES, changed_since_release, jsonl, sample_files

FILES = [*sample_files(), *sample_files(EDIT_SAMPLES)]


def test_every_released_text_of_the_samples_is_read_the_same():
    compared = set()
    for _, origin, path, data in FILES:
        assert changed_since_release(origin, data, path) == [], path
        compared |= {origin} if released_texts(origin, path, data) else set()
    assert compared == {"claude-code", "codex", "pi", "omp", "gemini", "opencode", "chatgpt", "claude-ai"}


@pytest.mark.parametrize("seed", range(3))
def test_so_it_is_when_records_are_missing_or_written_twice(seed):
    rng = random.Random(seed)
    for _, origin, path, data in FILES:
        if path.endswith(".jsonl"):
            first, *others = map(json.loads, data.splitlines())
            kept = [record for record in others for _ in range(rng.choice([0, 1, 1, 2]))]
            assert changed_since_release(origin, jsonl(first, *kept), path) == [], path
