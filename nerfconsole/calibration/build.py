"""Builds the panel that is most sensitive for one model: screens, confirms, freezes, reports."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from nerfconsole.calibration.plan import LEAST_ITEMS, SAMPLES, Plan
from nerfconsole.calibration.report import report
from nerfconsole.calibration.search import Search
from nerfconsole.calibration.steps import CONFIRMING, RESUME, CalibrationSteps
from nerfconsole.errors import NerfError
from nerfconsole.panels.naming import GENERATED, free_name
from nerfconsole.providers.base import Provider
from nerfconsole.records import Item, Progress
from nerfconsole.runner.locks import model_lock
from nerfconsole.store import calibrations
from nerfconsole.store.calibrations import Calibrated
from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.panels import name_panel
from nerfconsole.store.samples import commonest_error
from nerfconsole.text import counted
from nerfconsole.watch.models import edit_model

INTERRUPTED = f"The calibration was interrupted.\n{RESUME}"


class _NoPanelError(NerfError):
    """Resuming would only end the same way, so the next calibration starts afresh."""


async def calibrate(
    store: Store, plan: Plan, *, progress: Progress | None = None, provider: Provider | None = None
) -> Calibrated:
    """Raises NerfError when it stops, or finds too few items. The store keeps the cause."""
    with model_lock(store.home, plan.model.name):
        calibration = _open(store, plan)
        steps = CalibrationSteps(store, plan, calibration, progress=progress, provider=provider)
        try:
            return await _make_panel(store, plan, calibration, steps)
        except StoreError:
            raise
        except BaseException as error:
            cause = str(error) if isinstance(error, NerfError) else INTERRUPTED
            calibrations.set_stop_reason(store, calibration, cause)
            if isinstance(error, _NoPanelError):
                calibrations.end_calibration(store, calibration, datetime.now(UTC), None)
            raise


def _open(store: Store, plan: Plan) -> int:
    if plan.resumed:
        calibrations.set_stop_reason(store, plan.resumed.id, None)
        return plan.resumed.id
    return calibrations.begin_calibration(
        store,
        plan.model.name,
        plan.key,
        source=plan.source,
        planned=plan.requests,
        now=datetime.now(UTC),
    )


async def _make_panel(
    store: Store, plan: Plan, calibration: int, steps: CalibrationSteps
) -> Calibrated:
    # The built-in panels take their seeds from the small numbers.
    search = Search(steps.ask, size=plan.size, candidates=plan.candidates, seed=1000 + calibration)
    found = await (search.in_pool(plan.pool.items) if plan.pool else search.in_probes(plan.probes))
    if len(found) < min(LEAST_ITEMS, plan.size):
        raise _NoPanelError(_why_too_few(store, plan, search, found, steps))
    items = [*sorted(found, key=lambda item: (item.probe, item.level, item.id)), *plan.carried]
    # Picked items regress to the mean, so every figure comes from samples that picked nothing.
    fresh = await steps.ask(CONFIRMING, items, SAMPLES)
    panel = replace(plan.panel_of(items), name=free_name(store, plan.name))
    spent = calibrations.get_calibration(store, calibration)
    switch = plan.switch and store.home.config().models.get(plan.model.name) == plan.model
    result = report(plan, panel, fresh, steps.last_runs, spent, switched=switch)
    with store.transaction():
        name_panel(store, panel)
        calibrations.end_calibration(store, calibration, datetime.now(UTC), result)
    if switch:
        edit_model(store, replace(plan.model, panel=panel.name))
    return result


def _why_too_few(
    store: Store, plan: Plan, search: Search, found: Sequence[Item], steps: CalibrationSteps
) -> str:
    name, tallies = plan.model.name, list(search.tallies.values())
    if all(run.summary.accuracy is None for run in steps.last_runs):
        cause = commonest_error(store, steps.last_runs[-1].id)
        return (
            f"No reply of {name} could be graded, so no panel was made.\n"
            f"{cause or 'They were cut short, refused or from another model: check its settings.'}"
        )
    if plan.pool is None:
        return (
            f"{name} got too little right, even at level 1, so no panel was made.\n"
            "Add easier questions with `nerfconsole panel add`, and calibrate --from them."
        )
    right = sum(tally.usable and not tally.wrong for tally in tallies)
    wrong = sum(tally.usable and not tally.right for tally in tallies)
    more = "more --candidates, " if plan.candidates < len(plan.pool.items) else ""
    return (
        f"Of {counted(len(tallies), 'item')}, {name} always got {right:,} right and {wrong:,}"
        f" wrong, and only {len(found)} both ways, so no panel was made.\n"
        f"Watch {plan.source} as it is, or try {more}other questions or --from {GENERATED}."
    )
