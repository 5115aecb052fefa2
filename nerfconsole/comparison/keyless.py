"""Compares replies to prompts with no right answer, against each side's own variation."""

from collections.abc import Iterator, Sequence
from math import comb
from statistics import fmean

import numpy as np

from nerfconsole.comparison.records import Keyless, Side
from nerfconsole.stats.observations import Bools, Floats
from nerfconsole.stats.paired import SignFlips

_LATEST = 8  # replies of a side to one prompt
_SHUFFLES = 2000
_LEAST_EXCESS = 0.05  # of the distance between a side's own replies
_LEAST_SHIFT = 0.2  # of a logarithm, so about a fifth
_LEAST_PROMPTS = 10  # for a test of style to be able to fail
_STYLES = {
    "style:length": ("shorter replies", "longer replies"),
    "style:sentence_length": ("shorter sentences", "longer sentences"),
    "style:vocabulary": ("more repetition", "less repetition"),
    "style:markdown": ("less Markdown", "more Markdown"),
    "style:hedging": ("less hedging", "more hedging"),
}

_Replies = Sequence[dict[str, float]]


def compare_keyless(a: Side, b: Side, shared: Sequence[str], level: float) -> Keyless | None:
    """`level` is the share of equal models that it may call different."""
    prompts = {
        item: (a.habits[item][-_LATEST:], b.habits[item][-_LATEST:])
        for item in shared
        if item in a.habits and item in b.habits
    }
    if not prompts:
        return None
    tested, distances = np.zeros(_SHUFFLES + 1), {}
    own, random = 0.0, np.random.default_rng(0)
    for item, (ours, theirs) in prompts.items():
        between = _distances([*ours, *theirs])
        sides = np.arange(len(between)) < len(ours)
        across, within = _mean_distances(between, np.vstack([sides, _shuffled(sides, random)]))
        distances[item] = round(float(across[0] - within[0]), 3)
        tested += across - within  # one reply a side adds the same to every shuffle
        own += within[0]
    varies = bool(np.mean(tested >= tested.max() - 1e-9) <= level / 2)
    p = float(np.mean(tested >= tested[0] - 1e-9))
    differences = list(_other_styles(list(prompts.values()), level / 2))
    if p <= level / 2 and tested[0] >= _LEAST_EXCESS * own:
        uses_tools = any("tool:choice" in ours[0] for ours, _ in prompts.values())
        differences.append("other words or tools" if uses_tools else "other words")
    return Keyless(
        n=len(prompts),
        different=bool(differences)
        if differences or varies or len(prompts) >= _LEAST_PROMPTS
        else None,
        differences=tuple(differences),
        p_wording=p if varies else None,
        distances=distances,
    )


def _distances(replies: _Replies) -> Floats:
    """Between each two replies' sets of words, and 1 more where they call other tools."""
    words = np.array([[reply.get(f"wording:{bit}", 0) for bit in range(64)] for reply in replies])
    tool = np.array([reply.get("tool:choice", 0) for reply in replies])
    between: Floats = np.abs(words[:, None] - words).mean(axis=2).clip(max=1)
    between += tool[:, None] != tool
    return between


def _shuffled(sides: Bools, random: np.random.Generator) -> Bools:
    return random.permuted(np.tile(sides, (_SHUFFLES, 1)), axis=1)


def _mean_distances(between: Floats, is_a: Bools) -> tuple[Floats, Floats]:
    """Across the sides and within them, for each way of dealing the replies to the sides.

    Their difference is the energy distance (Székely and Rizzo, 2004).
    """
    size, size_a = len(between), int(is_a[0].sum())
    crossing = size_a * (size - size_a)
    across = ((is_a @ between) * ~is_a).sum(axis=1)
    return across / crossing, (between.sum() / 2 - across) / max(comb(size, 2) - crossing, 1)


def _other_styles(prompts: Sequence[tuple[_Replies, _Replies]], level: float) -> Iterator[str]:
    for name, (less, more) in _STYLES.items():
        values = ([[r[name] for r in side if name in r] for side in pair] for pair in prompts)
        moves = np.array(
            [fmean(theirs) - fmean(ours) for ours, theirs in values if ours and theirs]
        )
        if len(moves) and abs(shift := moves.mean()) >= _LEAST_SHIFT:
            p = 2 * SignFlips(moves if shift < 0 else -moves).p()
            if p <= level / len(_STYLES):
                yield less if shift < 0 else more
