"""A plugin as it runs in production: pushed, installed, and served by a host with the chart's rights."""

from __future__ import annotations

import json
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

import freeze
from cluster import SYSTEM, Cluster
from harness import WINDLASS, Json, Metrics, background, check, check_no_restart, free_address, run, say, wait

# The host may have to compile the plugin.
LOAD_SECONDS = 1800


@dataclass(frozen=True)
class Host:
    cluster: Cluster
    name: str
    metrics_address: str

    def metrics(self) -> Metrics:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_address}/metrics", timeout=60) as answer:
            return Metrics(answer.read().decode())

    def runs(self) -> bool:
        status = self.cluster.get(f"controllerplugin/{self.name} -n {SYSTEM}").get("status", {})
        conditions = {it["type"]: it for it in status.get("conditions", [])}
        reasons = [conditions.get(type_, {}).get("reason") for type_ in ("Ready", "UpToDate")]
        check(reasons == ["Running", "UpToDate"], f"its conditions are {json.dumps(list(conditions.values()))}")
        return True

    def uninstall(self) -> None:
        self.cluster.kubectl(f"delete controllerplugin/{self.name} -n {SYSTEM} --timeout 3m")


@contextmanager
def served(cluster: Cluster, plugin: Path, settings: Json) -> Iterator[Host]:
    """The plugin's ServiceAccount has the name of its file."""
    host, webhooks = Host(cluster, plugin.stem, free_address()), free_address()
    log, settings_file = cluster.folder / "windlass.log", cluster.folder / "settings.json"
    settings_file.write_text(json.dumps(settings))
    with ExitStack() as stack:
        with chdir(cluster.kubeconfig.parent):
            image = f"{stack.enter_context(freeze.registry())}/{host.name}:test"
        run(WINDLASS, "push", plugin, image, "--plain-http")

        serve = [f"--kubeconfig={cluster.kubeconfig_of('windlass')}", f"--namespace={SYSTEM}", "--leader-elect"]
        serve += [f"--webhook-bind-address={webhooks}", f"--metrics-bind-address={host.metrics_address}"]
        stack.enter_context(background(WINDLASS, "serve", *serve, "--health-probe-bind-address=0", log=log))

        started = time.monotonic()
        install = [f"--kubeconfig={cluster.kubeconfig}", f"--name={host.name}", f"--settings={settings_file}"]
        run(WINDLASS, "install", image, "--apply", "--plain-http", f"--webhook-url=https://{webhooks}", *install)
        wait("the plugin to run", host.runs, LOAD_SECONDS)
        say(f"installed and running under `windlass serve` in {time.monotonic() - started:.0f} s")
        yield host
    check_no_restart(log)
