"""Everything in a cluster, in a form that can be compared with another's."""

from __future__ import annotations

import difflib
import json
import time
from dataclasses import dataclass
from typing import Any

from cluster import SYSTEM, Cluster
from harness import Json, check, wait

# The API server's own books, and what installs one operator or the other.
LEFT_OUT_KINDS = {
    "apiservices",
    "componentstatuses",
    "customresourcedefinitions",
    "flowschemas",
    "ipaddresses",
    "prioritylevelconfigurations",
    "validatingwebhookconfigurations",
}
LEFT_OUT_NAMESPACES = {SYSTEM, "kube-system"}
# Only their values differ, so a field that one side lacks is still noticed.
VARYING = {
    *("uid", "resourceVersion", "generation", "observedGeneration"),
    *("creationTimestamp", "lastTransitionTime"),
    *("clusterIP", "clusterIPs", "ca.crt"),
}
# Nothing says that an operator has finished, so a cluster counts as settled once it has been still for this long.
QUIET_SECONDS = 3


def blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: "*" if key in VARYING and inner != "None" else blanked(inner) for key, inner in value.items()}
    return [blanked(inner) for inner in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class Snapshot:
    objects: dict[str, Json]

    def uids(self) -> dict[str, str]:
        return {name: body["metadata"]["uid"] for name, body in self.objects.items()}

    def lines(self, name: str) -> list[str]:
        body = blanked(self.objects.get(name))
        return json.dumps(body, indent=1, sort_keys=True).splitlines() if body else []

    def check_same(self, other: Snapshot) -> None:
        differences: list[str] = []
        for name in sorted(self.objects.keys() | other.objects.keys()):
            lines = self.lines(name), other.lines(name)
            differences += difflib.unified_diff(*lines, f"wanted {name}", f"found {name}", lineterm="", n=2)
        check(not differences, "\n".join(["the objects differ:", *differences[:200]]))

    def has_orphans(self) -> bool:
        owners = {it["uid"] for body in self.objects.values() for it in body["metadata"].get("ownerReferences", [])}
        is_going = any("deletionTimestamp" in body["metadata"] for body in self.objects.values())
        return is_going or not owners <= set(self.uids().values())


def installs_an_operator(body: Json) -> bool:
    name: str = body["metadata"]["name"]
    return "Role" in body["kind"] and (name.startswith("windlass:") or name == "manager-role")


def is_api_servers_event(body: Json) -> bool:
    """A busy one now and then repairs a cluster IP that it has only just given out."""
    return "ipallocator-repair-controller" in (body.get("reportingController"), body.get("reportingComponent"))


def take(cluster: Cluster) -> Snapshot:
    kinds = cluster.kubectl("api-resources --verbs list -o name").split()
    wanted = ",".join(kind for kind in kinds if kind.partition(".")[0] not in LEFT_OUT_KINDS)
    objects = {}
    for body in cluster.get(f"{wanted} --all-namespaces")["items"]:
        namespace = body["metadata"].get("namespace", "")
        if namespace not in LEFT_OUT_NAMESPACES and not installs_an_operator(body) and not is_api_servers_event(body):
            objects[f"{body['kind']} {namespace}/{body['metadata']['name']}"] = body
    # It holds the API server's port.
    del objects["Service default/kubernetes"]
    return Snapshot(objects)


def settled(cluster: Cluster) -> Snapshot:
    last, since = take(cluster), time.monotonic()

    def look() -> Snapshot | None:
        nonlocal last, since
        began, now = time.monotonic(), take(cluster)
        if changed := sorted(
            name for name in {*now.objects, *last.objects} if now.objects.get(name) != last.objects.get(name)
        ):
            last, since = now, time.monotonic()
        check(not changed, f"still changing: {', '.join(changed)}")
        check(not now.has_orphans(), "a deletion is still under way")
        return now if began - since >= QUIET_SECONDS else None

    return wait("the cluster to settle", look)
