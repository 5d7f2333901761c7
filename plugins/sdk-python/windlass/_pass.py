"""One pass through a controller."""

from contextlib import suppress
from dataclasses import replace
from types import NoneType

from ._child import Child
from ._codec import Json, decode
from ._context import Context, Host
from ._controller import AnyController, Grant, type_arguments
from ._error import Error, Refusal, as_error
from ._group import Groups
from ._kinds import Object, kind_of
from ._outcomes import Outcome, Outcomes
from ._plan import Plan
from ._report import Report


def decode_parent(cls: type[Object], parent: Json) -> Object:
    """A status in which only the host has written counts as none.

    Any other must fit the type: it may hold the only record of something that the controller made, which a pass without
    it would make again or never clean up.
    """
    with suppress(Error):
        return cls.from_json(parent)
    status = parent.get("status")
    if isinstance(status, dict) and status.keys() <= {"conditions", "observedGeneration"}:
        status = None
    return cls.from_json({"spec": {}, **parent, "status": status})


class Pass:
    def __init__(self, controller: AnyController, host: Host, parent: Json, settings: Json) -> None:
        parent_type, settings_type = type_arguments(controller)
        self._controller = controller()
        self._context = Context(host, None if settings_type is NoneType else decode(settings_type, settings))
        self._parent = decode_parent(parent_type, parent)
        self._stored_conditions = (parent.get("status") or {}).get("conditions") or []
        self._desire_error: Error | None = None
        self._groups = Groups()

    def desire(self) -> Plan:
        try:
            with as_error():
                plan = self._controller.desire(self._parent, self._context)
                if not isinstance(plan, Plan):
                    raise Error("`desire` must return a Plan")
                plan._resolve_groups()
                self._add_declared_options(plan._children)
        except Error as error:
            self._desire_error = error
            raise
        self._groups = plan._groups
        return plan

    def status(self, error: Error | None, children: list[Outcome]) -> Report:
        outcomes = self._outcomes(error, children)
        report = self._controller.status(self._parent, self._context, outcomes)
        if not isinstance(report, Report):
            raise Error("`status` must return a Report")
        report._announce_changes(self._stored_conditions)
        if report.next is None and isinstance(self._desire_error, Refusal):
            report.next = "when-changed"
        # The host does not see a group's error, so it neither retries for one nor reports one.
        if report.next is None and not all(isinstance(each, Refusal) for _, each in self._groups.errors):
            report.next = "retry"
        if self._groups.errors and report._is_empty() and outcomes.problem:
            report.event("warning", outcomes._reason(), "Reconcile", outcomes.problem)
        return report

    def finalize(self) -> Report | None:
        report = self._controller.finalize(self._parent, self._context)
        if report is not None:
            report._announce_changes(self._stored_conditions)
        return report

    def _add_declared_options(self, children: list[Child]) -> None:
        labels = self._controller.child_labels(self._parent)
        for child in children:
            if labels and child.mode in ("apply", "create"):
                metadata = child.object.setdefault("metadata", {})
                metadata["labels"] = {**labels, **metadata.get("labels", {})}
            if child.mode != "apply":
                continue
            managers = [*child.options.get("take_fields_from", ()), *self._controller.take_fields_from]
            for grant in self._controller.writes:
                if isinstance(grant, Grant) and kind_of(grant.kind)._describes(child.object):
                    child.options["adopt"] = child.options.get("adopt", False) or grant.adopt
                    managers += grant.take_fields_from
            child.options["take_fields_from"] = list(dict.fromkeys(managers))

    def _outcomes(self, host_error: Error | None, children: list[Outcome]) -> Outcomes:
        def explained(child: Outcome) -> Outcome:
            held_by = self._groups.held.get(child.key)
            if held_by is None or child.state not in ("kept", "absent"):
                return child
            return replace(child, state="blocked", why_blocked=f"it waits for a group that failed: {held_by.message}")

        # The host's copy of an error from `desire` has lost its class.
        whole = self._desire_error or host_error
        errors = ([("", whole)] if whole else []) + self._groups.errors
        return Outcomes(
            error=errors[0][1] if errors else None,
            children=[explained(child) for child in children],
            _errors=errors,
            _failure_reason=self._controller.failure_reason,
        )
