"""The schema. Append a migration for every change; never edit one that has been released."""

import json

from sqlite_utils import Database, Migrations

from nerfconsole.config import Home
from nerfconsole.store.format import APPLICATION_ID, FORMAT_VERSION, as_json
from nerfconsole.store.upgrades import as_record, old_form, old_stop

migrations = Migrations("nerfconsole")

_FIRST_SCHEMA = """
CREATE TABLE models (
    name TEXT PRIMARY KEY,
    listed INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE panels (
    hash TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    private INTEGER NOT NULL
);

CREATE TABLE panel_names (
    name TEXT PRIMARY KEY,
    panel TEXT NOT NULL REFERENCES panels (hash)
);

CREATE TABLE items (
    panel TEXT NOT NULL REFERENCES panels (hash),
    id TEXT NOT NULL,
    position INTEGER NOT NULL,
    probe TEXT NOT NULL,
    question TEXT NOT NULL,
    target TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (panel, id)
);

CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL REFERENCES models (name),
    key TEXT NOT NULL,
    panel TEXT REFERENCES panels (hash),
    settings TEXT NOT NULL,
    rule TEXT,
    grader_version INTEGER,
    imported INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    verdict TEXT,
    UNIQUE (model, key)
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL,
    series INTEGER NOT NULL REFERENCES series (id),
    model TEXT NOT NULL REFERENCES models (name),
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    label TEXT,
    status TEXT NOT NULL,
    imported INTEGER NOT NULL,
    started_at TEXT NOT NULL,
    ended_at TEXT,
    planned INTEGER NOT NULL,
    error TEXT,
    version TEXT,
    cli_version TEXT,
    digest TEXT,
    accuracy REAL,
    cost_usd REAL,
    summary TEXT,
    state TEXT,
    verdict TEXT,
    UNIQUE (model, uid),
    UNIQUE (model, kind, number)
);

CREATE INDEX runs_by_series ON runs (series, kind, started_at);

CREATE INDEX runs_paid_for ON runs (started_at) WHERE NOT imported;

CREATE INDEX runs_unfinished ON runs (model) WHERE status IN ('running', 'stopped');

CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs (id),
    item TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    probe TEXT NOT NULL,
    outcome TEXT NOT NULL,
    answer TEXT,
    features TEXT,
    time TEXT,
    attempts INTEGER,
    error TEXT,
    ending TEXT NOT NULL DEFAULT 'answer',
    stop_reason TEXT,
    input_tokens INTEGER,
    cached_tokens INTEGER,
    output_tokens INTEGER,
    reasoning_tokens INTEGER,
    first_token_ms REAL,
    latency_ms REAL,
    served_model TEXT,
    host TEXT,
    fingerprint TEXT,
    request_id TEXT,
    cost_usd REAL,
    UNIQUE (run, item, repeat)
);

CREATE TABLE replies (
    sample INTEGER PRIMARY KEY REFERENCES samples (id),
    text TEXT NOT NULL,
    reasoning TEXT,
    tool_calls TEXT,
    logprobs TEXT,
    raw TEXT
);

CREATE TRIGGER replies_never_change BEFORE UPDATE ON replies
BEGIN SELECT RAISE(ABORT, 'a stored reply is never changed'); END;

CREATE TABLE accepts (
    run INTEGER PRIMARY KEY REFERENCES runs (id),
    time TEXT NOT NULL
);

CREATE TABLE flags (
    series INTEGER NOT NULL REFERENCES series (id),
    item TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (series, item)
);

CREATE TABLE corrections (
    panel TEXT NOT NULL REFERENCES panels (hash),
    item TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (panel, item)
);

CREATE TABLE notes (
    model TEXT NOT NULL REFERENCES models (name),
    time TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (model, time, text)
);

CREATE TABLE calibrations (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL REFERENCES models (name),
    key TEXT NOT NULL,
    source TEXT NOT NULL,
    planned INTEGER NOT NULL,
    started_at TEXT NOT NULL,
    ended_at TEXT,
    error TEXT,
    result TEXT
);

CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL REFERENCES models (name),
    key TEXT NOT NULL,
    kind TEXT NOT NULL,
    time TEXT NOT NULL,
    text TEXT NOT NULL,
    failure TEXT,
    seen INTEGER NOT NULL DEFAULT 0,
    UNIQUE (model, key)
);
"""


