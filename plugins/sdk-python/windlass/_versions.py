"""A CRD with several versions, and the conversions between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from ._codec import Json, encode
from ._error import Error
from ._kinds import Object
from ._schema import crd

K = TypeVar("K", bound=Object)
V = TypeVar("V", bound=Object)


@dataclass(frozen=True)
class _Version:
    cls: type[Object]
    to_stored: Callable[[Any], Object]
    from_stored: Callable[[Any], Object]
    served: bool
    deprecated: bool


class Versions(Generic[K]):
    """A kind that is stored as `K`. It takes the place of `K` in `crds`."""

    def __init__(self, stored: type[K], /) -> None:
        self._stored = stored
        self._others: dict[str, _Version] = {}

    def version(
        self,
        cls: type[V],
        /,
        *,
        to_stored: Callable[[V], K],
        from_stored: Callable[[K], V],
        served: bool = True,
        deprecated: bool = False,
    ) -> Self:
        """Adds a version. Two such versions convert through `K`.

        A conversion must lose nothing, so pass `metadata` on, and keep in an annotation what a version has no field
        for. The host carries over the conditions.
        """
        ours, theirs = self._stored.KIND, cls.KIND
        identities = {(k.api_version.rpartition("/")[0], k.kind, k.plural, k.namespaced) for k in (ours, theirs)}
        if len(identities) > 1:
            raise ValueError(f"{cls.__name__} needs the group, kind, plural and scope of {self._stored.__name__}")
        if theirs.api_version in self._classes():
            raise ValueError(f"two types of {ours.kind} have the apiVersion {theirs.api_version}")
        self._others[theirs.api_version] = _Version(cls, to_stored, from_stored, served, deprecated)
        return self

    def _name(self) -> str:
        return f"{self._stored.KIND.plural}.{self._stored.KIND.api_version.rpartition('/')[0]}"

    def _classes(self) -> dict[str, type[Object]]:
        return {self._stored.KIND.api_version: self._stored} | {name: it.cls for name, it in self._others.items()}

    def _crd(self) -> Json:
        merged = crd(self._stored)
        for other in self._others.values():
            flags = {"storage": False, "served": other.served, "deprecated": other.deprecated or None}
            merged["spec"]["versions"].append(crd(other.cls)["spec"]["versions"][0] | flags)
        return merged

    def _convert(self, subject: Object, api_version: str) -> Json:
        def step(convert: Callable[[Any], Object], given: Object, wanted: type[Object]) -> Object:
            if not isinstance(converted := convert(given), wanted):
                raise Error(f"the conversion of a {type(given).__name__} must return a {wanted.__name__}")
            return converted

        if source := self._others.get(subject.KIND.api_version):
            subject = step(source.to_stored, subject, self._stored)
        if target := self._others.get(api_version):
            subject = step(target.from_stored, subject, target.cls)
        return {"apiVersion": api_version, "kind": subject.KIND.kind, **encode(subject, keep_nulls=True)}


Crd = type[Object] | Versions[Any]


def versions_of(declared: Crd) -> Versions[Any]:
    return declared if isinstance(declared, Versions) else Versions(declared)
