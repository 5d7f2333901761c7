"""A plugin: its controllers, its hooks and its manifest."""

from collections.abc import Sequence
from types import NoneType

from ._codec import Json, encode
from ._controller import AnyController, Controller, Grant, Grants, owns_status, type_arguments
from ._error import Error
from ._hook import AnyHook, Declared, HookType
from ._kinds import Kind, NoParent, Object, kind_of
from ._pass import decode_parent
from ._schema import schema
from ._versions import Crd, versions_of


class Plugin:
    """What `plugin.py` assigns to `plugin`. Children are marked with the name, so do not change it once released.

    `crds` are those that no controller ships.
    """

    def __init__(
        self,
        name: str,
        version: str,
        controllers: Sequence[AnyController] = (),
        *,
        description: str = "",
        hooks: Sequence[AnyHook] = (),
        crds: Sequence[Crd] = (),
    ) -> None:
        self._controllers = {controller.name or name: controller for controller in controllers}
        if len(self._controllers) < len(controllers):
            raise ValueError("two controllers have the same name; set `name` on each")
        declared = [(hook_type, each) for each in map(Declared.of, hooks) for hook_type in each.types]
        self._hooks = {(hook_type, each.name): each for hook_type, each in declared}
        if len(self._hooks) < len(declared):
            raise ValueError("two hooks have the same name; set `name` on each")
        settings = {type_arguments(controller)[1] for controller in controllers}
        settings = (settings | {each.settings for _, each in declared}) - {NoneType}
        if len(settings) > 1:
            raise TypeError("a plugin has one set of settings: give every controller and hook the same type, or None")
        shipped = [
            versions_of(crd) for each in [*(controller.crds for controller in controllers), crds] for crd in each
        ]
        # Where a CRD is shipped twice, the one with versions comes last and wins.
        by_name = {each._name(): each for each in [*shipped, *(each for each in shipped if each._others)]}
        self._converted = {name: each for name, each in by_name.items() if each._others}
        self.manifest: Json = encode(
            {
                "manifestVersion": 1,
                "name": name,
                "version": version,
                "description": description,
                "settingsSchema": schema(settings.pop(), closed=True) if settings else None,
                "crds": [each._crd() for each in by_name.values()],
                "extraRules": [rule for controller in controllers for rule in controller.extra_rules],
                "controllers": [_entry(*named) for named in self._controllers.items()],
                "hooks": [_hook_entry(*each) for each in declared] or None,
                "conversions": list(self._converted) or None,
            }
        )

    def _convert(self, value: Json, api_version: str) -> Json:
        kind, given = value.get("kind"), value.get("apiVersion", "")
        # An object with `generateName` has no name yet.
        value = {**value, "metadata": {"name": "", **(value.get("metadata") or {})}}
        for versions in self._converted.values():
            classes = versions._classes()
            if kind == versions._stored.KIND.kind and given in classes and api_version in classes:
                return versions._convert(decode_parent(classes[given], value), api_version)
        raise Error(f"the plugin declares no conversion of {kind} from {given} to {api_version}", "invalid")


def _check_reads(subject: Kind | type[Object], reads: Grants, *unwritten: Grants) -> None:
    # A type that cannot be decoded should fail the build and not the first pass.
    for cls in [subject, *(each.kind if isinstance(each, Grant) else each for each in reads)]:
        if not isinstance(cls, Kind):
            schema(cls)
    for grant in (grant for grants in [reads, *unwritten] for grant in grants):
        if isinstance(grant, Grant) and (grant.adopt or grant.take_fields_from):
            raise ValueError("`adopt` and `take_fields_from` go only with `writes`")


def _hook_entry(hook_type: HookType, declared: Declared) -> Json:
    hook = declared.hook
    _check_reads(declared.cls or declared.kind, hook.reads)
    if isinstance(hook.operations, str):
        raise TypeError("`operations` cannot be a string; put a list's one item in [ ]")
    only_validates = ["delete"] if hook_type == "mutate" and "validate" in declared.types else []
    return {
        "name": declared.name,
        "type": hook_type,
        "resource": _resource(declared.kind),
        "operations": [operation.upper() for operation in hook.operations if operation not in only_validates],
        "failurePolicy": "Ignore" if hook.ignore_failures else None,
        "selector": hook.selector,
        "reads": _grants(hook.reads) or None,
    }


def _entry(name: str, controller: AnyController) -> Json:
    parent, _ = type_arguments(controller)
    _check_reads(parent, controller.reads, controller.patches, controller.evicts, controller.retired)
    for attribute in ("take_fields_from", "token_audiences"):
        if isinstance(getattr(controller, attribute), str):
            raise TypeError(f"`{attribute}` cannot be a string; put a list's one item in [ ]")
    return {
        "name": name,
        "parent": None if parent is NoParent else _resource(parent.KIND),
        "annotation": controller.annotation,
        "selector": controller.selector,
        "ownsStatus": owns_status(controller),
        "reads": _grants(controller.reads),
        "writes": _grants(controller.writes),
        "patches": _grants(controller.patches),
        "evicts": _grants(controller.evicts) or None,
        "retired": _grants(controller.retired),
        "tokenAudiences": controller.token_audiences or None,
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
    return [
        {"resource": _resource(kind_of(grant.kind)), "scope": scope(grant), "subresource": grant.subresource}
        for grant in grants
    ]
