"""A baseline that travels: `import --watch`, and two people's runs of one series."""

import hashlib
import json
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from nerfconsole.config import Home
from nerfconsole.panels.freeze import content_hash, freeze
from nerfconsole.panels.library import load_panel
from nerfconsole.probes.registry import make_item
from nerfconsole.records import Adaptations, Message
from nerfconsole.runner.locks import cancel
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import set_correction
from nerfconsole.store.panels import name_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.series import set_adaptations
from tests.runner import test_open_prompts
from tests.runner.running import fall, panel_of, right, run, watch
from tests.runner.test_conversations import agent
from tests.servers import Answer
from tests.store.test_released import RELEASED, contents, unpack
from tests.verdicts.stored import Watched


@pytest.fixture
def at(home, tmp_path, monkeypatch):
    """`with at("bob") as store:` makes every command Bob's."""
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def folder(person):
        with monkeypatch.context() as patch:
            patch.setenv("NERFCONSOLE_HOME", str(tmp_path / person))
            with Store(Home.find(), durable=False) as store:
                yield store

    return folder


@pytest.fixture
def export(nerf, at):
    def write(name="ann.zip", *flags, model="m"):
        assert nerf("export", "--model", model, name, "--force", *flags).exit_code == 0
        return name

    return write


def on_days(store, *days_ago):
    model = store.home.config().models["m"]
    for ago in days_ago:
        began = datetime.now(UTC) - timedelta(days=ago)
        run(store, model, load_panel(store, model.panel), clock=lambda began=began: began)


def rows(file):
    return list(map(json.loads, Path(file).read_text().splitlines()))


