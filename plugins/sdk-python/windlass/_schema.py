"""Schemas and CRDs, made from type hints."""

import inspect
from dataclasses import MISSING, is_dataclass
from typing import Any, get_args, get_origin

from ._codec import SCALARS, Json, choices, encode, members, unwrap
from ._kinds import Object


def schema(hint: Any, *, closed: bool = False, within: tuple[Any, ...] = ()) -> Json:
    """A structural schema. With `closed`, as for settings, a field that the type lacks is an error."""
    unwrapped = unwrap(hint)
    result = _bare_schema(unwrapped.core, closed, within)
    for note in unwrapped.notes:
        result |= note.schema
    return result


def _bare_schema(core: Any, closed: bool, within: tuple[Any, ...]) -> Json:
    origin, args = get_origin(core), get_args(core)
    if core is Any:
        return {"x-kubernetes-preserve-unknown-fields": True}
    if core in SCALARS:
        return {"type": SCALARS[core]}
    if allowed := list(choices(core)):
        return {"type": SCALARS[type(allowed[0])], "enum": allowed}
    if origin is list:
        return {"type": "array", "items": schema(args[0], closed=closed, within=within)}
    if origin is dict and args == (str, Any):
        return {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    if origin is dict and args[0] is str:
        return {"type": "object", "additionalProperties": schema(args[1], closed=closed, within=within)}
    if core in within:
        raise TypeError(f"{core.__name__} contains itself, which a schema cannot say; use Json for the inner one")
    if isinstance(core, type) and is_dataclass(core):
        return _dataclass_schema(core, closed, (*within, core))
    where = f" in {within[-1].__name__}" if within else ""
    raise TypeError(
        f"{core!r}{where} has no schema; use str, int, float, bool, Literal, Enum, list[T], dict[str, T], "
        "T | None, Any or a dataclass"
    )


def _dataclass_schema(cls: Any, closed: bool, within: tuple[Any, ...]) -> Json:
    result: Json = {"type": "object", "properties": {}}
    # A dataclass without a docstring is given its signature as one.
    if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("):
        result["description"] = inspect.cleandoc(cls.__doc__)
    for member in members(cls):
        result["properties"][member.key] = nested = schema(member.hint, closed=closed, within=within)
        if member.field.default not in (MISSING, None):
            nested["default"] = encode(member.field.default)
        if member.required:
            result.setdefault("required", []).append(member.key)
    return result | {"additionalProperties": False} if closed else result


def crd(cls: type[Object]) -> Json:
    """`windlass build` adds to a parent's CRD what the host writes in its status."""
    kind = cls.KIND
    group, _, version = kind.api_version.rpartition("/")
    if "." not in group:
        raise ValueError(f"{kind.kind} needs an apiVersion such as example.com/v1 to have a CRD")
    root = schema(cls)
    root["properties"] |= {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    root["required"] = [name for name in root["required"] if name != "metadata"] or None
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": root},
        "additionalPrinterColumns": kind.columns or None,
    }
    names = {"kind": kind.kind, "plural": kind.plural, "singular": kind.kind.lower()}
    spec = {
        "group": group,
        "names": {**names, "shortNames": kind.short_names or None},
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "versions": [served],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{group}"},
        "spec": encode(spec),
    }
