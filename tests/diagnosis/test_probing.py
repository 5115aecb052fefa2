import pytest

from nerfconsole.diagnosis.probe_runs import probe_panel
from nerfconsole.probes.registry import DIAGNOSED
from tests.servers import Answer


@pytest.mark.slow
def test_a_model_that_is_always_wrong_passes_no_probe(server, ask):
    server.respond = lambda _: "I like trains."
    card = ask("diagnose", "--model", "openai-compatible/m", "--base-url", server.url)
    assert [each["probe"] for each in card["probes"]] == list(DIAGNOSED) and len(DIAGNOSED) == 19
    scores = {each["probe"]: each["score"] for each in card["probes"]}
    assert all(each["reason"] for each in card["probes"] if each["score"] is None)
    assert {probe for probe, score in scores.items() if score} == set()


def test_a_later_call_shows_the_change_and_stays_out_of_the_series(store, server, ask):
    store.home.save_model(server.model())
    options = {item.question: item.choices for item in probe_panel("zeroprint").items}
    server.respond = lambda request: options[request.question][0]
    assert ask("probe", "zeroprint", "--model", "m")["score"] is None
    same = ask("probe", "zeroprint", "--model", "m")["score"]
    server.respond = lambda request: options[request.question][1]
    assert same > 90 > 20 > ask("probe", "zeroprint", "--model", "m")["score"]
    assert ask("history") == [] and ask("status")[0]["runs"] == 0


def test_iterations_and_errors(store, server, ask, nerf):
    store.home.save_model(server.model())
    server.respond = lambda _: "ANSWER: -1"
    found = ask("probe", "math", "--model", "m", "--iterations", 7)
    assert (found["probe"], found["score"], found["samples"], server.count) == ("math", 0, 7, 7)
    server.respond = lambda _: Answer("Bad request", status=400)
    assert nerf("probe", "math", "--model", "m").exit_code == 1
    assert "math" in nerf("probe", "maths", "--model", "m").stderr


def test_two_routes_compare_with_no_add(server, ask):
    server.respond = lambda request: Answer("no", output_tokens=90 if request.model == "a" else 30)
    sides = "openai-compatible/a", "openai-compatible/b"
    result = ask("compare", *sides, "--base-url", server.url, "--panel", "quick")
    assert result["verdict"] == "changed" and "difference between the two" in result["sentence"]
    assert ask("status") == []
