"""A mark is planted in every field that a user can fill, and looked for in all that leaves."""

import json
import re
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from nerfconsole.panels.library import load_panel
from tests.reports.test_exports import everything_in
from tests.runner.running import number_in, right, run
from tests.servers import Answer, Server

MARK = re.compile("hush[a-z]*", re.IGNORECASE)
SECRETS = ("AKIAIOSFODNN7EXAMPLE", "tr0ub4dor3x", "4111 1111 1111 1111", "ann@corp.io")


@pytest.fixture
def fallen(store, server, nerf, home, tmp_path, monkeypatch):
    """A private panel under an alarm, with an item that the host refuses and a finding."""
    monkeypatch.setenv("MY_KEY", "hushkey-0123456789")
    key, password, card, address = SECRETS
    asked = f"hushprompt {key} postgres://app:{password}@db/x {card} {address} Repeat"
    rows = [
        {
            "id": f"hushid{n}",
            "question": f"{asked} {n}",
            "answer": str(n),
            "probe": f"hushprobe{n % 2}",
        }
        for n in range(20)
    ]
    (tmp_path / "hushfile.jsonl").write_text("\n".join(map(json.dumps, rows)))
    added = nerf(
        "panel", "add", tmp_path / "hushfile.jsonl", "--name", "hushpanel", "--include-private"
    )
    assert added.exit_code == 0, added.stderr
    model = server.model(
        panel="hushpanel",
        base_url=server.url.replace("/v1", "/hushtenant/v1"),
        key_env="MY_KEY",
        system="hushsystem",
        headers={"X-Team": "hushheader"},
        extra_body={"user": "hushaccount"},
        control=True,
    )
    home.save_model(model)

    def respond(request, wrong):
        if number_in(request) == 0:
            return Answer(f"maximum context length exceeded: {request.question}", status=400)
        if wrong and number_in(request) % 2:
            stray = "秘密" * (number_in(request) % 5 == days_ago)
            return f"hushreply to {request.question} {stray} hushreply.\nANSWER: -1"
        return right(request)

    for days_ago in reversed(range(10)):
        server.respond = partial(respond, wrong=days_ago < 5)
        began = datetime.now(UTC) - timedelta(days=days_ago, minutes=5)
        run(store, model, load_panel(store, model.panel), clock=lambda began=began: began)
    nerf("note", "--model", "m", "hushnote")
    assert (
        nerf("audit", "--model", "m", "--flag", "hushid3", "--reason", "hushreason").exit_code == 0
    )


@pytest.mark.slow
def test_nothing_private_leaves_by_default(fallen, server, nerf, home, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    halfway = (datetime.now(UTC) - timedelta(days=5)).date()
    address = f"base-url={home.config().models['m'].base_url}"
    server.respond = lambda request, usual=server.respond: (
        usual(request) if request.question[-1].isdigit() else "hushpick"
    )
    with Server(lambda _: "ok") as hook:
        config = home.config_file.read_text()
        home.config_file.write_text(f'{config}\n[alerts]\nwebhook = "{hook.url}"\n')
        logged = [nerf("run", "--scheduled").output]
        assert nerf("ask", "hushasked 7", "--model", "m", "--keep", "hushkept").exit_code == 0
        for command in (
            ("export", out / "r.md"),
            ("export", out / "r.html"),
            ("export", out / "bare.md", "--no-text"),
            ("publish", out / "site"),
            ("publish", out / "bare", "--no-text"),
            ("compare", f"m@..{halfway}", "m", "--export", out / "pr.md"),
            ("compare", f"m@..{halfway}", "m", f"m,{address}", "--export", out / "pr.html"),
            ("diagnose", "--model", "m", "--against", "m", "--export", out / "same.md"),
        ):
            assert nerf(*command).exit_code == 0
        server.respond = lambda request: Answer(json.dumps(vars(request)), status=400)
        logged += [nerf("run", "--scheduled").output for _ in range(2)]
        nerf("diagnose", "--model", "m", "--quick", "--export", out / "checks.md")
        logged.append(nerf("status", "--output", "prometheus").stdout)
        alerts = [request.body["text"] for request in hook.requests]
    assert "degraded" in alerts[0] and "scheduled runs failed" in alerts[-1]
    for text in (everything_in(out), *logged, *alerts):
        assert not MARK.findall(text)
    report = (out / "r.md").read_text("utf-8")
    assert "--include-private" in report and "request `" in report and "Less accurate" in report
    for suffix in (".zip", ".csv", ".jsonl"):
        assert nerf("export", out / f"samples{suffix}").exit_code == 2


@pytest.mark.slow
def test_what_looks_like_a_secret_is_masked_even_on_request(fallen, nerf, tmp_path):
    (out := tmp_path / "out").mkdir()
    assert nerf("ask", "hushasked 7", "--model", "m").exit_code == 0
    assert nerf("export", out / "all.zip", "--include-private").exit_code == 0
    assert "hushasked" not in everything_in(out)
    (out / "all.zip").unlink()
    for command in (
        ("export", out / "r.md"),
        ("export", out / "r.html"),
        ("publish", out / "site"),
        (
            "compare",
            f"m@..{datetime.now(UTC) - timedelta(days=5):%F}",
            "m",
            "--export",
            out / "pr.md",
        ),
    ):
        assert nerf(*command, "--include-private").exit_code == 0
    text = everything_in(out)
    assert {"hushprompt", "hushreply", "hushid", "hushnote", "hushsystem"} <= set(
        MARK.findall(text)
    )
    assert not [secret for secret in (*SECRETS, "hushkey", "hushasked") if secret in text]
