"""The demo's last part: under the operator, a bad revision stops at its first parent and is undone."""

from __future__ import annotations

import json
import os
import shlex
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from demo_cluster import ROOT, WINDLASS, Cluster, DemoError, find, heading

PARENTS = 10
GOOD, BAD = "kea-api:1", "kea-api:crashes"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Rollout(Cluster):
    """It has a control plane of its own, since the first one's host runs kea-api from a file."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        super().__init__(folder, [str(ROOT / "target/plugins/hello.wasm")])
        stack.callback(self.stop)
        self.stack, self.port = stack, free_port()
        self.image = f"127.0.0.1:{self.port}/kea-api:1.0"

    def environment(self) -> dict[str, str]:
        return {**os.environ, "KUBECONFIG": self.kubeconfig, "OTEL_TRACES_EXPORTER": "none"}

    def spawn(self, *command: str) -> None:
        with self.log.open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment())
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)

    def windlass(self, arguments: str, code: int = 0, stdin: str = "") -> None:
        print(f"$ windlass {arguments}", flush=True)
        command = [WINDLASS, *shlex.split(arguments)]
        if subprocess.run(command, input=stdin, text=True, env=self.environment(), cwd=ROOT).returncode != code:
            raise DemoError(f"windlass {arguments} did not exit with {code}")

    def install(self, image: str, options: str = "") -> None:
        settings = f"defaultImage: {image}"
        print(f"$ echo '{settings}' |")
        self.windlass(f"install {self.image} --plain-http --settings - --apply {options}".rstrip(), stdin=settings)

    def deployments(self) -> list[list[str]]:
        """The name, the generation and the image of each."""
        columns = ":.metadata.name,:.metadata.generation,:.spec.template.spec.containers[0].image"
        lines = self.kubectl(f"get deployments --no-headers -o custom-columns={columns}").splitlines()
        return [line.split() for line in lines]

    def count(self, image: str) -> int:
        return sum(deployment[-1] == image for deployment in self.deployments())

    def report(self, image: str, available: int) -> None:
        """Plays the part of the Deployment controller."""
        for name, generation, _ in (it for it in self.deployments() if it[-1] == image):
            counts = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": available, "availableReplicas": available}
            status = json.dumps({"status": {"observedGeneration": int(generation), **counts}})
            self.kubectl(f"patch deployment/{name} --subresource status --type merge -p '{status}'")

    def start(self) -> None:
        heading(f"Under the operator: kea-api from a registry, with {PARENTS} healthy parents")
        config = self.folder / "registry.yaml"
        address = {"addr": f"127.0.0.1:{self.port}"}
        settings = {"version": "0.1", "log": {"level": "error"}, "storage": {"inmemory": {}}, "http": address}
        config.write_text(json.dumps(settings))
        self.spawn(find("docker-registry"), "serve", str(config))
        self.connect()
        self.kubectl("create namespace windlass-system")
        self.kubectl("create -f crds/controllerplugins.yaml")
        self.kubectl("wait --for condition=Established crd --all")
        self.spawn(WINDLASS, "serve", "--namespace", "windlass-system", "--cache-dir", str(self.folder / "cache"))
        self.wait("the registry to listen", lambda: is_listening(self.port))
        self.windlass(f"push target/plugins/kea-api.wasm {self.image} --plain-http")
        self.install(GOOD)
        self.windlass("rollout status kea-api --timeout 2m")
        kind = {"apiVersion": "kea.unkin.net/v1alpha1", "kind": "KeaAPI", "spec": {"replicas": 1}}
        parents = [json.dumps({**kind, "metadata": {"name": f"site-{index}"}}) for index in range(PARENTS)]
        self.kubectl("create -f -", "\n".join(parents))
        self.wait("every Deployment", lambda: self.count(GOOD) == PARENTS)
        self.report(GOOD, available=1)
        self.kubectl("wait keaapi --all --for condition=Ready --timeout 2m")

    def stop_and_undo(self) -> None:
        heading("A revision whose Deployments never become available stops at the first parent")
        self.install(BAD, "--progress-deadline 10s")
        self.wait("the first wave", lambda: self.count(BAD) > 0)
        self.report(BAD, available=0)
        self.windlass("rollout status kea-api --timeout 2m", code=1)
        self.show("get deployments -o custom-columns=NAME:.metadata.name,IMAGE:..image")
        if self.count(BAD) != 1:
            raise DemoError("the revision did not stop at one parent")

        heading("An undo restores that parent")
        self.windlass("rollout undo kea-api")
        self.wait("the old image", lambda: self.count(GOOD) == PARENTS)
        print(f"all {PARENTS} Deployments have {GOOD}")


def show_rollout(folder: Path) -> None:
    with ExitStack() as stack:
        rollout = Rollout(folder, stack)
        rollout.start()
        rollout.stop_and_undo()
