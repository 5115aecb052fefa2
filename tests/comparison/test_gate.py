"""`compare --check` passes only what it has decided."""

import json

import numpy as np
import pytest

from nerfconsole.comparison.comparison import compare
from nerfconsole.store.panels import name_panel
from tests.comparison.sides import simulated_pair
from tests.runner.running import number_in, panel_of, right


def scores(path, wrong):
    path.write_text("item,correct\n" + "".join(f"q{n},{int(n >= wrong)}\n" for n in range(12)))
    return path


@pytest.mark.parametrize(
    ("wrong", "flags", "verdict", "status"),
    [
        (0, (), "stable", 0),
        (1, (), "stable", 0),
        (1, ("--max-drop", 5), "watch", 1),
        (4, (), "watch", 1),
        (4, ("--max-drop", 50), "watch", 1),  # its interval leaves out zero
        (6, (), "degraded", 3),
    ],
)
def test_a_drop_that_is_not_decided_does_not_pass(wrong, flags, verdict, status, nerf, tmp_path):
    sides = scores(tmp_path / "a.csv", 0), scores(tmp_path / "b.csv", wrong)
    result = nerf("compare", *sides, "--check", "--output", "json", *flags)
    assert (json.loads(result.stdout)["verdict"], result.exit_code) == (verdict, status)


def test_stable_never_stands_beside_an_interval_that_leaves_out_zero(ask, tmp_path):
    result = ask("compare", scores(tmp_path / "a.csv", 4), scores(tmp_path / "b.csv", 0))
    assert result["verdict"] == "stable" and result["low"] <= 0


@pytest.fixture
def live(store, server, nerf):
    name_panel(store, panel_of(12))
    sides = ("llamacpp/a", "llamacpp/b", "--base-url", server.url, "--panel", "sums12")
    return lambda: nerf("compare", *sides, "--check")


def test_live_sides_are_asked_again_until_a_drop_is_certain(server, live):
    server.respond = lambda r: "ANSWER: -1" if r.model == "b" and number_in(r) < 4 else right(r)
    result = live()
    assert result.exit_code == 3 and "each asked several times" in result.stdout
    assert server.count == 2 * 24


@pytest.mark.slow
def test_live_sides_are_asked_again_until_bad_luck_is_over(server, live):
    server.respond = lambda r: "ANSWER: -1" if 12 <= r.number < 15 else right(r)
    assert live().exit_code == 0 and 24 < server.count <= 8 * 24


def test_asking_again_stays_within_one_run_s_caps(server, live, home):
    home.config_file.write_text("[caps]\nrun_tokens = 400\n")
    server.respond = lambda r: "ANSWER: -1" if r.model == "b" and number_in(r) < 4 else right(r)
    assert live().exit_code == 1 and server.count < 2 * 24


@pytest.mark.slow
def test_one_noisy_day_a_side_is_seldom_called_changed():
    random = np.random.default_rng(3)
    results = [compare(*simulated_pair(random, 1, day_sd=0.04)) for _ in range(100)]
    assert sum(result.verdict == "changed" for result in results) <= 5
