"""The answer of `why` as an Agent Trace record (https://agent-trace.dev), a public format."""

import time
import uuid
from typing import Any

from memkit.projections.evidence.locator import Locator, parse_locator
from memkit.tools import VERSION
from memkit.tools.history.results import timestamp
from memkit.tools.why.results import Conversation, Why

_FORMAT_VERSION = "0.1.0"
# The format wants `provider/model`, and most clients record only the model.
_PROVIDERS = {
    "anthropic": ("claude",),
    "openai": ("gpt", "codex", "o1", "o3", "o4"),
    "google": ("gemini", "gemma"),
    "alibaba": ("qwen",),
    "deepseek": ("deepseek",),
    "xai": ("grok",),
    "mistral": ("mistral", "codestral", "devstral"),
}


def agent_trace(result: Why) -> dict[str, Any]:
    """It holds no word of any conversation. Lines that none wrote are left out, not called a person's."""
    files: dict[str, dict[str, dict[str, Any]]] = {}
    for conversation in result.conversations:
        for lines in (lines for lines in conversation.lines if not lines.removed):
            entry = files.setdefault(lines.path, {}).setdefault(conversation.session_id, _entry(conversation))
            entry["ranges"].append({"start_line": lines.start, "end_line": lines.end})
    # Line numbers are read as those of the revision, so none is named for a file that differs from it.
    revision = None if result.target.is_modified else result.target.revision
    return {
        "version": _FORMAT_VERSION,
        "id": str(uuid.uuid4()),
        "timestamp": timestamp(int(time.time() * 1000)),
        **({"vcs": {"type": "git", "revision": revision}} if revision else {}),
        "tool": {"name": "memkit", "version": VERSION},
        "files": [{"path": path, "conversations": list(files[path].values())} for path in sorted(files)],
        "metadata": {"memkit": {"confidence": {_url(c): c.confidence for c in result.conversations}}},
    }


def _entry(conversation: Conversation) -> dict[str, Any]:
    prompts = dict.fromkeys(_uri(turn.prompt.evidence_id) for turn in conversation.turns if turn.prompt)
    model = _model_id(conversation.model or "")
    return {
        "url": _url(conversation),
        "contributor": {"type": "ai", **({"model_id": model} if model else {})},
        "ranges": [],
        "related": [{"type": "prompt", "url": url} for url in prompts],
    }


def _url(conversation: Conversation) -> str:
    return _uri(conversation.turns[0].edit_id)


def _uri(evidence_id: str) -> str:
    locator = parse_locator(evidence_id)
    return locator.uri if isinstance(locator, Locator) else evidence_id


def _model_id(model: str) -> str | None:
    if "/" in model:
        return model
    return next((f"{name}/{model}" for name, starts in _PROVIDERS.items() if model.startswith(starts)), None)
