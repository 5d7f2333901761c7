"""The errors that cross the interface."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """A failure of the host or of the controller. The host tries again, with backoff.

    `cause` is `not-installed`, `forbidden`, `not-declared`, `unavailable`, `conflict`, `invalid`, `timed-out`,
    `too-large` or another name in kebab case. The host's messages are stable, so they suit a status.
    """

    def __init__(self, message: str, cause: str = "plugin") -> None:
        super().__init__(message)
        self.message = message
        self.cause = cause


class Refusal(Error):
    """The parent's spec cannot be acted on. The children stay, and there is no retry until something changes."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message, "invalid")
        self.reason = reason


@contextmanager
def as_error() -> Iterator[None]:
    """Makes an `Error` of any exception, so that a mistake is reported on the parent with its place."""
    try:
        yield
    except Error:
        raise
    except Exception as mistake:
        frames = [
            (frame.f_globals.get("__name__", ""), line) for frame, line in traceback.walk_tb(mistake.__traceback__)
        ]
        authors = [frame for frame in frames if not frame[0].startswith(("windlass", "contextlib"))]
        module, line = (authors or frames)[-1]
        raise Error(f"{type(mistake).__name__}: {mistake} (module {module}, line {line})") from mistake
