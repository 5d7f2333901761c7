"""What the status is."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Literal, Self

Severity = Literal["normal", "warning"]


@dataclass
class Report:
    """The parent's status, its Events and what comes next. The host writes only what differs.

    `body` is a dataclass or dict with the whole status except `conditions` and `observedGeneration`; `None` leaves it
    as it is. `next` is a delay, `"retry"` for one that grows, or `"when-changed"`. Without it the host retries if
    anything failed. A change to something that was read always brings a pass sooner.
    """

    body: object = None
    _: KW_ONLY
    next: timedelta | Literal["retry", "when-changed"] | None = None
    _conditions: dict[str, tuple[bool | None, str, str] | None] = field(default_factory=dict, init=False)
    _events: list[tuple[Severity, str, str, str]] = field(default_factory=list, init=False)

    def condition(self, type: str, status: bool | None, reason: str, message: str) -> Self:
        """Add or replace the condition of this type. A status of `None` is `Unknown`. Other conditions stay."""
        self._conditions[type] = (status, reason, message)
        return self

    def remove_condition(self, type: str) -> Self:
        self._conditions[type] = None
        return self

    def event(self, severity: Severity, reason: str, action: str, note: str) -> Self:
        """Record an Event, unless the parent's previous pass reported the same one."""
        self._events.append((severity, reason, action, note))
        return self
