"""Changes in the context window, the life of the cache and what the quota buys."""

import pytest

from tests.agent_logs.writing import claude_reply, codex_rollout, write


@pytest.fixture
def found(tmp_path, ask):
    def read(conversations):
        for day, rows in enumerate(conversations):
            write(tmp_path / f"logs/{day}.jsonl", rows)
        return {f["kind"]: f["text"] for f in ask("logs", tmp_path / "logs")["findings"]}

    return read


def test_a_smaller_context_window(found):
    sizes = [353_400] * 4 + [258_400] * 2
    said = found(codex_rollout(day, [10], window=size) for day, size in enumerate(sizes))
    assert list(said) == ["context_window"]
    assert "On 5 Mar 2026" in said["context_window"]
    assert "gpt-5.5 in Codex fell from 353,400 to 258,400" in said["context_window"]


def test_another_model_s_window_or_an_odd_conversation_s_is_no_change(found):
    setups = [("a", 400), ("a", 400), ("a", 900), ("a", 400), ("b", 200), ("b", 200)]
    assert not found(codex_rollout(n, [10], model=m, window=w) for n, (m, w) in enumerate(setups))


def test_a_shorter_cache_life_and_what_it_cost(found):
    def conversation(day):
        life = "1h" if day < 6 else "5m"
        chores = claude_reply(day, 1, "claude-haiku-4-5", life="5m", isSidechain=True)
        after_a_pause = claude_reply(day, 20, life=life, cached=life == "1h")
        return [*claude_reply(day, 0, life=life), *chores, *after_a_pause]

    said = found(map(conversation, range(10)))
    assert list(said) == ["cache_life"] and "On 7 Mar 2026" in said["cache_life"]
    assert "from an hour to five minutes" in said["cache_life"]
    # Four prompts of 20,005 tokens, written at $6.25 a million and not read at $0.50.
    assert "80,020 tokens read again, about $0.46" in said["cache_life"]


@pytest.mark.parametrize(
    ("later", "is_found"),
    [
        ([{"percent": 5}] * 8, True),
        ([{"percent": 2.5}] * 8, False),  # too small
        ([{"percent": 5}] * 2, False),  # too short
        ([{"percent": 5}] * 12 + [{"percent": 2}] * 3, False),  # over
        ([{"percent": 5, "model": "gpt-5.4"}] * 8, False),
        ([{"percent": 5, "reasoning": [1000] * 15}] * 8, False),  # more work
    ],
)
def test_a_quota_that_buys_less(found, later, is_found):
    days = enumerate([{"percent": 2}] * 10 + later)
    said = found(codex_rollout(day, **{"reasoning": [100] * 15} | own) for day, own in days)
    assert ("quota" in said) == is_found
    if is_found:
        assert "Since 11 Mar 2026, a percent of the 5-hour quota of Codex buys 60%" in said["quota"]
        assert "(8 windows against 10)" in said["quota"] and "another machine" in said["quota"]
