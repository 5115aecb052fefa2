"""Each row's outcome: as the file states it, or else from our graders."""

from typing import Any

from msgspec.structs import replace

from nerfconsole.exchange import sample_columns as sample_columns
from nerfconsole.exchange.incoming import plain_item
from nerfconsole.exchange.sample_columns import ColumnParsers
from nerfconsole.graders.grading import USER_GRADERS, check_item, grade
from nerfconsole.records import Ending, Grade, Outcome, Reply
from nerfconsole.tables.damage import BOOLEANS, check_undamaged
from nerfconsole.tables.source import Batch, Source

_RIGHT = "1 1.0 1,0 1.00 true t yes y correct right pass passed ja oui sí si ✓"
_WRONG = "0 0.0 0,0 0.00 false f no n wrong incorrect fail failed nein non ✗"
_CORRECT = sample_columns.keyword(
    dict.fromkeys(_RIGHT.split(), "correct")
    | dict.fromkeys(_WRONG.split(), "wrong")
    | {word.casefold(): "correct" if true else "wrong" for word, true in BOOLEANS.items()},
    "1, 0, true or false",
)
_OUTCOME = sample_columns.keyword(
    {str(outcome): str(outcome) for outcome in Outcome} | {"incorrect": "wrong"},
    f"one of {', '.join(Outcome)}",
)
_GRADER = sample_columns.keyword(
    {name: name for name in USER_GRADERS}, f"one of {', '.join(USER_GRADERS)}"
)
_ENDINGS = {
    "truncated": Ending.TRUNCATED,
    "refused": Ending.REFUSED,
    "other_model": Ending.OTHER_MODEL,
    "error": Ending.FAILED,
}
_STOP_REASONS = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), Ending.TRUNCATED),
    **dict.fromkeys(("content_filter", "refusal"), Ending.REFUSED),
}


def outcomes(source: Source, batch: Batch, parsers: ColumnParsers, columns: dict[str, Any]) -> None:
    """Adds `outcome` to the columns read so far, with `ending` and `answer` where they follow."""
    stated = _stated(source, batch, parsers)
    if None in stated:
        graders = parsers.read(batch, "grader", _GRADER)
        answers = columns.setdefault("answer", [None] * len(stated))
        for place in [place for place, outcome in enumerate(stated) if outcome is None]:
            row = {name: column[place] for name, column in columns.items()}
            try:
                graded = _graded(row, graders[place], has_reply="reply" in batch.columns)
            except ValueError as error:
                raise source.mistake(str(error), batch.rows[place]) from None
            stated[place], answers[place] = str(graded.outcome), graded.answer
    columns["outcome"] = stated
    if "ending" not in columns and not _ENDINGS.keys().isdisjoint(stated):
        columns["ending"] = [str(_ENDINGS.get(outcome or "", Ending.ANSWER)) for outcome in stated]


def ending_of(stop_reason: str | None) -> Ending:
    return _STOP_REASONS.get((stop_reason or "").lower(), Ending.ANSWER)


def _stated(source: Source, batch: Batch, parsers: ColumnParsers) -> list[str | None]:
    if "outcome" not in batch.columns:
        return parsers.read(batch, "correct", _CORRECT)
    stated = parsers.read(batch, "outcome", _OUTCOME)
    if "correct" not in batch.columns:
        return stated
    both = list(zip(stated, parsers.read(batch, "correct", _CORRECT), strict=True))
    for clash in (("correct", "wrong"), ("wrong", "correct")):
        if clash in both:
            row = batch.rows[both.index(clash)]
            raise source.mistake("`outcome` and `correct` disagree. Correct one of them.", row)
    return [outcome or correct for outcome, correct in both]


def _graded(row: dict[str, Any], grader: str | None, *, has_reply: bool) -> Grade:
    if row.get("error"):
        return Grade(Outcome.ERROR)
    if not (has_reply and row.get("target")):
        raise ValueError(
            "it has no outcome, and no reply and target to grade.\n"
            "Fill in `correct` or `outcome` (`error` for a failed request), or remove the row."
        )
    item = plain_item(row["item"], row["probe"], row.get("question") or "", row["target"])
    item = replace(item, grader=grader or item.grader)
    if not grader:
        check_undamaged(item.target, "the target")
    try:
        check_item(item)
    except ValueError as error:
        raise ValueError(f"{error}. Correct the target or the grader.") from None
    ending = Ending(row["ending"]) if row.get("ending") else ending_of(row.get("stop_reason"))
    return grade(item, Reply(text=row.get("reply") or "", ending=ending))
