"""What should exist."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Unpack

from ._child import Child, Mode, Options
from ._codec import Json, encode
from ._error import Error, as_error
from ._group import Groups, join
from ._kinds import Object


@dataclass(kw_only=True)
class Plan:
    """The children of one parent, each under a key. A child that an earlier plan had and this one lacks is deleted."""

    prune_nothing: bool = False
    _children: list[Child] = field(default_factory=list, init=False)
    _groups: Groups = field(default_factory=Groups, init=False)
    _current_group: str = field(default="", init=False)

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

    def patch_status(self, key: str, child: Json | Object, **options: Unpack[Options]) -> None:
        """Set the given fields of the status of a child or of someone else's object."""
        self._add(key, "patch", child, options).subresource = "status"

    def scale(self, key: str, child: Json | Object, replicas: int, **options: Unpack[Options]) -> None:
        """Set the replicas of a child or of someone else's object. Only the object's identity is used."""
        added = self._add(key, "patch", child, options)
        identity = {name: added.object.get(name) for name in ("apiVersion", "kind")}
        metadata = {name: added.object.get("metadata", {}).get(name) for name in ("name", "namespace")}
        added.object = encode({**identity, "metadata": metadata, "spec": {"replicas": replicas}})
        added.subresource = "scale"

    def evict(self, key: str, pod: Json | Object, **options: Unpack[Options]) -> None:
        """Evict a Pod of one of the parent's children, once its disruption budget allows. Give it as it was read."""
        self._add(key, "evict", pod, options)

    @contextmanager
    def group(self, name: str) -> Iterator[None]:
        """`with plan.group("backend"):` plans children that carry their own error, so that the rest goes ahead.

        The keys of the children that the block adds start with `name/`. If it raises, those that it has added are still
        written, the group's other children are kept as they are, and `outcomes.group(name)` has the error. Children
        outside any group are not pruned in such a pass either. Groups can be nested. `after` and `requires` may name a
        group, and look in the child's own group first; a child that comes after a failed group is left as it is.
        """
        outer = self._current_group
        self._current_group = join(outer, name)
        self._groups.names.add(self._current_group)
        try:
            with as_error():
                yield
        except Error as error:
            self.fail(error)
        finally:
            self._current_group = outer

    def fail(self, error: Error) -> None:
        """Give the current group an error and carry on. Outside a group it is the whole plan's: nothing is pruned."""
        self._groups.errors.append((self._current_group, error))

    def _resolve_groups(self) -> None:
        self._children = self._groups.resolve(self._children)
        self.prune_nothing |= any(not group for group, _ in self._groups.errors)

    def _add(self, key: str, mode: Mode, child: Json | Object, options: Options) -> Child:
        # No type checker runs in a plugin, and an option that is silently lost can cost an object.
        for name, value in options.items():
            if name not in Options.__annotations__:
                raise TypeError(f"child {key} has no option {name}; choose from {', '.join(Options.__annotations__)}")
            if name == "once" and not isinstance(value, str):
                raise TypeError(f"the option once of child {key} must be a string, which is the token")
            if isinstance(value, str) and name not in ("lifetime", "once"):
                raise TypeError(f"the option {name} of child {key} cannot be a string; put a list's one item in [ ]")
        body: Json = encode(child)
        if isinstance(child, Object):
            metadata = {name: value for name, value in body["metadata"].items() if value}
            body |= {"apiVersion": child.KIND.api_version, "kind": child.KIND.kind, "metadata": metadata}
        self._children.append(Child(join(self._current_group, key), mode, body, options, self._current_group))
        return self._children[-1]
