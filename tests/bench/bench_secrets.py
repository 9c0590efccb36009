"""How much the secret detector finds, how often it fires on ordinary text, and how fast it reads.

python tests/bench/bench_secrets.py [--list] [FOLDER...]

With no folder it reads tests/samples. Give it a home folder with transcripts, or any source code. Each string
of a JSON line is read as a user would see it; other files are read whole.
"""

import argparse
import json
import random
import string
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from memkit.projections.secrets import find_secrets, mask
from memkit.projections.secrets.refusal import is_refused
from support import made_up_secrets as made_up
from support.made_up_secrets import ALNUM, BASE64, HEX, draw, filled

SUFFIXES = (".jsonl", ".json", ".txt", ".log", ".md", ".py", ".js", ".ts", ".yml", ".yaml", ".toml", ".sh")
DRAWS = 20
DETAILS_CHARACTERS_MAX = 8000
# Where any punctuation can be written without an escape.
BARE_FORMS = ["password: §", "DB_PASSWORD=§", "**Password:** §", "client_secret = §", "--password=§"]


def planted(chance):
    """Each family of secrets, as texts with the value that each holds."""

    def each(forms, length, alphabet):
        values = [(form, draw(chance, length, alphabet)) for form in forms for _ in range(DRAWS)]
        return [(filled(form, value), value) for form, value in values]

    keys = [key for _ in range(DRAWS) for _, key in made_up.keys(chance)]
    cuts = [(key, chance.randrange(1, len(key)), chance.choice(made_up.UNSEEN)) for key in keys]
    spelled = [key[:at] + unseen + key[at:] for key, at, unseen in cuts]
    chosen = [(form, value) for form in made_up.PASSWORD_FORMS for value in made_up.CHOSEN_PASSWORDS]
    return {
        "a provider's key, bare": [(f"use {key} here", key) for key in keys],
        "the same with something unseen inside": [(f"use {key} here", key) for key in spelled],
        "named, 32 hex digits": each(made_up.KEY_FORMS, 32, HEX),
        "named, 40 of base64": each(made_up.KEY_FORMS, 40, BASE64),
        "password, 12 letters and digits": each(made_up.PASSWORD_FORMS, 12, ALNUM),
        "password, 20 with any punctuation": each(BARE_FORMS * 10, 20, ALNUM + string.punctuation),
        "password, as people choose them": [(filled(form, value), value) for form, value in chosen],
    }


def is_hidden(text, value):
    """No four characters in a row are left of it, beyond those that the text around it has too."""
    shown, around = mask(text), text.replace(value, " ") + mask(text).partition("[")[2].partition("]")[0]
    return not any(
        (part := value[at : at + 4]) in shown and part not in around for at in range(len(value) - 3)
    )


def measure_hits():
    for family, cases in planted(random.Random(1)).items():
        hits = sum(is_hidden(text, value) for text, value in cases)
        print(f"{family:40} {hits:,} of {len(cases):,} masked, {hits / len(cases):.1%}")
    refused = sum(map(is_refused, made_up.ORDINARY))
    print(f"{'talk about secrets, and code':40} {refused} of {len(made_up.ORDINARY)} refused")


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def prose(record):
    """What the person and the agent said in a line of Claude Code's, which is what events are made of."""
    match record:
        case {"message": {"content": str(text)}}:
            yield text
        case {"message": {"content": list(blocks)}}:
            yield from (block["text"] for block in blocks if block.get("type") == "text")


def texts(path, said):
    with path.open(errors="replace") as file:
        for piece in file if path.suffix == ".jsonl" else [file.read()]:
            try:
                record = json.loads(piece)
            except ValueError:
                yield piece
            else:
                said.update(text for text in prose(record) if len(text) <= DETAILS_CHARACTERS_MAX)
                yield from (text for text in strings(record) if len(text) >= 12)


def measure_alarms(folder, show):
    alarms, distinct, said, characters, number, seconds = Counter(), {}, set(), 0, 0, 0.0
    for path in sorted(p for p in folder.rglob("*") if p.suffix in SUFFIXES and p.is_file()):
        for text in texts(path, said):
            start = time.process_time()
            found = find_secrets(text)
            seconds += time.process_time() - start
            characters, number = characters + len(text), number + 1
            for secret in found:
                alarms[secret.kind] += 1
                context = text[max(0, secret.start - 30) : min(secret.end + 5, secret.start + 60)]
                distinct[text[secret.start : secret.end]] = f"{secret.kind:14} {context!r}"
    on_topic = [
        text for text in said if any(word in text.lower() for word in ("token", "password", "secret"))
    ]
    print(
        f"{folder}: {characters / 1e6:.1f} MB in {number:,} texts, {characters / 1e6 / seconds:.1f} MB/s, "
        f"{alarms.total():,} alarms ({len(distinct):,} distinct) {dict(alarms)}\n"
        f"{sum(map(is_refused, said))} of {len(said):,} distinct messages would be refused as an event; "
        f"{len(on_topic):,} of them all speak of tokens, passwords or secrets"
    )
    if show:
        print(*distinct.values(), sep="\n")


def measure_growth():
    timings = []
    for unit in made_up.NEAR_MISSES:
        seconds = []
        for length in (20_000, 200_000):
            text, start = "@" + unit * (length // len(unit)), time.process_time()
            find_secrets(text)
            seconds.append(time.process_time() - start)
        timings.append((seconds[1], seconds[0], unit))
    for long, short, unit in sorted(timings)[-5:]:
        print(f"{unit[:16]!r:20} {short * 1e3:.0f} ms for 20 kB, {long * 1e3:.0f} for 200 kB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path(__file__).parents[1] / "samples"])
    parser.add_argument("--list", action="store_true", help="print each distinct alarm, unmasked")
    options = parser.parse_args()
    measure_hits()
    for folder in options.folders:
        measure_alarms(folder, options.list)
    measure_growth()
