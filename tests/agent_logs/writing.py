"""Writes logs in the agents' own formats."""

import csv
import json
import os
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from nerfconsole.agent_logs.limits import USUAL_PRICES, list_prices
from nerfconsole.store.agent_logs import LogEvent, Reading
from nerfconsole.store.format import stamp

BEGAN = datetime(2026, 3, 1, 9, tzinfo=UTC)
REAL = Path(
    os.environ.get("NERFCONSOLE_TEST_AGENT_REPLIES")
    or Path(__file__).parents[3] / "shared/data/agent-logs/claude-code-replies.csv"
)


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def at(day, turn=0):
    return (BEGAN + timedelta(days=day, seconds=30 * turn)).isoformat().replace("+00:00", "Z")


def claude_row(day, turn, kind="user", **fields):
    common = {"sessionId": f"session-{day}", "version": "2.1.240", "cwd": "/work/secret-project"}
    return (
        common | {"type": kind, "uuid": f"{kind}-{day}-{turn}", "timestamp": at(day, turn)} | fields
    )


def claude_reply(
    day, turn, model="claude-opus-4-6", signature=400, cached=True, output=100, life=None, **fields
):
    """One row for each block, as the client writes them."""
    prompt = 20_000 + 1000 * turn
    read = prompt - 1000 if cached and turn else 0
    blocks = (
        [{"type": "thinking", "thinking": "", "signature": "s" * signature}] if signature else []
    )
    blocks.append({"type": "text", "text": "a private reply"})
    usage = {"input_tokens": 5, "cache_read_input_tokens": read}
    usage["cache_creation_input_tokens"] = prompt - read
    if life:
        usage["cache_creation"] = {f"ephemeral_{life}_input_tokens": prompt - read}
    return [
        claude_row(day, turn, "assistant", **fields)
        | {
            "message": {
                "id": f"msg-{day}-{turn}",
                "model": model,
                "content": [block],
                "usage": usage | {"output_tokens": output if block is blocks[-1] else 2},
            }
        }
        for block in blocks
    ]


def codex_rollout(
    day, reasoning, name=None, model="gpt-5.5", effort="high", window=None, percent=None, **meta
):
    """`percent` is what each reply takes of a quota that resets every day."""

    def row(kind, turn, **payload):
        return {"timestamp": at(day, turn), "type": kind, "payload": payload}

    rows = [
        row("session_meta", 0, id=name or f"rollout-{day}", cli_version="0.140.0", **meta),
        row("turn_context", 0, model=model, effort=effort, cwd="/work/secret-project"),
        row("event_msg", 0, type="token_count", info=None),
    ]
    total = defaultdict(int)
    for turn, tokens in enumerate(reasoning, 1):
        last = {"input_tokens": 9000 + turn, "cached_input_tokens": 8000}
        last |= {"output_tokens": tokens + 50, "reasoning_output_tokens": tokens}
        for name, count in last.items():
            total[name] += count
        info = {"last_token_usage": last, "total_token_usage": dict(total)}
        info["model_context_window"] = window
        resets = (BEGAN + timedelta(days=day, hours=5, seconds=turn % 2)).timestamp()
        limit = {"used_percent": int(turn * (percent or 0)), "window_minutes": 300}
        limits = {"primary": limit | {"resets_at": int(resets)}} if percent else None
        rows.append(row("response_item", turn, type="message", content=[{"text": "private"}]))
        rows += [row("event_msg", turn, type="token_count", info=info, rate_limits=limits)] * 2
    return rows


def real_conversations():
    """Counts from the logs that the entireio/cli project publishes, by conversation."""
    conversations = defaultdict(list)
    with REAL.open(newline="") as file:
        for row in csv.DictReader(file):
            conversations[int(row["conversation"])].append(row)
    return conversations


def real_events(conversations, seed=None):
    """With a seed, whole conversations swap their dates within each model."""
    starts = {n: datetime.fromisoformat(rows[0]["time"]) for n, rows in conversations.items()}
    moved, by_model = dict(starts), defaultdict(list)
    for number, rows in conversations.items():
        by_model[rows[0]["model"]].append(number)
    if seed is not None:
        draw = random.Random(seed)
        for numbers in by_model.values():
            moved |= zip(
                numbers, draw.sample([starts[n] for n in numbers], len(numbers)), strict=True
            )
    for number, rows in conversations.items():
        for row in sorted(rows, key=lambda row: row["time"]):
            time = datetime.fromisoformat(row["time"]) + (moved[number] - starts[number])
            prompt = sum(int(row[name]) for name in ("input_tokens", "cache_read", "cache_write"))
            yield LogEvent(
                0,
                "reply",
                "Claude Code",
                number,
                stamp(time),
                model=row["model"],
                client=row["client"],
                input_tokens=prompt or None,
                cached_tokens=int(row["cache_read"]),
                thinking_size=int(row["signature_chars"]),
            )


def with_steady_limits(events, seed, cut=1.0):
    """Gives real replies the limits that their file lacks. Only `cut` changes one, half way.

    A tenth of the conversations write to the five-minute cache, and one in thirty has another
    context window. Each window of quota is also used elsewhere, by a share that varies widely.
    """
    draw, events = random.Random(seed), list(events)
    odd = {number: draw.random() for number in sorted({event.conversation for event in events})}
    readings, resets, seen = [], 0, set()
    for place, event in enumerate(sorted(events, key=lambda event: event.time)):
        if (now := datetime.fromisoformat(event.time).timestamp()) >= resets:
            resets, used, elsewhere = int(now) + 5 * 3600, 0, 1 + draw.expovariate(3)
        price = (list_prices(event.agent, event.model) or USUAL_PRICES).of(event)
        used += price * elsewhere / 0.4 / (cut if place > len(events) / 2 else 1)
        if used <= 100:
            readings.append(Reading(event.agent, "quota", "", 300, resets, int(used), event.time))
        if (own := (event.model, 0, event.conversation)) not in seen:
            seen.add(own)
            size = 1_000_000 if odd[event.conversation] > 29 / 30 else 200_000
            readings.append(Reading(event.agent, "context", *own, size, event.time))
    lives = {n: "minutes" if luck < 0.1 else "hour" for n, luck in odd.items()}
    return [e._replace(**{f"{lives[e.conversation]}_cache_tokens": 1}) for e in events], readings
