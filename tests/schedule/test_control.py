import json
import plistlib
import re
import shlex
import subprocess
import sys
from datetime import time
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.records import Model
from nerfconsole.schedule import control
from nerfconsole.schedule.timetable import plan_file, read_plan

AWKWARD = """o'brien "é" 100% $HOME `x` & <y>; #z"""
PROGRAMS = {
    "systemd": "systemctl",
    "cron": "crontab",
    "launchd": "launchctl",
    "schtasks": "schtasks",
}


def start_as_cron(system, plan):
    command = system.state("crontab").read_text().rstrip("\n").split(" ", 5)[5]
    assert not re.search(r"(?<!\\)%", command)
    subprocess.run(["/bin/sh", "-c", command.replace("\\%", "%")], env={}, check=True)


def start_as_systemd(system, plan):
    unit = (system.user / f".config/systemd/user/{plan.name}.service").read_text()
    assert "%" not in unit.replace("%%", "")
    settings = [line.replace("%%", "%").split("=", 1) for line in unit.splitlines() if "=" in line]
    variables = [shlex.split(value)[0] for key, value in settings if key == "Environment"]
    command = dict(settings)["ExecStart"]
    assert "$" not in command.replace("$$", "")
    environment = dict(variable.split("=", 1) for variable in variables)
    subprocess.run(shlex.split(command.replace("$$", "$")), env=environment, check=True)


def start_as_launchd(system, plan):
    agent = plistlib.loads((system.user / f"Library/LaunchAgents/{plan.name}.plist").read_bytes())
    with open(agent["StandardOutPath"], "a") as log:  # noqa: PTH123
        subprocess.run(agent["ProgramArguments"], env=agent["EnvironmentVariables"], stdout=log)


def start_as_schtasks(system, plan):
    task = ElementTree.fromstring(system.state("schtasks").read_bytes())
    arguments = shlex.split(task.findtext(".//{*}Arguments"))
    subprocess.run([task.findtext(".//{*}Command")[1:-1], *arguments], env={}, check=True)


@pytest.mark.parametrize(
    ("scheduler", "start"),
    [
        ("cron", start_as_cron),
        ("systemd", start_as_systemd),
        ("launchd", start_as_launchd),
        ("schtasks", start_as_schtasks),
    ],
)
def test_awkward_paths_reach_the_scheduled_process_intact(system, tmp_path, scheduler, start):
    home = Home(tmp_path / AWKWARD)
    python = home.folder() / "python"
    python.symlink_to(sys.executable)
    tell = "import os, sys, json; print(json.dumps([os.environ['NERFCONSOLE_HOME'], sys.argv[1]]))"
    plan = replace(
        control.propose(home, scheduler=scheduler),
        command=(str(python), "-c", tell, "5%"),
        # The rest vary by machine, and may not fit on cron's line.
        environment={"NERFCONSOLE_HOME": str(home.path)},
    )
    control.install(home, plan)
    start(system, plan)
    assert json.loads((home.path / "scheduled.log").read_text()) == [str(home.path), "5%"]


@pytest.mark.slow
def test_the_scheduled_line_really_runs_the_models(system, home, nerf):
    nerf("add", "simulated/steady", "--panel", "quick", "--concurrency", "32")
    nerf("schedule", "install", "--scheduler", "cron")
    start_as_cron(system, read_plan(home))
    assert json.loads(nerf("status", "--output", "json").stdout)[0]["runs"] == 1


@pytest.mark.parametrize("scheduler", PROGRAMS)
def test_install_show_and_remove(system, home, nerf, monkeypatch, scheduler):
    monkeypatch.setenv("OPENAI_API_KEY", "a-secret-value")
    home.save_model(Model(name="m", provider="openai", model_id="m", base_url="http://127.0.0.1:1"))
    for _ in range(2):
        installed = nerf("schedule", "install", "--at", "7:05", "--scheduler", scheduler)
    assert "Daily at 07:05" in installed.stdout
    assert "will not see OPENAI_API_KEY" in installed.stderr
    shown = json.loads(nerf("schedule", "--output", "json").stdout)
    assert (shown["installed"], shown["scheduler"], shown["at"]) == (True, scheduler, "07:05")
    written = [path for top in (system.folder, home.path) for path in top.rglob("*")]
    assert not any(b"a-secret-value" in path.read_bytes() for path in written if path.is_file())

    assert "was removed" in nerf("schedule", "remove").stderr
    assert not [path for path in system.user.rglob("*") if path.is_file()]
    assert not (state := system.state(PROGRAMS[scheduler])).exists() or not state.read_bytes()
    assert "No daily run" in nerf("schedule", "remove").stderr


@pytest.mark.parametrize(
    ("scheduler", "when"),
    [
        ("cron", "30 18 * * * "),
        ("systemd", "OnCalendar=*-*-* 18:30:00"),
        ("launchd", "<integer>18</integer>"),
        ("schtasks", "T18:30:00</StartBoundary>"),
    ],
)
def test_print_changes_nothing(system, home, nerf, scheduler, when):
    printed = nerf("schedule", "--print", "--at", "6:30pm", "--scheduler", scheduler).stdout
    assert when in printed
    assert "--scheduled" in printed
    assert (system.calls(), list(system.user.iterdir()), read_plan(home)) == ([], [], None)


