"""Choosing the reader for a file."""

from memkit.projections.formats.model import Reader
from memkit.projections.formats.recognise import is_side_file

ORIGINS = ("pi", "omp", "claude-code", "codex", "chatgpt", "claude-ai", "gemini", "opencode")


def reader_for(origin: str, path: str, state: bytes | None = None) -> Reader:
    """`path` is relative to the root, without `.zst` or `.gz`. `state` is from an earlier `save`."""
    if is_side_file(origin, path):
        from memkit.projections.formats.side_files import SideFileReader

        return SideFileReader(origin, path)
    if origin == "claude-code":
        from memkit.projections.formats.claude_code import ClaudeCodeReader

        return ClaudeCodeReader(path, state)
    if origin == "codex":
        from memkit.projections.formats.codex import CodexDocumentReader, CodexReader

        return CodexDocumentReader(path) if path.endswith(".json") else CodexReader(path, state)
    if origin in ("pi", "omp"):
        from memkit.projections.formats.pi import PiReader

        return PiReader(path, state)
    if origin in ("chatgpt", "claude-ai"):
        from memkit.projections.formats.exports import ExportReader

        return ExportReader(path)
    if origin == "gemini":
        from memkit.projections.formats.gemini import GeminiDocumentReader, GeminiReader

        return GeminiDocumentReader(path) if path.endswith(".json") else GeminiReader(path)
    if origin == "opencode":
        from memkit.projections.formats.opencode import OpenCodeReader

        return OpenCodeReader(path, state)
    raise ValueError(f"{origin!r} is not an origin that this version of memkit reads.")
