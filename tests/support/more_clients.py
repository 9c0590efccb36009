"""The samples that Copilot CLI, Qwen Code and Cline wrote."""

import shutil

from support.machine import SAMPLES

MORE_SAMPLES = SAMPLES.with_name("samples-more")
SESSIONS = {
    "copilot-cli": "bf3a6777-d921-4c98-aec8-dd724f2a7039",
    "qwen": "11498963-8dd2-4a1b-b18f-1706ba387bd7",
    "cline": "1798220679550_qet9v",
}
TRANSCRIPTS = {
    "copilot-cli": f".copilot/session-state/{SESSIONS['copilot-cli']}/events.jsonl",
    "qwen": f".qwen/projects/-home-dev-src-shop/chats/{SESSIONS['qwen']}.jsonl",
    "cline": f".cline/data/sessions/{SESSIONS['cline']}/{SESSIONS['cline']}.messages.json",
}


def add_more_samples(machine):
    shutil.copytree(MORE_SAMPLES / "home", machine.home, dirs_exist_ok=True)
