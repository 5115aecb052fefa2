"""Reads what lm-evaluation-harness writes with --log_samples."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nerfconsole.errors import InputError
from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake, ReadOptions, Samples
from nerfconsole.exchange.sample_cells import text
from nerfconsole.panels.freeze import content_hash
from nerfconsole.providers.wire import table
from nerfconsole.tables.objects import json_document, json_lines
from nerfconsole.tables.source import Source, quoted
from nerfconsole.tables.times import parse_time

_STAMP = r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?"
_SAMPLES_NAME = re.compile(rf"samples_(?P<task>.+)_(?P<stamp>{_STAMP})\.jsonl", re.IGNORECASE)
_RESULTS_NAME = re.compile(rf"results_(?P<stamp>{_STAMP})\.json", re.IGNORECASE)
_QUESTION_KEYS = ("question", "Question", "problem", "query", "prompt", "input", "ctx", "text")
_NOT_METRICS = ("doc_id", "target")


class _Score(NamedTuple):
    metric: str
    filter: str

    def __str__(self) -> str:
        return f"{self.metric},{self.filter}"


def is_samples_file(path: Path) -> bool:
    return _SAMPLES_NAME.fullmatch(path.name) is not None


def samples_beside(path: Path) -> list[Path] | None:
    """The samples files of a results file, or None if it is not one."""
    if not (name := _RESULTS_NAME.fullmatch(path.name)):
        return None
    if not (files := sorted(path.parent.glob(f"samples_*_{name['stamp']}.jsonl"))):
        raise InputError(
            f"{path}: it holds only totals, and no samples file is beside it.\n"
            "Run lm-eval again with --log_samples."
        )
    return files


def read_lm_eval(paths: Sequence[Path], options: ReadOptions, intake: Intake) -> Samples:
    """Reads samples files as runs. A timestamp ties one run's files together."""
    runs: dict[Path, dict[str, Source]] = defaultdict(dict)
    for path in paths:
        if name := _SAMPLES_NAME.fullmatch(path.name):
            runs[path.with_name(f"results_{name['stamp']}.json")][name["task"]] = Source.of(path)
    for results, tasks in runs.items():
        yield from _read_run(results, tasks, options, intake)


def _read_run(
    results_path: Path, tasks: dict[str, Source], options: ReadOptions, intake: Intake
) -> Samples:
    results = table(json_document(Source.of(results_path))) if results_path.exists() else {}
    scores = _choose_scores(tasks, results, options, intake)
    run = intake.add_run(_run(results_path, results, tasks, scores))
    for task, (score, _) in scores.items():
        for number, row in _rows(tasks[task], _filters(results, task)):
            if str(row["filter"]) == score.filter:
                yield run, number, _sample(task, score, row, run.series, intake)


def _run(
    path: Path,
    results: dict[str, Any],
    tasks: dict[str, Source],
    scores: dict[str, tuple[_Score, bool]],
) -> IncomingRun:
    moment = path.stem.removeprefix("results_")
    try:
        started_at = parse_time(results.get("date") or moment[:11] + moment[11:].replace("-", ":"))
    except ValueError:
        raise InputError(f"{path}: the run's date cannot be read. Restore the file.") from None
    model = str(results.get("model_name") or "") or None
    chosen = sorted({str(score) for score, default in scores.values() if not default})
    # Never model_args, which may hold a key.
    settings = {
        "source": "lm-eval",
        "model_id": model,
        "tasks": sorted(table(results.get("configs")) or tasks),
        "scores": chosen,
        "shots": results.get("n-shot"),
        "generation": table(results.get("config")).get("gen_kwargs"),
        "system": results.get("system_instruction_sha"),
        "chat_template": results.get("chat_template_sha"),
    }
    settings = {name: value for name, value in settings.items() if value}
    return IncomingRun(
        model=model,
        series=IncomingSeries(key=content_hash(settings), settings=settings),
        file=str(path) if results else next(iter(tasks.values())).name,
        uid="/".join(["lm-eval", moment, *chosen]),
        label=moment,
        tasks=frozenset(scores),
        started_at=started_at,
    )


def _filters(results: dict[str, Any], task: str) -> list[str]:
    listed = table(table(results.get("configs")).get(task)).get("filter_list")
    return [str(table(entry).get("name")) for entry in listed] if isinstance(listed, list) else []


