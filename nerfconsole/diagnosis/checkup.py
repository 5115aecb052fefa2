"""Runs the checks on one model, and comes to one conclusion."""

import os
import shlex
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.diagnosis.checks import caches, prompts, replies, settings, tools
from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Step,
    Trial,
    Trials,
    answered,
    no_reply,
)
from nerfconsole.diagnosis.scores import Score
from nerfconsole.errors import NerfError
from nerfconsole.panels.freeze import freeze
from nerfconsole.records import CAPS, Ending, Model, Panel, Progress, Reply, Run, RunKind, Stop
from nerfconsole.runner.budget import CostEstimate, estimate
from nerfconsole.runner.execute import execute
from nerfconsole.runner.locks import model_lock
from nerfconsole.runner.reproduce import reproduce
from nerfconsole.runner.requests import builder_for
from nerfconsole.runner.series import with_usual_host
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import run_samples
from nerfconsole.store.usage import run_usage
from nerfconsole.text import counted, listed

CHECKS = (
    replies.IDENTITY, settings.EFFORT, prompts.CONTEXT, prompts.HIDDEN_PROMPT, settings.MAX_TOKENS,
    tools.TOOLS, caches.CACHE, caches.REPLAY, replies.PILE_UP, replies.STRAY_TEXT,
)  # fmt: skip
_EXHIBITS = 4  # for each failure


class Exhibit(Struct, frozen=True, kw_only=True):
    """One request that shows a failure."""

    summary: str  # what was set, what was counted, and the request's id
    prompt: str
    reply: str
    command: str  # asks it again


class CheckResult(Struct, frozen=True, kw_only=True):
    check: str
    result: CheckState
    text: str
    remedy: str | None = None
    evidence: list[Exhibit] = []


class Checkup(Struct, kw_only=True):
    """The checks and the probes of one `diagnose`, under one conclusion."""

    model: str
    time: datetime
    conclusion: str
    next_step: str
    checks: list[CheckResult]
    probes: list[Score] = []
    requests: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
    error: str | None = None  # why it ended early

    @property
    def failures(self) -> list[CheckResult]:
        return [check for check in self.checks if check.result is CheckState.FAIL]


def estimate_checks(store: Store, model: Model) -> CostEstimate:
    """Of every step, though some are asked only if earlier ones call for it."""
    estimates = (
        estimate(store, replace(model, **step.settings), _panel(step), step.repeats)
        for _, step in _plan(model, _nonce())
    )
    return sum(estimates, CostEstimate())


async def run_checks(store: Store, model: Model, *, progress: Progress | None = None) -> Checkup:
    """All under one run's caps. Raises NerfError if the model cannot be asked at all."""
    plan, caps = _plan(model, _nonce()), store.home.config().caps
    total = sum(len(step.items) * step.repeats for _, step in plan)
    checkup = Checkup(
        model=model.name, time=datetime.now(UTC), conclusion="", next_step="", checks=[]
    )
    trials: dict[str, list[Trial]] = {}
    unfinished: set[str] = set()
    asked, behind = with_usual_host(store, model, None), 0

    def overall(done: int, _planned: int | None, _cost: str) -> None:
        if progress:
            progress(behind + done, total, check.name)

    with model_lock(store.home, model.name):
        for check, step in plan:
            if not checkup.error and step.only_if(trials):
                left = caps.less(checkup.cost_usd, checkup.tokens)
                due = replace(step, items=step.follows(trials)) if step.follows else step
                run, trials[step.name] = await _ask(store, asked, due, left, overall)
                account(store, checkup, run)
                if not answered(trials):
                    raise NerfError(checkup.error or run.error or no_reply(trials[step.name]).text)
                if model.provider == "openrouter":  # every step must meet the same host
                    asked = replace(asked, host=asked.host or run.summary.host)
            if checkup.error:
                unfinished.add(check.name)
            behind += len(step.items) * step.repeats
    checkup.checks = [_result(store, model, c, trials, c.name in unfinished) for c in CHECKS]
    checkup.conclusion, checkup.next_step = _conclusion(model, checkup)
    return checkup


def _nonce() -> str:
    return os.urandom(4).hex()


def _plan(model: Model, nonce: str) -> list[tuple[Check, Step]]:
    """The plainest requests go first: if they fail, nothing else is paid for."""
    runnable = [check for check in CHECKS if not check.cannot_run(model)]
    runnable.sort(key=lambda check: check is not prompts.HIDDEN_PROMPT)
    return [(check, step) for check in runnable for step in check.steps(model, nonce)]


