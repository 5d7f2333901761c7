"""Packs a windlass binary and what it loads into an OCI image archive, using only local files.

The image holds the binary, the shared libraries that it loads, and this machine's CA bundle. The same inputs give the
same bytes. The Containerfile stages its files with this script too, so both ways make the same image.
"""

import argparse
import gzip
import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

USER = 65532
ENTRYPOINT = "/usr/local/bin/windlass"
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
SYSTEM_BUNDLES = (CA_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem")
ELF_MACHINES = {0x3E: "amd64", 0xB7: "arm64"}
# The C library opens these by name, so ldd does not list them. Since glibc 2.34 they are built in.
RESOLVER_MODULES = ("libnss_files.so.2", "libnss_dns.so.2")
OCI = "application/vnd.oci.image"


class File(NamedTuple):
    content: bytes
    mode: int = 0o644


def architecture(binary: Path) -> str:
    with binary.open("rb") as stream:
        header = stream.read(20)
    machine = int.from_bytes(header[18:], "little")
    if not header.startswith(b"\x7fELF") or machine not in ELF_MACHINES:
        sys.exit(f"{binary} is not a Linux executable for amd64 or arm64: build it on Linux, or use the Containerfile")
    return ELF_MACHINES[machine]


def libraries(binary: Path) -> set[Path]:
    """The shared objects that the loader maps for it, the loader included. None for a static binary."""
    listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=False).stdout
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"{binary} needs {', '.join(missing)}: assemble the image on the machine that built it")
    return {Path(path) for path in re.findall(r"(?:=> |^\s*)(/.*) \(0x", listing, re.MULTILINE)}


def root_files(binary: Path, ca_bundle: Path, entrypoint: str) -> dict[str, File]:
    shared = libraries(binary)
    for directory in {path.parent for path in shared}:
        for module in (directory / name for name in RESOLVER_MODULES):
            if module.exists():
                shared |= {module, *libraries(module)}
    return {
        entrypoint: File(binary.read_bytes(), 0o755),
        CA_BUNDLE: File(ca_bundle.read_bytes()),
        "/etc/passwd": File(f"windlass:x:{USER}:{USER}::/tmp:/sbin/nologin\n".encode()),
        "/etc/group": File(f"windlass:x:{USER}:\n".encode()),
        "/etc/nsswitch.conf": File(b"hosts: files dns\n"),
        **{str(path): File(path.read_bytes(), 0o755) for path in shared},
    }


def tar(files: dict[str, File], scratch: tuple[str, ...] = ()) -> bytes:
    """Sorted, owned by root and dated 1970. Anyone may write to the `scratch` directories."""
    files = {name.lstrip("/"): file for name, file in files.items()}
    directories = {str(parent) for name in files for parent in PurePosixPath(name).parents[:-1]}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name in sorted({*files, *directories, *scratch}):
            entry = tarfile.TarInfo(name)
            if file := files.get(name):
                entry.size, entry.mode = len(file.content), file.mode
                archive.addfile(entry, io.BytesIO(file.content))
            else:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o1777 if name in scratch else 0o755
                archive.addfile(entry)
    return buffer.getvalue()


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def blob_path(content: bytes) -> str:
    return "blobs/" + digest(content).replace(":", "/")


def descriptor(kind: str, content: bytes) -> dict[str, object]:
    return {"mediaType": f"{OCI}.{kind}", "digest": digest(content), "size": len(content)}


def encoded(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def image_archive(root: bytes, name: str, platform: str, entrypoint: str, compression: int) -> bytes:
    """An OCI image layout, with the extra index that `docker load` reads."""
    layer = gzip.compress(root, compression, mtime=0)
    process = {
        "User": f"{USER}:{USER}",
        "Entrypoint": [entrypoint],
        "Env": ["PATH=/usr/local/bin", f"SSL_CERT_FILE={CA_BUNDLE}"],
        "Labels": {"org.opencontainers.image.title": "windlass", "org.opencontainers.image.licenses": "Apache-2.0"},
    }
    rootfs = {"type": "layers", "diff_ids": [digest(root)]}
    config = encoded({"os": "linux", "architecture": platform, "config": process, "rootfs": rootfs})
    manifest = encoded(
        {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": descriptor("config.v1+json", config),
            "layers": [descriptor("layer.v1.tar+gzip", layer)],
        }
    )
    names = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rpartition(":")[2]}
    index = {"schemaVersion": 2, "manifests": [{**descriptor("manifest.v1+json", manifest), "annotations": names}]}
    for_docker = [{"Config": blob_path(config), "RepoTags": [name], "Layers": [blob_path(layer)]}]
    return tar(
        {
            "oci-layout": File(encoded({"imageLayoutVersion": "1.0.0"})),
            "index.json": File(encoded(index)),
            "manifest.json": File(encoded(for_docker)),
            **{blob_path(blob): File(blob) for blob in (layer, config, manifest)},
        }
    )


def main() -> None:
    system_bundle = next((path for path in SYSTEM_BUNDLES if os.path.exists(path)), CA_BUNDLE)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("output", type=Path, help="the archive to write")
    result = parser.add_mutually_exclusive_group(required=True)
    result.add_argument("--name", help="the image's name, as REGISTRY/REPOSITORY:TAG")
    result.add_argument("--root-only", action="store_true", help="write only the root file system")
    parser.add_argument("--entrypoint", default=ENTRYPOINT, help="where the binary goes")
    parser.add_argument("--ca-bundle", type=Path, default=system_bundle)
    parser.add_argument("--compression", type=int, choices=range(10), default=6)
    options = parser.parse_args()
    if not options.root_only and not re.fullmatch(r"[a-z0-9.:-]+(/[a-z0-9._-]+)+:\w[\w.-]*", options.name):
        parser.error(f"{options.name!r} is not REGISTRY/REPOSITORY:TAG")
    try:
        platform = architecture(options.binary)
        archive = tar(root_files(options.binary, options.ca_bundle, options.entrypoint), scratch=("tmp",))
        if not options.root_only:
            archive = image_archive(archive, options.name, platform, options.entrypoint, options.compression)
        options.output.parent.mkdir(parents=True, exist_ok=True)
        options.output.write_bytes(archive)
    except OSError as error:
        sys.exit(f"cannot assemble the image: {error}")
    print(f"{options.output}: {len(archive) / 2**20:.1f} MiB, {digest(archive)}")


if __name__ == "__main__":
    main()
