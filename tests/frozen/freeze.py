"""`make freeze`: record in tests/frozen/MAJOR.MINOR what this release leaves in a registry and in a cluster."""

from __future__ import annotations

import base64
import hashlib
import json
import lzma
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
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from full_spec import Json, full_spec, unset

FROZEN = Path(__file__).resolve().parent
ROOT = FROZEN.parent.parent
SEALS = FROZEN / "SHA256SUMS"
WINDLASS = ROOT / "target/debug/windlass"
HOST, MUSEUM, STOREROOM, STUDIO, WORKSHOP = "frozen-host", "museum", "storeroom", "studio", "workshop"
GO_SETTINGS = {
    "namespace": WORKSHOP,
    "args": ["--leader-elect", "--finalizer=frozen.windlass.dev/gizmo"],
    "env": {"TOOL": {"configMap": "tools", "key": "best"}, "GREETING": {"unset": True}},
    "envFrom": [{"secret": "absent", "optional": True}],
    "files": {"/etc/tools": {"configMap": "tools"}, "/etc/motto": "measure twice"},
}
# By plugin: its folder within the release, the kind of its parent, and the namespaces of its objects.
PARTS = {
    "exhibit": ("", "exhibits", [MUSEUM, STOREROOM]),
    "sketch": ("python", "sketches", [STUDIO]),
    "gizmo": ("go", "gizmos", [WORKSHOP]),
}
# Long enough for a debug build to compile the Go plugin on a busy machine.
PATIENCE_SECONDS = 1200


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

    do_PUT = do_POST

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


def build(folder: Path) -> dict[str, Path]:
    """Returns each plugin's file. `make freeze` has built the Go one, which is the tests' operator."""
    files = {
        "exhibit": folder / "exhibit.wasm",
        "sketch": Path("sketch.wasm").absolute(),
        "gizmo": ROOT / "target/go-plugins/gizmo.wasm",
    }
    wasm = ROOT / "target/wasm"
    options = ["--profile", "plugin", "--target", "wasm32-unknown-unknown", "--target-dir", str(wasm)]
    run(ROOT / "scripts/wasm-cargo", "build", *options, "--manifest-path", FROZEN / "plugin/Cargo.toml")
    run(WINDLASS, "build", "--from", wasm / "wasm32-unknown-unknown/plugin/exhibit.wasm", "-o", files["exhibit"])
    run(WINDLASS, "build", FROZEN / "python", "-o", files["sketch"])
    # The Python one has the paths of the machine that built componentize-py, which look like ours.
    run(ROOT / "scripts/check-no-paths", files["exhibit"], files["gizmo"])
    return files


def compress(file: Path, to: Path) -> None:
    to.write_bytes(lzma.compress(file.read_bytes(), preset=9))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return int(reserved.getsockname()[1])


@contextmanager
def registry() -> Iterator[str]:
    port = free_port()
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


def publish(plugin: Path, image: str, layout: Path) -> None:
    """Leaves the plugin as a link into the layout."""
    by_digest = run(WINDLASS, "push", plugin, image, "--plain-http").strip()
    offline = ["--use-signing-config=false", "--tlog-upload=false", "--allow-http-registry"]
    run("cosign", "sign", "--yes", *offline, "--key", "cosign.key", by_digest)
    run("oras", "cp", "--recursive", "--from-plain-http", "--to-oci-layout", image, f"{layout}:frozen")
    shutil.rmtree(layout / "ingest", ignore_errors=True)
    layer = hashlib.sha256(plugin.read_bytes()).hexdigest()
    plugin.unlink()
    plugin.symlink_to(f"{layout.name}/blobs/sha256/{layer}")


@contextmanager
def control_plane() -> Iterator[None]:
    """`dev` only provides it: its own host covers a namespace that does not exist."""
    idle = [str(ROOT / "target/plugins/hello.wasm"), "--namespaces=nowhere", "--log-level=error"]
    with background(WINDLASS, "dev", *idle, stdout=subprocess.PIPE) as dev:
        line = dev.stdout.readline() if dev.stdout else ""
        if not line.startswith("export KUBECONFIG="):
            raise FreezeError("`windlass dev` did not start")
        os.environ["KUBECONFIG"] = shlex.split(line)[1].partition("=")[2]
        yield


