"""The simulated world in which the rule is measured.

78 items in 6 probes, with accuracies from Beta(2.2, 1.5) and log tokens from N(6.4, 0.9).
A sample's log tokens have noise of SD 0.5. The day effect has an SD of 1 point, and 3% in tokens.
"""

from dataclasses import dataclass

import numpy as np

from nerfconsole.records import Outcome
from nerfconsole.verdicts.history import OUTCOME_CODES, Features, History
from nerfconsole.verdicts.power import lowered

ITEMS, PROBES, DAY, CLIP = 78, 6, 86_400, 516
PROBE_NAMES = [f"probe{number}" for number in range(PROBES)]
_PICK_ITEMS, _OPTIONS = 24, 5
_STYLE_ITEMS, _STYLE_FEATURES = 6, 5
_LOGPROB_ITEMS, _TOKENS = 12, 3


@dataclass(frozen=True, kw_only=True)
class World:
    runs: int
    change_at: int | None = None  # how many runs come before the change
    drop: float = 0.0  # in accuracy, applied on the logit scale
    tokens: float = 0.0  # a relative change
    slide: int = 1  # runs over which the change builds up
    lasts: int | None = None  # runs until it is undone
    swap: float = 0.0  # SD of a shift in each item's log tokens, with no change in their mean
    dead_probe: bool = False  # the first probe falls to 2%
    day_effect: float = 1.0  # times the usual day effect
    autocorrelation: float = 0.0  # the day effect's autocorrelation
    accuracy: float | None = None  # the same for every item
    in_doubt: int = ITEMS  # the other items are always right or always wrong
    missing: float = 0.0
    per_day: int = 1
    first_day: int = 1  # runs made back to back on the first day
    off_day: int = 0  # runs made on one day of −30 points and −60% tokens
    # Incidents that touch only some replies, each as a share of the samples.
    weaker: float = 0.0  # from a model 25 points down, with half the tokens and its own profile
    clipped: float = 0.0  # reasoning stops at CLIP tokens
    stray: float = 0.0  # a few characters of another script
    # On the second run of each day, from the first day on.
    hour_tokens: float = 1.0
    hour_drop: float = 0.0
    # What looks like those incidents, and is none.
    tails: float | None = None  # the degrees of freedom of the noise in log tokens
    together: float = 0.0  # the chance that a run fails the same five items, with short replies
    short: bool = False  # half of the items get replies of a few tokens, with no reasoning
    block: int = 1  # reasoning is counted in blocks of this size
    cap: int | None = None  # the user's own, on output tokens
    usual_stray: float = 0.0
    drift: float = 0.0  # minutes by which the schedule slips each day
    clock_change: bool = False
    # Everything else that the verdict watches, and changes in it.
    extras: bool = True
    new_picks: bool = False
    style: float = 0.0  # SD of a shift in each style feature's log
    logprobs: float = 0.0  # mean size of a shift in each logprob
    hidden_prompt: int = 0  # input tokens
    refusals: float = 0.0
    items: int = ITEMS  # that are asked
    tools: bool = False  # each item is a conversation, or an open prompt with a choice of tools
    broken_calls: float = 0.0


@dataclass(frozen=True)
class Simulated:
    history: History
    correct: np.ndarray  # runs by items; NaN where the sample is missing or was not graded
    true_change: float  # in accuracy
    chance: np.ndarray  # of a right answer, by run and item


