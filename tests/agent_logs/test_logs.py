"""`logs`, on files as the agents write them."""

import json
import random
from datetime import UTC, datetime

import pytest
import zstandard

from nerfconsole.agent_logs import files
from nerfconsole.agent_logs.findings import summarise
from nerfconsole.agent_logs.simulated import write_demo_logs
from tests.agent_logs.writing import (
    REAL,
    claude_reply,
    claude_row,
    codex_rollout,
    real_conversations,
    real_events,
    write,
)


@pytest.fixture
def claude(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    return tmp_path / "claude/projects/secret-project"


@pytest.fixture
def codex(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    return tmp_path / "codex/sessions/2026"


def conversation(day, turns=10, **reply):
    return [row for turn in range(turns) for row in claude_reply(day, turn, **reply)]


def counts(summary):
    return summary["conversations"], summary["replies"], summary["output_tokens"]


def findings(summary):
    return {finding["kind"]: finding["text"] for finding in summary["findings"]}


def test_blocks_are_merged_and_repeated_rows_count_once(claude, ask):
    write(claude / "a.jsonl", [{"type": "summary", "summary": "private"}, *conversation(0)])
    resumed = [row | {"sessionId": "session-1"} for row in conversation(0)]
    nested = {"type": "agent_progress", "message": claude_reply(1, 50)[-1]}
    synthetic = claude_reply(1, 60, model="<synthetic>", isApiErrorMessage=True)
    rows = [*resumed, *conversation(1, 2), claude_row(1, 50, "progress", data=nested), *synthetic]
    write(claude / "b.jsonl", rows)
    write(claude / "b/subagents/agent.jsonl", claude_reply(1, 50, isSidechain=True))
    assert counts(ask("logs")) == (2, 13, 1300)


def test_an_old_clients_count_of_output_is_unknown(claude, ask):
    write(claude / "a.jsonl", conversation(0, version="2.1.17", output=1))
    assert counts(ask("logs")) == (1, 10, None)


def test_a_rollout_adds_up_to_its_last_total_and_a_fork_adds_only_its_own(codex, ask):
    parent = codex_rollout(0, [100, 0, 300], "parent")
    fork = codex_rollout(1, [100, 0, 300, 1000], "fork", forked_from_id="parent")
    write(codex / "rollout-0.jsonl", parent)
    packed = "".join(json.dumps(row) + "\n" for row in [fork[0], parent[0], *fork[1:]])
    (codex / "rollout-1.jsonl.zst").write_bytes(zstandard.compress(packed.encode()))
    write(codex / "rollout-2.jsonl", codex_rollout(2, [100, 0, 300]))
    assert counts(ask("logs")) == (3, 7, 550 + 1050 + 550)


def test_a_lost_event_still_counts_in_the_total(codex, ask):
    rows = codex_rollout(0, [100, 200, 300])
    assert (
        ask("logs", write(codex / "rollout-0.jsonl", rows[:6] + rows[9:]))["output_tokens"] == 750
    )


def test_reading_again_adds_only_what_is_new_and_outlives_the_files(claude, ask, home):
    first, second = write(claude / "a.jsonl", conversation(0)), claude / "b.jsonl"
    rows = "".join(json.dumps(row) + "\n" for row in conversation(1, 4))
    second.write_text(rows[:-40])
    cut = ask("logs")
    assert (counts(cut), cut["skipped_lines"]) == ((2, 14, 1302), 1)
    second.write_text(rows)
    first.unlink()
    whole = ask("logs")
    assert (counts(whole), whole["skipped_lines"]) == ((2, 14, 1400), 0) and ask("logs") == whole
    write(second, conversation(2, 1))
    assert counts(ask("logs")) == (3, 15, 1500)
    stored = b"".join(path.read_bytes() for path in home.path.glob("nerfconsole.db*"))
    assert b"claude-opus-4-6" in stored
    assert not [
        word
        for word in (b"secret", b"private reply", b"session-", b"msg-", b".jsonl")
        if word in stored
    ]


def test_a_read_that_is_stopped_between_commits_loses_nothing(claude, ask, store, monkeypatch):
    def stop(done, total, _what):
        if done > total / 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(files, "_BATCH_LINES", 15)
    for day in range(6):
        write(claude / f"{day}.jsonl", conversation(day))
    with pytest.raises(KeyboardInterrupt):
        files.read_new(store, None, stop)
    assert 0 < store.value("SELECT count(*) FROM log_files") < 6
    assert counts(ask("logs")) == (6, 60, 6000)


def test_cut_unknown_and_huge_lines_are_skipped_and_counted(claude, ask, monkeypatch):
    monkeypatch.setattr(files, "_LONGEST_LINE", 2000)
    good = [json.dumps(row).encode() for row in conversation(0, 2)]
    huge = json.dumps(claude_row(0, 9, text="x" * 9000)).encode()
    wrong = json.dumps(claude_row(0, 8, "assistant", timestamp="yesterday")).encode()
    bad = [b'{"type": "assist', b"\xff\xfe", b"[1]", b"[" * 1500, huge, wrong]
    claude.mkdir(parents=True)
    (claude / "a.jsonl").write_bytes(
        b"\r\n".join([b"\xef\xbb\xbf" + good[0], b"", *bad, *good[1:]])
    )
    (claude / "b.jsonl.zst").write_bytes(b"not packed at all")
    summary = ask("logs")
    assert (counts(summary), summary["skipped_lines"]) == ((1, 2, 200), 7)


def test_a_missing_folder_says_where_it_looked(claude, codex, nerf, tmp_path):
    result = nerf("logs")
    assert result.exit_code == 2
    assert f"{tmp_path / 'claude'} (which does not exist) or {tmp_path / 'codex'}" in result.stderr
    other = write(tmp_path / "other/data.jsonl", [{"question": "a", "target": "b"}])
    assert f"Gemini CLI or opencode is in {other.parent}." in nerf("logs", other.parent).stderr


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"model": "claude-opus-4-7"}, "model", "from claude-opus-4-6 to claude-opus-4-7"),
        ({"effort": "medium"}, "effort", "from high to medium"),
        ({"version": "2.1.250"}, "client", "from 2.1.240 to 2.1.250"),
        ({"signature": 0}, "thinking", "thinks in 0% of its replies, against 100%"),
        ({"signature": 100}, "thinking", "thinks 75% less"),
        ({"cached": False}, "cache", "That is 1,728,360 tokens read again, about $"),
    ],
)
def test_a_planted_change_is_found_with_its_date_and_nothing_else(claude, ask, change, kind, words):
    for day in range(20):
        write(
            claude / f"{day}.jsonl",
            conversation(day, **({"effort": "high"} | (change if day >= 12 else {}))),
        )
    said = findings(ask("logs"))
    assert list(said) == [kind] and words in said[kind] and "13 Mar 2026" in said[kind]


