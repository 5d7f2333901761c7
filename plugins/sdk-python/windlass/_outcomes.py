"""What the host did with a plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ._codec import Json
from ._error import Error, Refusal
from ._group import is_within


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
    _read: Callable[[list[str] | None], Json | None]

    def object(self) -> Json | None:
        """The object as it is now, or `None` if it does not exist or is another's that is in the way."""
        return self._read(None)

    def field(self, pointer: str) -> Any:
        """One field of the object, by a JSON pointer such as `/status/readyReplicas`; `None` if either is missing.

        A change to the rest of the object's status then brings no pass.
        """
        found: Any = self._read([pointer])
        for name in pointer.split("/")[1:]:
            members = {str(index): item for index, item in enumerate(found)} if isinstance(found, list) else found
            found = members.get(name.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
        return found

    @property
    def problem(self) -> str | None:
        """A sentence that names the object, if it failed or is blocked."""
        if self.why_blocked is None:
            return self.error.message if self.error else None
        named = self.why_blocked.startswith(f"{self.kind} ")
        return self.why_blocked if named else f"{self.kind} {self.name}: {self.why_blocked}"


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """What happened to the plan, or to some of its groups.

    `error` is what `desire` raised, or the host's reason to refuse the plan; no child was written then. Otherwise it is
    the first error of a group.
    """

    error: Error | None
    children: list[Outcome]
    _errors: Sequence[tuple[str, Error]] = ()
    _other_problems: Sequence[str] = ()
    _failure_reason: str = "ReconcileFailed"

    def __post_init__(self) -> None:
        if self.error and not self._errors:
            object.__setattr__(self, "_errors", [("", self.error)])

    def child(self, key: str) -> Outcome | None:
        return next((child for child in self.children if child.key == key), None)

    def group(self, *names: str) -> "Outcomes":
        """The children of these groups under their full keys, their errors, and those of the groups around them."""
        errors = [
            (group, error)
            for group, error in self._errors
            if any(is_within(group, name) or is_within(name, group) for name in names)
        ]
        children = [child for child in self.children if any(is_within(child.key, name) for name in names)]
        return replace(self, error=errors[0][1] if errors else None, children=children, _errors=errors)

    def with_problems(self, *problems: str) -> "Outcomes":
        """These outcomes with more problems, which `status` has found by itself."""
        return replace(self, _other_problems=[*self._other_problems, *problems])

    @property
    def refusal(self) -> Refusal | None:
        """The first `Refusal`, provided that nothing failed in any other way."""
        only_refusals = all(isinstance(error, Refusal) for error in self._failures())
        return self.error if only_refusals and isinstance(self.error, Refusal) else None

    @property
    def problem(self) -> str | None:
        """One message for all that went wrong. Blocked children are named only if nothing failed."""
        failures = list(dict.fromkeys(error.message for error in self._failures()))
        blocked = [child.problem for child in self.children if child.problem]
        return "; ".join([*(failures or blocked), *self._other_problems]) or None

    def _failures(self) -> list[Error]:
        return [error for _, error in self._errors] + [child.error for child in self.children if child.error]

    def _reason(self) -> str:
        return self.refusal.reason if self.refusal else self._failure_reason
