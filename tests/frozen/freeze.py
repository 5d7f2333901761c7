"""`make freeze`: record in tests/frozen/MAJOR.MINOR what this release leaves in a registry and in a cluster."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FROZEN = Path(__file__).resolve().parent
ROOT = FROZEN.parent.parent
WINDLASS = ROOT / "target/debug/windlass"
HOST, MUSEUM, STOREROOM = "frozen-host", "museum", "storeroom"
SETTINGS = {"storeroom": STOREROOM}
PATIENCE_SECONDS = 600


class FreezeError(Exception):
    """What went wrong."""


class Catalogue(BaseHTTPRequestHandler):
    """The service that the plugin calls. The test's answers in the same way."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("x-shelf", "7")
        self.send_header("content-length", "6")
        self.end_headers()
        self.wfile.write(b"listed")

    def log_message(self, format: str, *args: object) -> None:
        pass


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise FreezeError(f"`{shlex.join(map(str, command))}` failed:\n{done.stderr.rstrip()}")
    return done.stdout


@contextmanager
def background(
    *command: str | Path, stdout: int = subprocess.DEVNULL, stderr: int | None = None
) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=stdout, stderr=stderr, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait(what: str, holds: Callable[[], bool], pause: float = 0.5) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise FreezeError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(pause)