def _rows(source: Source, filters: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Older releases name no filter, and write every document once for each, in their order."""
    seen: Counter[int | str] = Counter()
    for number, row, *_ in json_lines(source):
        if not isinstance(row, dict) or not isinstance(row.get("doc_id"), int | str):
            raise source.mistake("it has no doc_id, so lm-eval did not write it like this.", number)
        if "filter" not in row:
            if (turn := seen[row["doc_id"]]) >= max(len(filters), 1):
                raise source.mistake(
                    "its document is in the file twice, and no filter is named.\n"
                    "Put the run's results file beside it.",
                    number,
                )
            seen[row["doc_id"]] += 1
            row["filter"] = filters[turn] if filters[1:] else "none"
        yield number, row


def _choose_scores(
    tasks: dict[str, Source], results: dict[str, Any], options: ReadOptions, intake: Intake
) -> dict[str, tuple[_Score, bool]]:
    """Each task's score, and whether it is the default: the first that is always 0 or 1."""
    offered = {
        task: _binary_scores(source, _filters(results, task)) for task, source in tasks.items()
    }
    every = list(dict.fromkeys(score for scores in offered.values() for score in scores))
    first = next(iter(tasks.values()))
    if not every:
        raise first.mistake("no sample has a metric of 0 or 1, so none is right or wrong.")
    for option, wanted in (("metric", options.metric), ("filter", options.filter)):
        names = list(dict.fromkeys(getattr(score, option) for score in every))
        if wanted and wanted not in names:
            raise first.mistake(f"no {option} is named {quoted(wanted)}. Use {', '.join(names)}.")
    chosen = {}
    for task, scores in offered.items():
        if not scores:
            intake.notices[f"skipped {task}"] = f"Left out {task}: it has no metric of 0 or 1."
            continue
        best = min(scores, key=lambda s: (s.metric != options.metric, s.filter != options.filter))
        chosen[task] = best, best == scores[0]
    if not (options.metric or options.filter) and (
        several := [f"{task} by {chosen[task][0]}" for task in chosen if len(offered[task]) > 1]
    ):
        others = [str(score) for score in every if all(score != c for c, _ in chosen.values())]
        intake.notices["scores"] = (
            f"Scored {'; '.join(several[:4])}{'; …' if len(several) > 4 else ''}."
            f" --metric and --filter choose others: {'; '.join(others[:6])}."
        )
    return chosen


def _binary_scores(source: Source, filters: list[str]) -> list[_Score]:
    binary: dict[_Score, bool] = {}
    for number, row in _rows(source, filters):
        named = row.get("metrics")
        if not isinstance(named, list):  # older releases do not list them
            named = [
                k for k, v in row.items() if isinstance(v, int | float) and k not in _NOT_METRICS
            ]
        for metric in map(str, named):
            score = _Score(metric, str(row["filter"]))
            if metric not in row:
                raise source.mistake(f"its metric {quoted(metric)} has no value.", number)
            binary[score] = binary.get(score, True) and row[metric] in (0, 1, None)
    return [score for score, is_binary in binary.items() if is_binary]


def _sample(
    task: str, score: _Score, row: dict[str, Any], series: IncomingSeries, intake: Intake
) -> dict[str, Any]:
    item = f"{task}/{row['doc_id']}"
    # The document and not the prompt, which differs with each model's chat template.
    doc = table(row.get("doc"))
    question = next((doc[key] for key in _QUESTION_KEYS if isinstance(doc.get(key), str)), None)
    intake.add_item(series, item, task, question or text(doc or None), text(row.get("target")))
    value = row.get(score.metric)
    return {
        "item": item,
        "repeat": 0,
        "probe": task,
        "outcome": "error" if value is None else "correct" if value else "wrong",
        "answer": _generated(row.get("filtered_resps")),
        "text": _generated(row.get("resps"), depth=2),
    }


def _generated(responses: object, depth: int = 1) -> str | None:
    """The text, for a task that generates one. A multiple-choice task has logprobs here."""
    for _ in range(depth):
        responses = responses[0] if isinstance(responses, list) and responses else None
    return responses if isinstance(responses, str) else None
