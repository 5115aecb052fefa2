"""Stand-in schedulers, alone on PATH, so that no test can touch a real one."""

import json
import sys

import pytest

_STAND_IN = """\
#!{python} -IS
import json, os, sys
folder, name, args = {folder!r}, os.path.basename(sys.argv[0]), sys.argv[1:]
with open(f"{{folder}}/calls", "a") as calls:
    print(json.dumps([name, *args]), file=calls)
state = f"{{folder}}/{{name}}.state"
if os.path.exists(f"{{folder}}/broken"):
    sys.exit("permission denied")
if args == ["-l"]:
    if not os.path.exists(state):
        sys.exit("no crontab for someone")
    sys.stdout.buffer.write(open(state, "rb").read())
elif args == ["-"]:
    open(state, "wb").write(sys.stdin.buffer.read())
elif "/Create" in args:
    open(state, "wb").write(open(args[-1], "rb").read())
elif {{"enable", "bootstrap"}} & set(args):
    open(state, "w").close()
elif {{"disable", "bootout", "/Delete"}} & set(args):
    os.remove(state)
elif {{"is-active", "print", "/Query"}} & set(args):
    sys.exit(0 if os.path.exists(state) else 3)
"""


class System:
    def __init__(self, folder):
        self.folder, self.bin, self.user = folder, folder / "bin", folder / "user"
        self.bin.mkdir(parents=True)
        self.user.mkdir()
        for name in ("systemctl", "crontab", "launchctl", "schtasks"):
            self.add_program(name)

    def add_program(self, name):
        (self.bin / name).write_text(
            _STAND_IN.format(python=sys.executable, folder=str(self.folder))
        )
        (self.bin / name).chmod(0o755)

    def state(self, name):
        return self.folder / f"{name}.state"

    def calls(self):
        log = self.folder / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture(autouse=True)
def system(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the stand-in schedulers are scripts that start with #!")
    made = System(tmp_path / "system")
    monkeypatch.setenv("PATH", str(made.bin))
    monkeypatch.setenv("HOME", str(made.user))
    for name in ("XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    return made
