"""`rename`, `forget`, `backup` and `accept --undo`, and what a kill leaves of each."""

import json
import re
import shutil
import signal
import subprocess
import sys
import tomllib

import pytest

from nerfconsole.config import Home
from nerfconsole.panels.freeze import freeze
from nerfconsole.runner.locks import model_lock
from nerfconsole.store.alerts import unseen_alerts
from nerfconsole.store.connection import Store, damage
from nerfconsole.store.format import MODEL_TABLES
from nerfconsole.store.panels import name_panel
from tests.runner.running import fall, panel_of, right, start, wait_for, watch
from tests.runner.test_conversations import CHAIN, agent
from tests.servers import Answer
from tests.store.test_released import contents, unpack

AWKWARD = """gpt-4.1 "α" it's \\ [x]"""


@pytest.fixture
def fallen(store, server):
    return fall(store, server, name="m")


def rename_by_hand(home, old, new):
    home.config_file.write_text(home.config_file.read_text().replace(f".{old}]", f".{new}]"))


def rows_of(home):
    return {table: sorted(rows, key=repr) for table, (_, rows) in contents(home.store_file).items()}


def test_every_table_that_names_a_model_is_known(store):
    tables = contents(store.home.store_file)
    naming = {name for name, (columns, _) in tables.items() if "model" in columns}
    assert naming - {"log_events"} == set(MODEL_TABLES)


def test_a_renamed_model_keeps_its_history_and_goes_on(home, nerf, ask):
    unpack("format-1", home)
    history, status, rows = ask("history", "--model", "watched"), ask("status"), rows_of(home)
    assert nerf("rename", "watched", AWKWARD).exit_code == 0
    assert ask("history", "--model", AWKWARD) == [run | {"model": AWKWARD} for run in history]
    assert ask("status") == [status[0] | {"model": AWKWARD}, *status[1:]]
    nerf("rename", AWKWARD, "watched")
    assert rows_of(home) == rows
    nerf("rename", "watched", "new")
    assert ask("run", "--model", "new")[0]["run"] == len(history) + 1


TABLE = 'provider = "simulated"\nmodel_id = "steady"\n'
INLINE = '{provider = "simulated", model_id = "steady"}'


@pytest.mark.parametrize(
    "text",
    [
        f"# mine\n[models.a] # first\n{TABLE}[models.a.headers]\nX = 'y'\n# next\n"
        f"[models.b]\n{TABLE}",
        f"[models.a]\n{TABLE}[caps] # low\nrun_usd = 1\n[models.b]\n{TABLE}"
        "[models.'a'.headers]\na = '[models.a]' # not [models.a]",
        f"[models.b]\n{TABLE}[caps]\nrun_usd = 1\n[models.a]\n{TABLE}".replace("\n", "\r\n"),
        f"models = {{a = {INLINE}, b = {INLINE}}}",
        f"[models]\na.provider = 'simulated'\na.model_id = 'steady'\nb = {INLINE} # kept\n",
        f"models.a.provider = 'simulated'\nmodels.a.model_id = 'steady'\nmodels.b = {INLINE}\n",
    ],
)
def test_renaming_changes_nothing_else_in_the_config(home, nerf, text):
    (home.folder() / "config.toml").write_bytes(text.encode())
    assert nerf("rename", "a", "v1.2").exit_code == 0
    expected, after = tomllib.loads(text), home.config_file.read_text()
    expected["models"]["v1.2"] = expected["models"].pop("a")
    assert tomllib.loads(after) == expected and re.findall("#.*", after) == re.findall("#.*", text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("nobody", "x"), "No model is named 'nobody'"),
        (("m", "m"), "already"),
        (("m", "other"), "already watched"),
        (("m", "removed"), "has a history of its own"),
        (("removed", "m"), "other settings"),
        (("m", " "), "printable"),
        (("m", "a\nb"), "printable"),
    ],
)
def test_a_rename_that_would_lose_or_mix_is_refused(fallen, home, nerf, names, cause):
    for name in ("other", "removed"):
        nerf("add", "simulated/steady", "--name", name, "--panel", "quick")
    nerf("run", "--model", "removed")
    nerf("remove", "removed")
    before = rows_of(home), home.config()
    result = nerf("rename", *names)
    assert result.exit_code == 2 and cause in result.stderr
    assert (rows_of(home), home.config()) == before


