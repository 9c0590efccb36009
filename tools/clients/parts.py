"""Finding, adding and removing one part of a registration."""

from typing import Any, Literal

from memkit.store.errors import MemkitError
from memkit.tools.clients import jsonc, toml
from memkit.tools.clients.edits import Edits
from memkit.tools.clients.jsonc import Keys
from memkit.tools.clients.ledger import Ledger, Part, Trace

# `outdated` is memkit's own, with other values than it would write now.
Presence = Literal["exact", "outdated", "missing", "foreign"]


def presence(edits: Edits, ledger: Ledger, part: Part) -> Presence:
    """Raises if the file cannot be read or understood."""
    own = ledger.own_values(part)
    if not part.keys:
        text = edits.read(part.file)
        if text is None:
            return "missing"
        return "exact" if text == part.value else "outdated" if text in own else "foreign"
    if part.kind == "hook":
        found = own_handler(edits, ledger, part)
        if found is None:
            return "missing"
        return "exact" if found[1]["command"] == part.value["command"] else "outdated"
    entry = lookup(edits, part.file, part.keys)
    if entry is None:
        return "missing"
    if part.kind == "setting":
        # The same value, chosen by the user, is still theirs.
        is_own = toml.setting_line(part.keys[0], part.value) in (edits.read(part.file) or "")
        return "exact" if is_own else "foreign"
    if not isinstance(entry, dict) or _launch(entry) not in map(_launch, own):
        return "foreign"
    return "exact" if entry == _merged(entry, own, part.value) else "outdated"


def add(edits: Edits, ledger: Ledger, part: Part) -> None:
    if not part.keys:
        edits.write(part.file, part.value, 0o644)
        return
    trace = ledger.traces.setdefault(part.file, Trace())
    text = edits.read(part.file)
    trace.made_file |= text is None
    if part.kind == "setting":
        text = toml.put_setting(text or "", part.keys[0], part.value)
    elif part.kind == "server":
        entry = _merged(lookup(edits, part.file, part.keys) or {}, ledger.own_values(part), part.value)
        if part.file.endswith(".toml"):
            text = toml.put(text or "", part.keys[0], part.keys[1], entry)
        else:
            text = _put_json(text or "", trace, part.keys, entry)
    elif found := own_handler(edits, ledger, part):
        text = jsonc.put(text or "", (*found[0], "command"), part.value["command"])
    else:
        # Last, because Codex remembers trust in a hook by its position.
        position = len(lookup(edits, part.file, part.keys) or [])
        text = _put_json(text or "", trace, (*part.keys, position), {"hooks": [part.value]})
    edits.write(part.file, text)


def remove(edits: Edits, ledger: Ledger, part: Part) -> None:
    if not part.keys:
        edits.write(part.file, None)
        return
    trace = ledger.traces.get(part.file, Trace())
    text = edits.read(part.file) or ""
    if part.kind == "setting":
        text = toml.remove_setting(text, part.keys[0])
    elif part.file.endswith(".toml"):
        text = toml.remove(text, *part.keys)
    else:
        keys: Keys = part.keys
        if part.kind == "hook" and (found := own_handler(edits, ledger, part)):
            shares_its_group = len(lookup(edits, part.file, found[0][:-1])) > 1
            keys = found[0] if shares_its_group else found[0][:-2]
        text = _remove_json(text, trace, keys)
    edits.write(part.file, None if trace.made_file and not text.strip() else text)


def lookup(edits: Edits, file: str, keys: Keys) -> Any:
    text = edits.read(file) or ""
    syntax = "TOML" if file.endswith(".toml") else "JSON"
    if text.startswith(("\udcff\udcfe", "\udcfe\udcff")):
        raise MemkitError(f"{file} is UTF-16 text. Save it as UTF-8.")
    try:
        value: Any = toml.load(text) if syntax == "TOML" else jsonc.load(text)
    except (ValueError, RecursionError) as error:
        raise MemkitError(f"{file} is not valid {syntax}: {error}. Correct it.") from None
    for depth, key in enumerate(keys):
        if isinstance(key, str) and not isinstance(value, dict):
            raise _misshapen(file, keys[:depth], "a set of named settings")
        if isinstance(key, str) and key not in value:
            return None
        value = value[key]
    return value


def _misshapen(file: str, keys: Keys, expected: str) -> MemkitError:
    return MemkitError(f"in {file}, {_dotted(keys) or 'the top level'} is not {expected}. Correct it.")


def _launch(entry: dict[str, Any]) -> tuple[Any, Any]:
    return entry.get("command"), entry.get("args")


def _merged(entry: dict[str, Any], own: list[dict[str, Any]], wanted: dict[str, Any]) -> dict[str, Any]:
    """The entry as memkit wants it now, with whatever its user added or tuned."""
    merged = wanted | entry | {key: wanted[key] for key in ("command", "args") if key in wanted}
    for key in ("env", "environment"):
        if isinstance(merged.get(key), dict):
            written = [item for value in own for item in value.get(key, {}).items()]
            theirs = dict(item for item in merged[key].items() if item not in written)
            merged[key] = wanted.get(key, {}) | theirs
    return merged


def own_handler(edits: Edits, ledger: Ledger, part: Part) -> tuple[Keys, dict[str, Any]] | None:
    event = part.keys[-1]
    groups = lookup(edits, part.file, part.keys)
    if groups is None and event not in (lookup(edits, part.file, part.keys[:-1]) or {}):
        return None
    if not isinstance(groups, list):
        raise _misshapen(part.file, part.keys, "a list")
    commands = [value["command"] for value in ledger.own_values(part)]
    for group_index, group in enumerate(groups):
        handlers = group.get("hooks") if isinstance(group, dict) else None
        for index, handler in enumerate(handlers if isinstance(handlers, list) else []):
            if isinstance(handler, dict) and handler.get("command") in commands:
                return (*part.keys, group_index, "hooks", index), handler
    return None


def _put_json(text: str, trace: Trace, keys: Keys, value: Any) -> str:
    if not jsonc.has_value(text):
        newline = jsonc.newline_of(text)
        trace.seed = (newline if text.lstrip("\ufeff") else "") + "{}" + newline
        text += trace.seed
    container, depth = jsonc.load(text), 0
    while depth < len(keys) - 1 and keys[depth] in container:
        container, depth = container[keys[depth]], depth + 1
    if (spacing := jsonc.spacing(text, keys[:depth])) is not None:
        trace.spacing[_dotted(keys[:depth])] = spacing
    for end in range(len(keys) - 1, depth, -1):
        value = [value] if isinstance(keys[end], int) else {keys[end]: value}
        trace.made.append(_dotted(keys[:end]))
    return jsonc.put(text, keys[: depth + 1], value)


def _remove_json(text: str, trace: Trace, keys: Keys) -> str:
    text, parent = jsonc.remove(text, keys), keys[:-1]
    if jsonc.spacing(text, parent) is None:
        return text
    if _dotted(parent) in trace.made:
        trace.made = [name for name in trace.made if name != _dotted(parent)]
        return _remove_json(text, trace, parent)
    text = jsonc.set_spacing(text, parent, trace.spacing.pop(_dotted(parent), ""))
    if not parent and trace.seed:
        # A client may have saved the file since, without its last newline.
        return "" if trace.made_file and text.strip() == "{}" else text.removesuffix(trace.seed)
    return text


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
