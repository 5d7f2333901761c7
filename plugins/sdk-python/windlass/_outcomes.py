"""What the host did with a plan."""

from collections.abc import Callable
from dataclasses import dataclass

from ._codec import Json
from ._error import Error


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What happened to one child.

    `state` is `created`, `updated`, `unchanged`, `deleted`, `kept`, `absent`, `blocked` (see `why_blocked`), `failed`
    (see `error`) or a state of a later host.
    """

    key: str
    kind: str
    name: str
    state: str
    error: Error | None = None
    why_blocked: str | None = None
    _read: Callable[[], Json | None]

    def object(self) -> Json | None:
        """The object as it is now, or `None` if it does not exist or is another's that is in the way."""
        return self._read()

    @property
    def problem(self) -> str | None:
        """A sentence that names the object, if it failed or is blocked."""
        if self.why_blocked is None:
            return self.error.message if self.error else None
        named = self.why_blocked.startswith(f"{self.kind} ")
        return self.why_blocked if named else f"{self.kind} {self.name}: {self.why_blocked}"


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """`error` is set if no child was written: it is what `desire` raised, or the host's reason to refuse the plan."""

    error: Error | None
    children: list[Outcome]

    def child(self, key: str) -> Outcome | None:
        return next((child for child in self.children if child.key == key), None)

    @property
    def problem(self) -> str | None:
        """One message for all that went wrong. Blocked children are named only if nothing failed."""
        errors = [self.error, *(child.error for child in self.children)]
        failures = [error.message for error in errors if error]
        return "; ".join(failures or [child.problem for child in self.children if child.problem]) or None