def test_a_new_model_that_thinks_less_is_a_change_of_model_and_no_fault(claude, ask):
    for day in range(24):
        later = {"model": "claude-opus-4-7", "signature": 0} if day >= 12 else {}
        write(claude / f"{day}.jsonl", conversation(day, **later))
    assert list(findings(ask("logs"))) == ["model"]


@pytest.mark.parametrize("asked", [True, False])
def test_a_smaller_model_is_a_finding_unless_a_command_asked(claude, ask, asked):
    text = "<command-name>/model</command-name>"
    content = text if asked else [{"type": "tool_result", "content": text}]
    command = claude_row(0, 4.5, message={"content": content})
    later = [row for turn in range(5, 9) for row in claude_reply(0, turn, "claude-sonnet-4-6")]
    chores = claude_reply(0, 20, "claude-haiku-4-5", isSidechain=True)
    write(claude / "a.jsonl", [*conversation(0, 5), command, *later, *chores])
    said = findings(ask("logs"))
    assert not said if asked else "to claude-sonnet-4-6 on 1 Mar 2026" in said["smaller_model"]


def test_a_rise_in_errors(claude, ask):
    quoted = {"type": "tool_result", "content": "<tool_use_error>InputValidationError"}
    bad_call = {"content": [quoted | {"is_error": True}]}
    for day in range(20):
        errors = [claude_row(day, 2.5, message=bad_call)]
        errors += claude_reply(day, 30, model="<synthetic>", signature=0, isApiErrorMessage=True)
        rows = [*conversation(day, 8), claude_row(day, 3.5, message={"content": [quoted]})]
        write(claude / f"{day}.jsonl", rows + (errors if day >= 12 else []))
    assert "in 20% of its turns, against 0%" in findings(ask("logs"))["errors"]


@pytest.mark.parametrize("piled", [True, False])
def test_a_pile_up_names_its_counts(codex, ask, piled):
    draw = random.Random(0)
    for day in range(8):
        counts = [round(draw.lognormvariate(6, 1)) for _ in range(30)]
        stopped = [n - (n + 2) % 518 if n > 516 and draw.random() < 0.6 else n for n in counts]
        blocks = [n // 64 * 64 for n in counts]
        write(codex / f"rollout-{day}.jsonl", codex_rollout(day, stopped if piled else blocks))
    said = findings(ask("logs"))
    assert (
        "exactly 516 and 1,034" in said["pile_up"].replace("516,", "516 and") if piled else not said
    )


def test_the_demos_logs_show_their_story_and_how_to_go_on(tmp_path, nerf):
    result = nerf("logs", write_demo_logs(tmp_path / "logs", datetime(2026, 12, 20, tzinfo=UTC)))
    kinds = [line.split(":")[0] for line in result.stdout.splitlines()[1:] if line]
    assert (
        sorted(kinds) == ["cache", "client", "thinking"] and result.stdout.count("12 Dec 2026") >= 2
    )
    assert "nerfconsole add 'claude-cli/sim-coder' --effort high" in result.stderr


@pytest.mark.slow
@pytest.mark.skipif(not REAL.exists(), reason="set NERFCONSOLE_TEST_AGENT_REPLIES to real counts")
def test_shuffled_real_conversations_seldom_give_a_finding():
    conversations = real_conversations()
    summaries = [summarise(real_events(conversations, seed)) for seed in range(10)]
    tested = ("thinking", "cache", "pile_up", "errors")
    assert sum(any(f.kind in tested for f in summary.findings) for summary in summaries) <= 1


def test_logs_whose_format_has_changed_are_not_called_empty(nerf, tmp_path):
    rows = claude_reply(0, 0)
    for row in rows:
        row["message"]["usage"]["output_tokens"] = "many"
    printed = nerf("logs", write(tmp_path / "a.jsonl", rows)).stdout
    assert "no reply that can be read. Skipped 2 lines" in printed
