"""Every probe by name, and the items that a seed and a level give."""

from importlib import import_module

from msgspec.structs import replace

from nerfconsole.probes.probe import Draw, Probe
from nerfconsole.records import Item

# Each is a module of this package that defines PROBE.
_NAMES = (
    "math", "json", "code", "logic", "cot", "fact", "context", "constraint", "multilingual",
    "consistency", "calibration", "repetition", "routing", "tools", "refusal", "style", "timing",
    "fingerprint", "zeroprint", "agent.chain", "agent.recovery", "agent.files", "agent.memory",
    "agent.dossier",
)  # fmt: skip
_MODULES = [import_module(f"{__package__}.{name}") for name in _NAMES]
PROBES: dict[str, Probe] = {module.PROBE.name: module.PROBE for module in _MODULES}
DIAGNOSED = [name for name, probe in PROBES.items() if not probe.converses]


def make_items(probe: str, seed: int, level: int, count: int) -> list[Item]:
    """The same arguments always give the same items, and a larger count only adds to them."""
    return [make_item(probe, seed, level, place) for place in range(count)]


def make_item(probe: str, seed: int, level: int, place: int) -> Item:
    if level < 1:
        raise ValueError("levels start at 1")
    forms = PROBES[probe].forms
    number, form = divmod(place, forms)
    name = f"{probe}-L{level}-s{seed}-{number + 1}"
    item = PROBES[probe].make(Draw(name), level, form)
    if forms == 1:
        return replace(item, id=name, probe=probe, level=level)
    return replace(item, id=f"{name}.{form + 1}", probe=probe, level=level, group=name)
