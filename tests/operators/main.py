"""`make test-operators`: build three public Go operators, unchanged, and run them as plugins."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jobset
import llm_serving_pack
import multiversion
from harness import ROOT, WINDLASS, WORK, CheckError, check
from projects import MODULES, Project, built, find

# Each part's operator and test.
PARTS: dict[str, tuple[str, Callable[[Project], None]]] = {
    "multiversion": ("multiversion", multiversion.test),
    "jobset-controller": ("jobset", jobset.test_controllers),
    "jobset-webhook": ("jobset", jobset.test_webhooks),
    "llm-serving-pack": ("llm-serving-pack", llm_serving_pack.test),
}


def choose(operators: str, only: list[str]) -> list[str]:
    archives = ", ".join(f"{name}.tar.xz" for name in MODULES)
    check(operators, f"give OPERATORS=FOLDER, a folder with {archives}, or with those unpacked")
    check(Path(operators).is_dir(), f"OPERATORS={operators} is not a folder")
    for name in only:
        check(name in PARTS, f"ONLY={name} is none of {', '.join(PARTS)}")
    parts = only or list(PARTS)
    for part in parts:
        find(Path(operators), PARTS[part][0])
    return parts


def set_environment() -> None:
    places = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"), str(ROOT / ".tools/bin")]
    os.environ["PATH"] = os.pathsep.join(filter(None, places))
    os.environ.setdefault("WINDLASS_CACHE_DIR", str(ROOT / "target/test-cache/windlass"))
    # Nothing here may find the user's own cluster or logins.
    os.environ.update(KUBECONFIG=str(WORK / "none"), DOCKER_CONFIG=str(WORK / "none"), OTEL_TRACES_EXPORTER="none")


def passes(operators: Path, part: str) -> bool:
    name, test = PARTS[part]
    print(f"== {part}", flush=True)
    started = time.monotonic()
    try:
        with built(operators, name, WORK / part) as project:
            test(project)
    except CheckError as error:
        print(f"error: {error}\nThe logs are in {WORK / part}", file=sys.stderr, flush=True)
        return False
    print(f"  passed in {time.monotonic() - started:.0f} s", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check-arguments", action="store_true", help="do nothing else")
    parser.add_argument("operators", help="the folder with the operators' source")
    parser.add_argument("only", nargs="*", help=f"some of {', '.join(PARTS)}")
    arguments = parser.parse_args()
    try:
        parts = choose(arguments.operators, arguments.only)
        if arguments.check_arguments:
            return 0
        check(os.access(WINDLASS, os.X_OK) and WINDLASS.is_file(), f"WINDLASS={WINDLASS} is not a program")
    except CheckError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    set_environment()
    try:
        failed = [part for part in parts if not passes(Path(arguments.operators).resolve(), part)]
    except KeyboardInterrupt:
        return 130
    print(f"Failed: {', '.join(failed)}" if failed else f"Passed: {', '.join(parts)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
