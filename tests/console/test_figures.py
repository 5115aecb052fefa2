"""The console, the report and the dashboard tell one story."""

import re

import pytest
from msgspec.structs import replace

from nerfconsole.exchange.export import export
from nerfconsole.panels.freeze import freeze
from nerfconsole.store.connection import Store
from tests.console.driving import console
from tests.reports.test_exports import Page
from tests.runner.running import fall, panel_of

# Items right out of 40, day by day: a baseline, an incident, and a recovery.
RIGHT = [32] * 12 + [12] * 6 + [32] * 14 + [33] * 6 + [31]


async def test_every_figure_agrees_after_an_incident_and_a_recovery(nerf, ask, home, tmp_path):
    rows = (
        f"m,{1767225600 + 86400 * day},q{item},{int((item * 7 + day * 3) % 40 < right)}"
        for day, right in enumerate(RIGHT)
        for item in range(40)
    )
    (tmp_path / "a.csv").write_text("\n".join(["model,time,item,correct", *rows]))
    ask("import", tmp_path / "a.csv")
    assert "degraded" in [run["verdict"] for run in ask("history")]
    [status] = ask("status")
    assert (status["verdict"], status["accuracy"]) == ("stable", 31 / 40)

    nerf("export", tmp_path / "r.md")
    report = (tmp_path / "r.md").read_text("utf-8")
    periods = re.findall(r"^\| (Baseline|Present) \| ((\d+ runs).*?) \| (.*?%)", report, re.M)
    assert [period[-1] for period in periods] == ["80.0%", "81.8%"]

    nerf("publish", tmp_path / "site")
    front = Page((tmp_path / "site/index.html").read_text("utf-8")).words
    assert "".join(accuracy + runs for _, _, runs, accuracy in periods) + "77.5%8 Feb 2026" in front
    states = [run["verdict"] for run in ask("history")]
    recovered = max(day for day, state in enumerate(states) if state == "degraded") + 1
    assert re.search(rf"stable\s*stale\s*{recovered + 1} Jan 2026", front)

    async with console(home, (100, 30)) as ui:
        await ui.press("enter", "2", until="only ⚑ marks")
        for name, span, _, accuracy in periods:
            assert f"{name} {accuracy}, over {span}" in ui.words
        await ui.press("c", until="Its own baseline")
        await ui.press("enter", until="80.0% 81.8%")


@pytest.fixture
def own_questions(store, server):
    items = [replace(item, id=f"q-{n:010x}") for n, item in enumerate(panel_of(20).items)]
    fall(store, server, panel=freeze("mine", items, private=True))


@pytest.mark.slow
async def test_own_questions_are_listed_by_their_text(own_questions, store):
    async with console(store.home, (80, 40)) as ui:
        await ui.press("enter", "4", until="present runs begin")
        assert "Repeat " in ui.words and "q-00" not in ui.words
        await ui.press("enter", until="Now: run")
        assert "Repeat 1 " in ui.words and "q-0000000001" in ui.words
        await ui.press("escape", "c", until="Its own baseline")
        await ui.press("enter", until="Worse in B")
        assert "100% → 0% Repeat 1 " in ui.words


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sim-nerfed", "sim-terse", "sim-patchy"])
async def test_the_proof_is_the_report_s_example(name, demo, tmp_path):
    with Store(demo) as store:
        export(store, demo.config(), name, tmp_path / "r.md")
    item = re.search(r"^Item `(.*?)`", (tmp_path / "r.md").read_text("utf-8"), re.M)[1]
    async with console(demo, (100, 30)) as ui:
        ui.app.screen.select(name)
        await ui.press("v", until="Before: run")
        assert item in ui.words
