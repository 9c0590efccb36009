"""A conversation's last plan, put together from the calls that wrote and updated it."""

from contextlib import suppress

from memkit.projections.evidence.action_rows import PROSE
from memkit.projections.evidence.deeds import Deed, read_action
from memkit.projections.evidence.view import View
from memkit.projections.formats.actions import Plan, StepStatus
from memkit.store.errors import Damaged
from memkit.tools.history.excerpt import both_ends
from memkit.tools.history.quotes import Quote, quote
from memkit.tools.history.results import Result

_STEP_BYTES_MAX = 300


class PlanStep(Result):
    text: str
    status: StepStatus
    # Of the call that last gave its words.
    evidence_id: str


class LastPlan(Result):
    # What the agent proposed, and the list of steps that it has kept since. Either may be missing.
    prose: Quote | None
    steps: list[PlanStep]
    step_count: int


def last_plan(view: View, deeds: list[Deed], bytes_max: int, steps_max: int | None) -> LastPlan | None:
    """`deeds` are one thread's, oldest first. With too many steps, the finished ones give way."""
    prose, changes = None, list[tuple[Plan, str]]()
    for deed in reversed([deed for deed in deeds if deed.kind == "plan"]):
        is_complete = bool(changes) and not changes[-1][0].is_update
        with suppress(Damaged):
            # Once a whole list was found, only prose can add anything.
            if deed.row.span and not (is_complete and deed.row.value != PROSE):
                plan, span = read_action(view, deed, Plan), view.span(deed.row.span)
                if plan and plan.text:
                    prose = quote(view, span, bytes_max, plan.text)
                    break
                changes += [(plan, str(view.locator(span)))] if plan else []
    steps: dict[object, PlanStep] = {}
    for plan, locator in reversed(changes):
        for step in plan.steps:
            if step.text:
                text = " ".join(both_ends(step.text, _STEP_BYTES_MAX)[0].split())
                steps[step.id or len(steps)] = PlanStep(text, step.status, locator)
            elif step.id in steps:
                steps[step.id].status = step.status
    kept = sorted(steps, key=lambda key: steps[key].status in ("completed", "cancelled"))[:steps_max]
    shown = [step for key, step in steps.items() if key in kept]
    return LastPlan(prose, shown, len(steps)) if prose or steps else None
