import asyncio
import json
import math
import random
import zipfile

import pytest

import nerfconsole
from nerfconsole.probes.identity import IDENTITY_ITEMS
from nerfconsole.records import PULSE, Panel
from nerfconsole.runner.execute import execute
from tests.servers import Answer, Server

SYSTEM = "Speak as a pirate about the secret harbour."
SECOND, CLOSE = [0.04, 0.93, 0.01, 0.01, 0.01], [0.4, 0.35, 0.1, 0.1, 0.05]
TIE = [0.34, 0.11, 0.11, 0.11, 0.32]


class Picker:
    """A model with habits of its own, on a host with settings of its own."""

    def __init__(self, weights="big", *, seed=0, default=1.0, forced=None, added=0, **more):
        self.weights, self.default, self.forced, self.added = weights, default, forced, added
        self.more, self.random = more, random.Random(seed)

    def __call__(self, request):
        if self.more.get("no_temperature") and "temperature" in request.body:
            return Answer("Unsupported parameter: 'temperature'.", status=400)
        habits = random.Random(self.weights + request.question).sample(range(100), 5)
        odds = self.more.get("odds", [0.5, 0.2, 0.15, 0.1, 0.05])
        temperature = self.forced or request.body.get("temperature", self.default)
        if self.more.get("no_greedy") and not temperature:
            return Answer("temperature must be above 0.", status=400)
        temperature = max(temperature * self.more.get("scales", 1), 0.005)
        [pick] = self.random.choices(habits, [p ** (1 / temperature) for p in odds])
        noise = random.Random(request.question)
        logprobs = {
            str(token): math.log(p) + noise.gauss(0, self.more.get("rounding", 0))
            for token, p in zip(habits, odds, strict=True)
        }
        return Answer(
            self.more.get("says", str(pick)),
            input_tokens=len(request.question.encode()) // self.more.get("packs", 4)
            + 9
            + self.added,
            logprobs=logprobs if "rounding" in self.more else None,
            usage=self.more.get("usage", True),
        )


@pytest.fixture
def other(server, home):
    with Server(Picker(seed=1)) as second:
        home.save_model(server.model(concurrency=1))
        home.save_model(second.model(name="ref", concurrency=1))
        yield second


def check(against="ref", model="m"):
    [result] = nerfconsole.diagnose(model, against=against).checks
    assert result.check == "same_model"
    return result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "theirs", "result", "words"),
    [
        (Picker(), Picker(seed=1), "pass", "would most likely have seen"),
        (Picker(default=0.1), Picker(seed=1), "pass", "64 picks against 64"),
        (Picker(no_temperature=True), Picker(seed=1), "pass", "could not be told"),
        (Picker(no_greedy=True), Picker(seed=1), "pass", "could not be told"),
        # Sharper habits, as a lower temperature would give, but for the model's second favourites.
        (Picker(odds=SECOND), Picker(odds=CLOSE), "fail", "6 questions at temperature 0"),
        (Picker(odds=SECOND, forced=1), Picker(odds=CLOSE, forced=1), "unsure", "temperature"),
        (Picker(odds=CLOSE, scales=0.05), Picker(odds=CLOSE), "unsure", "another temperature"),
        (Picker(odds=TIE), Picker(odds=TIE[::-1], seed=1), "unsure", "break a close tie"),
        (Picker("small"), Picker(), "fail", "other free picks"),
        (Picker("small", no_temperature=True), Picker(), "fail", "other free picks"),
        (Picker("small", packs=2), Picker(), "fail", "in other tokens"),
        (Picker(rounding=0.8), Picker(rounding=0, seed=1), "fail", "token probabilities differ"),
        (Picker(rounding=0.05), Picker(rounding=0, seed=1), "pass", "0.25 nats"),
        (Picker(forced=0.05), Picker(seed=1), "unsure", "another temperature"),
        (Picker(forced=0.05, rounding=0), Picker(rounding=0), "unsure", "only sample differently"),
        (Picker("steered", added=300), Picker(), "unsure", "adds 300 more tokens"),
        (Picker("steered", usage=False), Picker(), "unsure", "no token counts"),
        (Picker(packs=2), Picker(seed=1), "unsure", "its own counting"),
        (Picker(says="I'm sorry, but I can't help with that."), Picker(), "unsure", "declined"),
        (Picker(says="This key is for coding tools only."), Picker(), "unsure", "declined"),
    ],
)
def test_only_what_no_setting_explains_fails(server, other, ours, theirs, result, words):
    server.respond, other.respond = ours, theirs
    found = check()
    assert (found.result, words in found.text) == (result, True), found.text
    assert max(server.count, other.count) <= 80


def test_the_estimate_covers_both_sides_and_a_failure_makes_a_report(server, other, nerf, tmp_path):
    server.respond, report = Picker("small"), tmp_path / "reseller.md"
    against = f"openai-compatible/big,base-url={other.url}"
    flags = ("diagnose", "--model=m", "--against", against)
    planned = json.loads(nerf(*flags, "--dry-run", "--output=json").stdout)["requests"]
    assert server.count == 0
    assert nerf(*flags, "--check", "--export", report).exit_code == 3
    assert server.count + other.count == planned == 158
    assert "The reference: " in report.read_text()
    assert other.url not in report.read_text()


@pytest.mark.slow
def test_a_first_check_is_the_reference_of_later_ones_and_can_be_shared(
    server, other, nerf, tmp_path
):
    server.respond = Picker()
    assert "reference from now on" in check("m").text
    assert check("m").result == "pass"
    server.respond = Picker("small")
    assert [check("m").result, check("m").result, check("m@2020-01-01..").result] == ["fail"] * 3
    assert nerf("export", tmp_path / "m.zip", "--model=m").exit_code == 0
    assert check(tmp_path / "m.zip", "ref").result == "pass"
    other.respond = Picker("small")
    assert check(tmp_path / "m.zip", "ref").result == "fail"


def test_a_reference_with_nothing_in_it_costs_nothing(server, other, nerf, tmp_path):
    nerf("export", tmp_path / "empty.zip", "--model=ref")
    zipfile.ZipFile(tmp_path / "odd.zip", "w").close()
    causes = {
        tmp_path / "empty.zip": "holds no picks",
        tmp_path / "odd.zip": "did not write it",
        tmp_path / "absent.zip": "absent.zip",
        "m@2020-01-01..2020-02-01": "holds no picks",
        "nobody": "nobody",
    }
    for against, cause in causes.items():
        printed = nerf("diagnose", "--model=m", "--against", against)
        assert (printed.exit_code > 0, cause in printed.stderr) == (True, True), printed.stderr
    assert server.count == 0


@pytest.mark.slow
def test_pulses_are_a_past_and_their_system_prompt_goes_to_no_other_host(
    server, other, home, store
):
    server.respond = Picker()
    for model in (server.model(system=SYSTEM), other.model(name="ref")):
        home.save_model(model)
    pulse = Panel(name="p", hash="p", items=IDENTITY_ITEMS)
    for _ in range(8):
        asyncio.run(execute(store, server.model(system=SYSTEM), pulse, label=PULSE))
    server.respond = other.respond = Picker("small")
    assert check("m").result == "fail"
    assert "another system setting" in check("m@2020-01-01..", "ref").text
    assert not any(SYSTEM in json.dumps(request.body) for request in other.requests)
