import pytest

from nerfconsole.watch.discovery import SERVERS_VARIABLE


@pytest.fixture(autouse=True)
def _with_nothing_to_find(tmp_path, monkeypatch):
    """No server is looked for, no CLI is on the path, and files go to the test's own folder."""
    monkeypatch.setenv(SERVERS_VARIABLE, "")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.chdir(tmp_path)
