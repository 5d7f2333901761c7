"""Run the five plugins in one host on a throwaway control plane, and check each thing that is shown."""

from __future__ import annotations

import json
import shlex
import shutil
import signal
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from demo_cluster import ROOT, Cluster, DemoError, heading
from demo_rollout import show_rollout

PLUGINS = ["kea-api", "passthrough-model", "stack", "terdut-server", "model-route"]
CHILDREN = (
    "deployments,services,serviceaccounts,secrets,configmaps,roles,rolebindings,persistentvolumes,persistentvolumeclaims,"
    "backends,backendtlspolicies,aiservicebackends,backendsecuritypolicies,aigatewayroutes,securitypolicies,"
    "virtualservices,components.locostack.com"
)


class Terdut(BaseHTTPRequestHandler):
    """Stands in for the server that terdut-server probes."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def replace(file: Path, content: bytes) -> None:
    """In one step, and without writing through a link."""
    file.with_suffix(".new").write_bytes(content)
    file.with_suffix(".new").replace(file)


class Demo(Cluster):
    def __init__(self, folder: Path, terdut: str) -> None:
        self.folder, self.terdut = folder, terdut
        arguments = ["--allow-http", terdut]
        for name in PLUGINS:
            self.link_plugin(name)
            arguments.append(str(folder / f"{name}.wasm"))
            if (settings := ROOT / "plugins" / name / "settings.yaml").exists():
                arguments += ["--settings", f"{name}={shutil.copy(settings, folder / f'{name}.yaml')}"]
        super().__init__(folder, arguments)

    def link_plugin(self, name: str) -> None:
        (self.folder / "link").symlink_to(ROOT / f"target/plugins/{name}.wasm")
        (self.folder / "link").replace(self.folder / f"{name}.wasm")

    def loads(self) -> list[str]:
        return [line for line in self.log.read_text().splitlines() if "plugin running" in line]

    def start(self) -> None:
        heading("Starting etcd, an API server, the garbage collector and one host with five plugins")
        self.connect()
        self.kubectl("apply --server-side -f tests/cluster/crds")
        self.kubectl("wait --for condition=Established crd --all")
        self.wait("the plugins to load", lambda: len(self.loads()) == len(PLUGINS))
        print("\n".join(self.loads()))

    def apply_samples(self) -> None:
        heading("Applying each plugin's sample")
        for name in PLUGINS:
            sample = (ROOT / "plugins" / name / "sample.yaml").read_text()
            print(f"$ kubectl apply -f plugins/{name}/sample.yaml")
            print(self.kubectl("apply -f -", sample.replace("https://terdut.example.com", self.terdut)))

    def show_status(self) -> None:
        heading("The status. No Pod runs here, so the demo plays the part of the Deployment controller")
        ready = '.status.conditions[?(@.type=="Ready")].status'
        self.expect("keaapi/dhcp", ready, "False")
        generation = int(self.field("deployment/dhcp", ".metadata.generation"))
        counts = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 2)
        status = json.dumps({"status": {"observedGeneration": generation, **counts}})
        self.show(f"patch deployment/dhcp --subresource status --type merge -p '{status}'")
        self.expect("keaapi/dhcp", ready, "True")
        self.expect("passthroughmodel/provider", ".status.phase", "Ready")
        self.expect("stack/lab", ".status.conditions[0].status", "True")
        self.expect("terdutserver/alerts", ready, "True")
        self.expect("modelroute/wine", ".status.state", "Ready")

    def show_children(self) -> None:
        heading("The children")
        for name in PLUGINS:
            children = self.kubectl(f"get {CHILDREN} -l windlass.dev/plugin={name} -o name").split()
            if not children and name != "terdut-server":
                raise DemoError(f"{name} has made no child")
            print("\n  ".join([f"{name}:", *(children or ["none; it only reports"])]))

    def repair_drift(self) -> None:
        heading("Drift is repaired")
        self.show("scale deployment/dhcp --replicas 7")
        self.expect("deployment/dhcp", ".spec.replicas", "2")
        self.show("delete service/dhcp --wait=false")
        self.expect("service/dhcp", ".spec.ports[0].port", "8080")

    def reload(self) -> None:
        heading("A new file for kea-api is loaded with no restart, and its children stay as they are")
        version = self.field("deployment/dhcp", ".metadata.resourceVersion")
        file, custom_section = self.folder / "kea-api.wasm", b"\x00\x05\x04demo"
        replace(file, file.read_bytes() + custom_section)
        self.wait("the new file to be loaded", lambda: len(self.loads()) > len(PLUGINS))
        print(self.loads()[-1])
        self.expect("deployment/dhcp", ".metadata.resourceVersion", version)
        self.link_plugin("kea-api")

        heading("So are new settings for model-route")
        self.expect("modelroute/wine", ".status.edgeUrl", "https://edge.example.com/custom/wine")
        print(f"$ echo 'edgeHost: https://models.example.com' >{self.folder}/model-route.yaml")
        replace(self.folder / "model-route.yaml", b"edgeHost: https://models.example.com\n")
        self.expect("modelroute/wine", ".status.edgeUrl", "https://models.example.com/custom/wine")

    def stay_up(self) -> None:
        heading("Your turn. In another terminal:")
        path = shlex.quote(str(Path(self.kubectl_path).parent))
        print(f'  export KUBECONFIG={shlex.quote(self.kubeconfig)} PATH={path}:"$PATH"')
        print("  kubectl edit keaapi dhcp")
        print(f"  tail -f {shlex.quote(str(self.log))}")
        print("  make plugins ONLY=kea-api   # after editing plugins/kea-api; the host reloads it")
        print("Ctrl-C stops and removes everything.")
        if self.host.wait() != 0:
            raise DemoError("windlass ended with an error")


def main() -> int:
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    terdut = ThreadingHTTPServer(("127.0.0.1", 0), Terdut)
    threading.Thread(target=terdut.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="windlass-demo-") as folder:
        demo, finished = Demo(Path(folder), f"http://127.0.0.1:{terdut.server_port}"), False
        try:
            demo.start()
            demo.apply_samples()
            demo.show_status()
            demo.show_children()
            demo.repair_drift()
            demo.reload()
            show_rollout(Path(folder))
            finished = True
            if sys.stdin.isatty() and sys.stdout.isatty():
                demo.stay_up()
            else:
                heading("Every step held")
        except DemoError as error:
            log = "\n".join(demo.log.read_text().splitlines()[-20:])
            print(f"error: {error}\nThe host's log ends with:\n{log}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 0 if finished else 130
        finally:
            demo.stop()
    return 0


if __name__ == "__main__":
    sys.exit(main())
