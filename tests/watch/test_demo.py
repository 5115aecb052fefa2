from datetime import UTC, datetime, timedelta

import pytest

from nerfconsole.config import Home
from nerfconsole.diagnosis.probe_runs import probe_panel
from nerfconsole.graders.grading import grade
from nerfconsole.panels.library import built_in_panel
from nerfconsole.probes.registry import PROBES
from nerfconsole.providers.simulated import Simulator
from nerfconsole.records import Model, Outcome
from nerfconsole.simulated_tools import Conversation
from nerfconsole.store.connection import Store
from nerfconsole.watch.demo import prepare_demo
from nerfconsole.watch.status import model_statuses
from tests.providers.asking import request

NOW = datetime(2026, 3, 9, 12, tzinfo=UTC)


@pytest.mark.slow
def test_the_demo_shows_four_states_in_a_store_of_its_own(home):
    demo = prepare_demo(home, NOW)
    with Store(demo) as store:
        found = model_statuses(store, demo.config(), now=NOW)
    assert {one.name: one.verdict.state for one in found} == {
        "sim-nerfed": "degraded",
        "sim-terse": "changed",
        "sim-patchy": "changed",
        "sim-capped": "stable",
        "sim-steady": "stable",
        "sim-new": "baseline",
    }
    assert not any(one.stale or one.verdict.provisional for one in found)
    assert [(one.name, f.kind) for one in found for f in one.verdict.findings] == [
        ("sim-capped", "pile_up")
    ]
    assert not home.store_file.exists()


@pytest.mark.slow
def test_an_old_demo_is_discarded_unless_it_may_hold_real_samples(home):
    folders = home.folder("demo")
    simulated, real = Home(folders / "simulated"), Home(folders / "real")
    simulated.save_model(Model(name="a", provider="simulated", model_id="steady"))
    real.save_model(Model(name="a", provider="llamacpp", model_id="m"))
    today = prepare_demo(home, NOW)
    assert set(folders.iterdir()) == {today.path, real.path}
    written = today.store_file.stat().st_mtime_ns
    assert prepare_demo(home, NOW + timedelta(hours=1)).store_file.stat().st_mtime_ns == written


@pytest.mark.parametrize("probe", [*PROBES, "standard"])
async def test_the_simulator_answers_every_probe_in_a_form_that_is_graded(probe):
    panel = built_in_panel(probe) if probe == "standard" else probe_panel(probe)
    outcomes = set()
    for seed in "abcdef":
        model = Model(name="a", provider="simulated", model_id="small")
        simulator = Simulator(model, seed)
        for item in panel.items:
            conversation = Conversation(item)
            while not conversation.is_over:
                conversation.add(await simulator.ask(request(model, conversation.so_far)))
            outcomes.add(grade(item, conversation.whole()).outcome)
    has_answers = any(item.target for item in panel.items)
    assert outcomes == ({Outcome.CORRECT, Outcome.WRONG} if has_answers else {Outcome.CORRECT})
