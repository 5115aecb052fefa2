"""Logs that lm-eval 0.4.13 and Inspect 0.3.298 wrote for a seeded mock model."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest
from pytest import approx

LOGS = Path(__file__).parent / "harness"
EXPECTED = json.loads((LOGS / "expected.json").read_text())
# Third-party data, so it is read where it lies. docs/comparing.md says what the file holds.
DRIFT = Path(
    os.environ.get("NERFCONSOLE_TEST_LLMDRIFT")
    or Path(__file__).parents[3] / "shared/data/llmdrift/prime-gpt4.csv"
)


def one(pattern):
    [path] = LOGS.glob(pattern)
    return path


def figures(result):
    return [result[key] for key in ("n", "accuracy_a", "accuracy_b", "worse", "better", "p")]


def wanted(row):
    return approx([row[key] for key in ("n", "accuracy_before", "accuracy_after", "b", "c", "p")])


@pytest.mark.parametrize("row", EXPECTED["lm-eval"], ids=lambda row: row["task"])
def test_lm_eval_matches_the_reference(row, ask):
    sides = [one(f"lm-eval/{side}/*/samples_{row['task']}_2*") for side in ("before", "after")]
    result = ask("compare", *sides, "--metric", row["metric"], "--filter", row["filter"])
    assert figures(result) == wanted(row)


def test_lm_eval_folders_compare_task_by_task(ask):
    result = ask("compare", LOGS / "lm-eval/before", LOGS / "lm-eval/after")
    assert (result["n"], result["worse"], result["better"]) == (140, 46, 17)
    assert (len(result["probes"]), result["verdict"]) == (3, "degraded")


@pytest.mark.parametrize("suffix", ["eval", "json"])
@pytest.mark.parametrize("row", EXPECTED["inspect"]["epochs"], ids=lambda row: str(row["epoch"]))
def test_inspect_matches_the_reference_where_the_definitions_agree(row, suffix, ask):
    sides = [one(f"inspect/{side}/*.{suffix}") for side in ("before", "after")]
    result = ask("compare", *sides, "--epoch", row["epoch"], "--excluded-as-wrong")
    assert figures(result) == wanted(row["errors_as_wrong"])

    ours = ask("compare", *sides, "--epoch", row["epoch"])
    assert ours["n"] < row["errors_dropped"]["n"]
    for letter, side in (("a", "before"), ("b", "after")):
        counts, outcomes = row["counts"][side], ours[letter]["outcomes"]
        assert [outcomes[key] for key in ("correct", "error", "refused", "truncated")] == [
            counts[key] for key in ("correct", "errored", "refused", "truncated")
        ]


def test_the_runs_in_an_inspect_folder_are_not_pooled(ask):
    ask("import", LOGS / "inspect/before", "--model", "m")
    assert [sum(run["outcomes"].values()) for run in ask("history")] == [80, 80]
    assert ask("import", LOGS / "inspect/before", "--model", "m")[0]["samples"] == 0


def test_a_killed_inspect_run_is_kept_but_not_used(ask):
    ask("import", LOGS / "inspect/killed")
    [run] = ask("history")
    assert (run["outcomes"]["correct"], run["outcomes"]["error"]) == (10, 1)
    assert run["verdict"] == "unreliable"


@pytest.mark.parametrize("pattern", ["inspect/after/*.eval", "inspect/after/*.json"])
def test_one_broken_log_stops_the_whole_import(pattern, tmp_path, nerf, ask):
    folder = shutil.copytree(LOGS / "inspect/before", tmp_path / "logs")
    broken = folder / f"broken{one(pattern).suffix}"
    broken.write_bytes(one(pattern).read_bytes()[:50_000])
    result = nerf("import", folder)
    assert result.exit_code == 2 and broken.name in result.stderr
    assert ask("status") == []


def test_sides_with_no_item_in_common(nerf):
    result = nerf("compare", LOGS / "lm-eval/before", LOGS / "inspect/after")
    assert result.exit_code == 2 and "no item in common" in result.stderr


@pytest.mark.skipif(not DRIFT.exists(), reason="set NERFCONSOLE_TEST_LLMDRIFT to the GPT-4 replies")
def test_gpt4_s_published_drop_is_found_by_our_graders(ask):
    with DRIFT.open(encoding="utf-8", newline="") as stream:
        assert {"correct", "outcome"}.isdisjoint(next(csv.reader(stream)))
    result = ask("compare", f"{DRIFT}#gpt-4-0314", f"{DRIFT}#gpt-4-0613")
    assert [result["accuracy_a"], result["accuracy_b"]] == approx([0.840, 0.511], abs=0.01)
    assert (result["n"], result["verdict"]) == (1000, "degraded")


@pytest.mark.parametrize(("options", "accuracy"), [([], 0.4), (["--filter=flexible-extract"], 0.8)])
def test_lm_eval_s_unnamed_filters_are_told_apart_by_their_order(options, accuracy, ask):
    assert ask("import", LOGS / "lm-eval-unnamed", *options)[0]["samples"] == 10
    assert ask("history")[0]["accuracy"] == accuracy
