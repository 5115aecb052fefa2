"""A watch on a budget with nothing but the schedule running, in memory.

A world here is a table of what each item would get on each day, in the pulse and in each round of
the reserve. The product's own functions choose what is asked, and judge it.
"""

from collections import Counter, deque
from dataclasses import dataclass
from dataclasses import replace as changed
from datetime import date, timedelta
from statistics import mean

import numpy as np

from nerfconsole.records import ALARMS, IDENTITY, Outcome
from nerfconsole.verdicts.history import OUTCOME_CODES, Features, History
from nerfconsole.verdicts.replay import Replay
from nerfconsole.verdicts.signals import RULE, measures
from nerfconsole.watch.pulse import (
    CUT_SHORT,
    MOST_ROUNDS,
    PRICING_RUNS,
    SURVEY_SHARE,
    ItemRecord,
    allowance,
    choose,
    doubts,
    ranked,
    survey_cap,
)
from tests.verdicts.world import DAY, simulate

INPUT, OUTPUT = 5e-6, 25e-6  # dollars a token
ASKS = 1 + MOST_ROUNDS
PICKS = 8


@dataclass(frozen=True)
class Table:
    """By day, ask and item. Day 0 is the survey's. A sample that is not graded is NaN."""

    correct: np.ndarray
    tokens: np.ndarray
    prompts: np.ndarray  # by item
    picks: np.ndarray  # by day, ask and identity item


def simulated_table(world, seed, days):
    at = world.change_at and (world.change_at + 1) * ASKS
    world = changed(world, runs=(days + 1) * ASKS, per_day=ASKS, change_at=at, extras=False)
    history, random = simulate(world, seed).history, np.random.default_rng([seed, 2])
    shape = (days + 1, ASKS, -1)
    tastes = random.dirichlet([0.1] * 20, (2, PICKS)).cumsum(axis=2)
    swapped = (np.arange(days + 1) > (world.change_at or np.inf) / ASKS - 1) & world.new_picks
    picks = (tastes[1 * swapped][:, None] < random.random((days + 1, ASKS, PICKS, 1))).sum(axis=3)
    correct = 1.0 * (history.outcome == OUTCOME_CODES[Outcome.CORRECT]).reshape(shape)
    tokens = history.measures["output_tokens"].reshape(shape)
    return Table(correct, tokens, random.integers(40, 400, correct.shape[2]), picks)


def real_table(stretches, lengths, seed, same_day=False):
    """Each ask is a run drawn from a real stretch, or with `same_day`, each day is."""
    random, parts = np.random.default_rng(seed), []
    for stretch, days in zip(stretches, lengths, strict=True):
        runs = random.integers(len(stretch.seconds), size=(days, 1 if same_day else ASKS))
        runs = np.broadcast_to(runs, (days, ASKS))
        parts.append((stretch.correct[runs], stretch.tokens[runs]))
    correct, tokens = map(np.concatenate, zip(*parts, strict=True))
    return Table(correct, tokens, np.zeros(correct.shape[2]), np.zeros((len(correct), ASKS, 0)))


@dataclass
class Watched:
    alarms: list  # the day from 0, the state, whether it was provisional, and the first signal
    spent: dict  # by month
    pulse: list  # the items of the last one
    doubt: float
    rounds: int