def create(kind: str, namespace: str, name: str, *, manager: str = "visitor", labels: Json, **fields: Any) -> None:
    body = {"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name, "labels": labels}}
    run("kubectl", "create", "--field-manager", manager, "-f", "-", stdin=json.dumps(body | fields))


def get(kinds: str, namespace: str) -> list[Json]:
    """Without what the control plane puts in every namespace."""
    found = json.loads(run("kubectl", "get", kinds, "-n", namespace, "--show-managed-fields", "-o", "json"))["items"]
    return [each for each in found if each["metadata"]["name"] not in ("default", "kube-root-ca.crt")]


def build(file: Path) -> None:
    wasm = ROOT / "target/wasm"
    options = ["--profile", "plugin", "--target", "wasm32-unknown-unknown", "--target-dir", str(wasm)]
    run(ROOT / "scripts/wasm-cargo", "build", *options, "--manifest-path", FROZEN / "plugin/Cargo.toml")
    run(WINDLASS, "build", "--from", wasm / "wasm32-unknown-unknown/plugin/exhibit.wasm", "-o", file)
    run(ROOT / "scripts/check-no-paths", file)


@contextmanager
def registry() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    storage = {"filesystem": {"rootdirectory": str(Path("registry").absolute())}}
    config = {"version": "0.1", "log": {"level": "error"}, "storage": storage, "http": {"addr": f"127.0.0.1:{port}"}}
    Path("registry.json").write_text(json.dumps(config))

    def listens() -> bool:
        if server.poll() is not None:
            raise FreezeError("docker-registry ended")
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    # It logs each look for a blob that is not there yet as an error.
    with background("docker-registry", "serve", "registry.json", stderr=subprocess.DEVNULL) as server:
        wait("the registry", listens)
        yield f"127.0.0.1:{port}"


def publish(plugin: Path, image: str, layout: Path) -> str:
    """Leaves the plugin as a link into the layout, and returns the public key. The private one is not kept."""
    by_digest = run(WINDLASS, "push", plugin, image, "--plain-http").strip()
    run("cosign", "generate-key-pair")
    offline = ["--use-signing-config=false", "--tlog-upload=false", "--allow-http-registry"]
    run("cosign", "sign", "--yes", *offline, "--key", "cosign.key", by_digest)
    run("oras", "cp", "--recursive", "--from-plain-http", "--to-oci-layout", image, f"{layout}:frozen")
    shutil.rmtree(layout / "ingest", ignore_errors=True)
    layer = hashlib.sha256(plugin.read_bytes()).hexdigest()
    plugin.unlink()
    plugin.symlink_to(f"{layout.name}/blobs/sha256/{layer}")
    return Path("cosign.pub").read_text()


def full_spec(image: str, key: str) -> Json:
    some_ca = run("kubectl", "config", "view", "--raw", "-o", "jsonpath={..certificate-authority-data}")
    sizes = {"memory": "64Mi", "planSize": "1Mi", "logSize": "16Ki", "httpBodySize": "1Mi"}
    counts = {"children": 50, "reads": 50, "httpRequests": 5, "workers": 2}
    return {
        "image": image,
        "pollInterval": "5m",
        "plainHTTP": True,
        "imagePullSecrets": [{"name": "registry"}],
        "verify": {"keys": [key]},
        "serviceAccountName": "exhibit",
        "settings": SETTINGS,
        "http": {"allow": ["http://127.0.0.1:*"], "caBundle": base64.b64decode(some_ca).decode()},
        "limits": {"cpuTime": "10s", "timeout": "1m", **sizes, **counts},
        "namespaces": [MUSEUM],
        "selector": {
            "matchLabels": {"wing": "east"},
            "matchExpressions": [{"key": "floor", "operator": "NotIn", "values": ["cellar"]}],
        },
        "suspend": False,
        "rollout": {"maxDeletions": 1, "maxUpdates": 10, "approve": "an-earlier-revision"},
    }


def unset(schema: Json, value: Any, path: str) -> list[str]:
    """The fields of the schema that the value lacks."""
    if value is None:
        return [path]
    if "items" in schema:
        return unset(schema["items"], value[0], path)
    fields = schema.get("properties", {}).items()
    return [each for name, inner in fields for each in unset(inner, value.get(name), f"{path}.{name}")]


def install(plugin: Path, address: str, spec: Json) -> None:
    crd = json.loads(run("kubectl", "create", "-f", ROOT / "crds/controllerplugins.yaml", "-o", "json"))
    if missing := unset(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"], spec, "spec"):
        raise FreezeError(f"add {', '.join(missing)} to `full_spec`")
    run("kubectl", "wait", "--for", "condition=Established", "crd", "--all")
    for namespace in (HOST, MUSEUM, STOREROOM):
        run("kubectl", "create", "namespace", namespace)
    login = [f"--docker-server={address}", "--docker-username=robot", "--docker-password=unused"]
    run("kubectl", "create", "secret", "docker-registry", "registry", "-n", HOST, *login)
    Path("settings.json").write_text(json.dumps(SETTINGS))
    options = ["--namespace", HOST, "--namespaces", MUSEUM, "--settings", "settings.json", "--image", spec["image"]]
    objects = run(WINDLASS, "install", plugin, *options).split("\n---\n")
    run("kubectl", "apply", "--server-side", "--force-conflicts", "-f", "-", stdin="\n---\n".join(objects[:-1]))
    create("ControllerPlugin", HOST, "exhibit", apiVersion="windlass.dev/v1alpha1", labels={}, spec=spec)


def furnish(catalogue: str) -> None:
    """What the plugin reads, adopts, keeps and patches, and then its parent."""
    create("ConfigMap", MUSEUM, "catalogue", labels={}, data={"url": catalogue})
    create("Secret", STOREROOM, "valuation", labels={}, stringData={"worth": "much"})
    create("ServiceAccount", STOREROOM, "porter", labels={"frozen.windlass.dev/visitor": "yes"})
    create("ConfigMap", MUSEUM, "bequest", manager="old-operator", labels={"old": "yes"}, data={"own": "theirs"})
    for name in ("board", "ledger", "loan"):
        create("ConfigMap", MUSEUM, name, labels={}, data={"own": "theirs"})
    labels = {"frozen.windlass.dev/shown": "yes", "wing": "east"}
    metadata = {"namespace": MUSEUM, "name": "fossil", "labels": labels, "finalizers": ["frozen.windlass.dev/old"]}
    spec = {"title": "dawn", "extras": True, "hold": False}
    create("Exhibit", MUSEUM, "fossil", apiVersion="frozen.windlass.dev/v1", labels={}, metadata=metadata, spec=spec)


def settle() -> None:
    timeout = f"--timeout={PATIENCE_SECONDS}s"
    run("kubectl", "wait", timeout, "--for", "condition=UpToDate", "-n", HOST, "controllerplugin/exhibit")
    for condition in ("Ready", "Guided"):
        run("kubectl", "wait", timeout, "--for", f"condition={condition}", "-n", MUSEUM, "exhibit/fossil")
    run("kubectl", "patch", "configmap", "light", "-n", MUSEUM, "-p", json.dumps({"data": {"level": "high"}}))
    seen: list[list[Json]] = [[]]

    def still() -> bool:
        seen.append(dump())
        return seen[-1] == seen[-2]

    wait("the host to stop writing", still, pause=5)


def dump() -> list[Json]:
    """Owners come before what they own."""
    rights = get("serviceaccounts,roles,rolebindings", HOST)
    rights += [each for each in get("clusterroles,clusterrolebindings", HOST) if HOST in each["metadata"]["name"]]
    kinds = "exhibits,configmaps,secrets,services,serviceaccounts,roles,rolebindings"
    return rights + get(kinds, MUSEUM) + get(kinds, STOREROOM)


def record(folder: Path) -> None:
    plugin = folder / "exhibit.wasm"
    build(plugin)
    shutil.copy(FROZEN / "plugin/src/lib.rs", folder / "exhibit.rs")
    shutil.copy(ROOT / "wit/controller.wit", folder)
    with ExitStack() as stack:
        address = stack.enter_context(registry())
        image = f"{address}/exhibit:frozen"
        key = publish(plugin, image, folder / "artifact")

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Catalogue))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        catalogue = f"http://127.0.0.1:{server.server_port}/catalogue"

        # `dev` only provides the control plane: its own host covers a namespace that does not exist.
        Path("settings.json").write_text(json.dumps(SETTINGS))
        idle = [str(plugin), "--namespaces=nowhere", "--settings=exhibit=settings.json", "--log-level=error"]
        dev = stack.enter_context(background(WINDLASS, "dev", *idle, stdout=subprocess.PIPE))
        line = dev.stdout.readline() if dev.stdout else ""
        if not line.startswith("export KUBECONFIG="):
            raise FreezeError("`windlass dev` did not start")
        os.environ["KUBECONFIG"] = shlex.split(line)[1].partition("=")[2]

        install(plugin, address, full_spec(image, key))
        furnish(catalogue)
        no_ports = ["--metrics-bind-address=0", "--health-probe-bind-address=0"]
        with background(WINDLASS, "serve", "--namespace", HOST, *no_ports):
            settle()
        for name, content in {"objects": dump(), "controllerplugin": get("controllerplugins", HOST)[0]}.items():
            text = json.dumps(content, indent=1).replace(catalogue, "@CATALOGUE@")
            (folder / f"{name}.json").write_text(re.sub(rf"{re.escape(address)}\b", "@REGISTRY@", text) + "\n")


def seal(folder: Path) -> str:
    """Returns the checksum of the list of checksums."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    sums = "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder)}\n" for file in files)
    (folder / "SHA256SUMS").write_text(sums)
    return hashlib.sha256(sums.encode()).hexdigest()


def main() -> int:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    release = FROZEN / ".".join(version.split(".")[:2])
    if release.exists():
        print(f"error: {release.relative_to(ROOT)} is frozen for good; raise the version first", file=sys.stderr)
        return 1
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        os.environ["PATH"] = os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]])
        os.environ.update(KUBECONFIG=f"{work}/none", KUBECACHEDIR=f"{work}/kubectl", DOCKER_CONFIG=work)
        os.environ.update(COSIGN_PASSWORD="", OTEL_TRACES_EXPORTER="none")
        os.environ.update(WINDLASS_CACHE_DIR=str(ROOT / "target/test-cache/windlass"))
        folder = Path(work, "release")
        folder.mkdir()
        try:
            record(folder)
        except FreezeError as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
        checksum = seal(folder)
        shutil.move(folder, release)
    print(f'Add ("{release.name}", "{checksum}") to RELEASES in tests/cluster/tests/cluster/frozen/mod.rs')
    return 0


if __name__ == "__main__":
    sys.exit(main())
