"""Sides of a comparison, from arrays of outcomes."""

import json
from itertools import product

import numpy as np
from msgspec.structs import replace

from nerfconsole.comparison.records import AMOUNTS, OUTCOMES, Origin, Side, SideSamples
from nerfconsole.graders.grading import grade
from nerfconsole.records import Item, Outcome, Reply

_CODES = {1: Outcome.CORRECT, 0: Outcome.WRONG, "e": Outcome.ERROR, "r": Outcome.REFUSED}


def side(
    days, *, tokens=None, amounts=None, probes=1, ids=None, questions=None, one_day=False, **origin
):
    """`days` holds a list of outcomes for each run, one for each item; or just one such list."""
    days = [days] if np.ndim(days) == 1 else days
    runs, items = len(days), len(days[0])
    ids = ids or [f"q{place:05}" for place in range(items)]
    amounts = (amounts or {}) | ({} if tokens is None else {"output_tokens": tokens})
    outcomes = [OUTCOMES.index(_CODES[outcome]) for day in days for outcome in day]
    return Side(
        origin=Origin(**{"label": "side", "runs": runs, **origin}),
        probes={item: f"p{place % probes}" for place, item in enumerate(ids)},
        questions=questions or {},
        item=np.tile(np.arange(items), runs),
        day=np.repeat(np.arange(runs), items) * (not one_day),
        outcome=np.array(outcomes, np.int8),
        amounts={name: np.full(runs * items, np.nan) for name in AMOUNTS}
        | {name: np.ravel(given).astype(float) for name, given in amounts.items()},
    )


def simulated_pair(random, days, day_sd, drop=0.0, token_change=0.0, history=0, items=78):
    """Two periods of one model: each day shifts every item alike, by `day_sd` on average.

    `history` is how many earlier days of the model the store holds.
    """
    skill = random.beta(2.2, 1.5, items)
    slope = np.mean(skill * (1 - skill))
    logits, length = np.log(skill / (1 - skill)), random.normal(6.4, 0.9, items)

    def period(days, shift, ratio):
        day_effect = (shift + random.normal(0, day_sd, (days, 1))) / slope
        right = random.random((days, items)) < 1 / (1 + np.exp(-logits - day_effect))
        noise = random.normal(0, 0.5, (days, items)) + random.normal(0, 3 * day_sd, (days, 1))
        tokens = ratio * np.exp(length + noise)
        return side(right.astype(int).tolist(), tokens=tokens, probes=6, dated=True)

    a, b = period(days, 0, 1), period(days, -drop, 1 + token_change)
    return replace(a, history=period(history, 0, 1) if history else None), b


def simulated_hosts(random, count, drop=0.0, items=78):
    """Hosts of one model, asked once each. The last is `drop` less accurate."""
    skill, length = random.beta(2.2, 1.5, items), random.normal(6.4, 0.9, items)

    def host(place):
        right = random.random(items) < skill * (1 - drop * (place == count - 1) / skill.mean())
        tokens = np.exp(length + random.normal(0, 0.5, items))
        latency = 15 * tokens * random.lognormal(0, 0.3, items)
        amounts = {"cost_usd": tokens / 1e5, "latency_ms": latency}
        outcomes = right.astype(int).tolist()
        return side(outcomes, tokens=tokens, amounts=amounts, probes=6, label=f"h{place}")

    return list(map(host, range(count)))


def simulated_writers(random, prompts, replies, own_words=0.0, length=1.0):
    """Two sides on prompts with no key. B has `own_words` of its vocabulary to itself."""
    words = np.array(
        ["".join(letters) for letters in product("bcdfghklmn", "aeiou", "rstvwz", "aeiou")]
    )
    odds = 1 / np.arange(1, 201)
    topics = [
        (random.choice(words, 200, replace=False), random.lognormal(4, 0.5)) for _ in range(prompts)
    ]
    items = {
        f"q{n}": Item(id=f"q{n}", probe="own", messages=(), grader="open", target="")
        for n in range(prompts)
    }

    def writer(label, own_words, length):
        samples = SideSamples(label)
        for item, (topic, usual) in zip(items.values(), topics, strict=True):
            vocabulary = np.where(random.random(200) < own_words, random.choice(words, 200), topic)
            for _ in range(replies):
                size = 1 + int(usual * length * random.lognormal(0, 0.4))
                said = random.choice(vocabulary, size, p=odds / odds.sum())
                text = " ".join(word + "." * (random.random() < 0.1) for word in said)
                features = json.dumps(grade(item, Reply(text=text)).features)
                row = {"item": item.id, "probe": "own", "outcome": "correct", "features": features}
                samples.add(
                    [0], {name: [value] for name, value in (row | {"output_tokens": size}).items()}
                )
        return samples.side(Origin(label=label), {0: None}, items)

    return writer("a", 0, 1), writer("b", own_words, length)
