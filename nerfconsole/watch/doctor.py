"""Finds what would make the next run fail. It asks no model anything, unless told to call."""

import asyncio
import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, aclosing
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from nerfconsole.alerts.channels import channel_names, mistake_in
from nerfconsole.config import Config, Home, header_variables
from nerfconsole.errors import NerfError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.base import Fault, NoListError, Provider
from nerfconsole.providers.keys import locate_key, locate_variable, required_key, resolved_headers
from nerfconsole.providers.presets import Kind, check_model, endpoint, preset_of
from nerfconsole.providers.prices import cost
from nerfconsole.providers.registry import open_provider
from nerfconsole.providers.served import is_listed
from nerfconsole.records import Ending, FaultKind, Model, Reply
from nerfconsole.runner.series import series_key
from nerfconsole.schedule import environment
from nerfconsole.schedule.control import is_active
from nerfconsole.schedule.timetable import Schedule, missed_runs, next_run, read_plan
from nerfconsole.store.alerts import undelivered_alerts
from nerfconsole.store.connection import Store, damage
from nerfconsole.store.housekeeping import bytes_on_disk
from nerfconsole.store.runs import model_runs
from nerfconsole.store.series import get_series
from nerfconsole.text import counted, megabytes, one_line
from nerfconsole.watch.models import describe_reply, try_model
from nerfconsole.watch.status import history_left_behind

_RECENT = timedelta(days=7)


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class Diagnosis(Struct, frozen=True):
    check: str
    status: Health
    message: str
    model: str | None = None


_Result = tuple[str, Health, str]


async def examine(home: Home, names: Sequence[str] = (), *, call: bool = False) -> list[Diagnosis]:
    """The findings on the whole installation, then those on each model, or on the named ones."""
    with ExitStack() as stack:
        config, on_config = _check_config(home)
        store, on_store = _check_store(home, stack)
        findings = [Diagnosis(*on_config), Diagnosis(*on_store)]
        if config is None:
            return findings
        models = [config.model(name) for name in dict.fromkeys(names or config.models)]
        if store is not None:
            findings += [Diagnosis(*result) for result in _check_watching(store, config)]
        per_model = await asyncio.gather(
            *(_check_model(model, home, store, call) for model in models)
        )
    for model, results in zip(models, per_model, strict=True):
        findings += [Diagnosis(*result, model=model.name) for result in results]
    return findings


def _check_config(home: Home) -> tuple[Config | None, _Result]:
    try:
        config = home.config()
    except (NerfError, OSError) as error:
        return None, ("config", Health.FAILED, str(error))
    if not config.models:
        message = "No model is watched. Add one with `nerfconsole add`."
        return config, ("config", Health.WARNING, message)
    message = f"{counted(len(config.models), 'model')} in {home.config_file}"
    return config, ("config", Health.OK, message)


def _check_store(home: Home, stack: ExitStack) -> tuple[Store | None, _Result]:
    try:
        store = stack.enter_context(Store(home))
        flaw = damage(store)
    except (NerfError, OSError) as error:
        return None, ("store", Health.FAILED, str(error))
    if flaw:
        step = "Restore a backup, or move it away to start afresh."
        message = f"{home.store_file} is damaged ({one_line(flaw, 80)}).\n{step}"
        return None, ("store", Health.FAILED, message)
    return store, ("store", Health.OK, f"{megabytes(bytes_on_disk(store))} in {home.store_file}")


def _check_watching(store: Store, config: Config) -> Iterator[_Result]:
    now = datetime.now(UTC)
    if plan := read_plan(store.home):
        yield from (("schedule", *result) for result in _check_plan(plan, store, config, now))
    else:
        yield "schedule", Health.OK, "None. `nerfconsole schedule` sets up a daily run."
    for model in config.models.values():
        if notice := history_left_behind(store, config, model.name, series_key(store, model)):
            yield "history", Health.WARNING, notice
    for channel in channel_names(config.alerts):
        if mistake := mistake_in(channel, config.alerts):
            yield "alerts", Health.WARNING, f"The {channel} cannot work: {mistake}. Check [alerts]."
    owed = undelivered_alerts(store, now - _RECENT)
    for channel, why in {c: why for alert in owed for c, why in alert.failures.items()}.items():
        message = f"An alert has not reached the {channel} ({why.rstrip('.')}). Check [alerts]."
        yield "alerts", Health.WARNING, message


def _check_plan(
    plan: Schedule, store: Store, config: Config, now: datetime
) -> Iterator[tuple[Health, str]]:
    try:
        if is_active(plan):
            due = next_run(plan, now).astimezone()
            yield Health.OK, f"Daily through {plan.scheduler}, next on {due:%d %b at %H:%M}"
        else:
            step = "Install it again with `nerfconsole schedule`."
            yield Health.FAILED, f"{plan.scheduler} no longer has the daily run. {step}"
    except NerfError as error:
        yield Health.FAILED, str(error)
    if missed := missed_runs(store, plan, now):
        yield Health.WARNING, f"{counted(len(missed), 'run')} missed this week. See {plan.log}."
    yield from ((Health.WARNING, warning) for warning in environment.warnings(config, plan))


