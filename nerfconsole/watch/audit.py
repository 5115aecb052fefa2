"""The answer-key audit: suggests suspects, flags items and corrects keys."""

from collections import Counter, defaultdict
from string import ascii_uppercase

import msgspec
from msgspec import Struct

from nerfconsole.errors import InputError, NerfError
from nerfconsole.graders.grading import check_item
from nerfconsole.panels.library import corrected_items, series_items
from nerfconsole.records import Item, Series, State, Verdict
from nerfconsole.runner.locks import is_running
from nerfconsole.runner.regrade import regrade_item
from nerfconsole.store import decisions
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.series import current_verdict, get_series, series_on_panel
from nerfconsole.store.tallies import accuracy, answer_counts, has_item
from nerfconsole.text import one_line, storable
from nerfconsole.verdicts.judge import judge_series

_LEAST_REPEATS = 3
_LEAST_SHARE = 0.6


class SuspectKey(Struct, frozen=True, kw_only=True):
    """An item to which the model keeps giving the same other answer."""

    item: str
    target: str | None
    answer: str
    times: int
    samples: int
    computed: bool  # code made its target, so the model is the likelier to be wrong


class Correction(Struct, frozen=True, kw_only=True):
    item: str
    old_target: str
    target: str
    changed: int  # outcomes, over every series on the panel
    models: tuple[str, ...]  # whose outcomes changed


class Result(Struct, frozen=True):
    verdict: State
    sentence: str
    accuracy: float | None  # over all the series' runs
    provisional: bool


class Audit(Struct, frozen=True, kw_only=True):
    model: str
    suspects: list[SuspectKey]
    flags: dict[str, str]  # the reason, by item
    corrections: dict[str, str]  # the new key, by item
    result: Result
    unflagged: Result | None


def audit(store: Store, series: Series) -> Audit:
    verdict = current_verdict(store, series.id) or judge_series(store, series.id)

    def result(judged: Verdict, *, flagged: bool) -> Result:
        right = accuracy(store, series.id, flagged=flagged)
        return Result(judged.state, judged.sentence, right, judged.provisional)

    return Audit(
        model=series.model,
        suspects=suspects(store, series),
        flags=decisions.flags(store, series.id),
        corrections=decisions.corrections(store, series.panel) if series.panel else {},
        result=result(verdict, flagged=True),
        unflagged=result(verdict.unflagged, flagged=False) if verdict.unflagged else None,
    )


def suspects(store: Store, series: Series) -> list[SuspectKey]:
    """The likeliest first. Flagged items are left out."""
    # A wrong answer that began with an incident is evidence about the model, not about the key.
    verdict = current_verdict(store, series.id)
    incident = verdict.incident if verdict else None
    before = incident.started_at if incident and not incident.ended else None
    answers: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for item, answer, times in answer_counts(store, series.id, before):
        answers[item][answer] = times
    items, flagged = series_items(store, series), decisions.flags(store, series.id)
    doubtful = [
        suspect
        for item, counts in answers.items()
        if item not in flagged and (suspect := _suspect(item, items.get(item), counts))
    ]
    return sorted(doubtful, key=lambda s: (s.computed, -s.times / s.samples, -s.times, s.item))


def _suspect(item_id: str, item: Item | None, counts: Counter[str | None]) -> SuspectKey | None:
    for answer, times in counts.items():
        if answer and times >= max(_LEAST_REPEATS, _LEAST_SHARE * counts.total()):
            return SuspectKey(
                item=item_id,
                target=item.target if item else None,
                answer=answer,
                times=times,
                samples=counts.total(),
                computed=item is not None and item.level is not None,
            )
    return None


def flag_item(store: Store, series: Series, item_id: str, reason: str = "") -> Verdict:
    """The verdict still counts the item; its `unflagged` twin does not."""
    if item_id not in series_items(store, series) and not has_item(store, series.id, item_id):
        raise _unknown_item(series, item_id)
    with store.transaction():
        decisions.set_flag(store, series.id, item_id, storable(reason))
        return judge_series(store, series.id)


def unflag_item(store: Store, series: Series, item_id: str) -> Verdict:
    if item_id not in decisions.flags(store, series.id):
        raise InputError(
            f"'{one_line(item_id)}' is not flagged.\n"
            f"`nerfconsole audit --model {series.model}` lists the flags."
        )
    with store.transaction():
        decisions.set_flag(store, series.id, item_id, None)
        return judge_series(store, series.id)


def correct_key(store: Store, series: Series, item_id: str, target: str) -> Correction:
    """Regrades the item in every series on the panel. Giving the first key again undoes it."""
    panel = series_panel(store, series)
    if panel is None:
        raise InputError(
            f"{series.model} was imported without its questions, so it has no key to correct.\n"
            "Flag the item instead."
        )
    frozen = next((item for item in panel.items if item.id == item_id), None)
    if frozen is None:
        raise _unknown_item(series, item_id)
    target = _usable_target(frozen, target)
    sharing = [get_series(store, other) for other in series_on_panel(store, panel.hash)]
    changed: Counter[str] = Counter()
    with store.transaction():
        _refuse_while_running(store, sharing)
        old_target = decisions.corrections(store, panel.hash).get(item_id, frozen.target)
        if target == frozen.target:
            decisions.set_correction(store, panel.hash, item_id, None)
        else:
            decisions.set_correction(store, panel.hash, item_id, target)
        item = corrected_items(store, panel)[item_id]
        for other in sharing:
            changed[other.model] += regrade_item(store, other.id, item)
    return Correction(
        item=item_id,
        old_target=old_target,
        target=target,
        changed=changed.total(),
        models=tuple(sorted(+changed)),
    )


def _usable_target(item: Item, typed: str) -> str:
    target = storable(typed).strip()
    if item.grader == "choice" and item.choices:
        target, letters = target.upper(), list(ascii_uppercase[: len(item.choices)])
        if target not in letters:
            raise InputError(f"Give the key of '{item.id}' as a letter from A to {letters[-1]}.")
    if item.grader in ("rules", "varied") and target != item.target:
        raise InputError(f"'{item.id}' is graded by rules, and has no key to correct. Flag it.")
    if not target:
        raise InputError(f"The new key of '{item.id}' is empty. Give the right answer.")
    try:
        check_item(msgspec.structs.replace(item, target=target, alternatives=(), solution=None))
    except ValueError as error:
        raise InputError(
            f"The {item.grader} grader cannot use that key: {str(error).rstrip('.')}.\n"
            "Give another, or flag the item."
        ) from None
    return target


def _refuse_while_running(store: Store, sharing: list[Series]) -> None:
    # A run in progress would go on grading with the old key.
    for model in sorted({series.model for series in sharing}):
        if is_running(store.home, model):
            raise NerfError(f"{model} is running now. Correct the key when its run has ended.")


def _unknown_item(series: Series, item_id: str) -> InputError:
    return InputError(
        f"{series.model} is asked no item named '{one_line(item_id)}'.\n"
        "`nerfconsole panel show` lists the ids."
    )
