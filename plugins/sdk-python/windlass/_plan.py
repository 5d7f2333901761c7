"""What should exist."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, Unpack

from ._codec import Json, encode
from ._kinds import Object

Mode = Literal["apply", "create", "keep", "delete", "patch"]


class Options(TypedDict, total=False):
    """The options of a child. The interface `planning` in wit/controller.wit specifies each."""

    lifetime: Literal["managed", "parent", "forever"]
    owner_reference: bool
    after: Sequence[str]
    requires: Sequence[str]
    initial: Sequence[str]
    adopt: bool
    take_fields_from: Sequence[str]
    replace: bool
    withdraw: bool
    ordered_deletion: bool


@dataclass(frozen=True)
class Child:
    key: str
    mode: Mode
    object: Json
    options: Options


@dataclass(kw_only=True)
class Plan:
    """The children of one parent, each under a key. A child that an earlier plan had and this one lacks is deleted."""

    prune_nothing: bool = False
    _children: list[Child] = field(default_factory=list, init=False)

    def apply(self, key: str, child: Json | Object, **options: Unpack[Options]) -> None:
        """Keep the given fields as given, and leave all others to their owners."""
        self._add(key, "apply", child, options)

    def create(self, key: str, child: Json | Object, **options: Unpack[Options]) -> None:
        """Create it if it is absent, and never change it."""
        self._add(key, "create", child, options)

    def keep(self, key: str, child: Json | Object, **options: Unpack[Options]) -> None:
        """Leave it as it is in this pass."""
        self._add(key, "keep", child, options)

    def delete(self, key: str, child: Json | Object, **options: Unpack[Options]) -> None:
        """Remove it now if it is this parent's."""
        self._add(key, "delete", child, options)

    def patch(self, key: str, child: Json | Object, **options: Unpack[Options]) -> None:
        """Set the given fields on someone else's object."""
        self._add(key, "patch", child, options)

    def _add(self, key: str, mode: Mode, child: Json | Object, options: Options) -> None:
        # No type checker runs in a plugin, and an option that is silently lost can cost an object.
        for name, value in options.items():
            if name not in Options.__annotations__:
                raise TypeError(f"child {key} has no option {name}; choose from {', '.join(Options.__annotations__)}")
            if isinstance(value, str) and name != "lifetime":
                raise TypeError(f"the option {name} of child {key} cannot be a string; put a list's one item in [ ]")
        body: Json = encode(child)
        if isinstance(child, Object):
            metadata = {name: value for name, value in body["metadata"].items() if value}
            body |= {"apiVersion": child.KIND.api_version, "kind": child.KIND.kind, "metadata": metadata}
        self._children.append(Child(key, mode, body, options))
