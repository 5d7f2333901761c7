"""The class that authors subclass, and one pass through it."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass
from types import NoneType
from typing import Any, ClassVar, Generic, TypeVar, get_args, get_origin

from ._codec import Json, decode
from ._context import Context, Host
from ._error import Error, Refusal
from ._kinds import Kind, Object
from ._outcomes import Outcome, Outcomes
from ._plan import Plan
from ._report import Report

P = TypeVar("P", bound=Object)
S = TypeVar("S")


@dataclass(frozen=True)
class Grant:
    """A kind that is used beyond the parent's namespace: `anywhere`, or in the one that a setting names."""

    kind: Kind | type[Object]
    _: KW_ONLY
    anywhere: bool = False
    in_namespace_from: str | None = None

    def __post_init__(self) -> None:
        if self.anywhere and self.in_namespace_from:
            raise ValueError("a Grant has either `anywhere` or `in_namespace_from`; for both, make two")


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Rights that the plugin must hold only because it grants them in a Role."""

    api_groups: Sequence[str]
    resources: Sequence[str]
    verbs: Sequence[str]
    resource_names: Sequence[str] | None = None


Grants = Sequence[Kind | type[Object] | Grant]


class Controller(Generic[P, S]):
    """A controller for parents of type `P`, with settings of the dataclass `S`, or `None` for no settings.

    Each pass makes a new instance and calls `desire` and then `status` on it. Its attributes carry what the first
    learned to the second; nothing survives to the next pass. The class attributes make up the manifest, and the host
    refuses every kind that they do not name.
    """

    name: ClassVar[str | None] = None
    """The default is the plugin's name. It is stored on children, so do not change it once released."""
    crds: ClassVar[Sequence[type[Object]]] = ()
    """Shipping the parent's CRD implies `owns_status`."""
    owns_status: ClassVar[bool] = False
    selector: ClassVar[str | None] = None
    reads: ClassVar[Grants] = ()
    writes: ClassVar[Grants] = ()
    patches: ClassVar[Grants] = ()
    retired: ClassVar[Grants] = ()
    extra_rules: ClassVar[Sequence[Rule]] = ()
    finalizer: ClassVar[str | None] = None
    old_finalizers: ClassVar[Sequence[str]] = ()
    event_source: ClassVar[str | None] = None

    def desire(self, parent: P, cx: Context[S], /) -> Plan:
        """What should exist. If this raises, no child is written or deleted."""
        return Plan()

    def status(self, parent: P, cx: Context[S], outcomes: Outcomes, /) -> Report:
        """What the status is, after failures too.

        If the controller owns the status, the default is a `Ready` condition that says what went wrong. Any other
        controller writes no status by default, and its failures become Events.
        """
        if not owns_status(type(self)):
            return Report()
        if outcomes.problem is None:
            return Report().condition("Ready", True, "Reconciled", "everything is as planned")
        reason = outcomes.error.reason if isinstance(outcomes.error, Refusal) else "ReconcileFailed"
        return Report().condition("Ready", False, reason, outcomes.problem)

    def finalize(self, parent: P, cx: Context[S], /) -> Report | None:
        """Override this to clean up outside the cluster before the children go. A report means "not yet"."""
        return None


AnyController = type[Controller[Any, Any]]


def type_arguments(controller: AnyController) -> tuple[type[Object], Any]:
    """The types of the parent and of the settings."""
    for cls in controller.__mro__:
        for base in vars(cls).get("__orig_bases__", ()):
            if get_origin(base) is Controller:
                parent, settings = get_args(base)
                if isinstance(parent, type) and issubclass(parent, Object) and hasattr(parent, "KIND"):
                    return parent, settings
    raise TypeError(f"{controller.__name__} must derive from Controller[P, S], where P is an Object with a KIND")


def owns_status(controller: AnyController) -> bool:
    parent, _ = type_arguments(controller)
    return controller.owns_status or parent in controller.crds


@contextmanager
def as_error() -> Iterator[None]:
    """Makes an `Error` of any exception, so that a slip is reported on the parent with its place."""
    try:
        yield
    except Error:
        raise
    except Exception as slip:
        frames = [(frame.f_globals.get("__name__", ""), line) for frame, line in traceback.walk_tb(slip.__traceback__)]
        authors = [frame for frame in frames if not frame[0].startswith(("windlass", "contextlib"))]
        module, line = (authors or frames)[-1]
        raise Error(f"{type(slip).__name__}: {slip} (module {module}, line {line})") from slip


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
        self._desire_error: Error | None = None
        self._parent = decode_parent(parent_type, parent)

    def desire(self) -> Plan:
        try:
            with as_error():
                plan = self._controller.desire(self._parent, self._context)
            if not isinstance(plan, Plan):
                raise Error("`desire` must return a Plan")
        except Error as error:
            self._desire_error = error
            raise
        return plan

    def status(self, error: Error | None, children: list[Outcome]) -> Report:
        # The host's copy of the error has lost its class.
        outcomes = Outcomes(error=self._desire_error or error, children=children)
        report = self._controller.status(self._parent, self._context, outcomes)
        if not isinstance(report, Report):
            raise Error("`status` must return a Report")
        if report.next is None and isinstance(outcomes.error, Refusal):
            report.next = "when-changed"
        return report

    def finalize(self) -> Report | None:
        return self._controller.finalize(self._parent, self._context)
