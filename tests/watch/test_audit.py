import pytest

from tests.runner.running import number_in, watch


@pytest.fixture
def watched(store, server, ask):
    """Five runs of a model that always answers 99 to one of its ten items."""
    server.respond = lambda request: f"ANSWER: {99 if (n := number_in(request)) == 3 else n}"
    watch(store, server, 10)
    ask("run", "--times", 5)


def test_an_item_that_keeps_one_other_answer_is_a_suspect(watched, ask):
    [suspect] = ask("audit", "--model", "m")["suspects"]
    assert (suspect["item"], suspect["answer"], suspect["times"]) == ("q3", "99", 5)


def test_results_come_with_and_without_flagged_items(watched, ask):
    found = ask("audit", "--model", "m", "--flag", "q3", "--reason", "unclear")
    assert (found["result"]["accuracy"], found["unflagged"]["accuracy"]) == (0.9, 1)
    assert ask("audit", "--model", "m", "--unflag", "q3")["unflagged"] is None


def test_a_corrected_key_regrades_the_series_and_keeps_the_replies(watched, ask, store, server):
    replies = store.rows("SELECT * FROM replies")
    ask("audit", "--model", "m", "--correct", "q3", "99")
    assert store.rows("SELECT * FROM replies") == replies and server.count == 50
    ask("run")
    assert [run["accuracy"] for run in ask("history")] == [1] * 6
    assert ask("status")[0]["runs"] == 6


def test_a_mistake_changes_nothing(watched, nerf, ask):
    assert nerf("audit", "--model", "m", "--correct", "q3", "99", "--flag", "none").exit_code == 2
    assert nerf("audit", "--model", "m", "--correct", "q3", "no number").exit_code == 2
    assert ask("status")[0]["accuracy"] == 0.9


def test_a_newer_grader_regrades_before_the_next_run(watched, ask, store):
    store.write("UPDATE samples SET outcome = 'unparsed'")
    store.write("UPDATE series SET grader_version = 0")
    ask("run")
    assert [run["outcomes"]["correct"] for run in ask("history")] == [9] * 6


def test_an_item_that_is_graded_by_rules_takes_no_key(demo, nerf, monkeypatch):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    result = nerf("audit", "--model", "sim-new", "--correct", "constraint-L1-s101-1", "7")
    assert result.exit_code == 2 and "graded by rules" in result.stderr
