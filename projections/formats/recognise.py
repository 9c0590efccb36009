"""Telling what a file is without parsing it. Hooks import this, so it stays light.

Paths are relative to a root, with `/`, and without `.zst` or `.gz`.
"""

import json
import re

_EXPORT_NAME = re.compile(r"conversations?(?:[-_ ]?\(?[0-9]+\)?)?\.json", re.IGNORECASE)
# A folder that OMP names after its session: `<time>_<id>`.
_OMP_FOLDER = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9-]+Z?_(.+)")
_CLAUDE_FOLDERS = ("subagents", "tool-results")
EXPORTS = ("chatgpt", "claude-ai")
_PI_FAMILY = ("pi", "omp")
_PROMPT_LOGS = ("history.jsonl", "session_index.jsonl")


def _key(name: bytes, value: bytes = b"") -> bytes:
    return rb'"(?:%b)"\s*:\s*%b' % (name, value)


# Patterns are compiled on first use: a hook needs few of them.
_SHAPES = {
    "claude-code": _key(b"parentUuid|leafUuid|isSidechain")
    + b"|"
    + _key(
        b"type",
        b'"(?:user|assistant|file-history-snapshot|queue-operation|custom-title|ai-title|last-prompt'
        b'|permission-mode|api-request[a-z-]*)"',
    ),
    "pi": _key(b"type", b'"(?:session|message|title)"') + b"|" + _key(b"parentId"),
    "codex": _key(b"type", b'"(?:session_meta|response_item|event_msg|turn_context|(?:in|out)put_text)"')
    + b"|"
    + _key(b"record_type|instructions"),
    "gemini": _key(rb"projectHash|\$set") + b"|" + _key(b"type", b'"(?:gemini|user)"'),
    "opencode": _key(b"table", b'"session"'),
}
# What only one client writes, among the first record's own keys.
_HEADERS = {
    "codex": _key(b"type", b'"session_meta"') + b"|" + _key(b"instructions"),
    "omp": _key(b"type", b'"title"'),
    "pi": _key(b"type", b'"session"'),
    "gemini": _key(b"projectHash"),
}
# A key of every record. A file that has it is the client's own, whatever its first record looks like.
_LINK_KEYS = {
    "claude-code": b'"parentUuid"',
    "pi": b'"parentId"',
    "omp": b'"parentId"',
    "codex": b'"payload"',
}
_OMP_TITLE = rb'\A\W*\{\s*"type"\s*:\s*"title"'
_FOLDER = rb'"cwd"\s*:\s*("[^"\\\n]{1,4096}+"|"(?:[^"\\\n]|\\.){1,4096}+")'
_REPOSITORY = _key(b"repository_url", rb'"((?:[^"\\\n]|\\/){1,2048}+)"')
_CODEX_FOLDER = (
    rb'<environment_context>(?:\\n|\s)*+(?:<cwd>|Current working directory: )((?:[^"\\<]|\\[^n]){1,4096}+)'
)


def kindred(origin: str) -> tuple[str, ...]:
    """The origins that a root of this origin can hold, since their files are named alike."""
    return next((family for family in (EXPORTS, _PI_FAMILY) if origin in family), (origin,))


def declared_origin(head: bytes) -> str | None:
    """The client that a file's opening shows beyond doubt."""
    own_keys = head[:1024].partition(b"{")[2].partition(b"{")[0]
    for origin, header in _HEADERS.items():
        if re.search(header, own_keys):
            return origin
    return "claude-code" if b'"parentUuid"' in own_keys or b'\n{"parentUuid"' in head else None


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def is_side_file(origin: str, path: str) -> bool:
    """Plain text that a client keeps beside a transcript."""
    if origin == "claude-code":
        return path.endswith((".txt", ".json")) and path.split("/")[-2:-1] == ["tool-results"]
    if origin in _PI_FAMILY:
        return path.endswith(".bash.log") or (
            path.endswith((".log", ".md")) and _session_folder(origin, path) is not None
        )
    return False


def is_candidate(origin: str, path: str) -> bool:
    """Whether a file or zip member of this name may hold conversation."""
    name = path.rpartition("/")[2]
    if name.startswith("._"):
        return False
    if origin in EXPORTS:
        return _EXPORT_NAME.fullmatch(name) is not None or name.lower().endswith(".zip")
    if origin == "opencode":
        return ".db/" in path or (name.startswith("opencode") and name.endswith(".db"))
    if origin == "gemini":
        in_chats = "chats" in path.split("/")[:-1]
        return name.endswith((".jsonl", ".json")) and (name.startswith("session-") or in_chats)
    if name.endswith(".jsonl"):
        return name not in _PROMPT_LOGS
    if origin == "codex":
        return name.startswith("rollout-") and name.endswith(".json")
    return is_side_file(origin, path)


