"""A secret is not stored or exported unasked, and a panel can be deleted."""

import pytest

from tests.reports.test_exports import everything_in
from tests.servers import Answer

SECRET = "AKIAIOSFODNN7EXAMPLE"


@pytest.fixture
def add(nerf, tmp_path):
    def run(text, *options, name="p"):
        (tmp_path / "a.csv").write_text(text)
        return nerf("panel", "add", tmp_path / "a.csv", "--name", name, *options)

    return run


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.path.glob("*.db*"))


@pytest.mark.parametrize(
    "text",
    [
        f"prompt\nUse {SECRET}",
        f"id,prompt\n{SECRET},Hi",
        f"question,target\nWhich key?,{SECRET}",
        f"system_prompt,prompt\n{SECRET},Hi",
    ],
)
def test_a_secret_is_stored_only_when_asked_and_can_be_deleted(text, add, nerf, home):
    refused = add(text)
    assert refused.exit_code == 2 and "--include-private" in refused.stderr
    assert SECRET not in refused.output and SECRET.encode() not in on_disk(home)
    assert SECRET not in add(text, "--include-private").output
    assert SECRET.encode() in on_disk(home)
    assert nerf("panel", "remove", "p").exit_code == 0
    assert SECRET.encode() not in on_disk(home) and nerf("panel", "show", "p").exit_code == 2


def test_removal_takes_replaced_and_appended_prompts_and_spares_another_name_s(
    add, nerf, ask, home
):
    add("prompt\nFirst wombat")
    add("prompt\nShared quokka", "--replace")
    add("prompt\nShared quokka", name="other")
    add("prompt\nThird wombat", "--append")
    assert "other has the same prompts" in nerf("panel", "remove", "p").stderr
    assert b"wombat" not in on_disk(home) and ask("panel", "show", "other")["items"] == 1


def test_a_watched_or_built_in_panel_stays_and_a_history_outlives_its_panel(
    add, nerf, ask, home, server, tmp_path
):
    text = "question,target\nRepeat 4,4\nRepeat 5,5"
    add(text)
    home.save_model(model := server.model(name="m", panel="p"))
    ask("run", "--times", 3)
    assert "watched by m" in nerf("panel", "remove", "p").stderr
    assert "built in" in nerf("panel", "remove", "quick").stderr
    nerf("remove", "m")
    assert "The replies of m stay" in nerf("panel", "remove", "p").stderr
    assert b"Repeat" not in on_disk(home) and len(ask("history", "--model", "m")) == 3
    assert ask("export", "--model", "m", tmp_path / "m.zip")["samples"] == 6
    add(text)
    home.save_model(model)
    assert [(run["run"], run["verdict"]) for run in ask("run")] == [(4, "stable")]


@pytest.mark.parametrize(
    ("place", "suffix"),
    [
        *(
            (place, suffix)
            for place in ("prompts", "replies")
            for suffix in ("zip", "csv", "jsonl")
        ),
        ("system prompt", "zip"),
        ("notes", "zip"),
    ],
)
def test_an_export_that_would_hold_a_secret_needs_the_flag(
    place, suffix, add, nerf, home, server, tmp_path
):
    def said(at):
        return SECRET if at == place else "Hello"

    add(f"prompt\n{said('prompts')}", "--include-private")
    home.save_model(server.model(name="m", panel="p", system=said("system prompt")))
    server.respond = lambda _: Answer(said("replies"))
    nerf("run")
    nerf("note", "--model", "m", said("notes"))
    path = tmp_path / f"out.{suffix}"
    refused = nerf("export", path)
    assert refused.exit_code == 2 and f"{place}.\nPass --include-private" in refused.stderr
    assert SECRET not in refused.output and not list(tmp_path.glob("*out*"))
    if place != "notes":
        assert "holds no prompts or replies" in nerf("export", path, "--no-text").stderr
        assert SECRET not in everything_in(path)
    done = nerf("export", path, "--include-private", "--force")
    assert done.exit_code == 0 and "It holds every reply" in done.stderr
    assert "your own prompts" in done.stderr
