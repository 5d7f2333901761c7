"""Kinds of Kubernetes objects, with and without a Python type."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

from ._codec import Json, decode
from ._error import Error


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    json_path: str
    _: KW_ONLY
    type: str = "string"


@dataclass(frozen=True)
class Kind:
    """`Kind("apps/v1", "Deployment", "deployments")`. Short names and columns matter only for a CRD."""

    api_version: str
    kind: str
    plural: str
    _: KW_ONLY
    namespaced: bool = True
    short_names: Sequence[str] = field(default=(), compare=False)
    columns: Sequence[Column] = field(default=(), compare=False)

    def __call__(self, name: str, /, *, metadata: Json | None = None, **fields: Any) -> Json:
        """An object of this kind: `CONFIG_MAP("page", data={...})`. The namespace defaults to the parent's."""
        return {
            "apiVersion": self.api_version,
            "kind": self.kind,
            "metadata": {**(metadata or {}), "name": name},
        } | fields

    def _describes(self, value: Json) -> bool:
        return value.get("apiVersion") == self.api_version and value.get("kind") == self.kind


@dataclass
class Metadata:
    """The commonly used fields of `metadata`."""

    name: str
    _: KW_ONLY
    namespace: str | None = None
    uid: str | None = None
    generation: int | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: list[Json] = field(default_factory=list)
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


@dataclass
class Object:
    """The base of a typed object. A subclass is a dataclass that sets `KIND` and adds fields such as `spec`."""

    KIND: ClassVar[Kind]
    metadata: Metadata

    @classmethod
    def from_json(cls, value: Json) -> Self:
        try:
            return decode(cls, value)
        except Error as error:
            metadata = value.get("metadata", {})
            name = "/".join(filter(None, [metadata.get("namespace"), metadata.get("name")]))
            raise Error(f"{cls.KIND.kind} {name}: cannot be decoded: {error}", "invalid") from error


@dataclass
class NoParent(Object):
    """As a controller's parent, makes it run once for the plugin, and again whenever anything that it reads changes.

    It has the plugin's name. It is in no namespace, so each child names its own. There is no status and no journal.
    """

    KIND = Kind("windlass.dev/v1alpha1", "Plugin", "plugins", namespaced=False)


def kind_of(kind: Kind | type[Object]) -> Kind:
    return kind if isinstance(kind, Kind) else kind.KIND
