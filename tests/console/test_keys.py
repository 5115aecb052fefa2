"""The console by real key presses, with real detached runs against a server on loopback."""

import threading
from collections import Counter
from pathlib import Path

import pytest

from nerfconsole.console import commands
from nerfconsole.console.app import ConsoleApp
from nerfconsole.console.screens.models import ModelsScreen
from nerfconsole.records import Model
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags, notes
from nerfconsole.store.runs import model_runs
from tests.console.driving import console
from tests.runner.running import HOSTILE, fall, number_in, panel_of, right, run, wait_for, watch
from tests.servers import closed_port_url

pytestmark = pytest.mark.slow

FREE = {"price_input": 0, "price_output": 0}


@pytest.fixture
def fallen(store, server):
    fall(store, server, size=8)


@pytest.fixture
def hostile(store, server):
    """Its last reply to the first item that turned wrong is a megabyte long."""
    model = fall(store, server, size=8)
    long = f"{HOSTILE}\n{'a' * 1_000_000}\nANSWER: -1"
    server.respond = lambda request: long if number_in(request) == 1 else "ANSWER: -1"
    run(store, model, panel_of(8))


@pytest.fixture
def held(server):
    """Holds every request after the third, until it is set."""
    gate = threading.Event()
    server.respond = lambda request: (request.number < 3 or gate.wait(120)) and right(request)
    yield gate
    gate.set()


async def test_from_an_empty_folder_to_a_report(home, server, tmp_path):
    server.respond = lambda _: "ANSWER: 4"
    async with console(home) as ui:
        await ui.press("a", until="its provider")
        await ui.type("llamacpp", "enter", until="Base URL")
        assert "Temperature" not in ui.words
        await ui.type(server.url, "enter")
        await ui.press("enter", until="─ Model ─")
        await ui.press("enter", until="Model m ")
        await ui.press("ctrl+t", until="✓ m answered")
        await ui.press("enter", "enter", until="Baseline, standard panel 240 requests · free · ~")
        assert server.count == 1 and "Calibrate first" in ui.words
        await ui.press("enter", until="● stable")
        assert "cannot see what happened before its first run" in ui.words
        await ui.press("e", until="Export m")
        await ui.press("enter", until=str(tmp_path))
    [report] = tmp_path.glob("m-*.md")
    assert "No change seen" in report.read_text("utf-8") and server.count == 1 + 3 * 30
    assert home.config().model("m").panel == "canary"


async def test_the_canary_gets_its_baseline_with_no_advice_to_calibrate(home, server, nerf):
    server.respond = lambda _: "4"
    nerf("add", "llamacpp/m", "--base-url", server.url, "--panel", "canary")
    async with console(home) as ui:
        await ui.sees("builds the baseline now")
        assert "calibrate" not in ui.text
        await ui.press("b", until="● stable")
    assert server.count == 3 * 30


async def test_enter_waits_for_the_letters_before_it(home):
    async with console(home) as ui:
        await ui.press("a", until="its provider")
        ui.burst(*"vllm", "enter")
        await ui.sees("Provider vllm")


async def test_a_run_shows_live_and_outlives_the_console(store, server, held):
    watch(store, server, 10, concurrency=1, **FREE)
    async with console(store.home) as ui:
        await ui.press("r", until="3/10")
        await ui.press("r", until="m is running")
        await ui.press("q")
    held.set()
    wait_for(lambda: model_runs(store, "m")[0].verdict)
    assert model_runs(store, "m")[0].summary.accuracy == 1 and server.count == 10


async def test_cancel_keeps_the_samples_and_the_next_run_resumes(store, server, held):
    watch(store, server, 10, concurrency=1, **FREE)
    async with console(store.home) as ui:
        await ui.press("R", until="3/10")
        await ui.press("x", until="is paused at 3 of 10")
        assert "unreliable" not in ui.words and "✕" not in ui.words
        held.set()
        await ui.press("r", until="baseline 1/3")
    assert [run.summary.samples for run in model_runs(store, "m")] == [10]


