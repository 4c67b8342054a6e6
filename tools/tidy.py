#!/usr/bin/env python3
"""Runs clang-tidy on the project's sources, and skips those that it has found clean before."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import tidy_batches

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
CLANG_TIDY = "clang-tidy-19"
SCAN_DEPS = "clang-scan-deps-19"


class CompileCommand(TypedDict):
    directory: str
    command: str
    file: str


def select_commands(build: Path, files: list[Path]) -> dict[Path, CompileCommand]:
    """The commands for `files`, or else for every source of ours that is not generated."""
    database = build / "compile_commands.json"
    if not database.exists():
        sys.exit(f"{database} is missing: run `cmake --preset release` first")
    entries: list[CompileCommand] = json.loads(database.read_text())
    for entry in entries:
        # clang cannot read g++'s precompiled headers, and without them a missing include is noticed.
        entry["command"] = re.sub(r" -Winvalid-pch -include \S+", "", entry["command"])
    commands = {Path(entry["file"]).resolve(): entry for entry in entries}
    if not files:
        own = [source for source in commands if source.is_relative_to(ROOT)]
        return {source: commands[source] for source in own if not source.is_relative_to(build)}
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


def cache_key(tool: str, command: CompileCommand, includes: set[Path]) -> str:
    """Covers all that a verdict depends on, and is the same in every checkout."""
    files = {Path(__file__).resolve(), Path(tidy_batches.__file__).resolve(), CONFIG, *includes}
    parts = [tool, command["command"], *(f"{file} {digest(file)}" for file in files)]
    portable = sorted(part.replace(str(ROOT), "<root>") for part in parts)
    return hashlib.sha256("\n".join(portable).encode()).hexdigest()


def flags_of(command: CompileCommand) -> tuple[str, ...]:
    """Without the compiler, the source and the output."""
    words = shlex.split(command["command"])
    return tuple(words[1 : words.index("-o")])


@dataclass
class Checker:
    build: Path
    commands: dict[Path, CompileCommand]
    stamps: dict[Path, Path]

    def batches(self, sources: list[Path]) -> list[list[Path]]:
        """The largest first, so that all jobs end at about the same time."""
        alike = defaultdict(list)
        for source in sources:
            alike[source.parent, flags_of(self.commands[source])].append(source)
        batches = [batch for group in alike.values() for batch in tidy_batches.make_batches(group)]
        return sorted(batches, key=len, reverse=True)

    def run_tidy(self, file: Path, like: Path) -> subprocess.CompletedProcess[str]:
        tidy = [CLANG_TIDY, "--quiet", f"--config-file={CONFIG}", f"--header-filter=^{re.escape(str(ROOT))}/"]
        tidy += [f"--exclude-header-filter=^{re.escape(str(self.build))}/", str(file), "--"]
        tidy += [*flags_of(self.commands[like]), f"-iquote{like.parent}"]
        folder = self.commands[like]["directory"]
        return subprocess.run(tidy, cwd=folder, capture_output=True, text=True, errors="replace", check=False)

    def suspects(self, batch: list[Path]) -> set[Path]:
        """The sources with findings when all are checked as one. They may just clash with the others."""
        text, origins = tidy_batches.join(batch)
        with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
            joined.write(text)
            joined.flush()
            result = self.run_tidy(Path(joined.name), batch[0])
        if result.returncode == 0:
            return set()
        lines = re.findall(rf"^{re.escape(joined.name)}:(\d+):\d+: error", result.stdout, re.MULTILINE)
        return {origins[int(line) - 1] for line in lines} or set(batch)

    def count_faulty(self, batch: list[Path]) -> int:
        """Prints each source's findings, and stamps the clean ones."""
        if len(batch) == 1:
            result = self.run_tidy(batch[0], batch[0])
            if result.returncode != 0:
                print(f"{batch[0]}:\n{result.stdout}{result.stderr}", flush=True)
                return 1
        elif len(batch) > 1 and (suspects := self.suspects(batch)):
            rest = [source for source in batch if source not in suspects]
            return sum(self.count_faulty([source]) for source in suspects) + self.count_faulty(rest)
        for source in batch:
            if source in self.stamps:
                self.stamps[source].touch()
        return 0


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
        source: arguments.cache / cache_key(tool, commands[source], includes)
        for source, includes in scan_includes(list(commands.values()), arguments.jobs).items()
    }
    pending = [source for source in commands if source not in stamps or not stamps[source].exists()]
    print(f"clang-tidy: {len(pending)} to check, {len(commands) - len(pending)} known clean", flush=True)
    checker = Checker(build, commands, stamps)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        faulty = sum(pool.map(checker.count_faulty, checker.batches(pending)))
    if faulty:
        print(f"clang-tidy: findings in {faulty} of them")
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main())
