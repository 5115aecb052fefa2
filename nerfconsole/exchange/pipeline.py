"""Imports a file or folder into the history: all of it or nothing, and nothing twice.

A reader turns rows into runs and samples, each run gets its model and its identity, and one merge
stores what is new.
"""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from nerfconsole.config import is_model_name
from nerfconsole.errors import InputError
from nerfconsole.exchange.adoption import WatchOptions, adopt
from nerfconsole.exchange.incoming import IncomingRun, Intake, ReadOptions, folded
from nerfconsole.exchange.merge import Added, merge
from nerfconsole.exchange.readers import read_path
from nerfconsole.records import Model, Progress
from nerfconsole.store.connection import Store
from nerfconsole.store.imports import model_that_made, staging
from nerfconsole.store.series import model_names
from nerfconsole.tables.source import quoted
from nerfconsole.text import counted

MAX_SERIES = 2_000
MAX_RUN_SAMPLES = 500_000

_FEW_RUNS = 20
_BAD_NAME = "must be 1 to 200 printable characters."


class Imported(Struct, frozen=True):
    models: list[Added]
    notices: list[str]
    watched: Model | None = None


def import_path(
    store: Store,
    path: Path,
    *,
    model: str | None = None,
    time: datetime | None = None,
    options: ReadOptions | None = None,
    watch: WatchOptions | None = None,
    progress: Progress | None = None,
) -> Imported:
    """Adds a samples file, a bundle or harness logs to the history.

    `model` names the file's one model, or picks one of several. `time` is for runs that have none.
    """
    intake, adopted, added = Intake(), None, []
    with staging(store) as staged:
        # Everything is read and checked before the store is locked, since live runs wait on it.
        for chunk in read_path(path, options or ReadOptions(), intake, progress):
            staged.add(*chunk)
        for place, samples, items in staged.seal():
            intake.runs[place].samples, intake.runs[place].items = samples, items
        models = _by_model(store, intake.runs, model)
        for runs in models.values():
            _check_runs(runs, time)
            runs.sort(key=lambda run: (run.start, len(run.label), run.label))  # 2 before 10
        with store.transaction():
            for name, runs in sorted(models.items()):
                adopted = adopt(store, name, runs[-1], watch) if watch else None
                watched = adopted or store.home.config().models.get(name)
                allow_cli = bool(watch and watch.allow_cli)
                added.append(merge(staged, intake, name, runs, watched, allow_cli, progress))
    if adopted:
        store.home.save_model(adopted)
    differences = [
        f"{each.model}: {counted(each.differing, 'sample')} already stored with another outcome,"
        " and left so. If these are other runs, give them their own `time` or `run`; if they were"
        " graded anew, import them under another --model."
        for each in added
        if each.differing
    ]
    return Imported(added, [*intake.notices.values(), *differences], adopted)


def _by_model(
    store: Store, runs: list[IncomingRun], chosen: str | None
) -> dict[str, list[IncomingRun]]:
    """The runs to import, by the name that each model has or gets here."""
    if len({(run.model, run.series.key) for run in runs}) > MAX_SERIES:
        raise InputError(f"{runs[0].file}: it has over {MAX_SERIES:,} models or series. Split it.")
    if chosen is not None:
        return {chosen: _chosen(runs, chosen)}
    known, names = [*model_names(store), *store.home.config().models], dict[str | None, str]()
    models = defaultdict(list)
    for run in runs:
        if run.model not in names:
            names[run.model] = _local_name(store, run, known)
        models[names[run.model]].append(run)
    return models


def _chosen(runs: list[IncomingRun], chosen: str) -> list[IncomingRun]:
    if not is_model_name(chosen):
        raise InputError(f"--model {_BAD_NAME}")
    named = list(dict.fromkeys(run.model for run in runs if run.model))
    same = [name for name in named if folded(name) == folded(chosen)]
    if len(named) > 1 and not same:
        raise InputError(
            f"{runs[0].file}: it holds {len(named)} models, and none is {quoted(chosen)}:"
            f" {', '.join(map(quoted, named[:8]))}.\nName one of them, or leave out --model."
        )
    return [run for run in runs if not run.model or run.model in (same or named)]


def _local_name(store: Store, run: IncomingRun, known: list[str]) -> str:
    if not run.model:
        raise run.mistake("it names no model.\nAdd a `model` column, or pass --model NAME.")
    if run.model in known:
        return run.model
    if not is_model_name(run.model):
        raise run.mistake(f"the model's name {_BAD_NAME} Correct it, or pass --model NAME.")
    # An export takes a home path out of a model's name.
    made_by = model_that_made(store, run.uid) if run.uid else None
    return made_by or next((name for name in known if folded(name) == folded(run.model)), run.model)


def _check_runs(runs: list[IncomingRun], time: datetime | None) -> None:
    """Gives `time` to the runs that have none, and makes sure that each has its own identity."""
    seen: dict[str, IncomingRun] = {}
    for run in runs:
        run.started_at = run.started_at or time
        if run.started_at is None:
            raise run.mistake("it has no time.\nAdd a `time` column, or pass --time DATE.")
        run.check_time()
        if run.samples > MAX_RUN_SAMPLES:
            raise run.mistake(f"a run may hold {MAX_RUN_SAMPLES:,} samples. Split this one.")
        if (other := seen.setdefault(run.identity, run)) is not run:
            raise run.mistake(
                f"this run is also at {f'row {other.row}' if other.row else other.file},"
                " under another model or series.\nMake the two agree, or remove one."
            )
    unnamed = [run for run in runs if not run.uid and not run.label]
    if len(unnamed) > _FEW_RUNS and sum(run.samples for run in unnamed) < 2 * len(unnamed):
        raise unnamed[1].mistake(
            "nearly every row has a time of its own, too far from the others to group them.\n"
            "Add a `run` column, or give the rows of a run one time."
        )
