"""Renaming, forgetting and backing up, by key."""

import sqlite3
from contextlib import closing

import pytest

from nerfconsole.store.runs import model_runs
from nerfconsole.watch.housekeeping import forget_history
from nerfconsole.watch.models import remove_model
from tests.console.driving import console
from tests.runner.running import fall

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _fallen(store, server):
    fall(store, server, size=8)


async def test_a_renamed_model_keeps_its_history_and_verdict(store):
    runs = [run.uid for run in model_runs(store, "m")]
    async with console(store.home) as ui:
        await ui.press("m", until="Rename m")
        await ui.type("opus", "enter", until="Renamed m to opus")
        await ui.sees("opus ▼ degraded")
    assert list(store.home.config().models) == ["opus"]
    assert [run.uid for run in model_runs(store, "opus")] == runs


async def test_forget_says_what_goes_and_needs_the_name(store):
    runs = len(model_runs(store, "m"))
    async with console(store.home) as ui:
        await ui.press("X", until=f"deletes {runs} runs in 1 series and {runs * 8} samples")
        await ui.press("enter", until="Nothing was deleted")
        assert len(model_runs(store, "m")) == runs
        await ui.press("X", until="type its name")
        await ui.press("m", "enter", until="Deleted the history of m")
        await ui.sees("○ baseline")
        await ui.press("X", until="has no history")
        await ui.press("r", "enter", "escape")  # with the dialog open, r is no command
        assert not ui.app.jobs.is_busy(ui.app.board.find("m"))
    assert model_runs(store, "m") == []


async def test_a_backup_holds_every_run_and_asks_before_it_replaces(store, tmp_path):
    (path := tmp_path / "a.db").write_text("mine")
    async with console(store.home) as ui:
        await ui.press("B", until="Back up the store")
        await ui.type("a.db", "enter", until="a.db exists")
        assert path.read_text() == "mine"
        await ui.press("enter", until=str(path))
    with closing(sqlite3.connect(path)) as copy:
        assert copy.execute("select count(*) from runs").fetchone() == (
            len(model_runs(store, "m")),
        )


async def test_a_key_that_the_user_had_taken_stays_theirs(store):
    with store.home.config_file.open("a") as config:
        config.write('\n[keys]\nnote = "m"\nforget = "f8"\nsort = "y"\n')
    async with console(store.home) as ui:
        for key, words in (("m", "Note on m"), ("alt+m", "Rename m"), ("f8", "type its name")):
            await ui.press(key, until=words)
            await ui.press("escape", until="Models")
            await ui.waits(lambda: len(ui.app.screen_stack) == 1)
        await ui.press("y", until="by name")
        await ui.press("alt+y", until="Copied")


async def test_flagging_an_item_of_a_history_that_was_forgotten_says_so(store, nerf):
    async with console(store.home) as ui:
        await ui.press("v", until="Before: run")
        forget_history(store, "m")
        await ui.press("f", until="Why?")
        await ui.press("enter", until="was deleted or renamed meanwhile")
        await ui.press("n", "escape", until="No runs yet")


async def test_a_model_that_is_removed_elsewhere_leaves_every_screen_standing(store):
    async with console(store.home) as ui:
        await ui.press("enter", "4", until="present runs begin")
        remove_model(store, "m")
        await ui.sees("no longer watched")
        await ui.press("right", "3", "v", "y", "r", "escape", until="Is it still the model")
