"""The class that authors subclass, and what it declares."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Generic, TypeVar, get_args, get_origin

from ._child import Subresource
from ._context import Context
from ._kinds import Kind, Object
from ._outcomes import Outcomes
from ._plan import Plan
from ._report import Report
from ._versions import Crd, versions_of

P = TypeVar("P", bound=Object)
S = TypeVar("S")


@dataclass(frozen=True)
class Grant:
    """A kind with more said about it.

    `anywhere` and `in_namespace_from`, which names a setting, reach beyond the parent's namespace. In `writes`, `adopt`
    and `take_fields_from` set those options on every applied child of the kind. In `patches`, `subresource` allows
    `Plan.patch_status` or `Plan.scale` in place of plain patches.
    """

    kind: Kind | type[Object]
    _: KW_ONLY
    anywhere: bool = False
    in_namespace_from: str | None = None
    subresource: Subresource | None = None
    adopt: bool = False
    take_fields_from: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.take_fields_from, str):
            raise TypeError("`take_fields_from` cannot be a string; put a list's one item in [ ]")
        if self.anywhere and self.in_namespace_from:
            raise ValueError("a Grant has either `anywhere` or `in_namespace_from`; for both, make two")


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Permissions that the plugin must hold only because it grants them in a Role."""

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
    crds: ClassVar[Sequence[Crd]] = ()
    """Shipping the parent's CRD implies `owns_status`."""
    owns_status: ClassVar[bool] = False
    selector: ClassVar[str | None] = None
    annotation: ClassVar[str | None] = None
    """The annotation that parents must have, written `example.com/name` or `example.com/name=value`."""
    reads: ClassVar[Grants] = ()
    writes: ClassVar[Grants] = ()
    patches: ClassVar[Grants] = ()
    evicts: ClassVar[Grants] = ()
    """The kind Pod, to allow `Plan.evict`."""
    retired: ClassVar[Grants] = ()
    token_audiences: ClassVar[Sequence[str]] = ()
    extra_rules: ClassVar[Sequence[Rule]] = ()
    finalizer: ClassVar[str | None] = None
    old_finalizers: ClassVar[Sequence[str]] = ()
    event_source: ClassVar[str | None] = None
    take_fields_from: ClassVar[Sequence[str]] = ()
    """Sets that option on every applied child."""
    failure_reason: ClassVar[str] = "ReconcileFailed"
    """The reason that `Report.condition_from` gives for a failure."""

    def child_labels(self, parent: P, /) -> Mapping[str, str]:
        """Labels for every child that is applied or created. A label that the child states itself wins."""
        return {}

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
        return Report().condition_from("Ready", outcomes, True, "Reconciled", "everything is as planned")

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
    return controller.owns_status or any(parent in versions_of(crd)._classes().values() for crd in controller.crds)
