"""Timing runtimes in turns, on a host that may take the CPU away."""

import os
import platform
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

TURN_MS = 250
TRIES = 30


class BusyHostError(Exception):
    """The host took the CPU away in every try."""


def hardware() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    vectors = [flag for flag in ("avx2", "avx512f") if flag in facts.get("flags", "").split()]
    cores = f"{len(os.sched_getaffinity(0))} cores"
    return ", ".join([facts.get("model name", platform.machine()), cores, *vectors])


def median_ms(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - start))
    return median(times)


def stolen_ticks() -> int:
    return int(Path("/proc/stat").read_text().split()[8])


def undisturbed(run: Callable[[], float]) -> float:
    for _ in range(TRIES):
        before = stolen_ticks()
        figure = run()
        if stolen_ticks() == before:
            return figure
    raise BusyHostError(f"the host took the CPU away in {TRIES} turns in a row")


def least_in_turns(runs: Mapping[str, Callable[[], float]], turns: int) -> dict[str, float]:
    """The least of each run's figures, since noise only adds time."""
    seen = [{name: undisturbed(run) for name, run in runs.items()} for _ in range(turns)]
    return {name: min(turn[name] for turn in seen) for name in runs}
