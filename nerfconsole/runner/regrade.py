"""Grades stored replies again, after a grader or an answer key has changed."""

from collections.abc import Iterable, Mapping

from nerfconsole.graders.grading import GRADER_VERSION, grade
from nerfconsole.panels.library import corrected_items
from nerfconsole.records import GRADED, Ending, Grade, Item, Outcome, Sample, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import refresh_summary, run_ids, series_runs
from nerfconsole.store.samples import item_samples, run_samples, set_grades
from nerfconsole.store.series import set_grader_version
from nerfconsole.verdicts.judge import judge_series


def regrade_series(store: Store, series: Series) -> int:
    """Returns how many outcomes changed. If it is killed halfway, the next call finishes it."""
    panel = series_panel(store, series)
    if panel is None:
        return 0
    items = corrected_items(store, panel)
    changed = sum(
        _regrade(store, run, run_samples(store, run), items) for run in run_ids(store, series.id)
    )
    _restate(store, series.id)
    set_grader_version(store, series.id, GRADER_VERSION)
    return changed


def regrade_item(store: Store, series_id: int, item: Item) -> int:
    """Returns how many outcomes changed."""
    changed = sum(
        _regrade(store, run, item_samples(store, run, item.id), {item.id: item})
        for run in run_ids(store, series_id)
    )
    if changed:
        _restate(store, series_id)
    return changed


def _regrade(store: Store, run: int, samples: Iterable[Sample], items: Mapping[str, Item]) -> int:
    moved = []
    for sample in samples:
        if sample.item in items and _can_regrade(sample):
            new = grade(items[sample.item], sample.reply)
            if new != Grade(sample.outcome, sample.answer, sample.features):
                moved.append((sample, new))
    if moved:
        with store.transaction():
            set_grades(store, run, moved)
            refresh_summary(store, run)
    return sum(new.outcome != sample.outcome for sample, new in moved)


def _can_regrade(sample: Sample) -> bool:
    if not (sample.reply.text or sample.reply.tool_calls or sample.reply.turns):
        return False
    if sample.outcome is Outcome.TRUNCATED:
        # An imported sample may say that it was cut short without its reply saying so.
        return sample.reply.ending is Ending.TRUNCATED
    return sample.outcome in GRADED or sample.outcome is Outcome.REFUSED


def _restate(store: Store, series_id: int) -> None:
    if series_runs(store, series_id, last=1):
        judge_series(store, series_id, restate=True)