def recognise(origin: str, path: str, head: bytes) -> str | None:
    """The true origin of a file that starts with `head`, or None if it is empty or foreign."""
    if not head.strip():
        return None
    if is_side_file(origin, path):
        return "omp" if origin == "pi" else origin
    if origin in EXPORTS:
        return _export_origin(origin, head)
    has_own_records = origin in _LINK_KEYS and _LINK_KEYS[origin] in head
    if not has_own_records and declared_origin(head) not in (None, *kindred(origin)):
        return None
    if re.search(_SHAPES["pi" if origin == "omp" else origin], head):
        return _pi_origin(origin, path, head) if origin in _PI_FAMILY else origin
    # The first record may be too long, too damaged or too new to show its shape. A client's own way
    # of naming files then speaks for it.
    named = re.search(r"[0-9a-f]{8}-[0-9a-f]{4}-|^(?:agent|rollout|session)-", stem_of(path))
    opening = head.lstrip(b"\0 \t\r\n\xef\xbb\xbf")
    unfinished = opening.startswith(b"{") and b"\n" not in opening and not opening.rstrip().endswith(b"}")
    if unfinished or (named and (not opening or opening.startswith((b"{", b"\xff\xfe", b"\xfe\xff")))):
        return origin
    return None


def _pi_origin(origin: str, path: str, head: bytes) -> str:
    if re.match(_OMP_TITLE, head[:256]) or _session_folder(origin, path):
        return "omp"
    # Older OMP files have no title line either, so only Pi's way of naming folders tells.
    folder = path.rpartition("/")[0].rpartition("/")[2]
    is_pi_folder = folder.startswith("--") and folder.endswith("--")
    return "pi" if is_pi_folder and not re.search(_key(b"attribution|titleSource"), head) else origin


def _export_origin(origin: str, head: bytes) -> str | None:
    # Without its NULs, UTF-16 shows its shape too, and the reader can name the cause.
    text = head.replace(b"\0", b"").lstrip(b" \t\r\n\xef\xbb\xbf\xff\xfe")
    if not text.startswith((b"[", b"{")):
        return None
    if shape := re.search(rb'"(chat_messages|mapping|conversation_id|current_node)"\s*:', text):
        return "claude-ai" if shape[1] == b"chat_messages" else "chatgpt"
    is_empty = re.fullmatch(rb"\[\s*\]\s*", text)
    return origin if is_empty or not text.rstrip().endswith((b"]", b"}")) else None


def _session_folder(origin: str, path: str) -> str | None:
    """The folder, named after a session, that holds this side file or subagent."""
    folders = path.split("/")[:-1]
    for n, name in enumerate(folders):
        if origin == "claude-code" and n and name in _CLAUDE_FOLDERS:
            return "/".join(folders[:n])
        if origin in _PI_FAMILY and _OMP_FOLDER.fullmatch(name):
            return "/".join(folders[: n + 1])
    return None


def owner_of(origin: str, path: str) -> str | None:
    """The main transcript that a side file or subagent file belongs to, where its path tells."""
    folder = _session_folder(origin, path)
    if folder is None and origin in _PI_FAMILY and is_side_file(origin, path):
        folder = path.rpartition("/")[0]
    return f"{folder}.jsonl" if folder else None


def session_in_path(origin: str, path: str) -> str | None:
    """The id of the session that `owner_of` names."""
    if (owner := owner_of(origin, path)) is None:
        return None
    named = _OMP_FOLDER.fullmatch(stem_of(owner))
    return named[1] if named else stem_of(owner)


def repository_named(origin: str, head: bytes) -> str | None:
    """The URL of the repository that a conversation began in. Only Codex's header gives it."""
    found = re.search(_REPOSITORY, head.partition(b"\n")[0]) if origin == "codex" else None
    return found[1].replace(b"\\/", b"/").decode(errors="replace") if found else None


def folders_named(origin: str, data: bytes) -> list[str]:
    """The distinct working directories that these records declare, in order."""
    if origin in EXPORTS:
        return []
    if origin in _PI_FAMILY:
        # Only the header declares one; later `cwd` keys are tool arguments and prompt sections.
        headers = re.findall(rb'"type"\s*:\s*"session"[^\n]*', data) if b'"session"' in data else []
        data = b"\n".join(headers)
    quoted = re.findall(_FOLDER, data)
    if origin == "codex" and not quoted:
        quoted = [b'"%b"' % folder for folder in re.findall(_CODEX_FOLDER, data)]
    folders: dict[str, None] = {}
    for literal in dict.fromkeys(quoted):
        try:
            folder = json.loads(literal.decode(errors="replace")).encode(errors="replace").decode()
        except ValueError:
            continue
        if re.match(r"/|[A-Za-z]:[\\/]|\\\\", folder):
            folders[folder] = None
    return list(folders)