async def test_a_paid_run_waits_for_enter(store, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-test")
    watch(store, server, 5, "openai", price_input=1.0, price_output=1.0)
    async with console(store.home) as ui:
        await ui.press("r", until="5 requests")
        assert "$" in ui.text
        await ui.press("escape")
        assert not ui.app.jobs.is_waiting("m")
        await ui.press("r", until="5 requests")
        await ui.press("enter", until="baseline 1/3")
    assert server.count == 5


async def test_a_wrong_key_is_explained_and_never_shown(store, server, monkeypatch):
    server.key = "the-right-key"
    monkeypatch.setenv("MY_KEY", "sk-wrong-0123456789abcdef")
    watch(store, server, 20, key_env="MY_KEY", concurrency=1)
    async with console(store.home) as ui:
        await ui.press("r", until="enter run")
        await ui.press("enter", until="MY_KEY")
        assert "0123456789abcdef" not in ui.words and server.count == 1


async def test_a_test_call_to_a_server_that_is_down(home):
    home.save_model(Model(name="m", provider="llamacpp", model_id="m", base_url=closed_port_url()))
    async with console(home) as ui:
        await ui.press("E", until="Edit m")
        await ui.press("ctrl+t", until="✕")
        assert "127.0.0.1" in ui.words.partition("✕")[2]


async def test_a_broken_config_is_shown_until_it_is_mended(store, server):
    watch(store, server, 5)
    good = store.home.config_file.read_text()
    async with console(store.home) as ui:
        store.home.config_file.write_text(good + "temperatur = 1\n")
        await ui.sees("write 'temperature'")
        assert ui.selected == "m"
        store.home.config_file.write_text(good)
        await ui.waits(lambda: "temperature" not in ui.words)


async def test_an_edit_warns_before_a_new_series(fallen, home):
    async with console(home) as ui:
        await ui.press("E", until="Temperature")
        ui.app.screen.set_focus(ui.app.screen.query_one("#temperature"))
        await ui.type("0.5", "enter", until="Start a new series?")
        assert home.config().model("m").temperature is None
        await ui.press("enter", until="before the settings changed")
        await ui.press("v", until="Before: run 5")
    assert home.config().model("m").temperature == 0.5


async def test_hostile_replies_stay_text_and_an_item_can_be_flagged(hostile, store):
    async with console(store.home, (160, 40)) as ui:
        await ui.press("enter", "4", until="present runs begin")
        await ui.press("enter", until="Now: run 11")
        assert "[bold red]x[/]" in ui.words and "\\x1b[2J" in ui.words and "\x1b" not in ui.text
        await ui.press("left", until="Now: run 10")
        await ui.press("f", until="Why?")
        await ui.type("[b]odd", "enter", until="⚑ flagged [b]odd")
    assert flags(store, 1) == {"q1": "[b]odd"}


async def test_a_note_is_marked_and_accept_ends_the_incident_until_it_is_undone(fallen, store):
    async with console(store.home) as ui:
        await ui.press("n", until="Note on m")
        await ui.type("[red]new VPN", "enter", until="Noted")
        await ui.press("enter", until="run 10: [red]new VPN")
        await ui.press("w", until="90 days")
        await ui.press("u", until="no accepted baseline to undo")
        await ui.press("escape")
        await ui.press("A", until="You can undo this with u")
        await ui.press("enter", until="● stable")
        await ui.press("u", until="judged again")
        await ui.press("enter", until="▼ degraded")
    assert [text for _, text in notes(store, "m")] == ["[red]new VPN"]


async def test_export_asks_before_it_replaces_a_file(fallen, home, tmp_path):
    (path := tmp_path / "a.html").write_text("mine")
    async with console(home) as ui:
        await ui.press("e", until="Export m")
        await ui.type("a.html", "enter", until="a.html exists")
        assert path.read_text() == "mine"
        await ui.press("enter", until=str(path))
    assert "<svg" in path.read_text("utf-8")


async def test_one_probe_and_a_calibration(store, server):
    asked = Counter()

    def respond(request):
        asked[request.question] += 1
        in_luck = "Repeat" in request.question and asked[request.question] % 2
        return right(request) if in_luck else "No idea."

    server.respond = respond
    watch(store, server, 8, concurrency=1, **FREE)
    async with console(store.home) as ui:
        await ui.press("p", until="type to filter")
        await ui.type("math", "enter", until="m · math")
        await ui.press("escape", "C", until="enter calibrate")
        await ui.press("enter", until="Made the panel m-calibrated")


async def test_a_calibration_that_finds_nothing_offers_no_resuming(store, server):
    watch(store, server, 8)
    async with console(store.home) as ui:
        await ui.press("C", until="enter calibrate")
        await ui.press("enter", until="no panel was made")
        assert "resumes" not in ui.words


async def test_fifty_models_while_another_process_writes(store, server):
    for number in range(50):
        watch(store, server, 4, name=f"model-{49 - number:02}", **FREE)
    async with console(store.home, (60, 15)) as ui:
        await ui.press("G", "up", until="model-01 ·")
        with Store(store.home) as writer, writer.transaction():
            writer.write("INSERT INTO models (name) VALUES ('held')")
            await ui.press("up", until="model-02 ·")
            await ui.press("down", until="model-01 ·")
        line = next(n for n, text in enumerate(ui.text.splitlines()) if "model-01" in text)
        await ui.press("r", until="baseline 1/3")
        assert "model-01" in ui.text.splitlines()[line] and ui.selected == "model-01"
        await ui.press("s", "g", until="model-00 ·")
        await ui.type("/el-33", "enter", until="model-33 ·")
        assert "model-34" not in ui.text
        await ui.press("D", until="Stop watching model-33")
        await ui.press("enter", until="No model matches")
    assert len(store.home.config().models) == 49


async def test_the_palette_runs_a_command(demo):
    async with console(demo) as ui:
        await ui.press("colon", until="Search commands")
        await ui.type("open sim-terse", until="Open sim-terse")
        await ui.waits(lambda: "Open sim-nerfed" not in ui.text)
        await ui.press("enter", until="nerfconsole › sim-terse")


async def test_the_demo_opens_from_the_welcome_and_runs_for_real(home):
    async with console(home) as ui:
        await ui.press("d", until="SIMULATED")
        await ui.waits(lambda: ui.app.board.replies and " tok " in ui.words)
        await ui.waits(lambda: "sim-live ▼ degraded" in ui.words and " new " in ui.words, 180)
        await ui.press("v", until="Before: run")
        assert "✓ correct" in ui.words and "× wrong" in ui.words
        await ui.press("escape", until="Models")
        await ui.waits(lambda: (ui.app.home.path / "ready").exists(), 180)
        await ui.press("G", "r", until="sim-new · simulated/faulty-host · standard panel · 3 runs")
        await ui.press("d", until="Is it still the model")
    assert home.config().models == {}


async def test_verdicts_read_without_colour(demo, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with console(demo) as ui:
        assert all(label in ui.text for label in ("▼ degraded", "◆ changed", "● stable"))


async def test_a_crash_leaves_a_log_without_the_key(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-secret-0123456789abcdef")

    def crash(*_):
        raise RuntimeError(f"sent {key}")

    monkeypatch.setattr(ModelsScreen, "action_add", crash)
    with pytest.raises(RuntimeError):
        async with console(home) as ui:
            await ui.pilot.press("a")
    message = ui.app.record_crash()
    [log] = (home.path / "logs").glob("crash*")
    assert log.name in message and "RuntimeError" in log.read_text()
    assert key not in log.read_text() + message


async def test_a_burst_of_typing_goes_to_its_field_and_runs_nothing(fallen, store, server):
    asked = server.count
    async with console(store.home) as ui:
        for opener in "/naemXEBp:":
            ui.burst(opener, *"router")
            await ui.waits(lambda: getattr(ui.app.focused, "value", "").endswith("router"))
            assert not ui.app.jobs.is_waiting("m")
            await ui.press("escape")
            await ui.waits(lambda: len(ui.app.screen_stack) == 1)
    assert server.count == asked


async def test_a_remapped_key_works_and_every_hint_names_it(store, server):
    watch(store, server, 4, **FREE)
    with store.home.config_file.open("a") as config:
        config.write('\n[keys]\nrun = "ctrl+r"\nnote = "r"\n')
    async with console(store.home) as ui:
        assert "ctrl+r run" in ui.words
        await ui.press("question_mark", until="ctrl+r Run this model now")
        await ui.press("escape", "r", until="Note on m")
        await ui.press("escape", "ctrl+r", until="baseline 1/3")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('exprot = "X"', "'exprot' is not the id of a binding; write 'export'"),
        ('run = "control-r"', "'control-r' is not a key"),
        ('run = ""', "'' is not a key"),
        ('run = "?"\nhelp = "?"', "? would mean both run and help"),
        ('run = "j"\ndown = "j"', "j would mean both run and down"),
        ('run = "ctrl+c"', "ctrl+c would mean both quit and run"),
        ("run = 1", "each key is written in quotes"),
    ],
)
async def test_a_mistake_under_keys_is_named(line, cause, store):
    store.home.config_file.write_text(f"[keys]\n{line}\n")
    async with console(store.home) as ui:
        assert cause in ui.words


def test_the_manual_lists_every_binding():
    manual = (Path(__file__).parents[2] / "docs" / "console.md").read_text("utf-8")
    assert [id for id in commands.DEFAULTS if f"`{id}`" not in manual] == []


def test_a_crash_in_a_worker_prints_no_local_variable(home, monkeypatch, capfd):
    async def crash(_):
        secret = "-".join(["held", "in", "a", "local"])
        raise RuntimeError(len(secret))

    async def press(pilot):
        await pilot.press("a")

    monkeypatch.setattr("nerfconsole.console.actions.models.add", crash)
    app = ConsoleApp(home)
    app.run(headless=True, auto_pilot=press)
    assert app.return_code == 1 and "RuntimeError" in app.record_crash()
    assert "held-in-a-local" not in "".join(capfd.readouterr())


async def test_follow_up_is_switched_on_in_the_form(store, server):
    watch(store, server, 4)
    async with console(store.home) as ui:
        await ui.press("E", until="Temperature")
        ui.app.screen.set_focus(ui.app.screen.query_one("#follow_up"))
        await ui.type("yes", "enter")
        await ui.waits(lambda: store.home.config().model("m").follow_up)