def simulate(world, seed):
    random = np.random.default_rng(seed)
    seconds, off = _schedule(world, random)
    day = (seconds // DAY).astype(int)
    phase = _phase(world)
    before, after = _chances(world, random)
    chance = before + phase * (after - before)
    if world.slide > 1:
        chance = np.array([lowered(before, world.drop * part) for part in phase[:, 0]])
    if off.any():
        chance[off] = lowered(before, 0.30)
    busy = (np.arange(world.runs) % world.per_day == 1)[:, None]
    if world.hour_drop:
        chance = np.where(busy, lowered(before, world.hour_drop), chance)
    weaker = _some(world.weaker * phase, random)
    if world.weaker:
        chance = np.where(weaker, lowered(before, 0.25), chance)
    chance = _with_day_effect(world, chance, 0.01 * _day_effect(world, day, random))
    shape = chance.shape
    correct = random.random(shape) < chance

    swap = random.normal(0, world.swap, ITEMS)
    logs = random.normal(6.4, 0.9, ITEMS) + _noise(world, shape, random)
    logs += busy * np.log(world.hour_tokens)
    if world.weaker:
        logs += weaker * random.normal(-0.69, 0.8, ITEMS)
    if world.together:
        failing = (random.random((world.runs, 1)) < world.together) & (np.arange(ITEMS) < 5)
        correct, logs = correct & ~failing, logs - 3 * failing
    logs += 0.03 * _day_effect(world, day, random) + np.log(0.4) * off[:, None]
    logs += phase * (np.log1p(world.tokens) + swap - swap.mean())
    tokens, reasoning = _token_counts(world, logs, phase, random)
    stray = _some(world.usual_stray + world.stray * phase, random)

    outcome = np.where(correct, OUTCOME_CODES[Outcome.CORRECT], OUTCOME_CODES[Outcome.WRONG])
    kept = random.random(shape) >= world.missing
    kept[:, world.items :] = False
    prompts = latency = np.full(shape, np.nan)
    features = {}
    if world.extras:
        outcome = _with_mishaps(world, outcome, phase, random)
        prompts = random.integers(40, 400, ITEMS) + phase * world.hidden_prompt
        latency = 20 * tokens * np.exp(random.normal(0, 0.3, shape))
        latency *= np.exp(0.15 * _day_effect(world, day, random))
        features = _features(world, day, phase, kept, random)
    if world.cap:
        outcome[tokens == world.cap] = OUTCOME_CODES[Outcome.TRUNCATED]
    run, item = np.nonzero(kept)
    history = History(
        seconds=seconds.tolist(),
        probes=PROBE_NAMES,
        items=[f"item{number}" for number in range(ITEMS)],
        run=run,
        item=item,
        probe=item % PROBES,
        outcome=outcome[kept],
        measures={
            "output_tokens": tokens[kept],
            "input_tokens": prompts[kept],
            "latency_ms": latency[kept],
            "reasoning_tokens": reasoning[kept],
            "open_ended": np.zeros(len(run)),
            "stray_text": 1.0 * stray[kept],
        },
        features=features,
    )
    graded = kept & (outcome <= OUTCOME_CODES[Outcome.UNPARSED])
    return Simulated(history, np.where(graded, correct, np.nan), (after - before).mean(), chance)


def _schedule(world, random):
    """When each run begins, with up to ten minutes of jitter, and which are on the off day."""
    counts = np.full(world.runs, 1)
    counts[0] = world.first_day
    off_slot = random.integers(10, world.runs - 9 - world.off_day) if world.off_day else -1
    counts[off_slot] = world.off_day or counts[off_slot]
    slot = np.repeat(np.arange(world.runs), counts)[: world.runs]
    repeat = np.arange(world.runs) - np.searchsorted(slot, slot)
    jitter = random.uniform(0, 600, world.runs)[slot]
    day = slot // world.per_day
    slip = 60 * world.drift * day + 3600 * (world.clock_change & (day >= 20))
    return slot * DAY / world.per_day + jitter + 60 * repeat + slip, slot == off_slot


def _some(share, random):
    """Picks each run's `share` of the samples. It draws nothing where the share is 0."""
    shape = len(share), ITEMS
    return random.random(shape) < share if share.any() else np.zeros(shape, bool)


def _noise(world, shape, random):
    if world.tails is None:
        return random.normal(0, 0.5, shape)
    return (random.uniform(0.05, 0.35, ITEMS) * random.standard_t(world.tails, shape)).clip(-5, 5)


def _token_counts(world, logs, phase, random):
    """Output tokens, and the nine tenths of them that are reasoning."""
    tokens = np.exp(logs).round().clip(1)
    reasoning = (0.9 * tokens / world.block).round() * world.block
    answer = np.ceil(0.1 * tokens)
    if world.short:
        reasoning[:, ::2], answer[:, ::2] = 0, random.integers(1, 4, ITEMS // 2)
    long = reasoning > CLIP
    reasoning[long & _some(world.clipped * phase / max(long.mean(), 0.01), random)] = CLIP
    return (reasoning + answer).clip(1, world.cap), reasoning.clip(0, world.cap)


def _phase(world):
    """How much of the change each run has."""
    if world.change_at is None:
        return np.zeros((world.runs, 1))
    since = np.arange(1, world.runs + 1)[:, None] - world.change_at
    return (since / world.slide).clip(0, 1) * (since <= (world.lasts or world.runs))


def _chances(world, random):
    before = random.beta(2.2, 1.5, ITEMS).clip(1e-6, 1 - 1e-6)
    if world.accuracy is not None:
        before[:] = world.accuracy
    before[world.in_doubt :] = random.random(ITEMS - world.in_doubt) < 0.6
    after = before.copy()
    if world.drop:
        doubted = slice(world.in_doubt)
        after[doubted] = lowered(before[doubted], world.drop * ITEMS / world.in_doubt)
    if world.dead_probe:
        after[::PROBES] = 0.02
    return before, after


def _day_effect(world, day, random):
    """Each run's share of its day's effect, in usual SDs."""
    day_effect = random.standard_normal(day[-1] + 1)
    for today in range(1, len(day_effect) if world.autocorrelation else 0):
        day_effect[today] = (
            world.autocorrelation * day_effect[today - 1]
            + (1 - world.autocorrelation**2) ** 0.5 * day_effect[today]
        )
    return world.day_effect * day_effect[day, None]


def _with_day_effect(world, chance, points):
    """Shifts each run's logits by what moves the usual panel's accuracy by `points`."""
    slope = 2.2 * 1.5 / (3.7 * 4.7) * world.in_doubt / ITEMS
    odds = np.exp(points / slope)
    return chance * odds / (chance * odds + 1 - chance)


def _with_mishaps(world, outcome, phase, random):
    """Refusals and truncations at 0.5% each, and 3% of the wrong replies unparsed."""
    draw = random.random(outcome.shape)
    wrong = outcome == OUTCOME_CODES[Outcome.WRONG]
    outcome[wrong & (random.random(outcome.shape) < 0.03)] = OUTCOME_CODES[Outcome.UNPARSED]
    outcome[draw < 0.005 + phase * world.refusals] = OUTCOME_CODES[Outcome.REFUSED]
    outcome[draw > 0.995] = OUTCOME_CODES[Outcome.TRUNCATED]
    return outcome


def _features(world, day, phase, kept, random):
    runs, phase = world.runs, phase[:, :, None]
    tastes = random.dirichlet([0.4] * _OPTIONS, (2, _PICK_ITEMS))
    taste = tastes[0] + phase * world.new_picks * (tastes[1] - tastes[0])
    picked = (taste.cumsum(axis=2) < random.random((runs, _PICK_ITEMS, 1))).sum(axis=2)

    style = random.normal(2, 2, (_STYLE_ITEMS, _STYLE_FEATURES))
    style = style + random.normal(0, 0.25, (runs, *style.shape))
    style += 0.03 * _day_effect(world, day, random)[:, :, None]
    style += phase * random.normal(0, world.style, _STYLE_FEATURES)

    # The server restarts about once in ten runs. A token is absent from one sample in ten.
    cell = (_LOGPROB_ITEMS, _TOKENS)
    restarts = np.cumsum(random.random(runs) < 0.1)
    boots = random.normal(0, 1, (restarts[-1] + 1, *cell))
    boots *= random.uniform(0.03, 0.09, (len(boots), 1, 1)) * np.pi**0.5 / 2
    logprobs = -random.exponential(2, cell) + boots[restarts]
    logprobs += phase * random.normal(0, world.logprobs * (np.pi / 2) ** 0.5, cell)
    logprobs[random.random(logprobs.shape) < 0.1] = np.nan

    sample = np.cumsum(kept).reshape(kept.shape) - 1
    values = {
        "pick": (picked[:, :, None] == np.arange(_OPTIONS)).astype(float),
        "style": style,
        "logprob": logprobs,
    }
    if world.tools:
        values |= _tool_features(world, phase, random)
    features = {}
    for family, value in values.items():
        run, item, name = np.nonzero(kept[:, : value.shape[1], None] & np.isfinite(value))
        features[family] = Features(sample[run, item], name, value[run, item, name])
    return features


def _tool_features(world, phase, random):
    """A model that botches one call in fifty, on some items far more often than on others."""
    shape = (world.runs, world.items, 1)
    calls = random.integers(1, 8, shape[1:]) + random.poisson(0.5, shape)
    botched = random.beta(0.2, 10, shape[1:]) + phase * world.broken_calls
    tastes = random.dirichlet([0.3] * 3, world.items).cumsum(axis=1)
    # A reply shares from a fifth to nine tenths of its words with its item's usual one.
    shared = random.uniform(0.2, 0.9, shape[1:]) * random.beta(8, 1, shape)
    usual, fresh = (random.normal(0, 0.5, (runs, world.items, 64)) for runs in (1, world.runs))
    return {
        "invalid": 1.0 * (random.binomial(calls, botched.clip(0, 1)) > 0),
        "turns": np.log(calls + 1),
        "tool": 1.0 * (tastes < random.random(shape)).sum(axis=2, keepdims=True),
        "wording": shared**0.5 * usual + (1 - shared) ** 0.5 * fresh,
    }
