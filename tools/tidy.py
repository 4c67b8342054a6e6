#!/usr/bin/env python3
"""Runs clang-tidy on the project's sources, and skips those that it has found clean before."""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = "clang-tidy-19"
SCAN_DEPS = "clang-scan-deps-19"


class CompileCommand(TypedDict):
    directory: str
    command: str
    file: str


def select_commands(build: Path, files: list[Path]) -> dict[Path, CompileCommand]:
    """The commands for `files`, or else for every source that is not generated."""
    database = build / "compile_commands.json"
    if not database.exists():
        sys.exit(f"{database} is missing: run `cmake --preset release` first")
    entries: list[CompileCommand] = json.loads(database.read_text())
    commands = {Path(entry["file"]).resolve(): entry for entry in entries}
    if not files:
        return {source: entry for source, entry in commands.items() if not source.is_relative_to(build)}
    if unknown := [str(file) for file in files if file.resolve() not in commands]:
        sys.exit(f"the build does not compile {', '.join(unknown)}")
    return {file.resolve(): commands[file.resolve()] for file in files}


def scan_includes(commands: list[CompileCommand], jobs: int) -> dict[Path, set[Path]]:
    """Each source with every file that it reads. One that cannot be preprocessed is left out."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump(commands, database)
        database.flush()
        scan = [SCAN_DEPS, f"-compilation-database={database.name}", "-format=experimental-full"]
        result = subprocess.run([*scan, "-j", str(jobs)], capture_output=True, text=True, check=False)
    if not result.stdout:
        sys.exit(f"{SCAN_DEPS} failed:\n{result.stderr}")
    units = json.loads(result.stdout)["translation-units"]
    return {
        Path(command["input-file"]).resolve(): {Path(os.path.normpath(file)) for file in command["file-deps"]}
        for unit in units
        for command in unit["commands"]
    }


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def cache_key(tool: str, source: Path, command: CompileCommand, includes: set[Path]) -> str:
    """Covers all that a verdict depends on, and is the same in every checkout."""
    configs = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    files = {Path(__file__).resolve(), *includes, *filter(Path.exists, configs)}
    parts = [tool, command["command"], *(f"{file} {digest(file)}" for file in files)]
    portable = sorted(part.replace(str(ROOT), "<root>") for part in parts)
    return hashlib.sha256("\n".join(portable).encode()).hexdigest()


def is_clean(source: Path, build: Path, stamp: Path | None) -> bool:
    """Runs clang-tidy. It prints the findings, or else makes the file `stamp`."""
    tidy = [CLANG_TIDY, "--quiet", f"-p={build}", f"--header-filter=^{re.escape(str(ROOT))}/"]
    tidy += [f"--exclude-header-filter=^{re.escape(str(build))}/", str(source)]
    result = subprocess.run(tidy, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        print(f"{source}:\n{result.stdout}{result.stderr}", flush=True)
    elif stamp:
        stamp.touch()
    return result.returncode == 0


def parse_arguments() -> argparse.Namespace:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="sources to check (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build folder")
    parser.add_argument("--cache", type=Path, default=caches / "inlay/tidy", help="where clean results go")
    parser.add_argument("--jobs", type=int, default=2)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    build: Path = arguments.build.resolve()
    commands = select_commands(build, arguments.files)
    # The later lines describe the machine.
    tool = subprocess.check_output([CLANG_TIDY, "--version"], text=True).strip().splitlines()[0]
    arguments.cache.mkdir(parents=True, exist_ok=True)
    stamps: dict[Path, Path] = {
        source: arguments.cache / cache_key(tool, source, commands[source], includes)
        for source, includes in scan_includes(list(commands.values()), arguments.jobs).items()
    }
    pending = [source for source in commands if source not in stamps or not stamps[source].exists()]
    print(f"clang-tidy: {len(pending)} to check, {len(commands) - len(pending)} known clean", flush=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(lambda source: is_clean(source, build, stamps.get(source)), pending))
    if not all(verdicts):
        print(f"clang-tidy: findings in {verdicts.count(False)} of them")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
