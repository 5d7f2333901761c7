"""A throwaway control plane under `windlass dev`, and the means to show and check what happens on it."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WINDLASS = str(ROOT / "target/debug/windlass")
PATIENCE_SECONDS = 120


class DemoError(Exception):
    """A step did not hold."""


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n== {text}")


def find(program: str) -> str:
    places = [os.environ.get("KUBEBUILDER_ASSETS"), str(ROOT / ".tools/bin"), os.environ.get("PATH")]
    return shutil.which(program, path=os.pathsep.join(filter(None, places))) or program


class Cluster:
    def __init__(self, folder: Path, arguments: Sequence[str]) -> None:
        self.folder, self.log, self.kubeconfig = folder, folder / "windlass.log", ""
        self.kubectl_path = find("kubectl")
        with self.log.open("a") as log:
            self.host = subprocess.Popen([WINDLASS, "dev", *arguments], stdout=subprocess.PIPE, stderr=log, text=True)

    def connect(self) -> None:
        line = self.host.stdout.readline() if self.host.stdout else ""
        if not line.startswith("export KUBECONFIG="):
            raise DemoError("`windlass dev` did not start")
        self.kubeconfig = shlex.split(line)[1].partition("=")[2]

    def stop(self) -> None:
        self.host.terminate()
        self.host.wait()

    def kubectl(self, arguments: str, stdin: str = "") -> str:
        command = [self.kubectl_path, *shlex.split(arguments)]
        environment = {**os.environ, "KUBECONFIG": self.kubeconfig, "KUBECACHEDIR": str(self.folder / "kubectl")}
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment, cwd=ROOT)
        if done.returncode != 0:
            raise DemoError(f"kubectl {arguments}: {done.stderr.strip()}")
        return done.stdout.rstrip()

    def show(self, arguments: str) -> None:
        print(f"$ kubectl {arguments}\n{self.kubectl(arguments)}")

    def field(self, name: str, path: str) -> str:
        return self.kubectl(f"get {name} --ignore-not-found -o {shlex.quote(f'jsonpath={{{path}}}')}")

    def wait(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if self.host.poll() is not None:
                raise DemoError(f"windlass ended while the demo waited for {what}")
            if time.monotonic() > deadline:
                raise DemoError(f"waited {PATIENCE_SECONDS} s for {what}")
            time.sleep(0.3)

    def expect(self, name: str, path: str, value: str) -> None:
        self.wait(f"{name} to have {value} at {path}", lambda: self.field(name, path) == value)
        print(f"{name}: {path} is {value}")