def prepare(address: str) -> Json:
    """Returns the full spec. It comes before anything slow, since a new field is what most often stops a run."""
    # The private key is not kept.
    run("cosign", "generate-key-pair")
    some_ca = run("kubectl", "config", "view", "--raw", "-o", "jsonpath={..certificate-authority-data}")
    spec = full_spec(base64.b64decode(some_ca).decode(), Path("cosign.pub").read_text())
    crd = json.loads(run("kubectl", "create", "-f", ROOT / "crds/controllerplugins.yaml", "-o", "json"))
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    if missing := unset(schema, spec, "spec"):
        raise FreezeError(f"add {', '.join(missing)} to tests/frozen/full_spec.py")
    run("kubectl", "wait", "--for", "condition=Established", "crd", "--all")
    for namespace in (HOST, MUSEUM, STOREROOM, STUDIO, WORKSHOP):
        run("kubectl", "create", "namespace", namespace)
    trial = {"apiVersion": "windlass.dev/v1alpha1", "kind": "ControllerPlugin", "metadata": {"name": "trial"}}
    trial_text = json.dumps(trial | {"spec": spec})
    run("kubectl", "create", "-n", HOST, "--dry-run=server", "-f", "-", stdin=trial_text)
    login = [f"--docker-server={address}", "--docker-username=robot", "--docker-password=unused"]
    run("kubectl", "create", "secret", "docker-registry", "registry", "-n", HOST, *login)
    return spec


def install(plugin: Path, spec: Json, webhooks: str) -> None:
    """What `windlass install` prints, with this spec."""
    Path("settings.json").write_text(json.dumps(spec.get("settings", {})))
    options = ["--namespace", HOST, "--settings", "settings.json", "--image", spec["image"], "--webhook-url", webhooks]
    options += [f"--namespaces={name}" for name in spec.get("namespaces", [])]
    *objects, last = run(WINDLASS, "install", plugin, *options).split("\n---\n")
    run("kubectl", "apply", "--server-side", "-f", "-", stdin="\n---\n".join(objects))
    controller_plugin = json.loads(run("kubectl", "create", "--dry-run=client", "-o", "json", "-f", "-", stdin=last))
    controller_plugin["spec"] |= spec
    run("kubectl", "create", "--field-manager", "visitor", "-f", "-", stdin=json.dumps(controller_plugin))


def furnish(catalogue: str) -> None:
    """What the plugins read, adopt, keep and patch."""
    create("ConfigMap", MUSEUM, "catalogue", labels={}, data={"url": catalogue})
    create("Secret", STOREROOM, "valuation", labels={}, stringData={"worth": "much"})
    create("ServiceAccount", STOREROOM, "porter", labels={"frozen.windlass.dev/visitor": "yes"})
    create("ServiceAccount", MUSEUM, "clerk", labels={})
    create("ConfigMap", MUSEUM, "bequest", manager="old-operator", labels={"old": "yes"}, data={"own": "theirs"})
    for name in ("board", "ledger", "loan", "notice"):
        create("ConfigMap", MUSEUM, name, labels={}, data={"own": "theirs"})
    run("kubectl", "create", "deployment", "lift", "-n", MUSEUM, "--image=lift", "--replicas=2")
    create("ConfigMap", STUDIO, "palette", labels={}, data={"colour": "ochre"})
    create("ConfigMap", WORKSHOP, "tools", labels={}, data={"best": "plane"})


def add_parents() -> None:
    def add(kind: str, namespace: str, name: str, version: str = "frozen.windlass.dev/v1", **fields: Any) -> None:
        # The API server takes a moment to trust a new webhook.
        for attempts_left in reversed(range(30)):
            try:
                return create(kind, namespace, name, apiVersion=version, labels={}, **fields)
            except FreezeError:
                if not attempts_left:
                    raise
                time.sleep(1)

    metadata = {
        "namespace": MUSEUM,
        "name": "fossil",
        "labels": {"frozen.windlass.dev/shown": "yes", "wing": "east"},
        "annotations": {"frozen.windlass.dev/registered": "yes"},
        "finalizers": ["frozen.windlass.dev/old"],
    }
    add("Exhibit", MUSEUM, "fossil", metadata=metadata, spec={"title": "dawn", "extras": True, "hold": False})
    add("Sketch", STUDIO, "study", spec={"subject": "pear"})
    add("Gizmo", WORKSHOP, "lathe", "test.windlass.dev/v1", spec={"children": 2})


def wait_running(host: subprocess.Popen[str]) -> None:
    def all_run() -> bool:
        if host.poll() is not None:
            raise FreezeError("`windlass serve` ended")
        conditions = [
            it for each in get("controllerplugins", HOST) for it in each.get("status", {}).get("conditions", [])
        ]
        held = [it for it in conditions if it["status"] == "True"]
        if stalled := [it["message"] for it in held if it["type"] == "Stalled"]:
            raise FreezeError(f"a plugin is stalled: {stalled[0]}")
        return sum(it["type"] == "UpToDate" for it in held) == len(PARTS)

    wait("the plugins to run", all_run, pause=2)


