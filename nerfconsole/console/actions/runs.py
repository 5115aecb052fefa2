"""Starts and cancels work that sends requests. The work itself is a detached command."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace
from rich.text import Text

from nerfconsole.console.commands import key_for
from nerfconsole.console.content import MUTED, keyed, line, lines, paragraphs, plain, span
from nerfconsole.console.dialogs.dialog import Choice, Confirm, Pick
from nerfconsole.console.jobs import last_end
from nerfconsole.console.session import Session
from nerfconsole.errors import InputError
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.presets import default_concurrency, is_free, is_local
from nerfconsole.records import BASELINE_RUNS, CANCELLED, Model, Run, RunStatus, State
from nerfconsole.runner.budget import CostEstimate, caps_sentence, estimate
from nerfconsole.schedule.timetable import read_plan
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, dollars
from nerfconsole.watch.models import edit_model
from nerfconsole.watch.status import ModelStatus

_FIRST_ANSWER = timedelta(minutes=2)
_TOKENS_A_SECOND = {"local": 30, "hosted": 60}  # assumed, until a run has been timed
_WAYS = (
    "A verdict needs a baseline of {runs} runs. The checks need none. Calibration finds questions"
    " that show a smaller drop, and comes before the baseline. Times are rough until it has run."
)


def check_idle(app: Session, status: ModelStatus) -> None:
    if app.jobs.is_busy(app.board.find(status.name) or status):
        raise InputError(
            f"{status.name} is running. Wait, or press {key_for('cancel')} to cancel it."
        )


def configured_model(app: Session, status: ModelStatus) -> Model:
    """The model as config.toml has it now."""
    models = app.home.config().models
    if status.name not in models:
        raise InputError(f"{status.name} was imported. To run it, add a model of that name.")
    return models[status.name]


def idle_model(app: Session, status: ModelStatus) -> Model:
    check_idle(app, status)
    return configured_model(app, status)


async def run(app: Session, status: ModelStatus) -> None:
    await _run(app, [status], f"Run {status.name}")


async def run_all(app: Session) -> None:
    app.home.config()
    ready = [
        status for status in app.board.statuses if status.model and not app.jobs.is_busy(status)
    ]
    if not ready:
        raise InputError("No model is left to run: each is running already, or was imported.")
    await _run(app, ready, f"Run {counted(len(ready), 'model')}")


async def build_baseline(app: Session, status: ModelStatus) -> None:
    model, verdict = idle_model(app, status), status.verdict
    if verdict.state is not State.BASELINE and verdict.runs >= BASELINE_RUNS:
        raise InputError(f"{model.name} has its baseline. Press {key_for('run')} to run it again.")
    times = BASELINE_RUNS - verdict.baseline_runs
    await _run(app, [status], f"Baseline for {model.name}: {counted(times, 'run')}", times)


async def offer_ways_to_begin(app: Session, status: ModelStatus) -> str | None:
    """Offers the ways to begin, with their cost and time. Returns the one chosen."""
    model = idle_model(app, status)
    later = Choice("later", "nothing is sent", "Not now")
    about = plain(_WAYS.format(runs=BASELINE_RUNS), MUTED)
    if not is_free(model):
        about = paragraphs(about, plain(caps_sentence(model, app.board.config.caps), MUTED))
    ways = app.read(_ways_to_begin, model)
    chosen = await app.push_screen_wait(Pick(f"Start with {model.name}", [later], about, more=ways))
    if chosen == "calibrate":
        await calibrate(app, status)
    if chosen == "canary":
        await app.write(edit_model, replace(model, panel="canary"))
    if chosen in ("canary", "baseline"):
        await run_detached(
            app, [status], ["run", f"--times={BASELINE_RUNS}", f"--model={model.name}"]
        )
    return chosen


def _ways_to_begin(store: Store, model: Model) -> list[Choice[str]]:
    """The first is the best that answers within two minutes, or else the quickest."""
    from nerfconsole.calibration.plan import plan_calibration
    from nerfconsole.diagnosis.checkup import estimate_checks

    baseline = estimate(store, model, load_panel(store, model.panel), BASELINE_RUNS)
    ways = [("baseline", f"Baseline, {model.panel} panel", baseline)]
    if is_free(model) and is_local(model) and model.panel == "standard":
        canary = estimate(store, model, load_panel(store, "canary"), BASELINE_RUNS)
        ways.append(("canary", "Watch its weights: canary panel", canary))
    ways.append(("checks", "Check how it is served", estimate_checks(store, model)))
    ways.sort(key=lambda way: max(duration(model, way[2]), _FIRST_ANSWER))
    if model.panel != "canary":
        plan = plan_calibration(store, model)
        output = baseline.output_tokens * plan.requests // baseline.requests
        whole = replace(baseline, requests=plan.requests, output_tokens=output)
        ways.append(("calibrate", "Calibrate first", replace(whole, cost_usd=plan.cost_usd)))
    choices = [Choice(way, _price_tag(model, cost), title, "") for way, title, cost in ways]
    if model.budget and read_plan(store.home) is None:
        daily = f"within its budget · a verdict in {BASELINE_RUNS} days"
        choices.insert(1, Choice("schedule", daily, "Schedule a daily pulse", ""))
    return choices


def _price_tag(model: Model, cost: CostEstimate) -> str:
    price = "price unknown" if cost.cost_usd is None else dollars(cost.cost_usd)
    time = span(duration(model, cost))
    return f"{counted(cost.requests, 'request')} · {'free' if cost.free else price} · ~{time}"


def duration(model: Model, cost: CostEstimate, last: Run | None = None) -> timedelta:
    speed = _TOKENS_A_SECOND["local" if is_local(model) else "hosted"]
    waiting = cost.requests * 0.5 + cost.output_tokens / speed
    if last and last.summary.latency_ms:
        waiting = cost.requests * last.summary.latency_ms / 1000
    return timedelta(seconds=waiting / (model.concurrency or default_concurrency(model)))


async def calibrate(app: Session, status: ModelStatus) -> None:
    model = idle_model(app, status)

    def plan(store: Store) -> Text:
        from nerfconsole.calibration.plan import plan_calibration

        return paragraphs(*(line(s, limit=600) for s in plan_calibration(store, model).sentences))

    confirmed = await app.push_screen_wait(
        Confirm(f"Calibrate {model.name}", app.read(plan), "calibrate")
    )
    if confirmed and await run_detached(app, [status], ["calibrate", f"--model={model.name}"]):
        app.notify(f"{model.name} is calibrated.")


async def cancel(app: Session, status: ModelStatus) -> None:
    if not app.jobs.is_busy(status):
        raise InputError(f"{status.name} is not running.")
    app.jobs.cancel(status.name)
    app.notify(f"Pausing {status.name}. Its samples so far are kept.")


async def _run(app: Session, chosen: Sequence[ModelStatus], title: str, times: int = 1) -> None:
    models = [idle_model(app, status) for status in chosen]
    first = any(map(_first_paid_run, models, chosen))
    ask = first or (times > 1 and not all(map(is_free, models)))
    if ask and not await app.push_screen_wait(
        Confirm(title, app.read(_costs, models, chosen, times), "run")
    ):
        return
    await run_detached(
        app, chosen, ["run", f"--times={times}", *(f"--model={m.name}" for m in models)]
    )


def _first_paid_run(model: Model, status: ModelStatus) -> bool:
    """A run that failed or was imported has shown the user no bill."""
    own = status.series is not None and not status.series.imported
    done = any(run.status is RunStatus.COMPLETE and not run.error for run in status.runs)
    return not is_free(model) and not (own and done)


def _costs(
    store: Store, models: Sequence[Model], chosen: Sequence[ModelStatus], times: int
) -> Text:
    costs = [estimate(store, model, load_panel(store, model.panel), times) for model in models]
    each = [
        line(model.name, "bold")
        + plain(f": {cost}, in about {span(duration(model, cost, status.latest))}.")
        for model, status, cost in zip(models, chosen, costs, strict=True)
    ]
    known = sum(cost.cost_usd or 0 for cost in costs)
    unknown = sum(cost.cost_usd is None and not cost.free for cost in costs)
    total = f"In all: {counted(sum(cost.requests for cost in costs), 'request')}"
    total += f", about {dollars(known)}" if known else ""
    total += f", with {counted(unknown, 'price')} unknown." if unknown else "."
    in_all = plain(total, "bold") if len(models) > 1 else None
    return paragraphs(in_all, lines(*each), caps_notice(store, models))


def caps_notice(store: Store, models: Sequence[Model], *, detached: bool = True) -> Text:
    caps = store.home.config().caps
    limits = " ".join(dict.fromkeys(caps_sentence(model, caps) for model in models))
    quitting = "It carries on if" if detached else "It also stops when"
    return keyed(
        f"This spends your money or quota. {limits} {quitting} you quit the console.", MUTED
    )


async def run_detached(app: Session, chosen: Sequence[ModelStatus], args: Sequence[str]) -> bool:
    """Launches a command, waits for it, and says why if it failed. Returns whether it worked."""
    jobs = app.jobs
    launched = jobs.start(chosen, args)
    app.mutate_reactive(Session.board)
    failure = await jobs.finish(chosen, launched)
    await app.reread()
    if failure and jobs is app.jobs:
        # A run stores its own error. A process that never got that far has only its message.
        if not any(_stored_an_error(app, status) for status in chosen):
            jobs.failures.update({status.name: failure for status in chosen})
        if CANCELLED not in failure:
            app.complain(failure)
    app.mutate_reactive(Session.board)
    return failure is None


def _stored_an_error(app: Session, before: ModelStatus) -> bool:
    now = app.board.find(before.name)
    return bool(now and now.latest and now.latest.error and last_end(now) != last_end(before))


async def probe(app: Session, status: ModelStatus) -> str | None:
    """Scores one probe or all, outside the watched series, and returns which."""
    # Slow to import, but the dialog must open before the next key is read as a command.
    from nerfconsole.diagnosis.probe_runs import cannot_serve, probe_panel
    from nerfconsole.probes.registry import PROBES

    model = idle_model(app, status)
    choices, diagnosed = [], []
    for name, kind in PROBES.items():
        if not cannot_serve(model, name):
            choices.append(Choice(name, kind.asks))
            diagnosed += [] if kind.converses else [name]
    every = Choice("all", f"each of the first {len(diagnosed)} once, as a score card")
    chosen = await app.push_screen_wait(Pick(f"Probe {model.name}", [*choices, every]))
    if chosen is None:
        return None

    def cost(store: Store) -> Text:
        names = diagnosed if chosen == "all" else [chosen]
        items = [item for name in names for item in probe_panel(name).items]
        expected = estimate(store, model, freeze("probes", items))
        return paragraphs(line(f"{expected}."), caps_notice(store, [model]))

    title = f"Probe {model.name}: {chosen}"
    if not is_free(model) and not await app.push_screen_wait(Confirm(title, app.read(cost), "run")):
        return None
    command = ["diagnose"] if chosen == "all" else ["probe", chosen]
    return (
        chosen if await run_detached(app, [status], [*command, f"--model={model.name}"]) else None
    )
