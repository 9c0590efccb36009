"""What the user has chosen for the hooks of every client on this machine."""

from msgspec import Struct

from memkit.tools.common import settings

_FILE = "hooks.json"


class HookPreferences(Struct):
    # Whether a new conversation is told the title of the last one on its branch.
    last_conversation: bool = True


def hook_preferences() -> HookPreferences:
    return settings.load(_FILE, HookPreferences)


def save_hook_preferences(preferences: HookPreferences) -> None:
    settings.save(_FILE, preferences)
