"""Starts and cancels work that sends requests. The work itself is a detached command."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

from textual.content import Content

from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import MUTED, joined, keyed, line, plain
from nerfconsole.console.dialogs.dialog import Confirm
from nerfconsole.console.dialogs.pick import Choice, Pick
from nerfconsole.console.jobs import last_end
from nerfconsole.console.keys import key_for
from nerfconsole.console.workers import in_thread, with_store
from nerfconsole.errors import InputError
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.presets import is_free
from nerfconsole.records import BASELINE_RUNS, Model, RunStatus, State
from nerfconsole.runner.budget import caps_sentence
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, dollars
from nerfconsole.watch.status import ModelStatus

_CALIBRATE_FIRST = (
    "Questions that a model always gets right, or always wrong, show nothing. Calibration finds"
    " the ones in between, so a smaller drop can be seen. It changes the panel, which starts a"
    " new series: the time for it is before the baseline."
)


def check_idle(app: BaseConsole, status: ModelStatus) -> None:
    if app.jobs.is_busy(status):
        raise InputError(
            f"{status.name} is running. Press {key_for('cancel')} to cancel that first."
        )


def watched(app: BaseConsole, status: ModelStatus) -> Model:
    """The model as config.toml has it now."""
    models = app.home.config().models
    if status.name not in models:
        raise InputError(f"{status.name} was imported. To run it, add a model of that name.")
    return models[status.name]


def idle(app: BaseConsole, status: ModelStatus) -> Model:
    if app.jobs.is_busy(app.board.find(status.name) or status):
        raise InputError(
            f"{status.name} is already running. Wait, or press {key_for('cancel')} to cancel it."
        )
    return watched(app, status)


async def run(app: BaseConsole, status: ModelStatus) -> None:
    await _run(app, [status], f"Run {status.name}")


async def run_all(app: BaseConsole) -> None:
    app.home.config()
    ready = [
        status for status in app.board.statuses if status.model and not app.jobs.is_busy(status)
    ]
    if not ready:
        raise InputError("No model is left to run: each is running already, or was imported.")
    await _run(app, ready, f"Run {counted(len(ready), 'model')}")


async def build_baseline(app: BaseConsole, status: ModelStatus) -> None:
    model, verdict = idle(app, status), status.verdict
    if verdict.state is not State.BASELINE and verdict.runs >= BASELINE_RUNS:
        raise InputError(f"{model.name} has its baseline. Press {key_for('run')} to run it again.")
    times = BASELINE_RUNS - verdict.baseline_runs
    calibration = app.board.calibrations.get(model.name)
    if status.worth_calibrating and not verdict.runs and not (calibration and calibration.result):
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


async def calibrate(app: BaseConsole, status: ModelStatus) -> None:
    model = idle(app, status)

    def plan(store: Store) -> Content:
        from nerfconsole.calibration.plan import plan_calibration

        return joined(
            *(line(s, limit=600) for s in plan_calibration(store, model).sentences), by="\n\n"
        )

    confirmed = await app.push_screen_wait(
        Confirm(f"Calibrate {model.name}", partial(with_store, app.home, plan), "calibrate")
    )
    if confirmed and await follow(app, [status], ["calibrate", f"--model={model.name}"]):
        app.notify(f"{model.name} is calibrated.")


async def cancel(app: BaseConsole, status: ModelStatus) -> None:
    if not app.jobs.is_busy(status):
        raise InputError(f"{status.name} is not running.")
    app.jobs.cancel(status.name)
    app.notify(f"Stopping {status.name}. Its samples so far are kept.")


async def _run(app: BaseConsole, chosen: Sequence[ModelStatus], title: str, times: int = 1) -> None:
    models = [idle(app, status) for status in chosen]
    first = any(map(_first_paid_run, models, chosen))
    ask = first or (times > 1 and not all(map(is_free, models)))
    if ask and not await app.push_screen_wait(
        Confirm(title, partial(with_store, app.home, partial(_costs, models, times)), "run")
    ):
        return
    await follow(app, chosen, ["run", f"--times={times}", *(f"--model={m.name}" for m in models)])


def _first_paid_run(model: Model, status: ModelStatus) -> bool:
    """A run that failed or was imported has shown the user no bill."""
    own = status.series is not None and not status.series.imported
    done = any(run.status is RunStatus.COMPLETE and not run.error for run in status.runs)
    return not is_free(model) and not (own and done)


def _costs(models: Sequence[Model], times: int, store: Store) -> Content:
    from nerfconsole.runner.budget import estimate

    costs = [estimate(store, model, load_panel(store, model.panel), times) for model in models]
    lines = [
        line(model.name, "bold") + plain(f": {cost}.")
        for model, cost in zip(models, costs, strict=True)
    ]
    known = sum(cost.cost_usd or 0 for cost in costs)
    unknown = sum(cost.cost_usd is None and not cost.free for cost in costs)
    total = f"In all: {counted(sum(cost.requests for cost in costs), 'request')}"
    total += f", about {dollars(known)}" if known else ""
    total += f", with {counted(unknown, 'price')} unknown." if unknown else "."
    return joined(
        plain(total, "bold") if len(models) > 1 else None,
        joined(*lines, by="\n"),
        caps_notice(store, models),
        by="\n\n",
    )


def caps_notice(store: Store, models: Sequence[Model], *, detached: bool = True) -> Content:
    caps = store.home.config().caps
    limits = " ".join(dict.fromkeys(caps_sentence(model, caps) for model in models))
    quitting = "It carries on if" if detached else "It also stops when"
    return keyed(
        f"This spends your money or quota. {limits} {quitting} you quit the console.", MUTED
    )


async def follow(app: BaseConsole, chosen: Sequence[ModelStatus], args: Sequence[str]) -> bool:
    """Launches a command, waits for it, and says why if it failed. Returns whether it worked."""
    jobs = app.jobs
    launched = jobs.start(chosen, args)
    app.show_board()
    failure = await jobs.finish(chosen, launched)
    await app.reread()
    if failure and jobs is app.jobs:
        # A run stores its own error. A process that never got that far has only its message.
        failed = [status.name for status in chosen if _stored_an_error(app, status)]
        if not failed:
            failed = [status.name for status in chosen]
            jobs.failures.update(dict.fromkeys(failed, failure))
        if not all(map(app.shows_problem_of, failed)):
            app.complain(failure)
    app.show_board()
    return failure is None


def _stored_an_error(app: BaseConsole, before: ModelStatus) -> bool:
    now = app.board.find(before.name)
    return bool(now and now.latest and now.latest.error and last_end(now) != last_end(before))


async def probe(app: BaseConsole, status: ModelStatus) -> str | None:
    """Scores one probe or all, outside the watched series, and returns which."""
    model = idle(app, status)
    scoring = await in_thread(lambda: import_module("nerfconsole.diagnosis.probing"))
    served = {
        name: probe
        for name, probe in scoring.PROBES.items()
        if not scoring.cannot_serve(model, name)
    }
    choices = [Choice(name, probe.asks) for name, probe in served.items()]
    diagnosed = [name for name, probe in served.items() if not probe.converses]
    every = Choice("all", f"each of the first {len(diagnosed)} once, as a score card")
    chosen = await app.push_screen_wait(Pick(f"Probe {model.name}", [*choices, every]))
    if chosen is None:
        return None

    def cost(store: Store) -> Content:
        from nerfconsole.runner.budget import estimate

        names = diagnosed if chosen == "all" else [chosen]
        items = [item for name in names for item in scoring.probe_panel(name).items]
        expected = estimate(store, model, freeze("probes", items))
        return joined(line(f"{expected}."), caps_notice(store, [model]), by="\n\n")

    title = f"Probe {model.name}: {chosen}"
    if not is_free(model) and not await app.push_screen_wait(
        Confirm(title, partial(with_store, app.home, cost), "run")
    ):
        return None
    command = ["diagnose"] if chosen == "all" else ["probe", chosen]
    return chosen if await follow(app, [status], [*command, f"--model={model.name}"]) else None
