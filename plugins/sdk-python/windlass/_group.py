"""Groups of children: their names, their errors, and the links that lead into them."""

from dataclasses import dataclass, field
from typing import Literal

from ._child import Child
from ._error import Error

LINKS: tuple[Literal["after", "requires"], ...] = ("after", "requires")


def join(group: str, name: str) -> str:
    """The full name of a key or group inside `group`. The group with the empty name is the whole plan."""
    return f"{group}/{name}" if group else name


def is_within(name: str, group: str) -> bool:
    """Whether a key or group is `group` or lies inside it."""
    return not group or f"{name}/".startswith(f"{group}/")


@dataclass
class Groups:
    """What a plan knows of its groups."""

    names: set[str] = field(default_factory=set)
    errors: list[tuple[str, Error]] = field(default_factory=list)
    held: dict[str, Error] = field(default_factory=dict)
    """By key, the children that come after a failed group, each with that group's error."""

    def resolve(self, children: list[Child]) -> list[Child]:
        """Turns links into the full keys that the host expects, and holds back what comes after a failed group."""
        if not self.names and not self.errors:
            return children
        keys = {child.key for child in children}
        for child in children:
            for option in LINKS:
                child.options[option] = [
                    key for link in child.options.get(option, ()) for key in self._follow(link, child, keys)
                ]
        while newly_held := {
            child.key: self.held[key]
            for child in children
            for key in child.links
            if key in self.held and child.key not in self.held
        }:
            self.held |= newly_held
        return self._leave_held_alone(children)

    def _follow(self, link: str, child: Child, keys: set[str]) -> list[str]:
        """The keys that a link stands for. If it leads into a failed group, the child is held."""
        parts = child.group.split("/")
        candidates = [join("/".join(parts[:depth]), link) for depth in range(len(parts), -1, -1)]
        for name in candidates:
            if name in keys:
                return [name]
            if name in self.names:
                self._hold(child, [error for group, error in self.errors if is_within(group, name)])
                return sorted(key for key in keys if is_within(key, name))
        errors = [error for group, error in self.errors if any(is_within(name, group) for name in candidates)]
        self._hold(child, errors)
        # Without an error to explain it, the host refuses the plan and names the link.
        return [] if errors else [link]

    def _hold(self, child: Child, errors: list[Error]) -> None:
        if errors:
            self.held[child.key] = errors[0]

    def _leave_held_alone(self, children: list[Child]) -> list[Child]:
        """A held child becomes a `keep`. A patch or an eviction is left out, and its group takes the error."""
        left_out = set()
        for child in children:
            if child.key not in self.held:
                continue
            if child.mode in ("patch", "evict"):
                self.errors.append((child.group, self.held[child.key]))
                left_out.add(child.key)
            child.mode = "keep"
        for child in children:
            for option in LINKS:
                child.options[option] = [key for key in child.options[option] if key not in left_out]
        return [child for child in children if child.key not in left_out]
