import json
import sys
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from nerfconsole.alerts import channels
from nerfconsole.alerts.events import raise_alerts, raise_failure
from nerfconsole.config import Alerts, Config
from nerfconsole.panels.freeze import freeze
from nerfconsole.records import (
    Change,
    Finding,
    Incident,
    Outcome,
    RunStatus,
    Sample,
    State,
    Verdict,
)
from nerfconsole.store.alerts import mark_seen, unseen_alerts
from nerfconsole.store.decisions import set_accept
from nerfconsole.store.panels import name_panel, save_panel
from nerfconsole.store.runs import begin_run, end_run, get_run, set_run_verdicts
from nerfconsole.store.samples import add_samples
from nerfconsole.store.series import ensure_series, set_current_verdict
from tests.runner.running import panel_of
from tests.servers import Answer, Server, closed_port_url

START = datetime(2026, 3, 1, tzinfo=UTC)
STABLE = Verdict(state=State.STABLE, headline="Nothing.")
STEP = "For the evidence: nerfconsole export --model m report.html"
PILE = Finding("pile_up", "Replies pile up.")
OK = Answer(body=b"ok")
SECRET = "/services/T0/B0/hush-hush"


def alarm(at, state=State.DEGRADED, ended=None, sentence="Accuracy fell.", **fields):
    incident = Incident(start_run=1, started_at=START, alarm_run=at, ended=ended)
    state = State.STABLE if ended else state
    return Verdict(state=state, headline=sentence, incident=incident, **fields)


class History:
    def __init__(self, store):
        self.store, self.config, self.days = store, Config(), 0
        self.series = ensure_series(store, "m", "k", panel=None, settings={}, created_at=START)

    def add(self, verdict=STABLE, outcome=Outcome.CORRECT, error=None):
        self.days += 1
        time = START + timedelta(days=self.days)
        run = begin_run(self.store, self.series, started_at=time, planned=1)
        add_samples(self.store, run, [Sample(item="a", probe="p", outcome=outcome)])
        end_run(self.store, run, RunStatus.STOPPED if error else RunStatus.COMPLETE, time, error)
        set_run_verdicts(self.store, [(run, verdict)])
        set_current_verdict(self.store, self.series.id, verdict)
        self.last = get_run(self.store, run)
        return self.last

    def run(self, verdict=STABLE, scheduled=False, **how):
        return raise_alerts(self.store, self.config, self.add(verdict, **how), scheduled=scheduled)

    def kinds(self):
        return [alert.kind for alert in unseen_alerts(self.store)]


@pytest.fixture
def history(store):
    return History(store)


@pytest.fixture
def hook(history):
    with Server(lambda request: OK) as server:
        history.config = Config(alerts=Alerts(webhook=server.url + SECRET))
        yield server


def recorder(path):
    keep = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
    return (sys.executable, "-c", keep, str(path))


@pytest.mark.parametrize("ending", ["recovered", "withdrawn"])
def test_once_as_it_opens_worsens_and_ends(history, hook, ending):
    first = alarm(2, State.CHANGED, provisional=True)
    for verdict in (STABLE, first, alarm(2), first, alarm(2), alarm(2, ended=ending), alarm(7)):
        assert history.run(verdict) == []
        raise_alerts(history.store, history.config, history.last)
    assert history.kinds() == ["opened", "worsened", ending, "opened"]
    assert len(hook.requests) == 4
    assert hook.requests[0].body["text"] == f"m: changed (provisional). Accuracy fell. {STEP}"


@pytest.mark.parametrize("at_once", [True, False])
def test_accepting_ends_it(history, at_once):
    history.run(alarm(1))
    set_accept(history.store, history.last.id, True, START)
    if at_once:
        set_current_verdict(history.store, history.series.id, alarm(1, ended="accepted"))
        raise_alerts(history.store, history.config, history.last)
        assert history.kinds() == ["opened", "accepted"]
    history.run()
    assert history.kinds() == ["opened", "accepted"]


def test_an_ending_that_passed_unannounced_is_caught_up(history):
    history.run(alarm(1))
    history.add(alarm(1, ended="recovered"))
    history.run(alarm(3))
    assert history.kinds() == ["opened", "recovered", "opened"]


def test_a_regrade_that_moves_the_alarm_repeats_nothing_and_one_that_removes_it_says_so(history):
    for verdict in (alarm(1), alarm(2), alarm(2), STABLE):
        history.run(verdict)
    assert history.kinds() == ["opened", "withdrawn"]


def test_seen_alerts_stay_seen(history):
    history.run(alarm(1))
    mark_seen(history.store, unseen_alerts(history.store))
    history.run(alarm(1))
    assert history.kinds() == []


def on_panel(history, panel):
    save_panel(history.store, panel)
    history.series = ensure_series(
        history.store, "m", "p", panel=panel.hash, settings={}, created_at=START
    )


def test_scheduled_runs_that_keep_failing_alert_once_a_streak(history):
    on_panel(history, panel_of(3))
    history.run(error="No key.", scheduled=True)
    history.run(error="No key.")
    history.run()  # that it works in the shell says nothing of the scheduler
    assert history.kinds() == []
    for _ in range(3):
        history.run(error="No key.", scheduled=True)
    [alert] = unseen_alerts(history.store)
    assert alert.text == "m: the last 2 scheduled runs failed. No key."
    history.run(scheduled=True)
    history.run(outcome=Outcome.ERROR, scheduled=True)
    assert history.kinds() == ["failing"]
    raise_failure(history.store, history.config, "m", "No such panel.")
    assert history.kinds() == ["failing", "failing"]