@pytest.mark.slow
@pytest.mark.parametrize("runs_since", [0, 2])
def test_a_name_changed_by_hand_is_told_how_to_find_its_history(
    fallen, home, nerf, ask, runs_since
):
    rename_by_hand(home, "m", "n")
    for _ in range(runs_since):
        assert "`nerfconsole rename m n`" in nerf("run").stdout
    [status] = ask("status")
    assert status["verdict"] == "baseline" and "`nerfconsole rename m n`" in status["sentence"]
    assert "`nerfconsole rename m n`" in nerf("doctor").stdout
    assert nerf("rename", "m", "n").exit_code == 0
    [status] = ask("status")
    assert (status["verdict"], status["runs"]) == ("degraded", 10 + runs_since)
    assert "rename" not in status["sentence"]
    history = ask("history")
    assert [(run["model"], run["run"]) for run in history] == [
        ("n", number + 1) for number in range(10 + runs_since)
    ]
    assert history[-1]["verdict"] == "degraded"


def test_a_copy_of_a_history_is_not_joined_to_it(fallen, home, nerf, tmp_path):
    nerf("export", tmp_path / "m.zip")
    nerf("import", tmp_path / "m.zip", "--model", "copy")
    assert "already holds runs of 'copy'" in nerf("rename", "copy", "m").stderr


@pytest.mark.slow
@pytest.mark.parametrize("command", [("rename", "m", "n"), ("forget", "m", "--yes")])
def test_a_running_model_is_left_alone(fallen, home, command):
    before = rows_of(home)
    with model_lock(home, "m"):
        process = start(*command)
        assert "already running" in process.communicate()[1] and process.returncode == 1
    assert rows_of(home) == before


def test_forget_says_what_it_would_delete_and_waits_to_be_told(fallen, home, nerf, monkeypatch):
    before = rows_of(home)
    result = nerf("forget", "m", input="y\n")
    assert result.exit_code == 2 and "10 runs in 1 series and 200 samples" in result.stderr
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    assert nerf("forget", "m", input="\n").exit_code == 1
    assert rows_of(home) == before
    assert "Deleted the history of m" in nerf("forget", "m", input="y\n").stderr
    assert "has no history" in nerf("forget", "m", "--yes").stderr


def test_forgetting_every_model_leaves_only_panels(home, ask):
    unpack("format-1", home)
    first, *others = dict.fromkeys(["watched", *(run["model"] for run in ask("history"))])
    kept = [run for run in ask("history") if run["model"] != first]
    assert ask("forget", first, "--yes")["samples"] > 0
    assert ask("history") == kept
    for name in others:
        ask("forget", name, "--yes")
    left = {table for table, rows in rows_of(home).items() if rows}
    assert left == {"panels", "panel_names", "items", "corrections", "decisions"}
    assert {kind for _, kind, *_ in rows_of(home)["decisions"]} == {"correction"}
    assert ask("run", "--model", first)[0]["run"] == 1


@pytest.mark.slow
def test_forgotten_text_is_gone_from_the_disk(home, store, server, nerf, ask, tmp_path):
    panel = freeze("own", panel_of(20).items, private=True)
    fall(store, server, "a secret reply " * 100, panel=panel, name="m")
    store.write("DELETE FROM panel_names")  # as when its questions came with an import
    ask("forget", "m", "--yes")
    files = b"".join(path.read_bytes() for path in home.path.glob("nerfconsole.db*"))
    assert b"a secret reply" not in files and b"Repeat 7" not in files
    assert home.store_file.stat().st_size < 250_000


@pytest.mark.slow
def test_a_backup_during_a_run_restores_and_resumes(home, store, server, ask, tmp_path):
    watch(store, server, 40, concurrency=1)
    copy = Home(tmp_path / "restored")

    def respond(request):
        if len(server.requests) == 20:
            wait_for(lambda: start("backup", str(copy.folder() / "nerfconsole.db")).wait() == 0)
        return right(request)

    server.respond = respond
    assert ask("run")[0]["outcomes"]["correct"] == 40
    assert copy.store_file.stat().st_mode & 0o077 == 0
    assert [path.name for path in copy.path.iterdir()] == ["nerfconsole.db"]
    shutil.copy(home.config_file, copy.config_file)
    with Store(copy) as restored:
        assert damage(restored) is None and restored.value("PRAGMA journal_mode") == "wal"
        assert 0 < restored.value("SELECT count(*) FROM samples") < 20
    [resumed] = json.loads(start("run", "--output", "json", home=copy).communicate()[0])
    assert (resumed["run"], resumed["outcomes"]["correct"]) == (1, 40)


