"""Errors whose message is written for the user: the cause, then the next step."""

from typing import Any


class NerfError(Exception):
    """Something failed. The shell exits with 1."""

    exit_status = 1

    def __init__(self, *args: object, result: Any = None) -> None:
        super().__init__(*args)
        self.result = result  # what the call would have returned, if it got so far


class InputError(NerfError):
    """The user's arguments or files are wrong. The shell exits with 2."""

    exit_status = 2


class CheckError(NerfError):
    """`check` found a degraded or changed model, or a failed check. The shell exits with 3."""

    exit_status = 3


def describe_os_error(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}. Fix that and try again."
