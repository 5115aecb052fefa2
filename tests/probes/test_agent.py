"""The agent probes grade the end state, whatever the route, and never change their items."""

from statistics import fmean

import pytest

from nerfconsole.graders.conversation import invalid_call
from nerfconsole.graders.grading import check_item, grade
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import load_panel
from nerfconsole.probes.registry import PROBES, make_item, make_items
from nerfconsole.records import Outcome, Reply, ToolCall
from nerfconsole.simulated_tools import PAY, Toolbox, call_fault, route
from tests.probes.agents import AGENTS, next_call, play

HASHES = {
    "chain": "54c5fd7eaa6308ad",
    "recovery": "b2f0f39d31148d7a",
    "files": "4d69b87571c8c1d3",
    "memory": "dc5d719ffc9e56d3",
    "dossier": "43e8bf64ed8a850b",
}


def items_of(probe):
    levels = (1, 2, 4) if probe == "dossier" else (1, 2, 3, 5, 8, 12)
    return [item for level in levels for item in make_items(probe, 7, level, 8)]


def accuracy(items, decide):
    return fmean(grade(item, play(item, decide)).outcome is Outcome.CORRECT for item in items)


def test_every_agent_probe_has_a_solver():
    assert set(AGENTS) == {name for name, probe in PROBES.items() if probe.converses}


@pytest.mark.parametrize("probe", AGENTS)
def test_an_agent_that_sees_only_the_conversation_is_always_right(probe):
    assert accuracy(items_of(probe), next_call) == 1


@pytest.mark.parametrize("probe", AGENTS)
def test_a_seed_gives_the_same_items_on_every_python(probe):
    assert freeze(probe, items_of(probe)).hash == HASHES[probe]


@pytest.mark.parametrize("probe", AGENTS)
def test_work_grows_with_the_level(probe):
    def work(level):
        items = make_items(probe, 7, level, 8)
        return fmean(item.characters + len(item.solution) for item in items)

    assert work(1) < work(5) < work(10)


def test_the_agent_panel_never_changes_and_can_be_solved(store):
    panel = load_panel(store, "agent")
    assert (len(panel.items), panel.hash) == (34, "b324cf0912f69174")
    assert freeze("agent", panel.items).hash == panel.hash
    for item in panel.items:
        check_item(item)
    assert accuracy(panel.items, next_call) == 1


def _off_by_one(said, results):
    name, arguments = next_call(said, results) or (None, {})
    changed = {key: v + 1 if isinstance(v, int) else v for key, v in arguments.items()}
    return name and (name, changed)


@pytest.mark.parametrize("decide", [_off_by_one, lambda *_: None], ids=["wrong", "never calls"])
def test_a_model_that_is_always_wrong_or_never_calls_scores_0(store, decide):
    assert accuracy(load_panel(store, "agent").items, decide) == 0


def test_another_route_to_the_same_end_state_is_right():
    item = make_item("memory", 7, 1, 0)
    (_, payment) = next_call("\n".join(m.content for m in item.messages if m.role == "user"), [])
    parts = [("fly", {}), *(("pay", payment | {"amount": n}) for n in (payment["amount"] - 1, 1))]
    given = grade(item, play(item, lambda _, results: [*parts, None][len(results)]))
    assert (given.outcome, given.features["invalid:call"]) == (Outcome.CORRECT, 1)


def test_paying_twice_is_wrong_though_each_call_is_right():
    item = make_item("memory", 7, 1, 0)
    twice = play(item, lambda said, results: next_call(said, results[1:]))
    assert grade(item, twice).outcome is Outcome.WRONG


def test_a_model_that_loops_stops_at_the_stated_number_of_turns_as_wrong():
    item = make_item("chain", 7, 1, 0)
    looped = play(item, lambda said, results: next_call(said, results) or next_call(said, []))
    given, most = grade(item, looped), item.workspace.most_turns
    assert f"at most {most} turns" in item.messages[0].content
    assert (given.outcome, given.answer) == ("wrong", f"still calling tools after {most} turns")


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ('{"account": "A", "amount": 12}', None),
        ('{"account": "A", "amount": 12.0, "note": "x"}', None),
        ('{"account": "A", "amount": "12"}', "the argument 'amount' must be of type integer"),
        ('{"account": "A", "amount": true}', "the argument 'amount' must be of type integer"),
        ('{"account": "A", "amount": 1e999}', "the argument 'amount' must be of type integer"),
        ('{"account": "A"}', "the argument 'amount' is missing"),
        ('{"account": "A", ', "the arguments are not a JSON object"),
        ("[" * 100_000, "the arguments are not a JSON object"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_makes_a_call_invalid(arguments, fault):
    assert call_fault(ToolCall("pay", arguments), [PAY]) == fault


def test_a_call_that_comes_back_as_text_is_invalid():
    item = make_item("chain", 7, 1, 0)
    leaked = Reply(text=f'{{"name": "get_record", "arguments": {route(item)[0].arguments}}}')
    assert grade(item, leaked).features["invalid:call"] == 1
    assert grade(item, Reply(text="I would use get_record.")).features["invalid:call"] == 0


def test_the_tools_reach_no_real_file(tmp_path):
    (real := tmp_path / "main.conf").write_text("secret = 1")
    call = ToolCall("read_file", f'{{"path": "{real.as_posix()}"}}')
    assert Toolbox(make_item("files", 7, 1, 0)).call(call) == "Error: there is no such file."


@pytest.mark.parametrize(
    ("text", "is_call"),
    [
        ('<tool_call>{"name": "pay"}', True),
        ('Here: {"name": "pay", "arguments": {}}', True),
        ("{'name': 'pay', 'parameters': {}}", True),
        ('[pay(account="A", amount=3)]', True),
        ("I used pay(account, amount) once.", False),
        ('Her record is {"name": "Ann"}.', False),
    ],
)
def test_a_call_that_came_as_text_is_told_from_prose(text, is_call):
    item = make_item("chain", 7, 1, 0)
    assert bool(invalid_call(item, Reply(text=text))) == is_call