@migrations()
def m001_first_schema(db: Database) -> None:
    # One statement at a time: executescript would commit the migration's transaction.
    for statement in _FIRST_SCHEMA.split("\n\n"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")


_SECOND_SCHEMA = """
ALTER TABLE series ADD COLUMN adaptations TEXT;

ALTER TABLE runs ADD COLUMN extra_tokens INTEGER NOT NULL DEFAULT 0;

ALTER TABLE runs ADD COLUMN extra_usd REAL NOT NULL DEFAULT 0;

ALTER TABLE runs ADD COLUMN follow_up TEXT;

ALTER TABLE runs ADD COLUMN machine TEXT;

ALTER TABLE samples ADD COLUMN open_ended INTEGER;

CREATE TABLE renames (
    old TEXT NOT NULL,
    new TEXT NOT NULL
);

ALTER TABLE replies ADD COLUMN turns TEXT;

CREATE TABLE open_turns (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    item TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    turn TEXT NOT NULL
);

CREATE INDEX open_turns_by_sample ON open_turns (run, item, repeat);

CREATE TABLE log_events (
    source INTEGER NOT NULL,
    key INTEGER NOT NULL,
    kind TEXT NOT NULL,
    agent TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    time TEXT NOT NULL,
    subagent INTEGER NOT NULL,
    model TEXT,
    effort TEXT,
    client TEXT,
    input_tokens INTEGER,
    cached_tokens INTEGER,
    output_tokens INTEGER,
    thinking_tokens INTEGER,
    thinking_size INTEGER,
    PRIMARY KEY (source, key)
) WITHOUT ROWID;

CREATE TABLE log_files (
    source INTEGER NOT NULL,
    key INTEGER NOT NULL,
    bookmark TEXT NOT NULL,
    PRIMARY KEY (source, key)
) WITHOUT ROWID;

CREATE TABLE log_summaries (
    key TEXT PRIMARY KEY,
    summary TEXT NOT NULL
);
"""


@migrations()
def m002_second_schema(db: Database) -> None:
    for statement in _SECOND_SCHEMA.split("\n\n"):
        db.execute(statement)
    db.execute("PRAGMA user_version = 2")


_SHARING_SCHEMA = """
CREATE TABLE decisions (
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    series INTEGER REFERENCES series (id) ON DELETE CASCADE,
    panel TEXT REFERENCES panels (hash) ON DELETE CASCADE,
    time TEXT NOT NULL
);

CREATE INDEX decisions_by_subject ON decisions (subject);

INSERT INTO decisions
SELECT uid, 'accept', series, NULL, time FROM accepts JOIN runs ON runs.id = run
UNION ALL SELECT item, 'flag', series, NULL, '2000-01-01T00:00:00.000000+00:00' FROM flags
UNION ALL SELECT item, 'correction', NULL, panel, '2000-01-01T00:00:00.000000+00:00'
FROM corrections;

ALTER TABLE items ADD COLUMN added INTEGER NOT NULL DEFAULT 0;

CREATE TABLE item_changes (
    name TEXT NOT NULL,
    item TEXT NOT NULL,
    asked INTEGER NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (name, item)
);

ALTER TABLE runs ADD COLUMN file_label TEXT;

UPDATE runs SET file_label = substr(uid, 34) WHERE imported AND substr(uid, 27, 7) = '+00:00/';
"""


@migrations()
def m003_dated_decisions_and_growing_panels(db: Database) -> None:
    for statement in _SHARING_SCHEMA.split("\n\n"):
        db.execute(statement)


@migrations()
def m004_verdicts_as_records(db: Database) -> None:
    """Each stored verdict keeps its state and its words, and gains a headline and dated changes."""
    for series, current in db.execute("SELECT id, verdict FROM series").fetchall():
        runs = db.execute(
            "SELECT id, number, started_at, verdict FROM runs WHERE series = ? AND kind = 'watch'",
            [series],
        ).fetchall()
        times = {number: started_at for _, number, started_at, _ in runs}
        for run, _, _, verdict in runs:
            db.execute("UPDATE runs SET verdict = ? WHERE id = ?", [as_record(verdict, times), run])
        db.execute(
            "UPDATE series SET verdict = ? WHERE id = ?", [as_record(current, times), series]
        )


@migrations()
def m005_what_the_first_release_implied(db: Database) -> None:
    db.execute("UPDATE runs SET machine = this_machine() WHERE machine IS NULL AND NOT imported")


_AGENTS_SCHEMA = """
ALTER TABLE log_events ADD COLUMN minutes_cache_tokens INTEGER;

ALTER TABLE log_events ADD COLUMN hour_cache_tokens INTEGER;

CREATE TABLE log_readings (
    source INTEGER NOT NULL,
    agent TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    minutes INTEGER NOT NULL,
    period INTEGER NOT NULL,
    value REAL NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (source, agent, kind, subject, minutes, period, value)
) WITHOUT ROWID;

CREATE TABLE log_agreement (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    agreed INTEGER NOT NULL
);

CREATE TABLE agent_rows (
    agent TEXT PRIMARY KEY,
    row TEXT NOT NULL,
    warning TEXT,
    changed_at TEXT NOT NULL
);
"""


@migrations()
def m006_watched_agents(db: Database) -> None:
    for statement in _AGENTS_SCHEMA.split("\n\n"):
        db.execute(statement)


_FOLLOW_UPS_AS_TALLIES = """
UPDATE runs SET follow_up = (
    SELECT json_group_object(item, json_object('correct', correct, 'graded', graded)) FROM (
        SELECT item, sum(outcome = 'correct' AND open_ended IS NULL) AS correct,
            sum(outcome IN ('correct', 'wrong', 'unparsed') AND open_ended IS NULL) AS graded
        FROM runs AS again JOIN samples ON run = again.id
        WHERE again.series = runs.series AND again.kind = 'follow_up' AND again.label = runs.uid
        GROUP BY item
    )
) WHERE (series, uid) IN (SELECT series, label FROM runs WHERE kind = 'follow_up')
"""


@migrations()
def m007_forms_and_faults_as_data(db: Database) -> None:
    asked = (
        "SELECT id, settings, adaptations FROM series WHERE adaptations IS NOT NULL OR EXISTS"
        " (SELECT 1 FROM runs JOIN samples ON run = runs.id"
        " WHERE series = series.id AND outcome != 'error')"
    )
    for series, stored, learnt in db.execute(asked).fetchall():
        if "source" not in (settings := json.loads(stored)):
            form = as_json(old_form(settings, learnt and json.loads(learnt)))
            db.execute("UPDATE series SET adaptations = ? WHERE id = ?", [form, series])
    db.execute("ALTER TABLE samples ADD COLUMN error_kind TEXT")
    db.execute("ALTER TABLE runs ADD COLUMN stopped_by TEXT")
    db.execute(
        "UPDATE samples SET error_kind = 'too_long'"
        " WHERE error LIKE 'The prompt is too long for this model.%'"
    )
    db.execute("UPDATE runs SET stopped_by = old_stop(error) WHERE error IS NOT NULL")
    db.execute(_FOLLOW_UPS_AS_TALLIES)


def migrate(home: Home) -> None:
    """Each migration is one transaction, and the format is set last, so a kill loses nothing."""
    db = Database(home.store_file)
    try:
        db.enable_wal()
        db.conn.create_function("this_machine", 0, home.machine)
        db.conn.create_function("old_stop", 1, old_stop)
        migrations.apply(db)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    finally:
        db.close()
