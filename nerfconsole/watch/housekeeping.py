"""Renames a model with its history, and forgets a history."""

import shlex

from nerfconsole.config import check_model_name, unknown_model
from nerfconsole.errors import InputError
from nerfconsole.runner.locks import model_lock
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.store import housekeeping
from nerfconsole.store.connection import Store
from nerfconsole.store.housekeeping import Holdings
from nerfconsole.store.imports import number_in_order
from nerfconsole.store.series import model_names, model_series, watched_series
from nerfconsole.text import counted, listed
from nerfconsole.verdicts.judge import judge_series


def rename_model(store: Store, old: str, new: str) -> str:
    """Also gives back a history that a name changed by hand left behind. Returns what it did."""
    check_model_name(new)
    with model_lock(store.home, old), model_lock(store.home, new):
        watched = store.home.config().models
        _check_known(store, old)
        if old == new:
            raise InputError(f"It is named '{new}' already. Give another name.")
        if old in watched and new in watched:
            raise InputError(f"A model named '{new}' is already watched. Choose another name.")
        both_have_runs = bool(model_series(store, old) and model_series(store, new))
        if both_have_runs and new not in watched:
            raise _taken(new, "has a history of its own")
        if both_have_runs:
            _join(store, old, new)
        elif old in watched:
            store.rename_watched(old, new)
        else:
            store.move_history(old, new)
    if new in watched:
        return f"{new} now has the history of {old}."
    return f"Renamed {old} to {new}, with its history."


def _join(store: Store, old: str, new: str) -> None:
    """`new` has been run since its name was changed by hand."""
    with store.transaction():
        earlier = {series.key: series for series in model_series(store, old)}
        pairs = [(own, earlier[own.key]) for own in model_series(store, new) if own.key in earlier]
        if watched_series(store, new) and not pairs:
            raise _taken(new, f"has a history with other settings than those of '{old}'")
        if housekeeping.share_a_run(store, old, new):
            raise _taken(new, f"already holds runs of '{old}'")
        for pair in pairs:
            if len({series.adaptations for series in pair} - {None}) > 1:
                raise _taken(new, f"has runs that were asked in another form than those of '{old}'")
        housekeeping.join_histories(store, old, new, {own.id: kept.id for own, kept in pairs})
        for own, kept in pairs:
            if own.grader_version != kept.grader_version:
                regrade_series(store, kept)
        for series in watched_series(store, new):
            number_in_order(store, series.id)
            judge_series(store, series.id, restate=True)


def _taken(name: str, cause: str) -> InputError:
    return InputError(
        f"'{name}' {cause}.\nChoose another name, or first delete that history with"
        f" `nerfconsole forget {shlex.quote(name)}`."
    )


def history_to_forget(store: Store, name: str) -> Holdings:
    _check_known(store, name)
    if name not in model_names(store):
        raise InputError(f"'{name}' has no history. To stop watching it, use `nerfconsole remove`.")
    return housekeeping.holdings(store, name)


def describe_holdings(held: Holdings) -> str:
    parts = [
        f"{counted(held.runs, 'run')} in {held.series:,} series",
        counted(held.samples, "sample"),
    ]
    return listed([*parts, counted(held.notes, "note")] if held.notes else parts)


def forget_history(store: Store, name: str) -> Holdings:
    """config.toml stays as it is, so a watched model starts afresh. Returns what was deleted."""
    with model_lock(store.home, name), store.transaction():
        held = history_to_forget(store, name)
        housekeeping.delete_history(store, name)
    housekeeping.compact(store)
    return held


def _check_known(store: Store, name: str) -> None:
    known = list(dict.fromkeys([*store.home.config().models, *model_names(store)]))
    if name not in known:
        raise unknown_model(name, known)