def _panel(step: Step) -> Panel:
    return freeze(f"check: {step.name}", step.items)


async def _ask(
    store: Store, model: Model, step: Step, caps: Caps, progress: Progress
) -> tuple[Run, list[Trial]]:
    model, panel = replace(model, **step.settings), _panel(step)
    natives: dict[str, str | None] = {}
    run = await execute(
        store,
        model,
        panel,
        kind=RunKind.PROBE,
        label=panel.name,
        repeats=step.repeats,
        progress=progress,
        caps=caps,
        on_reply=lambda item, reply: natives.update({item.id: reply.native}),
    )
    items = {item.id: item for item in step.items}
    samples = sorted(run_samples(store, run.id), key=lambda sample: sample.time or run.started_at)
    trials = [
        Trial(
            model,
            items[s.item],
            replace(s.reply, native=natives.get(s.item)),
            s.error,
            s.error_kind,
        )
        for s in samples
    ]
    # A setting that the endpoint rejects stops the step's run, and leaves no sample.
    return run, trials or [Trial(model, step.items[0], Reply(ending=Ending.FAILED), run.error)]


def account(store: Store, checkup: Checkup, run: Run) -> None:
    """Adds what a run used, and notes a cancel or a cap."""
    used = run_usage(store, run.id)
    checkup.requests += used.samples
    checkup.tokens += round(used.tokens)
    checkup.cost_usd += used.cost_usd
    if run.stopped_by is Stop.CANCEL:
        checkup.error = "The checks were cancelled."
    elif run.error and run.stopped_by in CAPS:  # its figure is what was left of the cap
        checkup.error = f"The checks stopped at a cap.\n{run.error.splitlines()[-1]}"


def _result(
    store: Store, model: Model, check: Check, trials: Trials, unfinished: bool
) -> CheckResult:
    if reason := check.cannot_run(model) or ("The checks stopped first." if unfinished else None):
        return CheckResult(check=check.name, result=CheckState.SKIPPED, text=reason)
    judgement = check.judge(model, trials)
    result = CheckResult(check=check.name, result=judgement.state, text=judgement.text)
    if judgement.state is not CheckState.FAIL:
        return result
    evidence = [_exhibit(store, trial) for trial in judgement.proof[:_EXHIBITS]]
    return replace(result, remedy=check.remedy, evidence=evidence)


def _exhibit(store: Store, trial: Trial) -> Exhibit:
    model, reply = trial.model, trial.reply
    facts = {
        "effort": model.effort,
        "cap": model.max_tokens,
        "served as": reply.served_model,
        "host": reply.host,
        "input tokens": reply.input_tokens,
        "cached": reply.cached_tokens,
        "output": reply.output_tokens,
        "reasoning": reply.reasoning_tokens,
        "ms": None if reply.latency_ms is None else round(reply.latency_ms),
        "request": reply.request_id,
    }
    learnt = builder_for(store, model, None, watched=False).adaptations
    return Exhibit(
        summary=", ".join(f"{name} {value}" for name, value in facts.items() if value is not None),
        prompt=trial.item.question,
        reply=reply.written or trial.error or "",
        command=reproduce(model, trial.item, learnt),
    )


def _conclusion(model: Model, checkup: Checkup) -> tuple[str, str]:
    if failures := checkup.failures:
        names = listed([failure.check for failure in failures])
        lead = f"{model.name} is not served as it should be: {names} failed."
        return f"{lead} {failures[0].text}", failures[0].remedy or ""
    states = [check.result for check in checkup.checks]
    passed, unsure = states.count(CheckState.PASS), states.count(CheckState.UNSURE)
    tally = f"{counted(passed, 'check')} passed, {unsure} could not tell"
    tally += f" and {states.count(CheckState.SKIPPED)} did not apply"
    if checkup.error:
        return (
            f"The checks did not finish. Of those that did, {passed} passed and none failed.",
            "Run them again.",
        )
    conclusion = (
        f"No fault was found in how {model.name} is served: {tally}. That does not show that the"
        " model is as good as it was."
    )
    watch = f"`nerfconsole run --model {shlex.quote(model.name)} --times 3`"
    if model.name == f"{model.provider}/{model.model_id}":
        watch = f"`nerfconsole add {shlex.quote(model.name)}`"
    return (
        conclusion,
        f"Set it against another host with `nerfconsole compare`, or watch it: {watch}.",
    )
