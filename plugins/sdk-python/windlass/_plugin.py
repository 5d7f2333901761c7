"""A plugin: its controllers and its manifest."""

from collections.abc import Sequence
from types import NoneType

from ._codec import Json, encode
from ._controller import AnyController, Controller, Grant, Grants, owns_status, type_arguments
from ._kinds import Kind, kind_of
from ._schema import crd, schema


class Plugin:
    """What `plugin.py` assigns to `plugin`. Children are marked with the name, so do not change it once released."""

    def __init__(self, name: str, version: str, controllers: Sequence[AnyController], *, description: str = "") -> None:
        self._controllers = {controller.name or name: controller for controller in controllers}
        if len(self._controllers) < len(controllers):
            raise ValueError("two controllers have the same name; set `name` on each")
        settings = {type_arguments(controller)[1] for controller in controllers} - {NoneType}
        if len(settings) > 1:
            raise TypeError("a plugin has one set of settings: give every controller the same type, or None")
        shipped = {cls.KIND: cls for controller in controllers for cls in controller.crds}
        self.manifest: Json = encode(
            {
                "manifestVersion": 1,
                "name": name,
                "version": version,
                "description": description,
                "settingsSchema": schema(settings.pop(), closed=True) if settings else None,
                "crds": [crd(cls) for cls in shipped.values()],
                "extraRules": [rule for controller in controllers for rule in controller.extra_rules],
                "controllers": [_entry(*named) for named in self._controllers.items()],
            }
        )


def _entry(name: str, controller: AnyController) -> Json:
    parent, _ = type_arguments(controller)
    # A type that cannot be decoded should fail the build and not the first pass.
    for cls in [parent, *(each.kind if isinstance(each, Grant) else each for each in controller.reads)]:
        if not isinstance(cls, Kind):
            schema(cls)
    for grant in [*controller.reads, *controller.patches, *controller.retired]:
        if isinstance(grant, Grant) and (grant.adopt or grant.take_fields_from):
            raise ValueError("`adopt` and `take_fields_from` go only with `writes`")
    if isinstance(controller.take_fields_from, str):
        raise TypeError("`take_fields_from` cannot be a string; put a list's one item in [ ]")
    return {
        "name": name,
        "parent": _resource(parent.KIND),
        "selector": controller.selector,
        "ownsStatus": owns_status(controller),
        "reads": _grants(controller.reads),
        "writes": _grants(controller.writes),
        "patches": _grants(controller.patches),
        "retired": _grants(controller.retired),
        "finalizer": controller.finalizer,
        "oldFinalizers": controller.old_finalizers,
        "finalize": controller.finalize is not Controller.finalize,
        "eventSource": controller.event_source,
    }


def _resource(kind: Kind) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.kind, "plural": kind.plural, "namespaced": kind.namespaced}


def _grants(declared: Grants) -> list[Json]:
    def scope(grant: Grant) -> object:
        if grant.in_namespace_from:
            return {"setting": grant.in_namespace_from}
        return "any" if grant.anywhere else "parent"

    grants = [each if isinstance(each, Grant) else Grant(each) for each in declared]
    return [{"resource": _resource(kind_of(grant.kind)), "scope": scope(grant)} for grant in grants]
