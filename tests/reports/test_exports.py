import csv
import hashlib
import json
import os
import re
import shlex
import subprocess
import zipfile
from html.parser import HTMLParser
from shutil import which
from uuid import uuid4

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from nerfconsole.config import Home
from nerfconsole.exchange.export import SUFFIXES, export
from nerfconsole.exchange.pipeline import import_path
from nerfconsole.panels.freeze import freeze
from nerfconsole.records import Outcome, Reply, Sample
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import name_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import run_samples
from tests.runner.running import HOSTILE, fall, panel_of
from tests.verdicts.stored import Watched


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.words = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words += data


@pytest.fixture
def exported(nerf, tmp_path):
    def write(suffix, *options, model="m"):
        path = tmp_path / f"{uuid4().hex}{suffix}"
        result = nerf("export", "--model", model, path, *options)
        assert result.exit_code == 0, result.stderr
        return path

    return write


def everything_in(path):
    if path.is_dir():
        return "".join(page.read_text("utf-8") for page in path.rglob("*.html"))
    if path.suffix != ".zip":
        return path.read_text("utf-8")
    with zipfile.ZipFile(path) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist())


@pytest.mark.slow
def test_the_report_has_what_a_vendor_needs(store, server, exported):
    model = fall(store, server)
    report = exported(".md").read_text("utf-8")
    for words in (
        *(
            "# `m`: Less accurate since",
            "The verdict is degraded.",
            "95%",
            panel_of(20).hash,
            "Estimated start",
        ),
        *("Counting them either way does not change the finding", "No control model", "request `"),
        *("1 model was being watched", "Method and limits"),
    ):
        assert words in report
    command = shlex.split(re.search(r"curl .*?(?=\n```)", report, re.S)[0].replace("\\\n", ""))
    assert f"{model.base_url}/chat/completions" in command
    sent = json.loads(next(word for word in command if word.startswith("{")))
    assert any(sent["messages"] == request.body["messages"] for request in server.requests)


@pytest.mark.slow
def test_a_stable_model_s_report_says_that_nothing_was_found(demo, exported, monkeypatch):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    report = exported(".md", model="sim-steady").read_text("utf-8")
    assert "No change seen since" in report and "Simulated model" in report


def test_a_command_in_a_sentence_is_one_code_span(store, server, exported, nerf):
    server.respond = lambda _: "4"
    nerf("add", "llamacpp/m", "--base-url", server.url, "--panel", "canary")
    nerf("run")
    nerf("note", "--model", "m", "`a b`<img> `c`@me `<b> d`.")
    rendered = (
        MarkdownIt("commonmark")
        .enable("table")
        .render(exported(".md", "--include-private").read_text("utf-8"))
    )
    assert "note: <code>" in rendered and "nerfconsole diagnose" not in rendered  # that is advice
    assert "<code>&lt;b&gt; d</code>." in rendered and Page(rendered).tags.isdisjoint({"img", "b"})


@pytest.mark.slow
def test_hostile_text_stays_text(store, server, exported, nerf, tmp_path):
    fall(store, server, wrong=f"{HOSTILE}\n{'a' * 1_000_000}\nANSWER: -1", size=8)
    nerf("note", "--model", "m", HOSTILE)
    markdown = exported(".md", "--include-private").read_text("utf-8")
    assert len(markdown) < 65_536
    nerf("publish", tmp_path / "site", "--include-private")
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    for html in (
        rendered,
        exported(".html", "--include-private").read_text("utf-8"),
        everything_in(tmp_path / "site"),
    ):
        page = Page(html)
        assert "<script>" in page.words and "\x1b" not in html
        assert page.tags.isdisjoint({"script", "img"})
        assert not [address for address in page.addresses if "//" in address]
    csv.field_size_limit(2_000_000)
    with exported(".csv").open(encoding="utf-8", newline="") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    assert any(cell.startswith("'=") for cell in cells)
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+")) or "\x1b" in cell]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_text_leaves_out_prompts_and_replies(suffix, store, server, exported):
    fall(store, server, wrong="private words\nANSWER: -1", system="private prompt")
    whole, bare = (
        everything_in(exported(suffix, "--include-private", *flags))
        for flags in ([], ["--no-text"])
    )
    assert "private words" in whole and "Repeat " in whole
    assert not re.search("private words|private prompt|Repeat ", bare)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_withheld_questions_show_only_their_ids(suffix, store, server, exported):
    panel = freeze("held", [replace(item, withheld=True) for item in panel_of(20).items])
    fall(store, server, wrong="private words\nANSWER: -1", panel=panel)
    shown = everything_in(exported(suffix))
    assert re.search(r"q\d", shown) and not re.search("private words|Repeat ", shown)


@pytest.mark.slow
def test_a_file_is_never_silently_replaced(store, server, nerf, tmp_path):
    fall(store, server)
    (path := tmp_path / "report.md").write_text("mine")
    result = nerf("export", path)
    assert result.exit_code == 2 and "--force" in result.stderr and path.read_text() == "mine"
    assert nerf("export", path, "--force").exit_code == 0 and "degraded" in path.read_text("utf-8")
    assert nerf("export", tmp_path / "report.pdf").exit_code == 2


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".zip", ".jsonl", ".csv"])
def test_an_export_gives_the_same_verdicts_elsewhere(
    suffix, demo, exported, ask, nerf, monkeypatch
):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    name = "sim-nerfed"
    if suffix == ".zip":
        ask("audit", "--model", name, "--flag", "math-L5-s101-1")
        assert nerf("accept", "--model", name).exit_code == 0
    path, history = exported(suffix, model=name), ask("history", "--model", name)
    status = next(row for row in ask("status") if row["model"] == name)
    assert ask("import", path)[0]["samples"] == 0

    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path.with_name("elsewhere")))
    assert "not this release's" not in nerf("import", path).stderr
    keys = ("verdict", "provisional", "reasons", "sentence", "runs", "accuracy", "output_tokens")
    assert [ask("status")[0][key] for key in keys] == [status[key] for key in keys]
    assert ask("history") == history


