"""Install groups of tools into .tools, and link their programs from .tools/bin.

A group that is already there costs nothing. Packages come from wherever this machine's pip and apt are set to look,
and from conda-forge.
"""

from __future__ import annotations

import argparse
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
TOOLS = SCRIPTS.parent / ".tools"
BIN = TOOLS / "bin"
VENV = TOOLS / "venv"
WASM_TARGET = "wasm32-unknown-unknown"
CONTROL_PLANE = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"]
KUBERNETES_VERSIONS = ["1.30", "1.31", "1.32", "1.33", "1.34"]


class InstallError(Exception):
    """What went wrong, and what to do about it."""


def run(*command: str | Path, remedy: str, cwd: Path | None = None) -> None:
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        raise InstallError(f"`{' '.join(map(str, command))}` failed:\n{done.stdout.rstrip()}\n{remedy}")


def once(name: str, packages: Sequence[str], install: Callable[[], None]) -> None:
    """Call `install` unless it has completed for the same packages in this place, which environments depend on."""
    stamp = TOOLS / "installed" / name
    wanted = "\n".join([str(TOOLS), *packages])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {', '.join(packages)} into .tools", file=sys.stderr, flush=True)
    install()
    stamp.parent.mkdir(exist_ok=True)
    stamp.write_text(wanted)


def link(program: Path) -> None:
    if not program.exists():
        raise InstallError(f"{program} is missing. Remove .tools and try again.")
    target = BIN / program.name
    if not target.exists() or target.resolve() != program.resolve():
        target.unlink(missing_ok=True)
        target.symlink_to(os.path.relpath(program, BIN) if program.is_relative_to(SCRIPTS.parent) else program)


def from_pypi(name: str, packages: Sequence[str], programs: Sequence[str] = ()) -> None:
    def install() -> None:
        if not (VENV / "bin/pip").exists():
            run(sys.executable, "-m", "venv", VENV, remedy="Install Python's venv module (Debian: python3-venv).")
        run(VENV / "bin/python", "-m", "pip", "install", *packages, remedy="Check pip's network settings.")

    once(name, packages, install)
    for program in programs:
        link(VENV / "bin" / program)


def rattler() -> None:
    from_pypi("rattler", ["py-rattler==0.30.0"])


def from_conda(name: str, packages: Sequence[str], programs: Sequence[str] = ()) -> None:
    def install() -> None:
        rattler()
        remedy = "Check that conda-forge can be reached and has these packages for this platform."
        run(VENV / "bin/python", SCRIPTS / "conda_install.py", TOOLS / name, *packages, remedy=remedy)

    once(name, packages, install)
    for program in programs:
        link(TOOLS / name / "bin" / program)


def from_debian(name: str, packages: Sequence[str], programs: Sequence[str], if_offered: Sequence[str] = ()) -> None:
    """Unpack packages with lists of our own, so that it needs no root and the machine's lists may be stale."""

    def install() -> None:
        if not shutil.which("apt-get") or not shutil.which("dpkg"):
            raise InstallError(f"{', '.join(packages)} come from Debian and there is no apt-get. Put them on PATH.")
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            (work / "lists/partial").mkdir(parents=True)
            (work / "apt.conf").write_text(
                "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
            )
            apt = ["apt-get", "-c", f"{work}/apt.conf", "-o", f"Dir::State::Lists={work}/lists"]
            apt += ["-o", f"Dir::Cache={work}", "-o", "Debug::NoLocking=true"]
            # One unreachable third-party source fails the update, and does not matter if the download works.
            subprocess.run([*apt, "update"], capture_output=True, check=False)
            run(*apt, "download", *packages, cwd=work, remedy="Check that `apt-get update` works on this machine.")
            for package in if_offered:
                subprocess.run([*apt, "download", package], cwd=work, capture_output=True, check=False)
            for archive in work.glob("*.deb"):
                run("dpkg", "-x", archive, TOOLS / name, remedy="Remove .tools and try again.")

    once(name, packages, install)
    for program in programs:
        places = [TOOLS / name / folder / program for folder in ("usr/bin", "usr/sbin", "bin")]
        link(next((place for place in places if place.exists()), places[0]))


def from_machine(programs: Sequence[str], first: str = "") -> bool:
    """Link the programs if all of them are in the folder `first`, already linked, or on PATH."""
    path = os.pathsep.join(filter(None, [first, str(BIN), os.environ.get("PATH")]))
    found = [place for program in programs if (place := shutil.which(program, path=path))]
    if len(found) < len(programs):
        return False
    for place in found:
        link(Path(place).absolute())
    return True


def need_rust() -> None:
    if not shutil.which("rustc") or not shutil.which("cargo"):
        raise InstallError("rustc and cargo are not on PATH. Install Rust 1.95 or later.")


def has_wasm_target() -> bool:
    command = ["rustc", "--print", "target-libdir", "--target", WASM_TARGET]
    folder = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    return bool(folder) and any(Path(folder).glob("libstd-*.rlib"))


