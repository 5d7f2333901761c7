"""Takes an operator's source from the folder that was given, and builds it into a plugin."""

from __future__ import annotations

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import WINDLASS, CheckError, check, run, say

# Where each project has its go.mod.
MODULES = {"multiversion": ".", "jobset": ".", "llm-serving-pack": "operator"}


@dataclass(frozen=True)
class Project:
    module: Path
    plugin: Path
    # For this run's logs and reports.
    folder: Path


def find(operators: Path, name: str) -> Path:
    if (operators / name / MODULES[name] / "go.mod").is_file():
        return operators / name
    if (archive := operators / f"{name}.tar.xz").is_file():
        return archive
    raise CheckError(f"{operators} has neither {name}.tar.xz nor {Path(name, MODULES[name], 'go.mod')}")


def fingerprints(tree: Path) -> dict[Path, tuple[int, str]]:
    def content(path: Path) -> str:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""

    return {path.relative_to(tree): (path.lstat().st_mode, content(path)) for path in tree.rglob("*")}


@contextmanager
def built(operators: Path, name: str, folder: Path) -> Iterator[Project]:
    """Works on a fresh copy, which must be the same after the build and again after the tests."""
    origin = find(operators, name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    tree = folder / name
    if origin.is_dir():
        shutil.copytree(origin, tree)
    else:
        run("tar", "-xf", origin, "-C", folder)
    project = Project(tree / MODULES[name], folder / f"{name}.wasm", folder)
    check((project.module / "go.mod").is_file(), f"{origin} does not hold {Path(name, MODULES[name], 'go.mod')}")
    before = fingerprints(tree)

    def check_unchanged(by: str) -> None:
        changed = {str(path) for path, _ in before.items() ^ fingerprints(tree).items()}
        check(not changed, f"{by} changed the project: {', '.join(sorted(changed))}")

    started = time.monotonic()
    run(WINDLASS, "build", project.module, "-o", project.plugin)
    check_unchanged("`windlass build`")
    size, files = project.plugin.stat().st_size, sum(1 for _, content in before.values() if content)
    say(f"built in {time.monotonic() - started:.0f} s: {size:,} bytes; its {files} files are unchanged")
    yield project
    check_unchanged("the tests")
