"""Each probe tells right from wrong, grows with its level, and never changes its items."""

import json
import random
from statistics import fmean

import pytest

from nerfconsole.diagnosis.scores import score
from nerfconsole.graders.grading import check_item, grade
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import BUILT_IN_FOLDER, load_panel
from nerfconsole.probes.registry import DIAGNOSED, PROBES, make_items
from nerfconsole.records import Outcome, Reply, Sample
from tests.probes import recipe
from tests.probes.solvers import SOLVERS, solve

LEVELS = (1, 2, 3, 5, 8, 12)
HASHES = {
    "math": "47582bfbe23dc83d",
    "json": "32b2d3f446496043",
    "code": "be6e7cedb1fccc36",
    "logic": "675a6fc3b002bd84",
    "cot": "a09d36acf7e3e48c",
    "fact": "39bde881ed639069",
    "context": "5addf76b9293fd5a",
    "constraint": "c052e1620e6302f7",
    "multilingual": "192e9126a3e5986b",
    "consistency": "1b0c7ba5ca0b47a3",
    "calibration": "0eaa9e7b8de10668",
    "repetition": "cf750b1066c1717c",
    "routing": "d788bd884daaa5e8",
    "tools": "0a5288c793addbcf",
    "refusal": "e3159d77b75cbe9d",
    "style": "af60fa422c2b9fa6",
    "timing": "041e49021f53f776",
    "fingerprint": "56074dbff0f494b3",
    "zeroprint": "74c1cb03271c3bb3",
}


def items_of(probe):
    return [item for level in LEVELS for item in make_items(probe, 7, level, 16)]


def samples(items, respond):
    replies = [(item, respond(item)) for item in items]
    grades = [(item, reply, grade(item, reply)) for item, reply in replies]
    return [
        (
            item,
            Sample(
                item=item.id,
                probe=item.probe,
                outcome=given.outcome,
                answer=given.answer,
                features=given.features,
                reply=reply,
            ),
        )
        for item, reply, given in grades
    ]


def scored(probe, respond):
    return score(PROBES[probe], samples(items_of(probe), respond)).score


def test_every_probe_with_a_right_answer_has_a_solver():
    assert len(DIAGNOSED) == 19
    assert set(SOLVERS) == {name for name in DIAGNOSED if not PROBES[name].likeness}


@pytest.mark.slow
@pytest.mark.parametrize("probe", SOLVERS)
def test_an_independent_solver_scores_100(probe):
    assert scored(probe, solve) == 100


@pytest.mark.slow
@pytest.mark.parametrize("probe", SOLVERS)
def test_wrong_empty_constant_and_echoed_answers_score_near_0(probe):
    def another_question_s_answer(item):
        return solve(make_items(probe, random.Random(item.id).randrange(8, 999), item.level, 1)[0])

    constant = solve(items_of(probe)[20])
    assert scored(probe, another_question_s_answer) <= 5
    assert scored(probe, lambda _: Reply(text="")) == 0
    assert scored(probe, lambda _: constant) <= 9
    assert scored(probe, lambda item: Reply(text=item.question)) == 0
    assert scored(probe, lambda item: Reply(text=item.question[:-1].upper())) <= 9


@pytest.mark.parametrize("probe", SOLVERS)
def test_work_grows_with_the_level(probe):
    def work(level):
        items = make_items(probe, 7, level, 16)
        return fmean(len(item.question) + len(item.solution or item.target) for item in items)

    assert work(1) < work(5) < work(10) < work(20)


@pytest.mark.parametrize("probe", DIAGNOSED)
def test_a_seed_gives_the_same_items_on_every_python(probe):
    assert freeze(probe, items_of(probe)).hash == HASHES[probe]


def _picks(seed, favourite):
    luck = random.Random(seed)
    return lambda item: Reply(
        text=item.choices[favourite] if luck.random() < 0.8 else luck.choice(item.choices)
    )


def _prose(seed, sentences):
    luck = random.Random(seed)
    return lambda _: Reply(text="It is good to try this. " * (sentences + luck.randrange(3)))


def _timed(seed, milliseconds):
    luck = random.Random(seed)
    return lambda _: Reply(text="1, 2", latency_ms=milliseconds * luck.uniform(0.9, 1.1))


def _ranked(seed, logprob):
    return lambda _: Reply(text="a", input_tokens=9, logprobs={"a": logprob + seed / 100})


@pytest.mark.parametrize(
    ("probe", "model", "usual", "other"),
    [
        ("zeroprint", _picks, 0, 1),
        ("style", _prose, 10, 30),
        ("timing", _timed, 500, 1500),
        ("fingerprint", _ranked, -0.5, -1.0),
    ],
)
def test_likeness_tells_a_model_from_another(probe, model, usual, other):
    items = make_items(probe, 0, 1, PROBES[probe].samples)
    baseline = samples(items, model(1, usual))
    first = score(PROBES[probe], baseline)
    assert (first.score, "no baseline" in first.reason) == (None, True)
    assert score(PROBES[probe], samples(items, model(2, usual)), baseline=baseline).score >= 85
    assert score(PROBES[probe], samples(items, model(2, other)), baseline=baseline).score <= 50


@pytest.mark.parametrize(
    ("name", "size", "frozen"),
    [
        ("standard", 80, "8b2bf019f76f7e34"),
        ("quick", 25, "abf61a50b1546760"),
        ("canary", 30, "9d85d87f0d7ad5f8"),
    ],
)
def test_a_built_in_panel_never_changes(store, name, size, frozen):
    panel = load_panel(store, name)
    assert (len(panel.items), panel.hash, freeze(name, panel.items).hash) == (size, frozen, frozen)
    for item in panel.items:
        check_item(item)
        if item.probe in SOLVERS and (item.probe != "logic" or item.level < 14):
            assert grade(item, solve(item)).outcome is Outcome.CORRECT, item.id


def test_the_recipe_makes_the_built_in_panels():
    for panel in recipe.panels():
        stored = (BUILT_IN_FOLDER / f"{panel.name}.json").read_bytes()
        assert json.loads(stored) == json.loads(recipe.as_file(panel))


def test_confidence_counts():
    def sure(percent, respond):
        return lambda item: Reply(text=respond(item).text.replace("100%", f"{percent}%"))

    assert scored("calibration", sure(50, solve)) == 75
