import random

import pytest

from nerfconsole.errors import NerfError
from nerfconsole.providers.complaints import Fault, FaultKind
from nerfconsole.store.panels import panel_names
from tests.benchmarks.calibration import trial
from tests.calibration.skilled import Skilled, calibrated
from tests.runner.running import number_in, watch


@pytest.mark.slow
def test_the_panel_is_in_doubt_and_as_sensitive_as_it_says(store):
    in_doubt, stated, found, _ = trial(store, skill=6, seed=0, series=60)
    assert in_doubt >= 0.6 and stated == pytest.approx(found, rel=0.25)


def test_a_stopped_calibration_resumes_and_pays_for_nothing_twice(store, ask):
    class Failing(Skilled):
        async def ask(self, request):
            if self.asked == 60:
                raise Fault(FaultKind.FATAL, "Out of credit.")
            return await super().ask(request)

    with pytest.raises(NerfError, match="Out of credit"):
        calibrated(store, Failing(4), probes=["math"], size=10)
    assert panel_names(store) == {}
    result = calibrated(store, model := Skilled(4), probes=["math"], size=10)
    assert result.requests == 60 + model.asked
    assert store.home.config().model("m").panel == result.panel
    assert ask("history") == []


def test_a_pool_keeps_the_items_that_are_sometimes_right(store, server, ask):
    luck = random.Random(0)

    def respond(request):
        number = number_in(request)
        return f"ANSWER: {number if luck.random() < (0, 0.5, 1)[number % 3] else -1}"

    server.respond = respond
    watch(store, server, 45, concurrency=1)
    plan = ask("calibrate", "--model", "m", "--items", 10, "--dry-run")
    assert server.count == 0
    result = ask("calibrate", "--model", "m", "--items", 10)
    kept = [int(item["target"]) % 3 for item in ask("panel", "show", result["panel"])["questions"]]
    assert kept == [1] * 10 and server.count == result["requests"] <= plan["most_requests"]


def test_a_model_that_is_always_right_gets_no_panel(store, server, nerf):
    watch(store, server, 12)
    result = nerf("calibrate", "--model", "m")
    assert result.exit_code == 1 and "always got 12 right" in result.stderr


def test_the_run_cap_bounds_the_whole_calibration(store, server, nerf):
    watch(store, server, 45, concurrency=1, price_input=1000.0, price_output=1000.0)
    with store.home.config_file.open("a") as config:
        config.write("\n[caps]\nrun_usd = 1\n")
    result = nerf("calibrate", "--model", "m")
    assert result.exit_code == 1 and "cap" in result.stderr
    assert 0 < store.value("SELECT total(cost_usd) FROM samples") <= 1.1
