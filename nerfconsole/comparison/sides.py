"""Turns what the user typed into one side of a comparison. Nothing here sends a request."""

import os
from collections.abc import Collection
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from nerfconsole.comparison.file_sides import file_side
from nerfconsole.comparison.records import Side
from nerfconsole.comparison.stored_sides import OverlapError, model_side
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.exchange.date_ranges import parse_date_range
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.providers.presets import PRESETS
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store
from nerfconsole.store.series import model_names, watched_series
from nerfconsole.tables.source import quoted
from nerfconsole.tables.tables import TABLE_SUFFIXES


class NotStoredError(InputError):
    """The side is PROVIDER/MODEL_ID, which has to be asked."""


def resolve_side(
    store: Store,
    config: Config,
    spec: str,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
    without: Collection[int] = (),
) -> Side:
    """`spec` is MODEL, PATH or PATH#MODEL, each with an optional @FROM..TO."""
    options = options or ReadOptions()
    # A model that was only probed has a name in the store, but no history.
    with_history = (name for name in model_names(store) if watched_series(store, name))
    models = list(dict.fromkeys([*config.models, *with_history]))
    head, at, dates = spec.rpartition("@")
    for name, period in [(spec, None), (head, dates)] if at else [(spec, None)]:
        path, model = _path_and_model(name)
        if name in models or path:
            chosen = None if period is None else parse_date_range(period, options)
            if name in models or path is None:
                return model_side(store, spec, name, chosen, without)
            return file_side(spec, path, model, chosen, options, progress)
    raise _unknown(spec, models)


def parted(store: Store, config: Config, sides: list[Side], options: ReadOptions) -> list[Side]:
    """The sides once each has given up the runs that it must, so that none is in two."""
    given_up: list[set[int]] = [set() for _ in sides]
    for (one, a), (other, b) in combinations(enumerate(sides), 2):
        pair = without_overlap(store, config, a, b, options)
        for place, side in zip((one, other), pair, strict=True):
            if side is not sides[place]:
                given_up[place] |= set(a.origin.run_ids) & set(b.origin.run_ids)
    return [
        resolve_side(store, config, side.origin.label, options, without=runs) if runs else side
        for side, runs in zip(sides, given_up, strict=True)
    ]


def without_overlap(
    store: Store, config: Config, a: Side, b: Side, options: ReadOptions | None = None
) -> tuple[Side, Side]:
    """No run is compared with itself. A side that holds all of the other's runs gives them up."""
    in_a, in_b = set(a.origin.run_ids), set(b.origin.run_ids)

    def trimmed(side: Side) -> Side:
        return resolve_side(store, config, side.origin.label, options, without=in_a & in_b)

    if not in_a & in_b:
        return a, b
    if in_a == in_b:  # one of them may reach back into an earlier series
        with suppress(OverlapError):
            return trimmed(a), b
        return a, trimmed(b)
    return a if in_a < in_b else trimmed(a), b if in_b < in_a else trimmed(b)


def _path_and_model(name: str) -> tuple[Path | None, str | None]:
    file, mark, model = name.rpartition("#")
    for text, selected in [(name, None), (file, model)] if mark else [(name, None)]:
        # os.path, since Path raises for a name that is too long or a ~user who does not exist.
        if os.path.exists(expanded := os.path.expanduser(text)):  # noqa: PTH110, PTH111
            return Path(expanded), selected
    return None, None


def _unknown(spec: str, models: list[str]) -> InputError:
    provider, slash, _ = spec.partition("/")
    # A mistyped path or range must never become a paid run.
    like_a_file = spec.lower().endswith((*TABLE_SUFFIXES, ".zip", ".eval")) or "#" in spec
    if slash and provider.lower() in PRESETS and not like_a_file and ".." not in spec:
        return NotStoredError(
            f"{spec} has no history here. Ask it now with `nerfconsole compare` in the shell."
        )
    known = f"Models: {', '.join(models[:20])}. " if models else ""
    return InputError(
        f"{quoted(spec) if len(spec) > 300 else spec} is not a model, a file or a folder.\n"
        f"{known}A side is MODEL, MODEL@FROM..TO, a path, or PROVIDER/MODEL_ID."
    )
