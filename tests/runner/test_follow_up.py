"""Follow-ups and open-ended items, from the command to the stored verdict."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from nerfconsole.panels.freeze import freeze
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import run_samples
from nerfconsole.store.series import set_adaptations
from nerfconsole.store.upgrades import old_form
from nerfconsole.watch.pulse import MOST_ROUNDS
from tests.runner.running import number_in, panel_of, right, run, watch
from tests.servers import Answer

SIZE, FALLEN = 24, 12


@pytest.fixture
def fallen(store, server):
    """Eight good days, and from today the first items are wrong."""

    def prepare(**settings):
        model = watch(store, server, SIZE, concurrency=1, temperature=0.5, **settings)
        for days_ago in range(8, 0, -1):
            began = datetime.now(UTC) - timedelta(days=days_ago)
            run(store, model, panel_of(SIZE), clock=lambda began=began: began)
        server.respond = lambda r: Answer("ANSWER: -1") if number_in(r) < FALLEN else right(r)
        server.requests.clear()

    return prepare


@pytest.mark.slow
def test_a_doubt_is_followed_up_in_the_same_series(store, server, nerf, fallen):
    fallen(follow_up=True)
    assert "a follow-up may add requests" in nerf("run", "--dry-run").stderr
    result = nerf("run", "--output=json")
    doubted, *rounds = model_runs(store, "m")[8:]
    assert 1 <= len(rounds) <= MOST_ROUNDS
    assert {(again.series, again.label) for again in rounds} == {(doubted.series, "reserve")}
    first, later = server.requests[:SIZE], server.requests[SIZE:]
    assert set(range(FALLEN)) <= {number_in(request) for request in later}
    assert all(request.body in [earlier.body for earlier in first] for request in later)
    assert f"a follow-up made {len(later)} requests" in result.stderr
    printed = json.loads(result.stdout)
    assert [run["asked"] for run in printed] == ["panel"] + ["reserve"] * len(rounds)
    assert printed[-1]["sentence"] == rounds[-1].verdict.sentence


def test_it_is_off_by_default(server, nerf, fallen):
    fallen()
    assert (nerf("run").exit_code, len(server.requests)) == (0, SIZE)


@pytest.mark.slow
def test_it_shares_the_run_s_cap(store, server, nerf, fallen):
    fallen(follow_up=True)
    with store.home.config_file.open("a") as config:
        config.write(f"\n[caps]\nrun_tokens = {22 * (SIZE + 5)}\n")
    result = nerf("run")
    assert (result.exit_code, len(server.requests)) == (0, SIZE)
    assert "did not fit in the run's cap" in result.stderr


def test_items_with_no_right_answer_stay_out_of_a_new_series_accuracy(store, server):
    graded, free = panel_of(2).items
    panel = freeze("mixed", [graded, replace(free, grader="any")])
    server.respond = lambda _: "ANSWER: -1"
    ended = run(store, server.model(), panel)
    assert [sample.open_ended for sample in run_samples(store, ended.id)] == [None, 1]
    assert ended.summary.accuracy == 0
    set_adaptations(store, ended.series, old_form({}, None))
    assert run(store, server.model(), panel).summary.accuracy == 0.5
