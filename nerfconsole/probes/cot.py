"""Chains of state changes. Every step can be undone, so any one slip changes the answer."""

from nerfconsole.probes.probe import NAMES, Draw, Probe, answer_line, question
from nerfconsole.records import Item


def _alone(draw: Draw, coins: dict[str, int], name: str) -> str:
    amount = draw.between(2, 9)
    if coins[name] > amount and draw.between(0, 1):
        coins[name] -= amount
        return f"{name} spends {amount} coins."
    coins[name] += amount
    return f"{name} finds {amount} coins."


def _step(draw: Draw, coins: dict[str, int]) -> str:
    name, *others = draw.some(coins, 2)
    kind = draw.between(0, 4) if others else 0
    if kind == 0 or coins[name] < 3:
        return _alone(draw, coins, name)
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


def _make(draw: Draw, level: int, _form: int) -> Item:
    coins = {name: draw.between(10, 60) for name in draw.labels(NAMES, 1 + level // 2)}
    start = " ".join(f"{name} has {count} coins." for name, count in coins.items())
    steps = "\n".join(_step(draw, coins) for _ in range(1 + level + level * level // 2))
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


PROBE = Probe(name="cot", asks="long chains of state changes", make=_make)
