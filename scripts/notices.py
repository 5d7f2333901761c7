"""Prints the licences of the crates that are linked into the named packages of the workspace.

Usage: python3 scripts/notices.py TARGET PACKAGE...
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NOTICE_NAMES = ("licen", "copying", "copyright", "notice", "unlicense")


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def linked(target: str, packages: list[str]) -> set[str]:
    """Each as `NAME vVERSION`."""
    choice = [f"--package={package}" for package in packages]
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={target}", *choice)
    return {" ".join(line.split()[:2]) for line in tree.splitlines()}


def notices_in(folder: Path) -> list[str]:
    files = sorted(file for file in folder.rglob("*") if file.name.lower().startswith(NOTICE_NAMES))
    files = [file for file in files if file.is_file() and file.suffix not in (".rs", ".json")]
    return [file.read_text(encoding="utf-8", errors="replace").strip() for file in files]


def main(target: str, packages: list[str]) -> None:
    wanted = linked(target, packages)
    crates_by_text: dict[str, list[str]] = defaultdict(list)
    for package in json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={target}"))["packages"]:
        name = f"{package['name']} v{package['version']}"
        if name in wanted and package["source"]:
            source = package["repository"] or package["homepage"] or "its source"
            fallback = f"The crate ships no licence text; see {source}"
            for text in notices_in(Path(package["manifest_path"]).parent) or [fallback]:
                crates_by_text[text].append(f"{name} ({package['license']})")
    for text, crates in crates_by_text.items():
        print("=" * 80, *dict.fromkeys(crates), "=" * 80, "", text, "", sep="\n")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
