"""What marks a file as a store, and how values are spelt inside it."""

from datetime import UTC, datetime

import msgspec

APPLICATION_ID = 0x4E455246  # "NERF"
FORMAT_VERSION = 4  # the store's user_version
# The tables with a `model` column, each before any that it refers to.
MODEL_TABLES = ("alerts", "calibrations", "notes", "runs", "series")


def stamp(time: datetime) -> str:
    """ISO time of one fixed width, so that text order is time order."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")


def as_json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()