def forge(path, extra=None, **settings):
    """As the bundle would be if its maker had written these settings, with sound checksums."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if name != "SHA256SUMS"}
    manifest = json.loads(files["manifest.json"])
    series = manifest["series"][-1]
    series["settings"] = {k: v for k, v in (series["settings"] | settings).items() if v is not None}
    series["key"] = content_hash(series["settings"])
    series["settings"] |= extra or {}
    files["manifest.json"] = json.dumps(manifest).encode()
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items())
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (files | {"SHA256SUMS": sums}).items():
            archive.writestr(name, data)


def test_a_first_run_is_judged_against_the_shared_baseline(store, server, at, export, ask):
    watch(store, server, 20, name="m", effort="low", system="Be brief.")
    on_days(store, 6, 5, 4, 3, 2)
    export()
    with at("bob") as bob:
        before = server.count
        for _ in range(2):
            ask("import", "ann.zip", "--watch", "--base-url", server.url)
        assert server.count == before
        assert bob.home.config().models == store.home.config().models
        server.respond = lambda _: Answer("ANSWER: -1")
        [first] = ask("run")
        assert (first["run"], first["verdict"] in ("watch", "degraded")) == (6, True)
    assert server.requests[-1].body.keys() == server.requests[0].body.keys()


@pytest.mark.slow
def test_both_folders_and_any_third_agree(store, server, at, export, ask, nerf):
    def result():
        return ask("status"), ask("history")

    watch(store, server, 20, name="m")
    on_days(store, 12, 11, 10)
    export()
    with at("bob") as bob:
        ask("import", "ann.zip", "--watch", "--base-url", server.url)
        on_days(bob, 13, 8)
    on_days(store, 9, 7)
    server.respond = lambda _: Answer("ANSWER: -1")
    on_days(store, 5, 3, 1)
    export()
    with at("bob") as bob:
        on_days(bob, 4, 2)
        assert nerf("audit", "--model", "m", "--flag", "q3").exit_code == 0
        export("bob.zip")
        ask("import", "ann.zip")
        results = [result()]
    ask("import", "bob.zip")
    results.append(result())
    for order in (("ann", "bob"), ("bob", "ann")):
        with at("-then-".join(order)):
            for person in order:
                ask("import", f"{person}.zip", "--watch", "--base-url", server.url)
            results.append(result())
    [status], history = results[0]
    assert (status["verdict"], len(history)) == ("degraded", 12)
    assert all(other == results[0] for other in results)
    assert "made on 2 machines" in Path(export("report.md")).read_text()
    with at("bob"):  # he accepts at a run that Ann made, and notes why
        ask("accept", "--model", "m")
        nerf("note", "--model", "m", "We changed the prompt.")
        accepted, _ = result(), export("bob.zip")
    assert "brought a new baseline" in nerf("import", "bob.zip").stderr
    assert result() == accepted and accepted[0][0]["verdict"] == "stable"
    assert store.rows("SELECT text FROM notes") == [("We changed the prompt.",)]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "give that address as --base-url"),
        ({"provider": "anthropic"}, "any key in ANTHROPIC_API_KEY, give that address"),
        ({"provider": "openai", "endpoint": "https://api.openai.com/v1/../x"}, "--base-url"),
        ({"provider": "simulated", "endpoint": None, "extra_body": {"a": 1}}, "--extra-body"),
        ({"provider": "claude-cli", "endpoint": None}, "--allow-cli"),
        ({"provider": "sh", "endpoint": None}, "No provider is named"),
        ({"provider": ["openai"]}, "provider"),
        ({"provider": "simulated", "endpoint": None, "key_env": "HOME"}, "left out or altered"),
    ],
)
def test_a_bundle_chooses_no_endpoint_key_or_command(
    store, server, at, export, nerf, settings, cause
):
    watch(store, server, 2, name="m")
    on_days(store, 1)
    forge(export(), **settings)
    with at("bob") as bob:
        before = contents(bob.home.store_file)
        refused = nerf("import", "ann.zip", "--watch")
        assert (refused.exit_code, refused.stderr.count("\n") <= 2) == (2, True)
        assert cause in refused.stderr
        assert contents(bob.home.store_file) == before and not bob.home.config_file.exists()


def test_settings_outside_the_series_are_never_taken(store, server, at, export, ask):
    watch(store, server, 2, name="m")
    on_days(store, 1)
    smuggled = {"key_env": "HOME", "base_url": server.url, "headers": {"X": "${HOME}"}, "name": "x"}
    forge(export(), smuggled, provider="openai", endpoint="https://api.openai.com/v1")
    with at("bob") as bob:
        ask("import", "ann.zip", "--watch")
        written = '[models.m]\nprovider = "openai"\nmodel_id = "m"\npanel = "sums2"\n'
        assert bob.home.config_file.read_text() == written


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"hermetic": False}, {"system": "Run this."}])
def test_a_cli_gets_only_our_prompts_unasked(store, at, export, nerf, settings):
    nerf("add", "simulated/steady", "--name", "m", "--panel", "quick")
    nerf("run")
    forge(export(), provider="codex-cli", **settings)
    with at("bob") as bob:
        assert nerf("import", "ann.zip", "--watch").exit_code == (2 if settings else 0)
        assert nerf("import", "ann.zip", "--watch", "--allow-cli").exit_code == 0
        assert bob.home.config().models["m"].panel == "quick"


def test_what_an_export_left_out_can_be_given(store, server, at, export, nerf, ask, monkeypatch):
    watch(store, server, 2, name="m", system="Be brief.", extra_body={"seed": 7})
    on_days(store, 1)
    export("ann.zip", "--no-text")
    monkeypatch.setenv("BOBS_KEY", "bobs-key-0123456789")
    given = ["ann.zip", "--watch", "--base-url", server.url, "--extra-body", '{"seed": 7}']
    with at("bob") as bob:
        assert "panel add" in nerf("import", *given).stderr
        name_panel(bob, replace(panel_of(2), name="mine"))
        assert "would not join" in nerf("import", *given).stderr
        ask("import", *given, "--system", "Be brief.", "--key-env", "BOBS_KEY")
        assert ask("run")[0]["run"] == 2 and len(bob.rows("SELECT * FROM series")) == 1
        assert server.requests[-1].key == "bobs-key-0123456789"


def test_nothing_of_the_teammates_own_is_displaced(store, server, at, export, nerf, ask):
    watch(store, server, 2, name="m")
    on_days(store, 1)
    export(), export("ann.jsonl")
    with at("bob") as bob:
        name_panel(bob, replace(panel_of(3), name="sums2"))
        bob.home.save_model(own := server.model(name="m", panel="sums2"))
        given = ["--watch", "--base-url", server.url]
        assert "another name with --model" in nerf("import", "ann.zip", *given).stderr
        given += ["--model", "anns"]
        assert "needs the .zip" in nerf("import", "ann.jsonl", *given).stderr
        elsewhere = nerf("import", "ann.zip", *given, "--base-url", f"{server.url}/other")
        assert "another --base-url" in elsewhere.stderr
        assert "for --watch" in nerf("import", "ann.zip", "--key-env", "A_KEY").stderr
        ask("import", "ann.zip", *given)
        theirs = replace(own, name="anns", panel="sums2-2")
        assert bob.home.config().models == {"m": own, "anns": theirs}
        assert [(r["model"], r["planned"]) for r in ask("run")] == [("m", 3), ("anns", 2)]


def test_the_baseline_meets_the_teammates_answer_keys(store, server, at, export, ask):
    watch(store, server, 4, name="m")
    on_days(store, 1)
    export()
    with at("bob") as bob:
        watch(bob, server, 4, name="own", model_id="other")
        ask("run")
        set_correction(bob, panel_of(4).hash, "q1", "99")
        ask("import", "ann.zip", "--watch", "--base-url", server.url)
        ask("run", "--model", "m")
        assert [run["accuracy"] for run in ask("history", "--model", "m")] == [0.75, 0.75]


@pytest.mark.slow
def test_a_bundle_of_the_first_release_goes_on(home, at, export, ask):
    bundle, results = RELEASED / "format-1" / "export.zip", []
    with at("bob"):
        ask("import", bundle, "--watch")
        *shared, first = [*ask("history"), *ask("run")]
        assert first["run"] == len(shared) + 1 and first["verdict"] != "baseline"
        export("bob.zip", model="watched")
        results.append(ask("history"))
    unpack("format-1", home)  # its maker, who has upgraded since
    ask("import", "bob.zip")
    results.append(ask("history", "--model", "watched"))
    for place, order in enumerate([(bundle, "bob.zip"), ("bob.zip", bundle)]):
        with at(f"third-{place}"):
            for file in order:
                ask("import", file)
            results.append(ask("history"))
    # The maker's runs keep the words that their release gave them.
    words = ("headline", "sentence", "changes", "facts")
    kept = [[{k: v for k, v in run.items() if k not in words} for run in runs] for runs in results]
    assert all(other == kept[0] for other in kept)


@pytest.mark.slow
def test_runs_that_were_asked_in_another_form_are_not_mixed(store, server, at, export, nerf):
    cut = freeze("cut", [replace(item, max_tokens=8) for item in panel_of(2).items])
    fall(store, server, panel=cut, name="m")
    set_adaptations(store, 1, Adaptations(reasons=True))
    export()
    with at("bob") as bob:
        fall(bob, server, panel=cut, name="m")
        assert "in another form" in nerf("import", "ann.zip").stderr
        assert nerf("import", "ann.zip", "--model", "anns").exit_code == 0


@pytest.mark.parametrize("turns", ["aaaaaabbbbbbbbbb", "aaaababababababa", "aaabbbcccdddeeef"])
@pytest.mark.parametrize("slower", [False, True])
def test_timings_are_compared_within_one_machine(store, turns, slower):
    series = Watched(store, items=30)
    usual = dict(zip("abcdef", (500, 4000, 300, 2000, 9000, 700), strict=True))
    for place, machine in enumerate(turns + turns[-1] * 8):
        delay = usual[machine] * (4 if slower and place >= len(turns) + 2 else 1)
        timed = series.samples(noise=0.1, latency_ms=delay * series.random.uniform(0.95, 1.05))
        series.add(timed, machine=machine)
    timing = [any("latency" in r or "second" in r for r in v.reasons) for v in series.verdicts()]
    assert (any(timing[: len(turns) + 2]), timing[-1]) == (False, slower)


def test_latency_is_ranked_within_one_machine(store, server, at, export, ask):
    def ranked():
        return ask("compare", "m", "n", "o")[0]["a"]["standing"]["latency_ms"] is not None

    for name in "mno":
        watch(store, server, 6, name=name)
    ask("run")
    assert ranked()
    export("ann.jsonl")
    with at("bob") as bob:
        for name in "no":
            watch(bob, server, 6, name=name)
        ask("run")
        ask("import", "ann.jsonl")
        assert not ranked()


def test_conversations_travel_with_their_turns(store, server, at, export, ask):
    items = [make_item(probe, 7, 1, 0) for probe in ("chain", "files", "recovery", "memory")]
    name_panel(store, freeze("tasks", items))
    store.home.save_model(server.model(name="m", panel="tasks"))
    server.respond = agent
    on_days(store, 3, 2, 1)
    export(), export("ann.jsonl")
    with at("bob") as bob:
        ask("import", "ann.zip", "--watch", "--base-url", server.url)
        assert rows(export("bob.jsonl")) == rows("ann.jsonl")
        assert bob.value("SELECT min(json_array_length(turns)) FROM replies") > 1
        assert [(r["run"], r["accuracy"], r["verdict"]) for r in ask("run")] == [(4, 1, "stable")]


def test_open_prompts_travel_and_a_long_one_is_held_once(store, server, at, export, ask):
    short = [test_open_prompts.item(number) for number in range(4)]
    long = replace(short.pop(), messages=(Message("user", "A long ticket. " * 20_000 + "3"),))
    name_panel(store, freeze("own", [*short, long], private=True))
    store.home.save_model(server.model(name="m", panel="own"))
    server.respond = lambda request: Answer(f"Thank you for writing about {right(request).text}.")
    on_days(store, 5, 4, 3, 2, 1)
    with zipfile.ZipFile(export()) as archive:
        assert sum(member.file_size for member in archive.infolist()) < 1.5 * len(long.question)
    assert ask("compare", "ann.zip", "m")["verdict"] == "unreliable"  # it has no right answers
    export("ann.jsonl")
    with at("bob") as bob:
        ask("import", "ann.zip", "--watch", "--base-url", server.url)
        assert rows(export("bob.jsonl")) == rows("ann.jsonl")
        assert bob.value("SELECT count(*) FROM items") == 4
        server.respond = lambda _: Answer("lol idk")
        assert [(r["accuracy"], r["verdict"]) for r in ask("run", "--times=3")][-1] == (
            None,
            "changed",
        )


DECISIONS = {
    "accept": (["accept"], ["accept", "--undo"], "SELECT count(*) FROM accepts"),
    "flag": (["audit", "--flag", "q3"], ["audit", "--unflag", "q3"], "SELECT count(*) FROM flags"),
    "key": (
        ["audit", "--correct", "q3", "-1"],
        ["audit", "--correct", "q3", "3"],
        "SELECT count(*) FROM corrections",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", DECISIONS)
def test_the_later_decision_wins_in_both_folders(kind, store, server, at, export, ask, nerf):
    def decide(command):
        assert nerf(*command, "--model", "m").exit_code == 0

    def state(folder):
        return folder.value(count), ask("status")[0]["verdict"], ask("history")[-1]["accuracy"]

    do, undo, count = DECISIONS[kind]
    fall(store, server, name="m")
    export()
    with at("bob"):
        ask("import", "ann.zip", "--watch", "--base-url", server.url)
        ask("run")
        export("bob.zip")
    ask("import", "bob.zip")
    before = state(store)
    decide(do)
    decided, _ = state(store), export()
    assert (before[:2], decided[0]) == ((0, "degraded"), 1)
    with at("bob") as bob:
        ask("import", "ann.zip")
        assert state(bob) == decided
        export("stale.zip")
    decide(undo)
    ask("import", "stale.zip")
    assert state(store) == before
    export()
    with at("bob") as bob:
        ask("import", "ann.zip")
        assert state(bob) == before
        decide(do)
        export("bob.zip"), export("bare.zip", "--no-text")
    for file in ("bob.zip", "ann.zip", "bare.zip"):
        ask("import", file)
        assert state(store) == decided


def test_another_model_s_bundle_changes_no_key_of_ours(store, server, at, export, ask, nerf):
    watch(store, server, 4, name="m")
    on_days(store, 1)
    ask("audit", "--model", "m", "--correct", "q1", "99")
    export()
    with at("bob") as bob:
        watch(bob, server, 4, name="own", model_id="other")
        ask("run")
        assert "Your own keys were left" in nerf("import", "ann.zip").stderr
        assert ask("history", "--model", "own")[0]["accuracy"] == 1


def append(ask, *numbers, panel="sums10"):
    Path("more.csv").write_text(
        "\n".join(["question,target", *(f"Repeat {n},{n}" for n in numbers)])
    )
    ask("panel", "add", "more.csv", "--name", panel, "--append")


@pytest.mark.slow
def test_a_panel_grows_alike_in_both_folders(store, server, at, export, ask, nerf):
    def result():
        asked = sorted(q["question"] for q in ask("panel", "show", "sums10")["questions"])
        return asked, ask("status"), ask("history")

    watch(store, server, 10, name="m")
    on_days(store, 9, 8, 7)
    append(ask, 101, 102)
    on_days(store, 6)
    nerf("panel", "retire", "sums10", "q1")
    anns, _ = result(), export()
    with at("bob") as bob:
        ask("import", "ann.zip", "--watch", "--base-url", server.url)
        assert result() == anns and len(anns[0]) == 11
        append(ask, 201)
        nerf("panel", "retire", "sums10", "q2")
        on_days(bob, 5)
        export("bob.zip")
    append(ask, 103)
    assert "now asks 12" in nerf("import", "bob.zip").stderr
    anns, _ = result(), export()
    with at("bob") as bob:
        ask("import", "ann.zip")
        assert result() == anns and anns[1][0]["verdict"] == "stable"


def test_a_cli_gets_no_added_prompt_unasked(store, at, export, nerf, ask):
    Path("mine.csv").write_text("question,target\nRepeat 1,1")
    ask("panel", "add", "mine.csv")
    nerf("add", "simulated/steady", "--name", "m", "--panel", "mine")
    nerf("run")
    forge(export("first.zip"), provider="codex-cli")
    append(ask, 2, panel="mine")
    forge(export(), provider="codex-cli")
    with at("bob"):
        ask("import", "first.zip", "--watch", "--allow-cli")
        assert "which a CLI asks" in nerf("import", "ann.zip").stderr
        assert ask("panel", "show", "mine")["items"] == 1
        ask("import", "ann.zip", "--watch", "--allow-cli")
        assert ask("panel", "show", "mine")["items"] == 2


def test_two_questions_that_were_added_under_one_id_are_not_paired(
    store, server, at, export, nerf, ask
):
    def add_as_new(number):
        Path("more.csv").write_text(f"id,question,target\nnew,Repeat {number},{number}")
        ask("panel", "add", "more.csv", "--name", "sums2", "--append")

    watch(store, server, 2, name="m")
    add_as_new(7)
    on_days(store, 1)
    export()
    with at("bob") as bob:
        watch(bob, server, 2, name="m")
        add_as_new(8)
        assert "'new' is another question" in nerf("import", "ann.zip").stderr
        assert bob.value("SELECT count(*) FROM runs") == 0


@pytest.mark.parametrize("name", ["ann.zip", "ann.csv"])
def test_a_cancelled_run_is_still_paused_in_an_export_without_text(at, server, nerf, export, name):
    with at("ann") as store:
        server.respond = lambda request: cancel(store.home, "m") or right(request, delay=0.1)
        store.home.save_model(model := server.model("vllm", concurrency=1))
        assert run(store, model, load_panel(store, "standard")).paused
        export(name, "--no-text")
    with at("bob") as store:
        assert nerf("import", name).exit_code == 0
        assert [(run.paused, run.error) for run in model_runs(store, "m")] == [(True, None)]
