"""What a user does to llm-serving-pack. Each step returns once the operator has visibly done its part."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Callable
from pathlib import Path

from cluster import Cluster
from harness import HERE, ROOT, Json, check, wait

NAMESPACE = "models"
ENVIRONMENT = {
    "POD_NAMESPACE": NAMESPACE,
    "LLM_BASE_DOMAIN": "example.com",
    "LLM_EXTERNAL_GATEWAY_NAME": "outer",
    "LLM_EXTERNAL_GATEWAY_NAMESPACE": "gateways",
    "LLM_INTERNAL_GATEWAY_NAME": "inner",
    "LLM_INTERNAL_GATEWAY_NAMESPACE": "gateways",
    "LLM_OIDC_ISSUER_URL": "https://login.example.com/realms/staff",
    "LLM_OIDC_AUDIENCE": "models",
    "LLM_DEFAULT_STORAGE_CLASS_NAME": "fast",
}
PARENTS = f"llmmodels,passthroughmodels -n {NAMESPACE}"
# Those that tests/cluster/crds lacks.
STAND_INS = [
    ("cert-manager.io", "v1", "Certificate"),
    ("gateway.networking.k8s.io", "v1", "Gateway"),
    ("gateway.networking.k8s.io", "v1beta1", "ReferenceGrant"),
    ("inference.networking.k8s.io", "v1", "InferencePool"),
    ("monitoring.coreos.com", "v1", "PodMonitor"),
]


def stand_in(group: str, version: str, kind: str) -> Json:
    plural, anything = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    versions = [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": anything}}]
    annotations = {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": annotations},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": versions,
        },
    }


def furnish(cluster: Cluster) -> None:
    """What is there before either operator."""
    for each in STAND_INS:
        cluster.create(stand_in(*each))
    cluster.install_crds(ROOT / "tests/cluster/crds")
    if real := os.environ.get("WINDLASS_REAL_CRDS"):
        check(Path(real).is_dir(), f"WINDLASS_REAL_CRDS={real} is not a folder")
        cluster.install_crds(Path(real))
    cluster.kubectl("create", HERE / "inputs/surroundings.yaml", HERE / "inputs/missing-rights.yaml")


def parent(kind: str, name: str, spec: Json, namespace: str = NAMESPACE) -> Json:
    metadata, access = {"name": name, "namespace": namespace}, {"access": {"groups": ["staff"]}}
    return {"apiVersion": "llm.nebari.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": access | spec}


def hosted(name: str, namespace: str = NAMESPACE, **spec: Json) -> Json:
    model = {"name": f"example/{name}", "source": "huggingface", "storage": {"type": "pvc", "size": "20Gi"}}
    resources = {"gpu": {"count": 1, "type": "nvidia"}, "limits": {"memory": "16Gi"}}
    usual = {"model": model, "resources": resources, "serving": {"replicas": 1, "monitoring": {"enabled": True}}}
    return parent("LLMModel", name, usual | spec, namespace)


def passthrough(name: str, **spec: Json) -> Json:
    provider = {"hostname": f"{name}.example.net", "credentialSecretName": "provider-key"}
    return parent("PassthroughModel", name, {"provider": provider, "models": {"declared": [f"{name}-1"]}} | spec)


def await_parents(cluster: Cluster) -> None:
    """No Pod runs here, so this also plays the part of the Deployment controller."""

    def are_ready() -> bool:
        for deployment in cluster.get(f"deployments -n {NAMESPACE}")["items"]:
            if (replicas := deployment["spec"]["replicas"]) != deployment["status"].get("readyReplicas"):
                target = f"deployment/{deployment['metadata']['name']} -n {NAMESPACE} --subresource status"
                cluster.patch(target, {"status": {"replicas": replicas, "readyReplicas": replicas}})
                return False
        for body in cluster.get(PARENTS)["items"]:
            status, metadata = body.get("status", {}), body["metadata"]
            is_ready = status.get("phase") == "Ready" and status.get("observedGeneration") == metadata["generation"]
            check(is_ready, f"{metadata['name']} has the status {status}")
        return True

    wait("every parent to be ready", are_ready)


def await_policy(cluster: Cluster, text: str, *, present: bool) -> None:
    def holds() -> bool:
        return (text in json.dumps(cluster.get(f"securitypolicies -n {NAMESPACE}"))) == present

    wait(f"{text} to {'enter' if present else 'leave'} the SecurityPolicies", holds)


def await_runnable(cluster: Cluster) -> None:
    wait("the Runnable's Certificate", lambda: cluster.get(f"certificates.cert-manager.io -n {NAMESPACE}")["items"])
    wait("the Runnable's listener", lambda: len(cluster.get("gateway/inner -n gateways")["spec"]["listeners"]) == 2)


def create_parents(cluster: Cluster) -> None:
    image = {"name": "example/small", "source": "oci", "image": "example.com/small:1", "storage": {"type": "emptyDir"}}
    cluster.create(hosted("large"))
    cluster.create(hosted("small", model=image, access={"public": True}))
    cluster.create(passthrough("north"))
    cluster.create(passthrough("south", models={"catchAll": True}, endpoints={"internal": {"enabled": False}}))
    await_parents(cluster)


def set_keys(cluster: Cluster, name: str, keys: dict[str, str | None]) -> None:
    data = {client: key and base64.b64encode(key.encode()).decode() for client, key in keys.items()}
    cluster.patch(f"secret/{name}-api-keys -n {NAMESPACE}", {"data": data})


def edit(cluster: Cluster) -> None:
    """The keys reach the parents through a watch with a predicate and a map function."""
    set_keys(cluster, "large", {"client-ada": "one", "client-ben": "two"})
    set_keys(cluster, "north", {"client-cyd": "three"})
    for client in ("client-ben", "client-cyd"):
        await_policy(cluster, client, present=True)
    set_keys(cluster, "large", {"client-ben": None})
    await_policy(cluster, "client-ben", present=False)

    cluster.patch(f"llmmodel/large -n {NAMESPACE}", {"spec": {"serving": {"replicas": 3}}})
    cluster.patch(f"passthroughmodel/north -n {NAMESPACE}", {"spec": {"models": {"declared": ["north-1", "north-2"]}}})
    cluster.kubectl(f"delete service/large -n {NAMESPACE}")
    wait("a deleted Service to come back", lambda: cluster.get(f"service/large -n {NAMESPACE}"))
    await_parents(cluster)


def delete_parents(cluster: Cluster) -> None:
    cluster.kubectl(f"delete llmmodel/small passthroughmodel/south -n {NAMESPACE} --timeout 3m")
    # These have no owner: the operator's finalizer removes them.
    secrets = cluster.kubectl(f"get secrets -n {NAMESPACE} -o name").split()
    check(not {"secret/small-api-keys", "secret/south-api-keys"} & set(secrets), f"keys are left among {secrets}")


STEPS: dict[str, Callable[[Cluster], None]] = {
    "the Runnable has run": await_runnable,
    "four parents are created": create_parents,
    "keys, specs and a child are changed": edit,
    "two parents are deleted": delete_parents,
}


def refusals(cluster: Cluster) -> list[str]:
    """Two of them depend on what the webhook reads from the cluster."""
    linked = {"hostname": "https://example.net", "credentialSecretName": "provider-key"}
    return [
        cluster.refusal(hosted("closed", access={}), "must declare either public"),
        cluster.refusal(hosted("astray", "default"), "denied the request"),
        cluster.refusal(hosted("north"), "already used by a PassthroughModel"),
        cluster.refusal(passthrough("large"), "already used by an LLMModel"),
        cluster.refusal(passthrough("linked", provider=linked), "bare hostname"),
        cluster.refusal(passthrough("empty", models={}), "must enable catchAll"),
    ]


def change_and_revert(cluster: Cluster) -> None:
    """Only an operator that works, on every parent, gets through this."""
    for groups in (["staff", "visitors"], ["staff"]):
        for name in cluster.kubectl(f"get {PARENTS} -o name").split():
            cluster.patch(f"{name} -n {NAMESPACE}", {"spec": {"access": {"groups": groups}}})
        await_parents(cluster)
        await_policy(cluster, "visitors", present="visitors" in groups)
