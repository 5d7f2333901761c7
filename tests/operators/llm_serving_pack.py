"""llm-serving-pack as a plugin against its native build, and each taking over from the other."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager

import llm_scenario as scenario
import snapshots
from cluster import SYSTEM, Cluster, control_plane
from harness import HERE, background, check, expect, free_address, go, say, wait
from projects import Project
from serving import served
from snapshots import Snapshot

SETTINGS = {"env": scenario.ENVIRONMENT, "namespace": scenario.NAMESPACE}


def build_native(project: Project) -> None:
    overlay = project.folder / "overlay.json"
    added = {str(project.module / "cmd/loopback.go"): str(HERE / "overlays/native.go")}
    overlay.write_text(json.dumps({"Replace": added}))
    go("build", "-trimpath", "-overlay", overlay, "-o", project.folder / "manager", "./cmd", cwd=project.module)


def install_native(cluster: Cluster, project: Project) -> None:
    cluster.install_crds(project.module / "config/crd/bases")
    cluster.kubectl("create", project.module / "config/rbac/role.yaml")
    cluster.kubectl(f"create serviceaccount native -n {SYSTEM}")
    cluster.kubectl(
        f"create clusterrolebinding manager-role --clusterrole manager-role --serviceaccount {SYSTEM}:native"
    )


@contextmanager
def running_natively(cluster: Cluster, project: Project, log: str) -> Iterator[None]:
    # The API server's own certificate is good for any port of its address.
    address, certificates = free_address(), cluster.kubeconfig.parent
    flags = [f"--kubeconfig={cluster.kubeconfig_of('native')}", "--health-probe-bind-address=0"]
    flags += [f"--webhook-cert-path={certificates}", "--webhook-cert-name=server.crt", "--webhook-cert-key=server.key"]
    manifests = project.module / "config/webhook/manifests.yaml"
    configuration = json.loads(cluster.kubectl("create --dry-run=client -o json", manifests))
    for webhook in configuration["webhooks"]:
        url = f"https://{address}{webhook['clientConfig']['service']['path']}"
        authority = base64.b64encode((certificates / "ca.crt").read_bytes()).decode()
        webhook["clientConfig"] = {"url": url, "caBundle": authority}
    cluster.create(configuration)
    env = scenario.ENVIRONMENT | {"NATIVE_WEBHOOK_ADDRESS": address}
    with background(project.folder / "manager", *flags, log=cluster.folder / log, env=env):
        wait("the native webhooks", lambda: cluster.refusal(scenario.hosted("closed", access={}), "denied the request"))
        yield
    cluster.kubectl("delete", manifests)


def play(cluster: Cluster) -> Iterator[tuple[str, Snapshot]]:
    for name, step in scenario.STEPS.items():
        step(cluster)
        yield name, snapshots.settled(cluster)


def check_takeover(cluster: Cluster, before: Snapshot, refusals: list[str]) -> None:
    scenario.change_and_revert(cluster)
    after = snapshots.settled(cluster)
    before.check_same(after)
    remade = sorted(name for name, _ in before.uids().items() - after.uids().items())
    check(not remade, f"made again: {', '.join(remade)}")
    expect("what the webhooks say", scenario.refusals(cluster), refusals)


def test(project: Project) -> None:
    build_native(project)
    with control_plane(project.folder / "native") as cluster:
        scenario.furnish(cluster)
        install_native(cluster, project)
        furniture = snapshots.settled(cluster).objects.keys()
        with running_natively(cluster, project, "native.log"):
            native = dict(play(cluster))
            refusals = scenario.refusals(cluster)
        *_, left = native.values()
        kept = len(left.objects.keys() - furniture)

        with served(cluster, project.plugin, SETTINGS) as host:
            check_takeover(cluster, left, refusals)
            say(f"the plugin took over {kept} objects from the native operator, with the same UIDs and content")
            host.uninstall()
        with running_natively(cluster, project, "native-again.log"):
            check_takeover(cluster, left, refusals)
            say("the native operator took them back, likewise")

    with control_plane(project.folder / "plugin") as cluster:
        scenario.furnish(cluster)
        with served(cluster, project.plugin, SETTINGS) as host:
            for step, found in play(cluster):
                native[step].check_same(found)
                made = found.objects.keys() - furniture
                say(f"after {step}: the same {len(made)} objects of {len({it.split()[0] for it in made})} kinds")
            expect("what the webhooks say", scenario.refusals(cluster), refusals)
            say(f"{len(refusals)} bad parents are refused in the same words")
            for controller in ("llmmodel", "passthroughmodel"):
                passes = host.metrics().total("controller_runtime_reconcile_total", controller=controller)
                check(passes > 0, f"the host's metrics have no pass of {controller}")
            host.runs()