@pytest.mark.parametrize(
    ("args", "status"),
    [
        ([], 0),
        (["--at", "07:00"], 2),
        (["install", "--at", "25:00"], 2),
        (["remove", "--print"], 2),
    ],
)
def test_only_install_installs(system, nerf, args, status):
    assert nerf("schedule", *args).exit_code == status
    assert system.calls() == []


def test_other_crontab_lines_are_kept_byte_for_byte(system, home, tmp_path):
    theirs = b"MAILTO=me\n\n# caf\xe9 \r\n0 1 * * * backup nerfconsole\n"
    system.state("crontab").write_bytes(theirs)
    other = Home(tmp_path / "other")
    for folder, hour in ((home, 1), (other, 2), (home, 3)):
        control.install(folder, control.propose(folder, [time(hour)], "cron"))
    added = system.state("crontab").read_bytes().removeprefix(theirs).splitlines()
    assert [line[:4] for line in added] == [b"0 2 ", b"0 3 "]
    assert control.remove(home) and control.remove(other)
    assert system.state("crontab").read_bytes() == theirs


@pytest.mark.parametrize("scheduler", ["cron", "systemd"])
def test_a_scheduler_that_fails_is_left_alone(system, home, nerf, scheduler):
    (system.folder / "broken").touch()
    result = nerf("schedule", "install", "--scheduler", scheduler)
    assert (result.exit_code, len(system.calls()), read_plan(home)) == (1, 1, None)
    assert "failed: permission denied" in result.stderr


def test_a_missing_scheduler_is_named(system, nerf):
    (system.bin / "launchctl").unlink()
    result = nerf("schedule", "install", "--scheduler", "launchd")
    assert "launchctl is not installed" in result.stderr


def test_changing_scheduler_leaves_one_job_at_the_same_time(system, home):
    control.install(home, control.propose(home, [time(0)], "cron"))
    control.install(home, control.propose(home, scheduler="systemd"))
    assert system.state("crontab").read_bytes() == b""
    assert read_plan(home).at == time(0)


def test_a_job_removed_by_hand_is_noticed(system, nerf):
    nerf("schedule", "install", "--scheduler", "cron")
    system.state("crontab").write_text("#" + system.state("crontab").read_text())
    assert "cron is not running this schedule" in nerf("schedule").stderr


def test_a_job_whose_record_is_damaged_can_be_removed(system, home, nerf):
    nerf("schedule", "install", "--scheduler", "cron")
    plan_file(home).write_text("{")
    assert "was removed" in nerf("schedule", "remove", "--scheduler", "cron").stderr
    assert system.state("crontab").read_bytes() == b""


@pytest.mark.parametrize(
    ("folder", "scheduler"), [("a\nb", "systemd"), ("a\\b", "cron"), ("%TEMP%", "schtasks")]
)
def test_a_path_that_cannot_be_carried_is_refused(system, tmp_path, folder, scheduler):
    home = Home(tmp_path / folder)
    with pytest.raises(InputError):
        control.install(home, control.propose(home, scheduler=scheduler))
    assert system.calls() == []


@pytest.mark.parametrize(
    ("platform", "has_user_manager", "expected"),
    [
        ("linux", True, "systemd"),
        ("linux", False, "cron"),
        ("darwin", False, "launchd"),
        ("win32", False, "schtasks"),
    ],
)
def test_the_usual_scheduler(system, home, monkeypatch, platform, has_user_manager, expected):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(system.folder))
    if has_user_manager:
        (system.folder / "systemd").mkdir()
    monkeypatch.setattr(sys, "platform", platform)
    assert control.propose(home).scheduler == expected


@pytest.mark.parametrize(
    ("scheduler", "pattern"),
    [
        ("cron", r"(?m)^30 (\d+) \* \* \*"),
        ("systemd", r"OnCalendar=\*-\*-\* (\d+):30"),
        ("launchd", r"Hour</key>\s*<integer>(\d+)"),
        ("schtasks", r"T(\d+):30:00</StartBoundary>"),
    ],
)
def test_several_times_a_day(system, home, nerf, ask, scheduler, pattern):
    times = ("--at=18:30", "--at=6:30", "--at=6:30am", "--scheduler", scheduler)
    assert "Daily at 06:30 and 18:30" in nerf("schedule", "install", *times).stdout
    printed = nerf("schedule", "--print").stdout
    assert [int(hour) for hour in re.findall(pattern, printed)] == [6, 18]
    assert (ask("schedule")["at"], ask("schedule")["times"]) == ("06:30", ["06:30", "18:30"])
    nerf("schedule", "install", "--at=7:30")
    assert ask("schedule")["times"] == ["07:30"]
    if scheduler == "cron":
        assert len(system.state("crontab").read_text().splitlines()) == 1


def test_the_schedule_s_files_are_private_in_a_folder_that_is_not(system, home, nerf):
    home.folder().chmod(0o755)
    system.add_program("crontab")
    nerf("add", "simulated/steady", "--panel", "quick")
    assert nerf("schedule", "install", "--scheduler", "cron").exit_code == 0
    files = [path for path in home.path.iterdir() if path.is_file()]
    assert {"scheduled.log", "schedule.json"} <= {path.name for path in files}
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
