"""Imports a file or folder into the history: all of it or nothing, and nothing twice."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from nerfconsole.errors import InputError
from nerfconsole.exchange.adopting import WatchOptions, adopt
from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake, ReadOptions, folded
from nerfconsole.exchange.matching import started, uid_of
from nerfconsole.exchange.merge import Added, Merge
from nerfconsole.exchange.merge_series import graded_otherwise
from nerfconsole.exchange.reading import read_path
from nerfconsole.records import Model, Progress
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.runner.series import related_series
from nerfconsole.store.connection import Store
from nerfconsole.store.imports import model_that_made
from nerfconsole.store.series import model_names
from nerfconsole.store.staging import Size, Staging, staging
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
    """`model` names the file's one model, or picks one of several. `time` stands in for none."""
    intake, watched = Intake(), None
    with staging(store) as staged:
        # Everything is read and checked before the store is locked, since live runs wait on it.
        for chunk in read_path(path, options or ReadOptions(), intake, progress):
            staged.add(*chunk)
        sizes = defaultdict(lambda: Size(0, 0), staged.seal())
        models = _by_model(store, intake, model)
        for places in models.values():
            _check_runs(intake, places, sizes, time)
        with store.transaction():
            if watch:
                name, places = next(iter(models.items()))  # a bundle has one
                latest = max((intake.runs[place] for place in places), key=_order)
                watched = adopt(store, name, latest, watch)
            added = _merge(store, staged, intake, models, sizes, progress)
            if watched:
                _grade_as_here(store, watched, latest.series)
    if watched:
        store.home.save_model(watched)
    notices = [*intake.notices.values(), *filter(None, map(_differences, added))]
    return Imported(added, notices, watched)


def _grade_as_here(store: Store, model: Model, incoming: IncomingSeries) -> None:
    """The baseline must meet the answer keys that the runs made here will meet."""
    series, _ = related_series(store, model, incoming.panel_hash)
    if series and series.imported and graded_otherwise(store, series, incoming):
        regrade_series(store, series)


def _by_model(store: Store, intake: Intake, chosen: str | None) -> dict[str, list[int]]:
    """The places of the runs to import, by the name that each model has or gets here."""
    places: dict[str | None, list[int]] = defaultdict(list)
    for place, run in enumerate(intake.runs):
        places[run.model].append(place)
    if len({(run.model, run.series.key) for run in intake.runs}) > MAX_SERIES:
        raise InputError(
            f"{intake.runs[0].file}: it has over {MAX_SERIES:,} models or series. Split it."
        )
    if chosen is not None:
        if not _is_name(chosen):
            raise InputError(f"--model {_BAD_NAME}")
        return {chosen: _chosen(intake, places, chosen)}
    known = [*model_names(store), *store.home.config().models]
    models: dict[str, list[int]] = defaultdict(list)
    for own in places.values():
        models[_local_name(store, intake.runs[own[0]], known)] += own
    return models


def _is_name(name: str) -> bool:
    return bool(name.strip()) and name.isprintable() and len(name) <= 200


def _chosen(intake: Intake, places: dict[str | None, list[int]], chosen: str) -> list[int]:
    named = [name for name in places if name]
    same = [name for name in named if folded(name) == folded(chosen)]
    if len(named) > 1 and not same:
        raise InputError(
            f"{intake.runs[0].file}: it holds {len(named)} models, and none is {quoted(chosen)}:"
            f" {', '.join(map(quoted, named[:8]))}.\nName one of them, or leave out --model."
        )
    return [place for name in (*(same or named), None) for place in places.get(name, ())]


def _local_name(store: Store, run: IncomingRun, known: list[str]) -> str:
    if not run.model:
        raise run.mistake("it names no model.\nAdd a `model` column, or pass --model NAME.")
    if run.model in known:
        return run.model
    if not _is_name(run.model):
        raise run.mistake(f"the model's name {_BAD_NAME} Correct it, or pass --model NAME.")
    # An export takes a home path out of a model's name.
    made_by = model_that_made(store, run.uid) if run.uid else None
    return made_by or next((name for name in known if folded(name) == folded(run.model)), run.model)


def _check_runs(
    intake: Intake, places: list[int], sizes: dict[int, Size], time: datetime | None
) -> None:
    runs = [intake.runs[place] for place in places]
    for run, place in zip(runs, places, strict=True):
        run.started_at = run.started_at or time
        if run.started_at is None:
            raise run.mistake("it has no time.\nAdd a `time` column, or pass --time DATE.")
        run.check_time()
        if sizes[place].samples > MAX_RUN_SAMPLES:
            raise run.mistake(f"a run may hold {MAX_RUN_SAMPLES:,} samples. Split this one.")
    seen: dict[str, IncomingRun] = {}
    for run in runs:
        if (other := seen.setdefault(uid_of(run), run)) is not run:
            raise run.mistake(
                f"this run is also at {f'row {other.row}' if other.row else other.file},"
                " under another model or series.\nMake the two agree, or remove one."
            )
    unnamed = [
        place for place, run in zip(places, runs, strict=True) if not run.uid and not run.label
    ]
    if len(unnamed) > _FEW_RUNS and sum(sizes[place].samples for place in unnamed) < 2 * len(
        unnamed
    ):
        raise intake.runs[unnamed[1]].mistake(
            "nearly every row has a time of its own, too far from the others to group them.\n"
            "Add a `run` column, or give the rows of a run one time."
        )


def _merge(
    store: Store,
    staged: Staging,
    intake: Intake,
    models: dict[str, list[int]],
    sizes: dict[int, Size],
    progress: Progress | None,
) -> list[Added]:
    added = []
    done, total = 0, sum(sizes[place].samples for places in models.values() for place in places)
    for name in sorted(models):
        places = sorted(models[name], key=lambda place: _order(intake.runs[place]))
        merge = Merge(store, staged, intake, name)
        merge.match([intake.runs[place] for place in places])
        for place in places:
            merge.add(place, sizes[place])
            done += sizes[place].samples
            if progress:
                progress(done, total, f"samples stored and judged: {name}")
        merge.finish()
        added.append(merge.added)
    return added


def _order(run: IncomingRun) -> tuple[str, int, str]:
    """By time; at one time, run 2 before run 10."""
    return started(run), len(run.label), run.label


def _differences(added: Added) -> str | None:
    if not added.differing:
        return None
    return (
        f"{added.model}: {counted(added.differing, 'sample')} already stored with another outcome,"
        " and left so. If these are other runs, give them their own `time` or `run`; if they were"
        " graded anew, import them under another --model."
    )