async def _check_model(model: Model, home: Home, store: Store | None, call: bool) -> list[_Result]:
    try:
        check_model(model)
    except NerfError as error:
        return [("settings", Health.FAILED, str(error))]
    results = [_check_panel(model, store)] if store else []
    kind = preset_of(model.provider).kind
    if kind in (Kind.HOSTED, Kind.SERVER):
        results += [_check_price(model), _check_key(model)]
        if results[-1][1] is Health.FAILED:
            return results
    async with aclosing(open_provider(model, home)) as provider:
        if kind in (Kind.HOSTED, Kind.SERVER):
            reached = await _check_endpoint(model, provider, store)
        else:
            reached = [await _check_program(model, provider)]
    if not (call and store):
        return results + reached
    called = await _check_call(model, home)
    if (
        called[1] is not Health.FAILED
    ):  # a reply outweighs a list of models that is missing or short
        reached = [result for result in reached if result[1] is Health.OK]
    return [*results, *reached, called]


async def _check_call(model: Model, home: Home) -> _Result:
    try:
        reply = await try_model(model, home)
    except NerfError as error:
        return "call", Health.FAILED, str(error)
    said = describe_reply(model, reply)
    if not reply.text.strip():
        cut = reply.ending is Ending.TRUNCATED
        step = "Raise max_tokens, or lower the effort." if cut else "See it with --verbose."
        return "call", Health.FAILED, f"{said}\n{step}"
    if reply.output_tokens is None:
        return "call", Health.WARNING, f"{said}\nIt counts no tokens, so they cannot be watched."
    return "call", Health.OK, said


def _check_panel(model: Model, store: Store) -> _Result:
    try:
        items = load_panel(store, model.panel).items
    except NerfError as error:
        return "panel", Health.FAILED, str(error)
    if not preset_of(model.provider).tools and (
        with_tools := sum(bool(item.tools) for item in items)
    ):
        cause = f"{model.provider} cannot be given tools, which {counted(with_tools, 'item')} need"
        return "panel", Health.WARNING, f"{cause}. Choose a panel without them."
    return "panel", Health.OK, f"{model.panel}, {counted(len(items), 'item')}"


def _check_price(model: Model) -> _Result:
    # Priced by the thousand, since some prices rise for very long prompts.
    inputs = cost(model, Reply(input_tokens=1000, output_tokens=0))
    outputs = cost(model, Reply(input_tokens=0, output_tokens=1000))
    if inputs is None or outputs is None:
        step = "Set price_input and price_output in config.toml."
        return "price", Health.WARNING, f"Unknown, so only the token caps limit it.\n{step}"
    prices = f"${inputs * 1000:g} per million input tokens, ${outputs * 1000:g} output"
    return "price", Health.OK, prices if inputs or outputs else "Free"


def _check_key(model: Model) -> _Result:
    try:
        required_key(model)
        resolved_headers(model)
    except Fault as fault:
        return "key", Health.FAILED, str(fault)
    keys = filter(None, [locate_key(model), *map(locate_variable, header_variables(model))])
    places = "; ".join(f"{key.variable}, from the {key.source}" for key in keys)
    return "key", Health.OK, places or "None is sent"


async def _check_program(model: Model, provider: Provider) -> _Result:
    try:
        version = (await provider.setup()).cli_version
    except Fault as fault:
        return "program", Health.FAILED, str(fault)
    title = preset_of(model.provider).title
    if version is None:
        return "program", Health.OK, title
    return "program", Health.OK, f"{title} {version}. --call tests the login and the id."


async def _check_endpoint(model: Model, provider: Provider, store: Store | None) -> list[_Result]:
    url = endpoint(model) or ""
    try:
        listed = await provider.list_models()
    except NoListError as fault:
        if not re.search(r"/v\d\w*(/|$)", url) and not _has_answered(model, store):
            return [("endpoint", Health.FAILED, str(fault))]
        return [("endpoint", Health.WARNING, f"{url} lists no models, so test it with --call.")]
    except Fault as fault:
        status = Health.WARNING if fault.kind is FaultKind.RATE_LIMIT else Health.FAILED
        return [("endpoint", status, str(fault))]
    reached = "endpoint", Health.OK, f"{url} lists {counted(len(listed), 'model')}"
    return [reached, ("model id", *_check_id(model, listed, store))]


def _check_id(model: Model, listed: list[str], store: Store | None) -> tuple[Health, str]:
    if is_listed(model.model_id, listed):
        return Health.OK, model.model_id
    if len(listed) == 1 and (model.provider == "llamacpp" or listed[0].endswith(".gguf")):
        return Health.OK, f"Its one model answers to any id: {listed[0].rpartition('/')[2]}"
    if model.provider == "azure":
        return Health.WARNING, "Azure lists no deployments, so test this name with --call."
    if _has_answered(model, store):
        return Health.WARNING, f"'{model.model_id}' is not listed, though it answered last time."
    close = difflib.get_close_matches(model.model_id, listed, n=3) or listed[:3]
    step = f"Did you mean {' or '.join(close)}?" if close else "Load or fetch it there first."
    return Health.FAILED, f"The provider has no model '{model.model_id}'. {step}"


def _has_answered(model: Model, store: Store | None) -> bool:
    """Whether its last run, under these same settings, got any reply."""
    last = next(reversed(model_runs(store, model.name)), None) if store else None
    if store is None or last is None or not last.summary.graded:
        return False
    return get_series(store, last.series).key == series_key(store, model)
