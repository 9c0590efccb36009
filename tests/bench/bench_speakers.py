"""Whether the role `user` is what people typed: bench_speakers.py STORE PROJECTS [--seed N] [--list]

PROJECTS is a folder of real Claude Code transcripts, which STORE has captured. What was typed is taken from
them here, with none of the readers' code, and looked for in memkit's conversations. `--list` prints a random
200 of memkit's `user` texts, to be read and judged.
"""

import argparse
import json
import random
import re
from collections import Counter
from pathlib import Path

from memkit.projections.evidence.cache import Evidence
from memkit.projections.secrets import mask
from memkit.store.store import Store
from memkit.tools.common.text import printable
from memkit.tools.history.conversation import read_conversation
from memkit.tools.history.sessions import sessions_named

DRAWN = 200
NOT_TYPED = re.compile(
    r"\s*(<[a-z]+[-_][a-z_-]+>|\[Request interrupted|Implement the following plan:|Operation stopped by hook"
    r"|Unknown (skill|slash command): |$)"
)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def typed_as_prompt(kind, text):
    if name := re.match(r"(?:<command-message>.*\s*)?<command-name>/?(.*?)</command-name>", text):
        words = re.search(r"(?s)<command-args>(.*?)</command-args>", text)
        yield "slash command", f"/{name[1]} {words[1].strip() if words else ''}"
    elif command := re.match(r"(?s)<bash-input>(.*)</bash-input>", text):
        yield "shell command", command[1]
    elif not NOT_TYPED.match(text):
        yield kind, re.sub(r"(?s)<system-reminder>.*?</system-reminder>", "", text)


def typed_in(record):
    if record.get("type") == "queue-operation" and record["operation"] == "enqueue":
        for block in blocks(record.get("content")):
            yield from typed_as_prompt("typed in mid-turn", block.get("text", ""))
    if record.get("type") != "user" or any(map(record.get, ("isMeta", "isSidechain", "isCompactSummary"))):
        return
    for block in blocks(record["message"]["content"]):
        yield from typed_as_prompt("prompt", block.get("text", ""))
        said = block.get("content")
        if block.get("is_error") and isinstance(said, str) and "the user said:\n" in said:
            reason = said.partition("the user said:\n")[2].partition("<system-reminder>")[0]
            if not reason.startswith(("The user wants to clarify", "The user has indicated")):
                yield "reason for a refusal", reason
    if isinstance(result := record.get("toolUseResult"), dict):
        yield from (("answer to a question", answer) for answer in result.get("answers", {}).values())


def records(file):
    for line in file.read_bytes().splitlines():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def user_texts(view, session):
    conversations = (read_conversation(view, threads) for threads in sessions_named(view, session))
    return [m.text for one in conversations for m in one.messages if m.role == "user"]


def squeezed(text):
    return "".join(text.split())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("store", type=Path)
    parser.add_argument("projects", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    evidence, chance = Store(options.store).shared(Evidence), random.Random(options.seed)
    checked, credited, surplus = [], [], 0
    for file in sorted(options.projects.glob("*/*.jsonl")):
        texts = evidence.view(lambda view, file=file: user_texts(view, file.stem))
        credited += texts
        held, typed = Counter(map(squeezed, texts)), {}
        for number, record in enumerate(records(file)):
            for kind, text in typed_in(record):
                # After a compaction the client may write a record again.
                typed[record.get("uuid", number), text] = kind
        times = Counter(squeezed(printable(mask(text))) for _, text in typed)
        for words in (words for words, count in times.items() if held[words] > count):
            surplus += held[words] - times[words]
            print(f"too often in {file.stem}: {words[:200]!r}")
        for (_, text), kind in typed.items():
            words = squeezed(printable(mask(text)))
            checked.append((kind, is_found := any(words in own for own in held)))
            if not is_found:
                print(f"missed in {file.stem}, {kind}: {text[:200]!r}")
    for kind, count in Counter(kind for kind, _ in checked).most_common():
        print(f"{kind}: {checked.count((kind, True))} of {count} are `user`")
    drawn = chance.sample(checked, min(DRAWN, len(checked)))
    print(f"a random {len(drawn)} of those {len(checked)}: {sum(found for _, found in drawn)}")
    print(f"`user` texts: {len(credited)}, of which {surplus} are shown more often than they were typed")
    for text in chance.sample(credited, min(DRAWN, len(credited))) if options.list else ():
        print(repr(text if len(text) <= 160 else f"{text[:110]} … {text[-50:]}"))


if __name__ == "__main__":
    main()
