"""Turns an unexpected exception into a log file and a short message."""

import platform
import traceback
from datetime import UTC, datetime

from nerfconsole import __version__
from nerfconsole.config import Home
from nerfconsole.privacy import scrubber
from nerfconsole.providers.redaction import redact


def record_crash(error: BaseException) -> str:
    """Returns the message for the user. The log holds no local variables and no keys."""
    cause = f"nerfconsole hit a bug ({type(error).__name__}). What was stored is safe."
    heading = f"nerfconsole {__version__}, Python {platform.python_version()}, {platform.system()}"
    details = scrubber()(redact("".join(traceback.format_exception(error))))
    try:
        log = Home.find().folder("logs") / f"crash-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.log"
        log.touch(mode=0o600)
        log.write_text(f"{heading}\n{details}", encoding="utf-8", errors="backslashreplace")
    except OSError as failure:
        return f"{cause}\nIts log could not be written: {failure.strerror}."
    return f"{cause}\nPlease report it, with the log at {log}"