def watch_on_budget(table, budget, began=date(2027, 1, 1), rule=RULE, until=ALARMS):
    days, items = len(table.correct) - 1, table.correct.shape[2]
    usd = table.prompts * INPUT + np.nan_to_num(table.tokens, nan=100) * OUTPUT
    cap = survey_cap(budget, OUTPUT)
    records, surveyed = [], 0.0
    for item in range(items):
        right, tokens = table.correct[0, 0, item], np.nan_to_num(table.tokens[0, 0, item], nan=100)
        if surveyed < SURVEY_SHARE * budget or items < 40:
            paid = table.prompts[item] * INPUT + min(tokens, cap) * OUTPUT
            surveyed, done = surveyed + paid, tokens < cap and np.isfinite(right)
            price = paid if tokens < cap else CUT_SHORT * paid
            records.append(
                ItemRecord(
                    id=item,
                    probe=str(item % 6),
                    usd=price,
                    output_tokens=tokens,
                    right=int(done and right),
                    graded=int(done),
                )
            )
    ranking = ranked(records)
    identity = list(range(items, items + table.picks.shape[2]))
    first_prices = {r.id: r.usd for r in records} | dict.fromkeys(identity, 20 * INPUT + 5 * OUTPUT)

    def plan(rounds):
        """Every run, given the days on which the pulse is known to trip."""
        runs, spent, recent = [], Counter({began.replace(day=1): surveyed}), {}
        prices, repeats = dict(first_prices), True
        for day in range(days):
            today = began + timedelta(days=day)
            month = today.replace(day=1)
            money, before = allowance(budget, spent[month], today), spent[month]
            chosen = choose(ranking, (), identity, prices, money.pulse)
            panel = [item for item in chosen if item < items]
            expected = sum(prices[item] for item in chosen)
            for ask in range(1 + rounds.get(day, 0)):
                if not panel or (
                    ask and not (repeats and spent[month] - before + expected <= money.reserve)
                ):
                    break
                runs.append((day, ask, chosen))
                spent[month] += usd[day + 1, ask, panel].sum() + sum(
                    first_prices[i] for i in chosen if i >= items
                )
                for item, price in zip(panel, usd[day + 1, ask, panel].tolist(), strict=True):
                    recent.setdefault(item, deque(maxlen=PRICING_RUNS)).append(price)
                    prices[item] = sum(recent[item]) / len(recent[item])
                if ask:
                    repeats = not all(
                        np.array_equal(
                            own[day + 1, 0, panel], own[day + 1, ask, panel], equal_nan=True
                        )
                        for own in (table.correct, table.tokens)
                    )
        return runs, spent

    rounds, settled = {}, 0
    while True:
        runs, spent = plan(rounds)
        if not runs:  # the money buys no item at all
            return Watched([], spent, [], 0, 0)
        replay, alarms = Replay(rule, _history(table, runs), range(len(runs))), []
        tripped = False
        for place, (day, ask, _) in enumerate(runs):
            moment = replay.advance()
            if moment.alarms:
                signal = moment.scan.tracks[moment.alarms[0][0].track].signal.name
                alarms.append((day, moment.state, moment.provisional, signal))
                if not moment.provisional and moment.state in until:
                    break
            if place >= settled and ask < MOST_ROUNDS and moment.in_doubt:
                rounds[day], settled, tripped = ask + 1, place + 1, True
                break
        if not tripped:
            last = [item for item in (runs[-1][2] if runs else ()) if item < items]
            doubt = doubts(records)
            return Watched(
                alarms,
                spent,
                last,
                mean([doubt[i] for i in last] or [0]),
                sum(ask > 0 for _, ask, _ in runs),
            )


def _history(table, runs):
    items = table.correct.shape[2]
    sizes = [len(chosen) for *_, chosen in runs]
    run = np.repeat(np.arange(len(runs)), sizes)
    day, ask = (np.repeat([own[n] for own in runs], sizes).astype(int) for n in (0, 1))
    item = np.array([item for *_, chosen in runs for item in chosen], int)
    is_pick, own = item >= items, item.clip(max=items - 1)
    correct = np.where(is_pick, 1, table.correct[day + 1, ask, own])
    codes = [OUTCOME_CODES[o] for o in (Outcome.ERROR, Outcome.CORRECT, Outcome.WRONG)]
    sample = np.flatnonzero(is_pick)
    picks = table.picks[day[sample] + 1, ask[sample], item[sample] - items]
    return History(
        seconds=[DAY * day + 300 * ask for day, ask, _ in runs],
        probes=[*map(str, range(6)), IDENTITY] if items == 78 else ["all", IDENTITY],
        items=[str(item) for item in range(items + PICKS)],
        run=run,
        item=item,
        probe=np.where(is_pick, 6, item % 6) if items == 78 else 1 * is_pick,
        outcome=np.select([np.isnan(correct), correct == 1], codes[:2], codes[2]),
        measures=dict.fromkeys([*measures(), "stray_text"], np.full(len(run), np.nan))
        | {"output_tokens": table.tokens[day + 1, ask, own], "open_ended": 1.0 * is_pick},
        features={"pick": Features(sample, 0 * sample, 1.0 * picks)},
    )
