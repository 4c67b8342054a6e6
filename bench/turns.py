"""Timing runtimes in turns, on a host that may take the CPU away."""

from collections.abc import Callable, Mapping
from pathlib import Path

TRIES = 10


class BusyHostError(Exception):
    """The host took the CPU away in every try."""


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
