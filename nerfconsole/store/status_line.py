"""What the status line keeps and shows. In a prompt, it must import little and never wait."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

STATUS_LINE_SOURCE = 0  # of the readings that come from Claude Code's input

_AGENTS = """
SELECT agent, warning FROM agent_rows
WHERE warning IS NOT NULL AND changed_at > date('now', '-14 days') ORDER BY changed_at DESC
"""
_MODELS = """
SELECT name, state FROM (
    SELECT name, (
        SELECT json_extract(series.verdict, '$.state') FROM runs JOIN series ON series.id = series
        WHERE runs.model = name AND kind = 'watch' ORDER BY started_at DESC LIMIT 1
    ) AS state FROM models
) WHERE state IN ('degraded', 'changed', 'unreliable') ORDER BY state != 'degraded', name
"""

Troubles = list[tuple[str, str]]


def glance(file: Path, readings: Sequence[Sequence[object]]) -> tuple[Troubles, Troubles]:
    """Keeps the readings, and names the agents and the models in trouble, as far as it can."""
    agents: Troubles = []
    models: Troubles = []
    address = f"{file.as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, 0, uri=True)) as db:
        models = db.execute(_MODELS).fetchall()
        agents = db.execute(_AGENTS).fetchall()
        db.execute("PRAGMA synchronous = NORMAL")
        with db:
            insert = f"INSERT OR IGNORE INTO log_readings VALUES ({STATUS_LINE_SOURCE}{', ?' * 7})"
            if db.executemany(insert, readings).rowcount > 0:
                db.execute("DELETE FROM log_summaries")
    return agents, models