def test_model_text_pings_nobody(history, hook):
    history.run(alarm(1, sentence="Served by <!channel> @everyone <@U1> <http://x|y> \x1b[2J"))
    text = hook.requests[0].body["text"]
    assert "&lt;!channel&gt;" in text
    assert not any(part in text for part in ("<", "@everyone", "\x1b"))


def test_a_failed_webhook_is_reported_and_retried_in_order(history, hook, tmp_path):
    told = tmp_path / "told"
    history.config = Config(alerts=Alerts(webhook=hook.url + SECRET, command=recorder(told)))
    hook.respond = lambda request: Answer(status=500, body=request.path.encode())
    [warning] = history.run(alarm(1))
    assert "HTTP 500" in warning and "hush" not in warning
    assert unseen_alerts(history.store)[0].failures == {"webhook": "it answered HTTP 500"}
    hook.respond = lambda request: OK
    assert history.run(alarm(1, ended="recovered")) == []
    assert [request.body["text"][:5] for request in hook.requests] == ["m: de", "m: de", "m has"]
    events = [json.loads(line)["event"] for line in told.read_text().splitlines()]
    assert events == ["opened", "recovered"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (Alerts(webhook="hush-hush"), "not an http or https URL"),
        (Alerts(webhook="http://127.0.0.1:hush/"), "not an http or https URL"),
        (Alerts(webhook_env="UNSET_HOOK"), "is not set"),
        (Alerts(command=("no-such-program hush",)), "could not be started"),
        (Alerts(command=("hush\0",)), "could not be started"),
        (Alerts(command=(sys.executable, "-c", "exit(4)", "hush")), "status 4"),
    ],
)
def test_a_broken_channel_gives_its_cause_and_no_secret(history, settings, cause):
    history.config = Config(alerts=settings)
    [warning] = history.run(alarm(1))
    assert cause in warning and "hush" not in warning
    assert history.kinds() == ["opened"]


def test_the_address_may_come_from_a_variable(history, monkeypatch):
    monkeypatch.setenv("HOOK", closed_port_url() + SECRET)
    history.config = Config(alerts=Alerts(webhook_env="HOOK"))
    assert "could not be reached" in history.run(alarm(1))[0]


def test_a_channel_that_hangs_is_given_up(history, hook, monkeypatch):
    monkeypatch.setattr(channels, "_WEBHOOK_SECONDS", 0.05)
    monkeypatch.setattr(channels, "_COMMAND_SECONDS", 0.05)
    hook.respond = lambda request: Answer(body=b"ok", delay=30)
    sleep = (sys.executable, "-c", "import time; time.sleep(30)")
    history.config = Config(alerts=Alerts(webhook=hook.url, command=sleep))
    webhook, command = history.run(alarm(1))
    assert "did not answer" in webhook and "did not finish" in command


def test_a_broken_store_fails_no_run(history):
    run = history.add(alarm(1))
    history.store.close()
    assert "could not be checked" in raise_alerts(history.store, Config(), run)[0]


def test_doctor_names_a_channel_that_cannot_work(nerf, store):
    channels = 'webhook = "127.0.0.1:1/a-secret"\ncommand = ["no-such-notifier"]'
    store.home.config_file.write_text(f"[alerts]\n{channels}\n")
    said = " ".join(nerf("doctor").output.split())
    assert "not an http or https URL" in said and "program was not found" in said
    assert "a-secret" not in said


def test_a_finding_is_announced_once_unless_it_has_been_gone_a_week(history):
    piled = replace(STABLE, findings=(PILE,))
    for verdict in [piled] * 9 + [STABLE] * 6 + [piled]:
        history.run(verdict)
    assert [alert.text for alert in unseen_alerts(history.store)] == [f"m: Replies pile up. {STEP}"]
    for verdict in [STABLE] * 8 + [piled]:
        history.run(verdict)
    assert history.kinds() == ["finding"] * 2


def test_an_alarm_carries_its_items_and_findings(history):
    on_panel(history, panel_of(8))
    fall = Change(
        signal="accuracy",
        unit="points",
        change=-0.2,
        alarmed=True,
        since=START,
        runs=(1, 1),
        run_count=1,
        items=("q7", "q2"),
    )
    for _ in range(2):
        history.run(alarm(1, effects=(fall,), findings=(PILE,)))
    [alert] = unseen_alerts(history.store)
    assert "q7" in alert.text and alert.text.endswith(f"Replies pile up. {STEP}")


@pytest.mark.parametrize(
    ("private", "withheld", "quoted"),
    [(False, False, True), (True, False, False), (False, True, False)],
)
def test_only_replies_to_public_questions_are_quoted(
    store, server, hook, nerf, private, withheld, quoted
):
    items = [replace(item, withheld=withheld) for item in panel_of(3).items]
    name_panel(store, freeze("p", items, private=private))
    store.home.config_file.write_text(f'[alerts]\nwebhook = "{hook.url}"\n')
    store.home.save_model(server.model(panel="p"))
    server.respond = lambda _: "This reply gives away our 秘密 plan, in plain English words."
    nerf("run")
    sent = hook.requests[0].body["text"]
    assert ("stray characters" in sent, "plan" in sent) == (True, quoted)
