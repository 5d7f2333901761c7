"""What the status is."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Literal, Self

from ._codec import Json
from ._outcomes import Outcomes

EventType = Literal["normal", "warning"]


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
    _events: list[tuple[EventType, str, str, str]] = field(default_factory=list, init=False)
    _announced: set[str] = field(default_factory=set, init=False)

    def condition(self, type: str, status: bool | None, reason: str, message: str) -> Self:
        """Add or replace the condition of this type. A status of `None` is `Unknown`. Other conditions stay."""
        self._conditions.pop(type, None)
        self._conditions[type] = (status, reason, message)
        return self

    def condition_from(self, type: str, outcomes: Outcomes, status: bool | None, reason: str, message: str) -> Self:
        """As `condition` if the outcomes have no problem.

        Otherwise the condition is False, its message names the problem, and its reason is that of the `Refusal` or else
        the controller's `failure_reason`.
        """
        if outcomes.problem is None:
            return self.condition(type, status, reason, message)
        return self.condition(type, False, outcomes._reason(), outcomes.problem)

    def with_event(self) -> Self:
        """Record an Event whenever the condition that was just added changes its status or reason."""
        self._announced.update(list(self._conditions)[-1:])
        return self

    def remove_condition(self, type: str) -> Self:
        self._conditions[type] = None
        return self

    def event(self, severity: EventType, reason: str, action: str, note: str) -> Self:
        """Record an Event, unless the parent's previous pass reported the same one."""
        self._events.append((severity, reason, action, note))
        return self

    def _announce_changes(self, stored: list[Json]) -> None:
        before = {each.get("type"): (each.get("status"), each.get("reason")) for each in stored}
        for type, condition in self._conditions.items():
            if condition is None or type not in self._announced:
                continue
            status, reason, message = condition
            if before.get(type) != ("Unknown" if status is None else str(status), reason):
                self.event("normal" if status else "warning", reason, reason, message)

    def _is_empty(self) -> bool:
        return self.body is None and not any(self._conditions.values()) and not self._events
