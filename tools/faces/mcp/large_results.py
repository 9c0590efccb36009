"""Mooncite's way with a result over 8 KiB: a short reply, and the whole as a resource for ten minutes."""

import threading
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

INLINE_BYTES_MAX = 8 * 1024
_LIFETIME = timedelta(minutes=10)
_KEPT_MAX = 12
_ITEMS_MAX = 3
_CHARACTERS_MAX = 640
# Cutting these would drop the text that was asked for, hide a warning or break the next call.
_KEPT_WHOLE = ("window", "target", "warnings", "next", "evidenceId", "evidenceUri")


class Artifact(NamedTuple):
    uri: str
    name: str
    text: str
    expires: datetime


class LargeResults:
    def __init__(self) -> None:
        self._artifacts: list[Artifact] = []
        self._lock = threading.Lock()

    def artifacts(self) -> list[Artifact]:
        return [artifact for artifact in self._artifacts if artifact.expires > datetime.now(UTC)]

    def shorten(
        self, tool: str, text: str, result: dict[str, Any]
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """What to send as `structuredContent`, and the links to add to the content."""
        now = datetime.now(UTC)
        whole = {
            "kind": "mooncite_result_artifact",
            "tool": tool,
            "createdAt": _stamp(now),
            "renderedText": text,
            "structuredContent": result,
        }
        encoded = msgspec.json.format(msgspec.json.encode(whole))
        if len(encoded) <= INLINE_BYTES_MAX:
            return result, []
        uri = f"mooncite-result://artifact/{uuid.uuid4()}"
        artifact = Artifact(uri, f"Full {tool} result", encoded.decode(), now + _LIFETIME)
        with self._lock:
            self._artifacts = [*self.artifacts(), artifact][-_KEPT_MAX:]
        short = _cut(result)
        detail: dict[str, Any] = {"kind": "progressive_result", "complete": False}
        if "candidates" in result:
            detail["inlineCandidates"] = len(short["candidates"])
            detail["totalCandidates"] = len(result["candidates"])
        detail["fullResult"] = {"uri": uri, "bytes": len(encoded), "expiresAt": _stamp(artifact.expires)}
        link = {"type": "resource_link", "uri": uri, "name": artifact.name, "mimeType": "application/json"}
        return short | {"resultDetail": detail}, [link]


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _KEPT_WHOLE else _cut(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item) for item in value[:_ITEMS_MAX]]
    if isinstance(value, str) and len(value) > _CHARACTERS_MAX:
        return value[: _CHARACTERS_MAX - 1] + "…"
    return value


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
