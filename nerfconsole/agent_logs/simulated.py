"""Writes logs as Claude Code would, with a change planted in them, for the demo."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

_DAYS, _CHANGED_DAYS = 28, 8
_CONVERSATIONS_A_DAY, _REPLIES = 2, 12


def write_demo_logs(folder: Path, now: datetime) -> Path:
    """Eight days ago a new client arrived, and with it less thinking and a leaking cache."""
    draw = random.Random(0)
    project = folder / "projects" / "demo"
    project.mkdir(parents=True, exist_ok=True)
    for number in range(_DAYS * _CONVERSATIONS_A_DAY):
        days_ago = _DAYS - number // _CONVERSATIONS_A_DAY
        changed, prompt, rows = days_ago <= _CHANGED_DAYS, 20_000, []
        began = now - timedelta(days=days_ago) + timedelta(hours=number % _CONVERSATIONS_A_DAY)
        for turn in range(_REPLIES):
            thinks = draw.random() < (0.25 if changed else 0.85)
            thought = round(draw.lognormvariate(6, 0.7)) if thinks else 0
            cached = 0 if not turn or draw.random() < (0.3 if changed else 0.02) else prompt
            prompt += draw.randint(300, 3000)
            message = {
                "id": f"{number}-{turn}",
                "model": "sim-coder",
                "content": [{"type": "thinking", "signature": "x" * thought}] if thinks else [],
                "usage": {
                    "input_tokens": prompt - cached,
                    "cache_read_input_tokens": cached,
                    "output_tokens": thought + draw.randint(60, 400),
                },
            }
            row = {
                "type": "assistant",
                "sessionId": str(number),
                "timestamp": (began + timedelta(seconds=40 * turn)).isoformat(),
                "version": "2.1.240" if changed else "2.1.233",
                "effort": "high",
                "message": message,
            }
            rows.append(json.dumps(row) + "\n")
        (project / f"{number}.jsonl").write_text("".join(rows), encoding="utf-8")
    return folder