def settle() -> None:
    for namespace, name, state in [
        *((MUSEUM, "exhibit/fossil", f"condition={each}") for each in ("Ready", "Guided", "Registered")),
        (STUDIO, "sketch/study", "condition=Ready"),
        (STUDIO, "configmap/open", "create"),
        (WORKSHOP, "gizmos.v1.test.windlass.dev/lathe", "jsonpath={.status.children}=2"),
    ]:
        run("kubectl", "wait", "--timeout=180s", "--for", state, "-n", namespace, name)
    run("kubectl", "patch", "configmap", "light", "-n", MUSEUM, "-p", json.dumps({"data": {"level": "high"}}))
    seen: list[Json] = [{}]

    def still() -> bool:
        seen.append({name: dump(name) for name in PARTS})
        return seen[-1] == seen[-2]

    wait("the host to stop writing", still, pause=5)


def dump(plugin: str) -> Json:
    """A plugin's files by name. Owners come before what they own, and webhooks after what they would be asked about."""
    _, parents, namespaces = PARTS[plugin]

    def its(kinds: str) -> list[Json]:
        return [each for each in get(kinds, HOST) if plugin in re.split("[:.]", each["metadata"]["name"])]

    (crd,) = (each for each in get("crds", HOST) if each["spec"]["names"]["plural"] == parents)
    crd["metadata"] = {field: crd["metadata"][field] for field in ("name", "annotations")}
    del crd["status"]
    objects = its("serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings")
    objects += [each for each in get("leases", HOST) if each["metadata"]["name"] == "windlass-signing-key"]
    kinds = "configmaps,secrets,services,deployments,serviceaccounts,roles,rolebindings"
    for namespace in namespaces:
        objects += get(f"{parents}.v1.{crd['spec']['group']},{kinds}", namespace)
    objects += its("mutatingwebhookconfigurations,validatingwebhookconfigurations")
    return {"crds": [crd], "objects": objects, "controllerplugin": its("controllerplugins")[0]}


def record(folder: Path) -> None:
    for subfolder, _, _ in PARTS.values():
        (folder / subfolder).mkdir(exist_ok=True)
    shutil.copy(FROZEN / "plugin/src/lib.rs", folder / "exhibit.rs")
    shutil.copy(FROZEN / "python/plugin.py", folder / "python")
    shutil.copy(ROOT / "wit/controller.wit", folder)
    shutil.copy(ROOT / "wit/resident/resident.wit", folder / "go")
    with ExitStack() as stack:
        address = stack.enter_context(registry())
        stack.enter_context(control_plane())
        exhibit_spec = prepare(address)

        print("Building the plugins", flush=True)
        files = build(folder)
        images = {name: f"{address}/{name}:frozen" for name in PARTS}
        publish(files["exhibit"], images["exhibit"], folder / "artifact")
        specs = {
            "exhibit": exhibit_spec,
            "sketch": {},
            "gizmo": {
                "namespaces": [WORKSHOP],
                "settings": GO_SETTINGS,
                "http": {"allow": ["http://127.0.0.1:*", "http://localhost:*"]},
            },
        }

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Catalogue))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        catalogue = f"http://127.0.0.1:{server.server_port}/catalogue"
        furnish(catalogue)

        print("Running them", flush=True)
        listening = f"127.0.0.1:{free_port()}"
        for name, spec in specs.items():
            if name != "exhibit":
                run(WINDLASS, "push", files[name], images[name], "--plain-http")
            install(files[name], spec | {"image": images[name], "plainHTTP": True}, f"https://{listening}")
        ports = ["--metrics-bind-address=0", "--health-probe-bind-address=0", f"--webhook-bind-address={listening}"]
        with background(WINDLASS, "serve", "--namespace", HOST, "--log-level=warn", *ports) as host:
            wait_running(host)
            add_parents()
            settle()
            # Reading a kind with a conversion may need the host.
            dumps = {name: dump(name) for name in PARTS}

    placeholders = {catalogue: "@CATALOGUE@", f"https://{listening}": "@WEBHOOKS@", address: "@REGISTRY@"}
    for plugin, (subfolder, _, _) in PARTS.items():
        for name, content in dumps[plugin].items():
            text = json.dumps(content, indent=1)
            for real, placeholder in placeholders.items():
                text = re.sub(rf"{re.escape(real)}\b", placeholder, text)
            (folder / subfolder / f"{name}.json").write_text(text + "\n")
    print("Compressing the large ones", flush=True)
    large = [
        (files[name], folder / subfolder / "plugin.wasm.xz") for name, (subfolder, _, _) in PARTS.items() if subfolder
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda paths: compress(*paths), large))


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
    # A line whose folder has gone is from a trial.
    seals = [line for line in SEALS.read_text().splitlines() if not line.endswith(f"  {release.name}/SHA256SUMS")]
    SEALS.write_text("\n".join([*seals, f"{checksum}  {release.name}/SHA256SUMS", ""]))
    print(
        f"Commit {release.relative_to(ROOT)} and {SEALS.relative_to(ROOT)} once `make test ONLY_TESTS=frozen::` passes"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
