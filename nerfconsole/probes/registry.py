"""Every probe by name, and the items that a seed and a level give."""

from msgspec.structs import replace

from nerfconsole.probes import (
    agent,
    code,
    facts,
    forms,
    habits,
    json,
    logic,
    reasoning,
    refusal,
    tools,
    writing,
)
from nerfconsole.probes.probe import Draw
from nerfconsole.records import Item

_ALL = (
    reasoning.MATH, json.JSON, code.CODE, logic.LOGIC, reasoning.COT, facts.FACT, reasoning.CONTEXT,
    writing.CONSTRAINT, forms.MULTILINGUAL, forms.CONSISTENCY, facts.CALIBRATION,
    writing.REPETITION, forms.ROUTING, tools.TOOLS, refusal.REFUSAL, habits.STYLE, habits.TIMING,
    habits.FINGERPRINT, habits.ZEROPRINT, agent.CHAIN, agent.RECOVERY, agent.FILES, agent.MEMORY,
    agent.DOSSIER,
)  # fmt: skip
PROBES = {probe.name: probe for probe in _ALL}
DIAGNOSED = [name for name, probe in PROBES.items() if not probe.converses]


def make_items(probe: str, seed: int, level: int, count: int) -> list[Item]:
    """The same arguments always give the same items, and a larger count only adds to them."""
    return [make_item(probe, seed, level, place) for place in range(count)]


def make_item(probe: str, seed: int, level: int, place: int) -> Item:
    if level < 1:
        raise ValueError("levels start at 1")
    number, form = divmod(place, PROBES[probe].forms)
    name = f"{probe}-L{level}-s{seed}-{number + 1}"
    item = PROBES[probe].make(Draw(name), level, form)
    if PROBES[probe].forms == 1:
        return replace(item, id=name, probe=probe, level=level)
    return replace(item, id=f"{name}.{form + 1}", probe=probe, level=level, group=name)
