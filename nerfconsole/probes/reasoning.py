"""Probes that take many exact steps: sums, changes of state and a trail through notes."""

from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe, answer_line, question
from nerfconsole.records import Item


def _math(draw: Draw, level: int, _form: int) -> Item:
    """Exact arithmetic. Each level adds a digit, and every fifth another product."""
    value = draw.digits(level + 1)
    expression = str(value)
    if level == 1:
        added = draw.digits(2)
        expression, value = f"{value} + {added}", value + added
    else:
        for term in range(1 + level // 5):
            left, right = draw.digits(level), draw.digits(level - 1)
            expression += f" {'-' if term % 2 else '+'} {left} * {right}"
            value += left * right * (-1 if term % 2 else 1)
    return question(f"What is {expression}?\n{answer_line('the exact number')}", "number", value)


MATH = Probe(name="math", asks="exact multi-digit and multi-step arithmetic", make=_math)


def _change_alone(draw: Draw, coins: dict[str, int], name: str) -> str:
    amount = draw.between(2, 9)
    if coins[name] > amount and draw.between(0, 1):
        coins[name] -= amount
        return f"{name} spends {amount} coins."
    coins[name] += amount
    return f"{name} finds {amount} coins."


def _change(draw: Draw, coins: dict[str, int]) -> str:
    name, *others = draw.some(coins, 2)
    kind = draw.between(0, 4) if others else 0
    if kind == 0 or coins[name] < 3:
        return _change_alone(draw, coins, name)
    other = others[0]
    if kind == 1:
        coins[name], coins[other] = coins[other], coins[name]
        return f"{name} and {other} swap all their coins."
    if kind == 2 and coins[other] < coins[name]:
        coins[name] -= coins[other]
        return f"{name} spends as many coins as {other} has."
    if kind in (2, 3) and coins[name] + coins[other] < 200:
        coins[name] += coins[other]
        return f"{name} finds as many coins as {other} has."
    amount = draw.between(2, min(coins[name], 30))
    coins[name] -= amount
    coins[other] += amount
    return f"{name} gives {other} {amount} coins."


def _cot(draw: Draw, level: int, _form: int) -> Item:
    """Chains of state changes. Every step can be undone, so any one slip changes the answer."""
    coins = {name: draw.between(10, 60) for name in draw.labels(NAMES, 1 + level // 2)}
    start = " ".join(f"{name} has {count} coins." for name, count in coins.items())
    steps = "\n".join(_change(draw, coins) for _ in range(1 + level + level * level // 2))
    if level == 1:
        [(name, count)] = coins.items()
        asked = f"How many coins does {name} have now?\n{answer_line()}"
        return question(f"{start} Then, in order:\n{steps}\n\n{asked}", "number", count)
    asked = (
        f"How many coins does each have now, in the order {', '.join(coins)}?\n"
        f"{answer_line('the numbers, separated by commas')}"
    )
    target = ", ".join(map(str, coins.values()))
    return question(f"{start} Then, in order:\n{steps}\n\n{asked}", "sequence", target)


COT = Probe(name="cot", asks="long chains of state changes", make=_cot)


def _context(draw: Draw, level: int, _form: int) -> Item:
    """A trail through shuffled notes. The text grows with the square of the level."""
    spots = [f"{adjective} {noun}" for adjective in ADJECTIVES for noun in NOUNS]
    places = draw.labels(spots, 2 + 3 * level * level)
    coins = [draw.between(100, 999) for _ in places]
    notes = [f"The {place} hides {n} coins." for place, n in zip(places, coins, strict=True)]
    signs = level - 1
    asked = f"How many coins does the {places[0]} hide?"
    if signs:
        # One ring through every place, so that no note stands out as part of the trail.
        ring = zip(places, [*places[1:], places[0]], strict=True)
        notes += [f"The sign at the {here} points to the {there}." for here, there in ring]
        asked = (
            f"Start at the {places[0]} and follow exactly {signs} sign{'s' * (signs > 1)}."
            " How many coins does the place where you stop hide?"
        )
    text = "\n".join(draw.shuffled(notes))
    return question(f"Notes:\n{text}\n\n{asked}\n{answer_line()}", "number", coins[signs])


CONTEXT = Probe(
    name="context",
    asks="retrieval and joins across a long text",
    make=_context,
    levels=(1, 2, 4, 7, 11),
)
