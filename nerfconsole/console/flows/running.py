"""Starts and cancels work that sends requests. The work itself is a detached command."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from textual.content import Content

from nerfconsole.console.content import MUTED, joined, keyed, line, plain
from nerfconsole.console.dialogs.confirm import Confirm
from nerfconsole.console.dialogs.pick import Choice, Pick
from nerfconsole.console.jobs import last_end
from nerfconsole.console.screens.page import Page
from nerfconsole.errors import InputError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.presets import is_free
from nerfconsole.records import BASELINE_RUNS, Model, RunStatus, State
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, dollars
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.console.app import ConsoleApp

_CALIBRATE_FIRST = (
    "Questions that a model always gets right, or always wrong, show nothing. Calibration finds"
    " the ones in between, so a smaller drop can be seen. It changes the panel, which starts a"
    " new series: the time for it is before the baseline."
)


def watched(app: "ConsoleApp", status: ModelStatus) -> Model:
    """The model as config.toml has it now."""
    models = app.home.config().models
    if status.name not in models:
        raise InputError(f"{status.name} was imported. To run it, add a model of that name.")
    return models[status.name]


def idle(app: "ConsoleApp", status: ModelStatus) -> Model:
    if app.jobs.is_busy(app.board.find(status.name) or status):
        raise InputError(f"{status.name} is already running. Wait for it, or press x to cancel.")
    return watched(app, status)


async def run(app: "ConsoleApp", status: ModelStatus) -> None:
    await _run(app, [status], f"Run {status.name}")


async def run_all(app: "ConsoleApp") -> None:
    app.home.config()
    ready = [one for one in app.board.statuses if one.model and not app.jobs.is_busy(one)]
    if not ready:
        raise InputError("No model is left to run: each is running already, or was imported.")
    await _run(app, ready, f"Run {counted(len(ready), 'model')}")


async def build_baseline(app: "ConsoleApp", status: ModelStatus) -> None:
    model, verdict = idle(app, status), status.verdict
    if verdict.state is not State.BASELINE and verdict.runs >= BASELINE_RUNS:
        raise InputError(f"{model.name} has its baseline. Press r to run it again.")
    times = BASELINE_RUNS - verdict.baseline_runs
    calibration = app.board.calibrations.get(model.name)
    if not verdict.runs and not (calibration and calibration.result):
        choices = [
            Choice("calibrate", "recommended; shows its cost first", "Calibrate first"),
            Choice("now", f"{times} runs of the {model.panel} panel", "Build the baseline now"),
        ]
        title = f"Baseline for {model.name}"
        chosen = await app.push_screen_wait(Pick(title, choices, plain(_CALIBRATE_FIRST)))
        if chosen == "calibrate":
            await calibrate(app, status)
        if chosen != "now":
            return
    await _run(app, [status], f"Baseline for {model.name}: {counted(times, 'run')}", times)


async def calibrate(app: "ConsoleApp", status: ModelStatus) -> None:
    model = idle(app, status)

    def plan(store: Store) -> Content:
        from nerfconsole.calibration.plan import plan_calibration

        return joined(
            *(line(s, limit=600) for s in plan_calibration(store, model).sentences), by="\n\n"
        )

    confirmed = await app.push_screen_wait(Confirm(f"Calibrate {model.name}", plan, "calibrate"))
    if confirmed and await follow(app, [status], ["calibrate", f"--model={model.name}"]):
        app.notify(f"{model.name} is calibrated.")


async def cancel(app: "ConsoleApp", status: ModelStatus) -> None:
    if not app.jobs.is_busy(status):
        raise InputError(f"{status.name} is not running.")
    app.jobs.cancel(status.name)
    app.notify(f"Stopping {status.name}. Its samples so far are kept.")


async def _run(
    app: "ConsoleApp", chosen: Sequence[ModelStatus], title: str, times: int = 1
) -> None:
    models = [idle(app, status) for status in chosen]
    first = any(_first_paid_run(model, one) for model, one in zip(models, chosen, strict=True))
    ask = first or (times > 1 and not all(map(is_free, models)))
    if ask and not await app.push_screen_wait(Confirm(title, _costs(models, times), "run")):
        return
    await follow(app, chosen, ["run", f"--times={times}", *(f"--model={m.name}" for m in models)])


def _first_paid_run(model: Model, status: ModelStatus) -> bool:
    """A run that failed or was imported has shown the user no bill."""
    own = status.series is not None and not status.series.imported
    done = any(run.status is RunStatus.COMPLETE and not run.error for run in status.runs)
    return not is_free(model) and not (own and done)


def _costs(models: Sequence[Model], times: int) -> Callable[[Store], Content]:
    def work_out(store: Store) -> Content:
        from nerfconsole.runner.budget import estimate

        found = [estimate(store, model, load_panel(store, model.panel), times) for model in models]
        lines = [
            line(m.name, "bold") + plain(f": {e}.") for m, e in zip(models, found, strict=True)
        ]
        known = sum(one.cost_usd or 0 for one in found)
        unknown = sum(one.cost_usd is None and not one.free for one in found)
        total = f"In all: {counted(sum(one.requests for one in found), 'request')}"
        total += f", about {dollars(known)}" if known else ""
        total += f", with {counted(unknown, 'price')} unknown." if unknown else "."
        return joined(
            plain(total, "bold") if len(models) > 1 else None,
            joined(*lines, by="\n"),
            caps_notice(store),
            by="\n\n",
        )

    return work_out


def caps_notice(store: Store) -> Content:
    caps = store.home.config().caps
    return keyed(
        f"This spends your money or quota. A run stops at {dollars(caps.run_usd)} or"
        f" {caps.run_tokens:,} tokens, and carries on if you quit the console.",
        MUTED,
    )


async def follow(app: "ConsoleApp", chosen: Sequence[ModelStatus], args: Sequence[str]) -> bool:
    """Launches a command, waits for it, and says why if it failed. Returns whether it worked."""
    jobs = app.jobs
    launched = jobs.start(chosen, args)
    app.show_board()
    failure = await jobs.finish(chosen, launched)
    await app.reread()
    if failure and jobs is app.jobs:
        # A run stores its own error. A process that never got that far has only its message.
        failed = [one.name for one in chosen if _stored_an_error(app, one)]
        if not failed:
            failed = [one.name for one in chosen]
            jobs.failures.update(dict.fromkeys(failed, failure))
        page = app.screen
        if not (isinstance(page, Page) and all(map(page.shows_problem_of, failed))):
            app.complain(failure)
    app.show_board()
    return failure is None


def _stored_an_error(app: "ConsoleApp", before: ModelStatus) -> bool:
    now = app.board.find(before.name)
    return bool(now and now.latest and now.latest.error and last_end(now) != last_end(before))