@pytest.mark.slow
def test_a_changed_bundle_is_refused(store, server, exported, nerf, tmp_path):
    fall(store, server)
    with zipfile.ZipFile(exported(".zip")) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    for line in files["SHA256SUMS"].decode().splitlines():
        assert hashlib.sha256(files[line[66:]]).hexdigest() == line[:64]
    files["samples.jsonl"] = files["samples.jsonl"].replace(b"Repeat", b"Repeal")
    with zipfile.ZipFile(tmp_path / "changed.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    assert "checksum" in nerf("import", tmp_path / "changed.zip").stderr


_COUNT = st.none() | st.integers(0, 10**9)
_SAMPLES = st.builds(
    Sample,
    item=st.text(min_size=1),
    probe=st.text(min_size=1),
    outcome=st.sampled_from(Outcome),
    answer=st.none() | st.text(),
    features=st.none() | st.just({"style:words": 0.1}),
    reply=st.builds(
        Reply,
        text=st.text(),
        reasoning=st.none() | st.text(),
        output_tokens=_COUNT,
        input_tokens=_COUNT,
        latency_ms=st.none() | st.floats(0, 1e9),
    ),
)


@pytest.mark.slow
@settings(max_examples=40, phases=[Phase.generate])
@given(st.lists(_SAMPLES, min_size=1, max_size=5, unique_by=lambda sample: sample.item))
def test_json_lines_keep_every_field(tmp_path, samples):
    folder = tmp_path / uuid4().hex
    with (
        Store(Home(folder / "a"), durable=False) as here,
        Store(Home(folder / "b"), durable=False) as there,
    ):
        Watched(here).add(samples)
        export(here, here.home.config(), "m", folder / "m.jsonl")
        import_path(there, folder / "m.jsonl")
        sent, arrived = (list(run_samples(s, model_runs(s, "m")[0].id)) for s in (here, there))
        assert arrived == sent and len(sent) == len(samples)


@pytest.mark.slow
def test_the_dashboard_keeps_the_user_s_own_material_out(store, server, nerf, tmp_path):
    name_panel(store, panel := freeze("mine", panel_of(20).items, private=True))
    model = fall(store, server, wrong="private words\nANSWER: -1", panel=panel)
    nerf("note", "--model", "m", "private note")
    site, private = tmp_path / "site", ("private words", "private note", "Repeat ", model.base_url)
    assert nerf("publish", site, "--include-private").exit_code == 0
    assert all(words in everything_in(site) for words in private)
    assert nerf("publish", site).exit_code == 0
    assert not [words for words in private if words in everything_in(site)]
    assert "degraded" in everything_in(site)


def test_the_dashboard_links_every_model_and_touches_nothing_else(
    demo, nerf, tmp_path, monkeypatch
):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text("mine")
    assert nerf("publish", site).exit_code == 2 and (site / "index.html").read_text() == "mine"
    assert nerf("publish", site, "--force").exit_code == 0
    links = set(Page((site / "index.html").read_text("utf-8")).addresses) - {"data:,"}
    assert len(links) == 6 and all((site / link).is_file() for link in links)
    (site / "models/mine.html").write_text("mine")
    nerf("publish", site, "--model", "sim-new")
    assert len(list((site / "models").iterdir())) == 2


def test_the_demo_s_report_has_requests_to_paste(demo, exported, monkeypatch):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    report = exported(".md", model="sim-nerfed").read_text("utf-8")
    lines = re.findall(r"^curl .*", report, re.M)
    assert len(set(lines)) == 3
    for line in lines:
        assert json.loads(shlex.split(line)[-1])["messages"][-1]["content"].strip() in report


@pytest.mark.skipif(not (which("curl") and which("sh")), reason="it needs curl and a POSIX shell")
def test_a_pasted_line_sends_the_very_request(store, server, exported, monkeypatch):
    monkeypatch.setenv("MY_KEY", key := "sk-0123456789abcdefghij")
    server.key = key
    fall(
        store, server, key_env="MY_KEY", system="It's $HOME, `brief`", extra_body={"user": "acct-7"}
    )
    report = exported(".md", "--include-private").read_text("utf-8")
    assert key not in report and '`{"user": "acct-7"}`' in report
    earlier = [request.body for request in server.requests]
    line = re.search(r"^curl .*", report, re.M)[0]
    environment = {**os.environ, "no_proxy": "127.0.0.1"}
    done = subprocess.run(["sh", "-c", line], capture_output=True, env=environment, check=True)
    assert b"data:" in done.stdout and server.count == len(earlier) + 1
    assert server.requests[-1].body in earlier
    assert "acct-7" not in everything_in(exported(".zip", "--no-text"))


@pytest.mark.parametrize(
    "model", ["sim-nerfed", "sim-terse", "sim-patchy", "sim-capped", "sim-steady"]
)
def test_the_report_opens_as_a_bug_report_does(model, demo, exported, monkeypatch):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    opening = exported(".md", model=model).read_text("utf-8").partition("<details>")[0]
    assert len(opening.strip().splitlines()) <= 30
    if model != "sim-steady":
        assert (
            "request `simulated-" in opening and "\ncurl " in opening and "What we ask" in opening
        )
