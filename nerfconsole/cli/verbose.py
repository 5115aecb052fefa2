"""What --verbose turns on."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from nerfconsole.privacy import scrub
from nerfconsole.providers.redaction import redact
from nerfconsole.text import one_line

_LONGEST_LINE = 4000


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, since progress bars and the console replace it.
        print(one_line(scrub(redact(self.format(record))), _LONGEST_LINE), file=sys.stderr)


@contextmanager
def logging_to_stderr(variable: str) -> Iterator[None]:
    """Also sets `variable`, so that the runs that the console starts log to their own files."""
    logger, handler = logging.getLogger("nerfconsole"), _StderrHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    before, os.environ[variable] = os.environ.get(variable, ""), "1"
    usual, logger.handlers = logger.handlers, [handler]
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.handlers = usual
        logger.setLevel(logging.NOTSET)
        os.environ[variable] = before
