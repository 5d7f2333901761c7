"""The host's journal of what has been created outside the cluster."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol


@dataclass(frozen=True, kw_only=True)
class JournalEntry:
    """What the journal holds about one resource."""

    token: str
    """A random UUID, which stands for this create in every attempt at it."""
    id: str | None
    """`None` while the entry is pending: the resource may or may not exist."""
    age: timedelta
    """The time since it was begun."""
    idle: timedelta
    """The time since the last attempt, or since the id was stored."""


class Journal(Protocol):
    """The single steps that `Outside` is made of, for a service that it does not fit.

    The journal is stored on the parent, and needs a `finalize` that empties it.
    """

    def recall(self, key: str) -> JournalEntry | None:
        """The entry under this key, if any."""

    def keys(self) -> list[str]:
        """The key of every entry, sorted."""

    def begin(self, key: str) -> str:
        """Stores a pending entry and returns its token. Send the create only after that."""

    def renew(self, key: str) -> None:
        """Stores that another attempt at a pending create is about to be sent."""

    def settle(self, key: str, id: str) -> None:
        """Stores the id. With no entry, this imports a resource that exists."""

    def cancel(self, key: str) -> None:
        """Removes an entry that this pass began, if the host knows that no request since then has had an effect."""

    def forget(self, key: str) -> None:
        """Removes the entry of a resource that is known not to exist, or that is to be left behind."""

    def doubt(self, key: str) -> Exception:
        """Says that only a person can tell what became of a pending create, and gives the error to raise."""
