"""One object of a plan, with its options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from ._codec import Json

Mode = Literal["apply", "create", "keep", "delete", "patch", "evict"]
Subresource = Literal["status", "scale"]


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
    once: str
    restore: bool


@dataclass
class Child:
    key: str
    mode: Mode
    object: Json
    options: Options
    group: str
    """The group that it was added in, or empty."""
    subresource: Subresource | None = None

    @property
    def links(self) -> list[str]:
        return [*self.options.get("after", ()), *self.options.get("requires", ())]
