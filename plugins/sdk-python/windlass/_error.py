"""The errors that cross the interface."""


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
