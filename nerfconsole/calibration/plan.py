"""What a calibration will ask, what it is likely to cost and what it will change. Sends nothing."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole import __version__
from nerfconsole.errors import InputError
from nerfconsole.panels.freeze import content_hash, freeze
from nerfconsole.panels.library import (
    GENERATED,
    built_in_panel,
    check_name,
    corrected_items,
    free_name,
    load_panel,
)
from nerfconsole.panels.pools import POOLS
from nerfconsole.probes.registry import PROBES, make_items
from nerfconsole.providers.presets import check_model, preset_of
from nerfconsole.records import Item, Model, Panel
from nerfconsole.runner.budget import CostEstimate, estimate
from nerfconsole.runner.requests import fitting_items
from nerfconsole.runner.series import series_key, series_settings
from nerfconsole.store.calibrations import Calibration, source_of, unfinished_calibration
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags
from nerfconsole.store.panels import panel_names
from nerfconsole.store.series import watched_series
from nerfconsole.text import counted, dollars

DEFAULT_ITEMS = 80
DEFAULT_CONVERSATIONS = 12  # in place of that, since each takes several requests
LEAST_ITEMS = 5
SAMPLES = 4  # of an item, at each look and when it is confirmed
SAMPLES_PER_CANDIDATE = 7  # the most that screening may take, on average
LEVEL_ROUNDS = 12
ROUND_ITEMS = 4
LONGEST_PROMPT = 20_000  # characters; a level that needs more would make every run costly

# These get steadily harder with the level, at a modest cost.
DEFAULT_PROBES = ("math", "json", "code", "logic", "cot", "constraint")
AGENT_PROBES = ("chain", "recovery", "files", "memory")
_CANDIDATES_PER_ITEM = 5
# What a usual calibration takes; tests/benchmarks/calibration.py prints the real counts.
_USUAL_ROUNDS = 6
_USUAL_CANDIDATES_PER_ITEM = 2.5
_USUAL_SAMPLES_PER_CANDIDATE = 6
_USUAL_LEVEL = 6


class Plan(Struct, frozen=True, kw_only=True):
    model: Model
    key: str  # a stopped calibration resumes when this is the same
    source: str
    pool: Panel | None  # None for generated probes
    probes: tuple[str, ...]
    carried: tuple[Item, ...]  # unscreened items, which watch its identity or long prompts
    size: int
    candidates: int
    name: str
    switch: bool
    resumed: Calibration | None
    requests: int  # likely, those already made included
    most_requests: int
    cost_usd: float | None  # likely, of the requests still to make
    sentences: tuple[str, ...] = ()

    def panel_of(self, items: Sequence[Item]) -> Panel:
        about = f"Calibrated for {self.model.name} from {self.source}"
        private = self.pool is not None and self.pool.private
        return freeze(self.name, items, description=about, private=private)


def plan_calibration(
    store: Store,
    model: Model,
    *,
    source: str | None = None,
    probes: Sequence[str] = (),
    size: int | None = None,
    candidates: int | None = None,
    name: str | None = None,
    switch: bool | None = None,
    restart: bool = False,
) -> Plan:
    """`source` is a panel's name, or "probes". The default follows the panel that is watched."""
    check_model(model)
    source = source or (GENERATED if probes else _usual_source(store, model))
    pool = None if source == GENERATED else _pool(store, model, source)
    if pool and probes:
        raise InputError("--probe picks generated probes, so it does not go with --from a panel.")
    usual, unscreened = _usual_probes(store, model)
    carries = not (pool or probes)
    probes = () if pool else _checked_probes(model, probes or usual)
    converses = any(PROBES[probe].converses for probe in probes)
    size = size or (DEFAULT_CONVERSATIONS if converses else DEFAULT_ITEMS)
    candidates = candidates or size * _CANDIDATES_PER_ITEM
    carried = tuple(unscreened[: size // 5]) if carries else ()
    if pool:
        candidates = min(candidates, len(pool.items))
    size = min(size, candidates)
    asked = [series_settings(model, pool.hash if pool else None), probes, size, candidates]
    key = content_hash([*asked, __version__])
    resumed = None if restart else unfinished_calibration(store, model.name, key)
    likely, most = _requests(len(probes), size + len(carried), size, candidates)
    done = resumed.done if resumed else 0
    likely = min(most, max(likely, done + size * SAMPLES))
    typical = _estimate(store, model, pool, probes)
    share_left = max(likely - done, 0) / typical.samples
    has_runs = series_key(store, model) in {s.key for s in watched_series(store, model.name)}
    plan = Plan(
        model=model,
        key=key,
        source=source,
        pool=pool,
        probes=probes,
        carried=carried,
        size=size,
        candidates=candidates,
        name=_name(store, model, name),
        switch=not has_runs if switch is None else switch,
        resumed=resumed,
        requests=likely,
        most_requests=most,
        cost_usd=None if typical.cost_usd is None else typical.cost_usd * share_left,
    )
    sentences = (_goal(plan), *_cost(store, plan, typical), _what_follows(plan, has_runs=has_runs))
    return replace(plan, sentences=sentences)


def _usual_source(store: Store, model: Model) -> str:
    own = panel_names(store).get(model.panel)
    return (source_of(store, own) or model.panel) if own else GENERATED


def _pool(store: Store, model: Model, name: str) -> Panel:
    """The panel with its keys corrected, and without the items flagged for this model."""
    if name in POOLS and name not in panel_names(store):
        raise InputError(f"{name} is not downloaded. Run `nerfconsole panel add {name}` first.")
    panel = load_panel(store, name)
    on_panel = [s for s in watched_series(store, model.name) if s.panel == panel.hash]
    flagged = {item for series in on_panel for item in flags(store, series.id)}
    items = [item for item in corrected_items(store, panel).values() if item.id not in flagged]
    if len(items) < LEAST_ITEMS:
        raise InputError(
            f"{name} has {counted(len(items), 'item')}, too few to choose from.\n"
            f"Add more questions, or calibrate with --from {GENERATED}."
        )
    return freeze(name, items, private=panel.private)


def _usual_probes(store: Store, model: Model) -> tuple[Sequence[str], list[Item]]:
    """Those like the panel that is watched, and the items that may be carried beside them."""
    fitting = fitting_items(store, model, load_panel(store, model.panel))
    if any(item.workspace for item in fitting):
        long = {item.level: item for item in fitting if item.characters > LONGEST_PROMPT}
        return AGENT_PROBES, list(long.values())
    standard = built_in_panel("standard").items
    return DEFAULT_PROBES, [item for item in standard if PROBES[item.probe].likeness]


def _checked_probes(model: Model, names: Sequence[str]) -> tuple[str, ...]:
    graded = [name for name, probe in PROBES.items() if not probe.likeness]
    for name in names:
        if name not in graded:
            raise InputError(f"'{name}' is not a probe with right answers: {', '.join(graded)}.")
        if PROBES[name].needs_tools and not preset_of(model.provider).tools:
            raise InputError(f"{model.provider} cannot serve tools. Leave out --probe {name}.")
    return tuple(name for name in graded if name in names)


def _name(store: Store, model: Model, name: str | None) -> str:
    if name is None:
        return free_name(store, f"{model.name.strip()[:60]}-calibrated")
    check_name(name)
    if name in panel_names(store):
        raise InputError(f"A panel is already named '{name}'. Choose another --name.")
    return name


def _requests(probes: int, confirmed: int, size: int, candidates: int) -> tuple[int, int]:
    """How many are likely, and the most that there can be."""
    # Few of a pool's items are in doubt, so screening seldom ends early.
    screened = min(candidates, size * _USUAL_CANDIDATES_PER_ITEM) if probes else candidates
    round_requests, confirming = probes * ROUND_ITEMS, confirmed * SAMPLES
    likely = round_requests * _USUAL_ROUNDS + screened * _USUAL_SAMPLES_PER_CANDIDATE
    most = round_requests * LEVEL_ROUNDS + candidates * SAMPLES_PER_CANDIDATE
    return round(likely) + confirming, most + confirming


def _estimate(
    store: Store, model: Model, pool: Panel | None, probes: Sequence[str]
) -> CostEstimate:
    """Of some number of requests like those to come, measured by earlier runs where they tell."""
    if pool:
        return estimate(store, model, pool)
    standard = estimate(store, model, built_in_panel("standard"))
    typical = (item for probe in probes for item in make_items(probe, 0, _USUAL_LEVEL, 2))
    alike = standard.measured and not any(PROBES[probe].converses for probe in probes)
    return standard if alike else estimate(store, model, freeze("typical", typical))


def _goal(plan: Plan) -> str:
    among = (
        f"{plan.candidates:,} of the {len(plan.pool.items):,} in {plan.source}"
        if plan.pool
        else f"new {', '.join(plan.probes)} questions"
    )
    return (
        f"Looking for up to {plan.size:,} items that {plan.model.name} only sometimes gets right,"
        f" among {among}."
    )


def _cost(store: Store, plan: Plan, typical: CostEstimate) -> Iterator[str]:
    done, spent = (plan.resumed.done, plan.resumed.cost_usd or 0) if plan.resumed else (0, 0)
    left = max(plan.requests - done, 0)
    per_request = (typical.input_tokens + typical.output_tokens) / typical.samples
    turns = typical.requests / typical.samples
    asked = f"conversations of some {turns:.0f} turns" if turns >= 1.5 else "requests"
    price = "price unknown" if plan.cost_usd is None else f"about {dollars(plan.cost_usd)}"
    doubt = "Harder questions get longer replies" if typical.measured else "Reply length is assumed"
    if done:
        yield f"Resuming: {counted(done, 'request')} already made will not be made again."
    yield (
        f"About {left:,} {asked} (at most {max(plan.most_requests - done, 0):,}) and"
        f" {left * per_request:,.0f} tokens: {'free' if typical.free else price}."
        f" {doubt}, so this is rough."
    )
    caps = store.home.config().caps
    over = []
    if not typical.free and spent + (plan.cost_usd or 0) > caps.run_usd:
        over.append("run_usd")
    if plan.requests * per_request > caps.run_tokens:
        over.append("run_tokens")
    money = "" if typical.free else f"{dollars(caps.run_usd)} and "
    cap = f"The run cap of {money}{caps.run_tokens:,} tokens bounds the whole calibration"
    if over:
        yield (
            f"{cap}, and is likely to stop it early. Raise {' and '.join(over)} under [caps] in"
            " config.toml, or ask for fewer --items. A stopped calibration resumes."
        )
    else:
        yield f"{cap}."


def _what_follows(plan: Plan, *, has_runs: bool) -> str:
    model = plan.model
    if not plan.switch:
        return (
            f"The panel will be named {plan.name}. {model.name} stays on {model.panel} until you"
            " change its panel, since that starts a new series."
        )
    series = (
        f"That starts a new series with a new baseline; the runs on {model.panel} are kept"
        if has_runs
        else f"It has no runs on {model.panel}, so no baseline is lost"
    )
    return f"{model.name} will then be watched with the new panel, {plan.name}. {series}."
