"""The errors that users see, and the exit statuses."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    REGRESSION = 1
    USAGE = 2
    NOT_MEASURED = 3
    INTERRUPTED = 130


class UserError(Exception):
    """Shown as one message with no traceback: what was wrong, where, and what to do."""

    status = Exit.USAGE


class CannotMeasure(UserError):
    """The request was sound, but this machine or these environments could not carry it out."""

    status = Exit.NOT_MEASURED
