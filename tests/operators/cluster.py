"""A throwaway control plane, and kubectl on it."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, WINDLASS, Json, background, check, run, wait

# The host's namespace, as in deploy/kustomize.
SYSTEM = "windlass-system"


@dataclass(frozen=True)
class Cluster:
    kubeconfig: Path
    folder: Path

    def command(self, arguments: str) -> list[str]:
        cache = self.kubeconfig.parent / "kubectl"
        return ["kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}", *shlex.split(arguments)]

    def kubectl(self, arguments: str, *files: Path, stdin: str = "") -> str:
        return run(*self.command(arguments), *(f"--filename={file}" for file in files), stdin=stdin)

    def get(self, what: str) -> Json:
        found: Json = json.loads(self.kubectl(f"get {what} -o json"))
        return found

    def create(self, body: Json, flags: str = "") -> Json:
        stored: Json = json.loads(self.kubectl(f"create {flags} -f - -o json", stdin=json.dumps(body)))
        return stored

    def patch(self, what: str, patch: Json) -> None:
        self.kubectl(f"patch {what} --type merge -p {shlex.quote(json.dumps(patch))}")

    def refusal(self, body: Json, reason: str) -> str:
        """Give words that only the webhook would use, since one that cannot be reached also refuses."""
        command = self.command("create --dry-run=server -f -")
        done = subprocess.run(command, input=json.dumps(body), capture_output=True, text=True, check=False)
        name = f"{body['kind']} {body['metadata']['name']}"
        check(done.returncode != 0, f"{name} was accepted")
        check(reason in done.stderr, f"the refusal of {name} does not say {reason!r}: {done.stderr.strip()}")
        # Windlass gives webhooks names of its own.
        return re.sub(r'admission webhook "[^"]*"', "a webhook", done.stderr.strip())

    def install_crds(self, *files: Path) -> None:
        self.kubectl("apply --server-side --force-conflicts", *files)
        wait("the CRDs", lambda: self.kubectl("wait --for condition=Established crd --all"))

    def kubeconfig_of(self, account: str) -> Path:
        """For a ServiceAccount in the host's namespace."""
        config = json.loads(self.kubectl("config view --raw -o json"))
        config["users"][0]["user"] = {"token": self.kubectl(f"create token {account} -n {SYSTEM}").strip()}
        file = self.kubeconfig.with_name(f"{account}-account.kubeconfig")
        file.write_text(json.dumps(config))
        return file


@contextmanager
def control_plane(folder: Path) -> Iterator[Cluster]:
    """With the chart's objects in it. No Pod runs here, so its Deployment does nothing."""
    folder.mkdir(exist_ok=True)
    # `dev` only provides the servers. It wants a plugin, which gets no webhooks and a namespace that does not exist.
    settings, log = folder / "idle.json", folder / "control-plane.log"
    settings.write_text(json.dumps({"storeroom": "nowhere"}))
    idle = [f"--settings=exhibit={settings}", "--namespaces=nowhere", "--webhook-bind-address=0", "--log-level=error"]
    with background(WINDLASS, "dev", ROOT / "tests/frozen/0.1/exhibit.wasm", *idle, log=log) as dev:
        line = re.compile(r"^export KUBECONFIG=(.*)\n", re.MULTILINE)
        wait("the control plane", lambda: line.search(log.read_text()) or dev.poll() is not None)
        check(dev.poll() is None, f"`windlass dev` has ended:\n{log.read_text()}")
        cluster = Cluster(Path(shlex.split(line.findall(log.read_text())[0])[0]), folder)
        cluster.kubectl(f"create namespace {SYSTEM}")
        cluster.install_crds(ROOT / "deploy/kustomize/crd.yaml")
        cluster.kubectl("apply --server-side", ROOT / "deploy/kustomize/windlass.yaml")
        yield cluster
