import random

import pytest

from memkit.projections.terminal import as_seen

CODES = [
    "\x1b[1;31m",
    "\x1b[K",
    "\x1b(B",
    "\x9b0m",
    "\x1b]8;;https://example.org\x1b\\",
    "\x1b]0;title\x07",
    "\x00",
]


@pytest.mark.parametrize(
    ("stored", "seen"),
    [
        ("src/a.ts - \x1b[91merror\x1b[0m\r\n\tnext", "src/a.ts - error\r\n\tnext"),
        ("N\bNA\bAM\bME\bE _\bl_\bs", "NAME ls"),
        ("\x1b]0;never closed\nkept", "0;never closed\nkept"),
        ("[0m and 👩\u200d💻 stay", "[0m and 👩\u200d💻 stay"),
    ],
)
def test_only_codes_are_dropped(stored, seen):
    assert as_seen(stored).text == seen


def test_a_range_leads_back_to_the_same_characters_without_the_codes_at_its_edges():
    chance = random.Random(0)
    for _ in range(300):
        stored = "".join(chance.choices([*CODES, *"äöüéñß"], k=20)) + "é"
        seen = as_seen(stored)
        start, end = sorted(chance.sample(range(len(seen.text) + 1), 2))
        part = stored[slice(*seen.original_range(start, end))]
        assert as_seen(part).text == seen.text[start:end]
        assert (part[0], part[-1]) == (seen.text[start], seen.text[end - 1])