def wasm() -> None:
    """Rust for wasm32: rustup's target, or else a second toolchain that only .tools/bin/wasm-cargo uses."""
    need_rust()
    if not (TOOLS / "installed/rust").exists() and not has_wasm_target() and shutil.which("rustup"):
        subprocess.run(["rustup", "target", "add", WASM_TARGET], capture_output=True, check=False)
    if (TOOLS / "installed/rust").exists() or not has_wasm_target():
        from_conda("rust", ["rust 1.96.0.*", f"rust-std-{WASM_TARGET} 1.96.0.*"])
    link(SCRIPTS / "wasm-cargo")


def control_plane() -> None:
    """etcd, the API server, the controller manager and kubectl, unless KUBEBUILDER_ASSETS or PATH has them."""
    if not from_machine(CONTROL_PLANE, first=os.environ.get("KUBEBUILDER_ASSETS", "")):
        kubernetes()


def kubernetes_packages(version: str) -> list[str]:
    return [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd"]


def kubernetes() -> None:
    from_conda("kubernetes", kubernetes_packages(KUBERNETES_VERSIONS[-1]), [*CONTROL_PLANE, "kubelet"])


def kubernetes_apart(version: str) -> None:
    """Nothing is linked, so only those who name its folder in KUBEBUILDER_ASSETS get this version."""
    from_conda(f"kubernetes-{version}", kubernetes_packages(version))


def registry() -> None:
    if not from_machine(["docker-registry"]):
        from_debian("docker-registry", ["docker-registry"], ["docker-registry"])
    from_conda("registry-clients", ["oras", "cosign"], ["oras", "cosign"])
    # The frozen plugins in other languages are stored compressed.
    if not from_machine(["xz"]):
        from_conda("xz", ["xz"], ["xz"])


def helm() -> None:
    from_conda("helm", ["kubernetes-helm"], ["helm"])


def deploy() -> None:
    helm()
    if not from_machine(["lua5.1"]):
        from_debian("lua", ["lua5.1"], ["lua5.1"])
    if not from_machine(["promtool", "prometheus"]):
        # Later releases of Debian split promtool from the server.
        from_debian("promtool", ["prometheus"], ["prometheus", "promtool"], if_offered=["promtool"])


def e2e() -> None:
    kubernetes()
    programs = ["containerd", "containerd-shim-runc-v2", "ctr", "runc", "busybox"]
    from_debian("runtime", ["containerd", "runc", "busybox-static"], programs)
    if not shutil.which("openssl"):
        from_conda("openssl", ["openssl"], ["openssl"])


def jq() -> None:
    if not from_machine(["jq"]):
        from_conda("jq", ["jq"], ["jq"])


def lint() -> None:
    need_rust()
    for command, component in [("fmt", "rustfmt"), ("clippy", "clippy")]:
        if subprocess.run(["cargo", command, "--version"], capture_output=True, check=False).returncode != 0:
            remedy = f"Install {component} in the way that Rust was installed."
            if not shutil.which("rustup"):
                raise InstallError(f"`cargo {command}` does not run, and there is no rustup to add it. {remedy}")
            run("rustup", "component", "add", component, remedy=remedy)
    from_pypi("lint", ["ruff==0.17.8", "mypy==2.5.0"], ["ruff", "mypy"])
    # mypy follows the imports of conda_install.py.
    rattler()
    from_conda("checkers", ["cargo-deny 0.19.0.*", "actionlint"], ["cargo-deny", "actionlint"])


def go() -> None:
    if not from_machine(["go"]):
        from_conda("go", ["go-nocgo 1.26.*"], ["go"])


GROUPS: dict[str, tuple[str, Callable[[], None]]] = {
    "wasm": ("Rust for plugins, as wasm-cargo", wasm),
    "control-plane": (", ".join(CONTROL_PLANE), control_plane),
    "registry": ("docker-registry, oras, cosign", registry),
    "helm": ("helm", helm),
    "deploy": ("helm, prometheus, promtool, lua5.1", deploy),
    "python": ("componentize-py", partial(from_pypi, "python", ["componentize-py==0.25.1"], ["componentize-py"])),
    "lint": ("rustfmt, clippy, ruff, mypy, cargo-deny, actionlint", lint),
    "go": ("go", go),
    "e2e": ("kubelet, containerd, runc, busybox, openssl", e2e),
    "jq": ("jq", jq),
}
ONLY_BY_NAME: dict[str, tuple[str, Callable[[], None]]] = {
    f"kubernetes-{version}": (f"a control plane in .tools/kubernetes-{version}/bin", partial(kubernetes_apart, version))
    for version in KUBERNETES_VERSIONS
}


def main() -> int:
    groups = GROUPS | ONLY_BY_NAME
    listing = "\n".join(f"  {name:16} {contents}" for name, (contents, _) in groups.items())
    parser = argparse.ArgumentParser(
        prog="scripts/install-tools",
        description=__doc__,
        epilog=f"groups:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    meaning = "a group, or `all` for every one but kubernetes-VERSION"
    parser.add_argument("groups", nargs="+", choices=[*groups, "all"], metavar="GROUP", help=meaning)
    names = parser.parse_args().groups
    BIN.mkdir(parents=True, exist_ok=True)
    with (TOOLS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            for name in names:
                for each in GROUPS if name == "all" else [name]:
                    groups[each][1]()
        except InstallError as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
