"""Telling a prompt that says something from one that only keeps the agent going."""

from memkit.projections.search.analysis import words
from memkit.store.patterns import lazy

_CHARACTERS_MAX = 120
_CHOICE_OR_EMOJI = lazy(r"[a-z]|[0-9]{1,2}|0x[0-9a-f]{4,5}")
_NUDGE_WORDS = frozenset(
    words(
        """y yes yeah yea yep yup ya yas sure ok okay k kk alright right correct exactly agreed agree approved
        approve no nope nah n not good great nice cool fine perfect awesome excellent sweet lovely lgtm sgtm
        sounds looks seems makes sense works thanks thank thx ty please pls plz hi hello hey hm hmm ah oh
        go going on ahead for continue carry keep proceed resume next again retry try more finish start begin
        do does did done make fix apply implement add change commit push ship run build write
        it its this that these those them the a an all both one ones other first second last option plan
        changes issue issues rest thing things step steps so and then now too also just as well with to of up
        let lets s ll d t i we you me us can could would will should is are be was where left off from
        like think want recommended suggested your
        да нет ок хорошо давай дальше продолжай продолжи спасибо ja nein weiter bitte danke oui non merci
        sí si vale sigue continúa gracias sim
        好 的 是 对 继续 请 可以 吧 谢谢 はい 続けて お願いします 네 계속"""
    )
)


def says_something(prompt: str) -> bool:
    """False for "yes", "go on", "2", "ok, fix it" and a bare slash command."""
    prompt = prompt.replace("[image]", "").strip()
    if prompt.startswith("/") and "/" not in prompt.split()[0][1:]:
        prompt = prompt.removeprefix(prompt.split()[0])
    return len(prompt) > _CHARACTERS_MAX or not all(
        word in _NUDGE_WORDS or _CHOICE_OR_EMOJI.fullmatch(word) for word in words(prompt)
    )
