"""What every part needs: commands, servers in the background, waits and checks."""

from __future__ import annotations

import os
import re
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
WORK = ROOT / "target/operators"
WINDLASS = Path(os.environ.get("WINDLASS") or ROOT / "target/debug/windlass").resolve()
PATIENCE_SECONDS = 180


class CheckError(Exception):
    """What did not hold."""


def check(holds: object, failure: str) -> None:
    if not holds:
        raise CheckError(failure)


def expect(what: str, found: object, wanted: object) -> None:
    check(found == wanted, f"{what} is {found!r}, not {wanted!r}")


def say(text: str) -> None:
    print(f"  {text}", flush=True)


def run(*command: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
    done = subprocess.run(command, input=stdin, cwd=cwd, capture_output=True, text=True, check=False)
    check(done.returncode == 0, f"`{shlex.join(map(str, command))}` failed:\n{done.stderr.rstrip()}")
    return done.stdout


def go(*arguments: str | Path, cwd: Path) -> None:
    run("env", "CGO_ENABLED=0", "go", *arguments, cwd=cwd)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return f"127.0.0.1:{reserved.getsockname()[1]}"


def wait(what: str, look: Callable[[], T | None], seconds: float = PATIENCE_SECONDS) -> T:
    """Returns the first thing seen that is true. A look that fails is tried again."""
    deadline, last = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            if seen := look():
                return seen
            last = ""
        except CheckError as error:
            last = f": {error}"
        time.sleep(0.5)
    raise CheckError(f"waited {seconds} s for {what}{last}")


@contextmanager
def background(
    *command: str | Path, log: Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        variables = {**os.environ, **(env or {})}
        with subprocess.Popen(command, stdout=output, stderr=output, cwd=cwd, env=variables) as process:
            try:
                yield process
            finally:
                process.terminate()
                try:
                    process.wait(PATIENCE_SECONDS)
                except subprocess.TimeoutExpired:
                    process.kill()
                    raise CheckError(f"{command[0]} did not stop on SIGTERM; see {log}") from None


@dataclass(frozen=True)
class Metrics:
    """A scrape, in Prometheus's text format."""

    text: str

    def total(self, name: str, **labels: str) -> int:
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.text, re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return int(sum(float(value) for has, value in samples if all(each in has for each in wanted)))


def check_no_restart(log: Path) -> None:
    """The host hides a crash well enough for everything else to pass."""
    failures = [line for line in log.read_text().splitlines() if "plugin failed" in line]
    check(not failures, f"the plugin has crashed; see {log}:\n" + "\n".join(failures[:3]))
