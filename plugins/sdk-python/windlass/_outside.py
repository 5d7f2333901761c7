"""One resource outside the cluster whose id the service assigns."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from ._error import Error
from ._journal import Journal, JournalEntry

T = TypeVar("T")


@dataclass(frozen=True)
class Outside:
    """A resource outside the cluster, which is created at most once and deleted with its parent, whatever crashes.

    Make it with `Context.outside`, in a function that `desire` and `finalize` share.
    """

    _journal: Journal
    _key: str
    _create: Callable[[str], str]
    _search: Callable[[str], str | None] | None
    _idempotent_for: timedelta
    _grace: timedelta

    def id(self) -> str:
        """The resource's id, after creating it if need be."""
        entry = self._journal.recall(self._key)
        if entry is None:
            return self._create_first()
        return entry.id or self._recover(entry) or self._create_again(entry)

    def ensure(self, read: Callable[[str], T | None]) -> tuple[str, T]:
        """As `id`, with what `read` makes of the resource.

        `read` gives `None` if the service says that there is no such id, and the resource is then created anew.
        """
        resource = self.id()
        if (found := read(resource)) is not None:
            return resource, found
        self._forget_missing()
        resource = self._create_first()
        if (found := read(resource)) is None:
            raise self._not_shown_yet()
        return resource, found

    def delete(self, delete: Callable[[str], bool]) -> None:
        """Deletes the resource if there is one. `delete` gives true once it is deleted, and false for an unknown id."""
        entry = self._journal.recall(self._key)
        if entry is None:
            return
        resource = entry.id or self._recover(entry)
        if resource is None or delete(resource):
            self._journal.forget(self._key)
        else:
            self._forget_missing()

    def _create_first(self) -> str:
        token = self._journal.begin(self._key)
        try:
            resource = self._create(token)
        except Exception:
            self._journal.cancel(self._key)
            raise
        return self._settle(resource)

    def _create_again(self, pending: JournalEntry) -> str:
        """A refusal of this attempt says nothing about the earlier one, so the entry stays."""
        self._journal.renew(self._key)
        return self._settle(self._create(pending.token))

    def _recover(self, pending: JournalEntry) -> str | None:
        """The id that a pending create led to, or `None` if it surely led to nothing."""
        may_repeat = pending.age < self._idempotent_for
        if self._search is not None:
            if (found := self._search(pending.token)) is not None:
                return self._settle(found)
            if pending.idle >= self._grace:
                return None
            if not may_repeat:
                raise self._not_shown_yet()
        if may_repeat:
            return self._create_again(pending)
        raise self._journal.doubt(self._key)

    def _settle(self, resource: object) -> str:
        # No type checker runs in a plugin, and an id that JSON gave as a number must not be lost.
        if not isinstance(resource, str | int):
            raise Error(f"the id of {self._key} must be a string, and is {type(resource).__name__}", "invalid")
        self._journal.settle(self._key, str(resource))
        return str(resource)

    def _forget_missing(self) -> None:
        entry = self._journal.recall(self._key)
        if entry is not None and entry.idle < self._grace:
            raise self._not_shown_yet()
        self._journal.forget(self._key)

    def _not_shown_yet(self) -> Error:
        seconds = self._grace.total_seconds()
        return Error(f'the service does not show "{self._key}", and may take {seconds:g}s to do so', "unavailable")
