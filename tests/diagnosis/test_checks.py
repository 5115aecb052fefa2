import json

import msgspec
import pytest

from nerfconsole.diagnosis.checkup import CHECKS, Checkup
from tests.diagnosis.hosts import Host
from tests.providers.asking import KEY
from tests.runner.running import HOSTILE
from tests.servers import Answer

NAMES = [check.name for check in CHECKS]
VARIANTS = [
    "context, counted in full",
    "max_tokens, cut early",
    "tools, wrong types",
    "tools, result rejected",
]


@pytest.fixture
def diagnose(server, nerf, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("nerfconsole.diagnosis.checkup._nonce", lambda: "0000abcd")
    home.save_model(server.model("openai", price_input=1, price_output=1, concurrency=1))

    def quickly(host, *options):
        server.respond = host
        return nerf("diagnose", "--model=m", "--quick", "--check", *options)

    return quickly


def results(printed):
    return {check["check"]: check["result"] for check in json.loads(printed.stdout)["checks"]}


def test_a_sound_host_is_cleared_within_the_estimate(diagnose, server):
    planned = json.loads(diagnose(Host(), "--dry-run", "--output=json").stdout)["requests"]
    assert server.count == 0
    printed = diagnose(Host(), "--output=json")
    assert (printed.exit_code, results(printed)) == (0, dict.fromkeys(NAMES, "pass"))
    assert server.count == planned
    assert f"at most {planned} requests" in diagnose(Host(), "--help").stdout
    assert msgspec.json.decode(printed.stdout, type=Checkup).conclusion.startswith("No fault")


@pytest.mark.slow
@pytest.mark.parametrize("fault", NAMES + VARIANTS)
def test_each_fault_fails_its_own_check_and_no_other(diagnose, fault):
    printed = diagnose(Host(fault), "--output=json")
    [failure] = msgspec.json.decode(printed.stdout, type=Checkup).failures
    assert (printed.exit_code, failure.check) == (3, fault.partition(",")[0])
    assert failure.evidence and failure.remedy
    named = {
        "context": "about 2,060 tokens",
        "pile_up": "1,552",
        "effort": "This host ignores effort",
    }
    assert named.get(fault, "") in failure.text


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_model_on_a_sound_host_fails_nothing(diagnose, seed):
    assert diagnose(Host(weak=True, seed=seed)).exit_code == 0


def test_a_server_that_tells_nothing_is_accused_of_nothing(diagnose):
    printed = diagnose(lambda _: Answer("Yes.", usage=False), "--output=json")
    states = results(printed)
    assert (printed.exit_code, states["context"], states["effort"]) == (0, "unsure", "skipped")


@pytest.mark.parametrize(("limit", "result"), [(2048, "fail"), (8192, "pass")])
def test_a_prompt_that_is_refused_in_the_open(diagnose, limit, result):
    def respond(request, host=Host()):  # noqa: B008
        if len(request.question.split()) > limit:
            return Answer(
                f"request exceeds the available context size ({limit} tokens)", status=400
            )
        if "reasoning_effort" in request.body:
            return Answer("Unsupported parameter: 'reasoning_effort'", status=400)
        return host(request)

    states = results(diagnose(respond, "--output=json"))
    assert (states["context"], states["effort"], states["tools"]) == (result, "skipped", "pass")


def test_a_wrong_key_ends_it_at_once(diagnose, server):
    printed = diagnose(lambda _: Answer(status=401))
    assert (printed.exit_code, server.count, "did not accept the key" in printed.stderr) == (
        1,
        1,
        True,
    )


def test_the_checks_share_one_run_s_cap(diagnose, server, home):
    with home.config_file.open("a") as config:
        config.write("\n[caps]\nrun_tokens = 3000\n")
    printed = diagnose(Host(), "--output=json")
    assert (printed.exit_code, results(printed)["tools"]) == (1, "skipped")
    assert "Raise run_tokens" in printed.stderr and "did not finish" in printed.stdout
    assert server.count < 10


@pytest.mark.parametrize("name", ["checks.md", "checks.html"])
def test_the_report_holds_the_evidence_and_no_key(diagnose, server, tmp_path, name):
    def respond(request, host=Host("hidden_prompt")):  # noqa: B008
        answer = host(request)
        answer.text = f"{HOSTILE} {KEY}" if "Name a" in request.question else answer.text
        return answer

    printed = diagnose(respond, "--export", tmp_path / name)
    assert printed.stdout.startswith("m is not served as it should be: hidden_prompt")
    report = (tmp_path / name).read_text(encoding="utf-8")
    assert "curl -sN" in report and "chatcmpl-0" in report and "$OPENAI_API_KEY" in report
    assert KEY not in report and "\x1b" not in report + printed.stdout
    assert name.endswith(".md") or "<script>" not in report
    before = server.count
    assert (diagnose(respond, "--export", tmp_path / name).exit_code, server.count) == (2, before)


@pytest.mark.parametrize(
    ("model", "failed"), [("steady", []), ("faulty-host", ["effort", "context"])]
)
def test_the_simulated_hosts(ask, monkeypatch, model, failed):
    monkeypatch.setattr("nerfconsole.providers.simulated._SECONDS_PER_REPLY", 0)
    checks = ask("diagnose", "--quick", "--model", f"simulated/{model}")["checks"]
    assert [check["check"] for check in checks if check["result"] == "fail"] == failed


def test_a_tool_s_result_goes_back_with_the_reasoning_that_the_vendor_signed(diagnose):
    signed = [{"type": "reasoning.encrypted", "data": "c2lnbmVk"}]

    def respond(request, host=Host()):  # noqa: B008
        *earlier, last = request.body["messages"]
        if last["role"] == "tool" and earlier[-1].get("reasoning_details") != signed:
            return Answer("The call lacks its thought signature.", status=400)
        answer = host(request)
        if calls := [{"name": n, "arguments": json.dumps(a)} for n, a in answer.tool_calls]:
            message = {"tool_calls": [{"id": "c1", "function": calls[0]}]}
            choice = {"message": message | {"reasoning_details": signed}, "finish_reason": "stop"}
            return Answer(body=json.dumps({"choices": [choice]}).encode())
        return answer

    assert results(diagnose(respond, "--output=json"))["tools"] == "pass"


def test_a_slow_server_is_sent_no_longer_prompt(diagnose, monkeypatch):
    monkeypatch.setattr("nerfconsole.diagnosis.checks.prompts._SLOW_MS", 0)
    checks = json.loads(diagnose(Host(), "--output=json").stdout)["checks"]
    [context] = [check for check in checks if check["check"] == "context"]
    assert context["result"] == "unsure"
    assert "up to 200 words arrive whole. The server is too slow" in context["text"]


def test_a_gateway_s_time_out_is_not_taken_for_a_small_context(diagnose, monkeypatch):
    monkeypatch.setattr("nerfconsole.runner.retries.FIRST_WAIT", 0)
    late, host = Answer("context deadline exceeded", status=504), Host()
    printed = diagnose(lambda r: late if "red code" in r.question else host(r), "--output=json")
    assert results(printed)["context"] == "unsure"