def test_a_backup_overwrites_nothing_unasked(fallen, home, nerf, tmp_path):
    (file := tmp_path / "copy.db").write_text("mine")
    (tmp_path / "link.db").symlink_to(home.store_file)
    assert "--force" in nerf("backup", file).stderr and file.read_text() == "mine"
    for own in (home.store_file, home.config_file, tmp_path / "link.db"):
        assert "own files" in nerf("backup", own, "--force").stderr
    assert "does not exist" in nerf("backup", tmp_path / "no" / "copy.db").stderr
    assert "not an ordinary file" in nerf("backup", tmp_path, "--force").stderr
    assert nerf("backup", file, "--force").exit_code == 0
    assert contents(file) == contents(home.store_file)
    (tmp_path / "copy.db-wal").write_text("writes")
    assert "holds writes" in nerf("backup", file, "--force").stderr


def test_an_unfinished_conversation_is_renamed_copied_and_forgotten(store, server, nerf, tmp_path):
    name_panel(store, CHAIN)
    store.home.save_model(server.model(name="m", panel=CHAIN.name))
    refusal = Answer("No key.", status=401)
    server.respond = lambda request: agent(request) if len(request.results) < 2 else refusal
    nerf("run")
    nerf("backup", tmp_path / "copy.db")
    assert len(contents(tmp_path / "copy.db")["open_turns"][1]) == 2
    nerf("rename", "m", "n")
    server.respond = lambda request: agent(request) if len(request.results) == 2 else refusal
    nerf("run")
    assert store.value("SELECT count(*) FROM open_turns") == 3
    assert nerf("forget", "n", "--yes").exit_code == 0
    assert store.value("SELECT count(*) FROM open_turns") == 0


@pytest.mark.slow
def test_an_undone_accept_is_as_if_never_made(fallen, store, nerf, ask):
    assert "no accepted baseline" in nerf("accept", "--model", "m", "--undo").stderr
    ask("run")
    before = ask("status")
    for _ in range(2):
        assert ask("accept", "--model", "m")["verdict"] == "stable"
        assert ask("accept", "--model", "m", "--undo")["verdict"] == "degraded"
    assert ask("status") == before
    assert [alert.kind for alert in unseen_alerts(store)] == ["opened", *["accepted", "opened"] * 2]
    ask("accept", "--model", "m")
    assert ask("run")[0]["verdict"] == "stable"
    ask("accept", "--model", "m", "--undo")
    assert ask("history")[-1]["verdict"] == "degraded"


# Runs a command once for each step that it takes, in a copy of the folder, and kills it there.
KILLED_AT_EACH_STEP = """
import itertools, os, shutil, signal, sqlite3, sys
from nerfconsole.cli import housekeeping
from nerfconsole.cli.main import cli
import scipy.special

def step(*_):
    if next(steps) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)

def on_statement(sql):
    if not sql.startswith(("SELECT", "--")):
        step()

def connect(*args, real=sqlite3.connect, **kwargs):
    db = real(*args, **kwargs)
    db.set_trace_callback(on_statement)
    return db

home = os.environ["NERFCONSOLE_HOME"]
for fatal in itertools.count():
    folder = os.environ["NERFCONSOLE_HOME"] = shutil.copytree(home, f"{home}-{fatal:03}")
    if not os.fork():
        os.chdir(folder)
        steps, sqlite3.connect = itertools.count(), connect
        sys.addaudithook(lambda event, _: event in ("os.rename", "os.chmod") and step())
        cli(sys.argv[1:])
    if not os.WIFSIGNALED(status := os.wait()[1]):
        sys.exit(os.WEXITSTATUS(status))
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it forks and kills")
@pytest.mark.parametrize(
    "command",
    [
        "rename m n",
        "rename by-hand m",
        "forget m --yes",
        "accept --model m --undo",
        "backup copy.db",
    ],
)
def test_a_kill_at_any_step_leaves_all_as_before_or_as_after(fallen, store, home, nerf, command):
    nerf("accept", "--model", "m")
    if "by-hand" in command:
        store.move_history("m", "by-hand")
    nerf("run")
    store.close()

    def state(folder):
        copy = folder / "copy.db"
        with Store(Home(folder)) as opened:
            assert damage(opened) is None
        rows = rows_of(Home(folder))
        if "--undo" in command:
            del rows["alerts"]  # raised afterwards, by this command or by the next run
            rows["decisions"] = [row[:-1] for row in rows["decisions"]]  # each copy has its time
        return rows, list(Home(folder).config().models), copy.exists() and contents(copy)

    before = state(home.path)
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP, *command.split()], check=True)
    *killed, after = map(state, sorted(home.path.parent.glob("home-*")))
    assert after != before and len(killed) > 4
    assert all(left in (before, after) for left in killed)
    if command == "rename m n":  # the kills between the two files
        assert killed.count(after) > 5
