"""Runs the corpus under --memory: time, and peak resident size beside the announced one and the peer's."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib import pyplot, ticker

import corpus
from loading import MIB, PEER, RUNNER, run_measured
from memory import print_row, print_target
from runtimes import INLAY, dim_flags, inlay_json

# Beyond the default arena, the inputs and the outputs.
SAVED_ALLOWANCE = 12 * MIB
ONNX_ALLOWANCE = 32 * MIB
TURN_MS = 150
ONE_CORE = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
PLOTTED = ["bert_base", "resnet50", "unet"]
PARTS = ["limits", "bounds", "cold"]


@dataclass
class Model:
    """A corpus model at its benchmark size, with its default plan saved."""

    name: str
    onnx: Path
    saved: Path
    dims: list[str]
    arena_and_io: int
    runs_in_a_turn: int

    @staticmethod
    def compile(folder: Path, saved: Path) -> "Model":
        onnx, dims = folder / "model.onnx", dim_flags("--dim", corpus.cases(folder.name)[0])
        plan = inlay_json(INLAY, "compile", onnx, *dims, "--threads", 1, "--output", saved)
        model = Model(folder.name, onnx, saved, dims, plan["arena_bytes"] + plan["io_bytes"], 1)
        model.runs_in_a_turn = max(1, round(TURN_MS / measure(model.from_plan())["median_ms"]))
        return model

    def flags(self, limit: int | None, threads: int) -> list[str]:
        flags = ["--threads", str(threads), "--repeat", str(self.runs_in_a_turn), "--json"]
        return flags if limit is None else [*flags, "--memory", str(limit)]

    def from_plan(self, limit: int | None = None, threads: int = 1) -> list[str]:
        return [str(RUNNER), str(self.saved), *self.flags(limit, threads)]

    def from_onnx(self, limit: int | None = None, threads: int = 1) -> list[str]:
        return [str(INLAY), "run", str(self.onnx), *self.dims, *self.flags(limit, threads)]

    def peer(self) -> tuple[float, float]:
        """ONNX Runtime's peak in MiB, without that of Python with its libraries loaded, and its ms."""
        _, idle, _ = run_measured(PEER)
        output, peak, _ = run_measured([*PEER, str(self.onnx.parent), "--repeat", "3"])
        return peak - idle, json.loads(output)["ms"]


def measure(command: list[str]) -> dict[str, Any]:
    """The command's JSON, and its peak resident size from outside."""
    output, peak, _ = run_measured(command)
    return {**json.loads(output), "peak_bytes": round(peak * MIB)}


def measure_in_turns(commands: list[list[str]], turns: int) -> list[dict[str, Any]]:
    """For each command its highest peak and its quickest turn: noise only ever adds time."""
    rounds = [[measure(command) for command in commands] for _ in range(turns)]
    return [
        {
            **results[0],
            "median_ms": min(each["median_ms"] for each in results),
            "peak_bytes": max(each["peak_bytes"] for each in results),
        }
        for results in zip(*rounds, strict=True)
    ]


def least_size(command: list[str]) -> int:
    refusal = subprocess.run(command, capture_output=True, text=True, check=False)
    return int(json.loads(refusal.stdout)["needed_bytes"])


def mib(size: float) -> str:
    return f"{size / MIB:.1f}"


class Limits:
    """Size and time under the two targets' limits, with a core to spare for reading and without."""

    def __init__(self, turns: int) -> None:
        self.turns = turns
        self.rows: list[list[str]] = []
        self.slowdowns: list[list[float]] = []
        self.shares: list[list[float]] = []

    def add(self, model: Model) -> None:
        saved = model.from_plan(model.arena_and_io + SAVED_ALLOWANCE)
        onnx = model.from_onnx(model.arena_and_io + ONNX_ALLOWANCE)
        plain, *limited = measure_in_turns(
            [model.from_plan(), saved, ONE_CORE + saved, onnx, ONE_CORE + onnx], self.turns
        )
        theirs, their_ms = model.peer()
        slowdowns = [each["median_ms"] / plain["median_ms"] for each in limited]
        peaks = [max(each["peak_bytes"] for each in pair) for pair in (limited[:2], limited[2:])]
        self.slowdowns.append(slowdowns)
        self.shares.append([peak / MIB / theirs for peak in peaks])
        times = [f"{slowdown:.2f}" for slowdown in slowdowns]
        peers = [f"{theirs:.0f}", f"{their_ms:.1f}", mib(plain["peak_bytes"]), f"{plain['median_ms']:.1f}"]
        self.rows.append([model.name, *peers, mib(peaks[0]), *times[:2], mib(peaks[1]), *times[2:]])

    def report(self) -> None:
        limited = [title for kind in ("Saved", "ONNX") for title in (f"{kind} MiB", "Time", "On one core")]
        print_table(["Model", "ORT MiB", "ORT ms", "Default MiB", "Default ms", *limited], self.rows)
        kinds = [("a saved plan", 1.15, 1.4), ("ONNX", 1.5, 2.5)]
        for index, column in enumerate(zip(*self.slowdowns, strict=True)):
            kind, mean, highest = kinds[index // 2]
            label = f"Time from {kind}{', on one core' * (index % 2)}"
            print_target(f"{label}, geometric mean", geometric_mean(column), mean)
            print_target(f"{label}, highest", max(column), highest)
        for (kind, _, _), column in zip(kinds, zip(*self.shares, strict=True), strict=True):
            print(f"- Size from {kind} over ORT's, geometric mean: {geometric_mean(column):.2f}.")


class Bounds:
    """The announced size beside the true peak: with no limit, under the targets' limits and at the least."""

    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self.results: list[dict[str, Any]] = []

    def add(self, model: Model) -> None:
        row = [model.name]
        for command, allowance in ((model.from_plan, SAVED_ALLOWANCE), (model.from_onnx, ONNX_ALLOWANCE)):
            for threads in (2, 1):
                least = least_size(command(1, threads))
                limits = (None, max(least, model.arena_and_io + allowance), least)
                self.results += [measure(command(limit, threads)) for limit in limits]
            row += [mib(self.results[i][key]) for i in (-3, -1) for key in ("process_bytes", "peak_bytes")]
        self.rows.append(row)

    def report(self) -> None:
        titles = [f"{kind}, {limit}" for kind in ("Saved", "ONNX") for limit in ("no limit", "least")]
        print_table(["Model", *(each for title in titles for each in (title, "Peak"))], self.rows)
        sizes = [(each["peak_bytes"], each["process_bytes"]) for each in self.results]
        print_target("Highest peak over the announced size", max(peak / said for peak, said in sizes), 1)
        slack = max(said - 1.1 * peak for peak, said in sizes) / MIB
        print_target("Most MiB announced beyond 1.1 times the peak", slack, 8)


class Cold:
    """A run of a saved plan whose file is not in the page cache."""

    def __init__(self, turns: int) -> None:
        self.turns = turns
        self.rows: list[list[str]] = []
        self.ratios: list[float] = []

    @staticmethod
    def evict(path: Path) -> None:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def reading_ms(self, path: Path) -> float:
        self.evict(path)
        buffer, start = bytearray(MIB), time.perf_counter()
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
        return (time.perf_counter() - start) * 1e3

    def add(self, model: Model) -> None:
        command = model.from_plan(model.arena_and_io + SAVED_ALLOWANCE)
        readings, colds, warms = [], [], []
        for _ in range(self.turns):
            readings.append(self.reading_ms(model.saved))
            warms.append(measure(command)["sets"][0]["ms"])
            self.evict(model.saved)
            colds.append(measure(command)["sets"][0]["ms"])
        times = [min(readings), min(warms), min(colds)]
        self.ratios.append(times[2] / max(times[:2]))
        self.rows.append([model.name, *(f"{each:.0f}" for each in times), f"{self.ratios[-1]:.2f}"])

    def report(self) -> None:
        print_table(["Model", "Reading ms", "Computing ms", "Cold run ms", "Over the longer"], self.rows)
        print_target("Cold run over the longer of the two, highest", max(self.ratios), 1.25)


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    print()
    for row in (titles, ["---"] + ["---:"] * (len(titles) - 1), *rows):
        print_row(row)
    print()


def draw_curve(panel: Any, model: Model, turns: int) -> None:
    flags = [model.onnx, *model.dims, "--threads", 1]
    points = measure_in_turns([model.from_plan()], turns)
    least = least_size([str(INLAY), "compile", *map(str, flags), "--memory", "1", "-o", os.devnull, "--json"])
    limit = points[0]["process_bytes"] // 2
    # The smallest plans are far slower, and would flatten the rest of the curve.
    while limit > 1.2 * least:
        inlay_json(INLAY, "compile", *flags, "--memory", limit, "--output", model.saved)
        points += measure_in_turns([model.from_plan(limit)], turns)
        limit = least + (limit - least) * 2 // 5
    sizes, times = [each["peak_bytes"] / MIB for each in points], [each["median_ms"] for each in points]
    theirs = min((model.peer() for _ in range(turns)), key=lambda size_and_ms: size_and_ms[1])
    panel.plot(sizes, times, "o-", label="inlay-run --memory")
    panel.plot(*theirs, "D", label="ONNX Runtime")
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    panel.set(title=model.name, xlabel="peak resident size, MiB", ylabel="time on one thread, ms")
    panel.set_ylim(0, 1.1 * max(*times, theirs[1]))
    panel.spines[["top", "right"]].set_visible(False)


def plot(models_dir: Path, saved: Path, path: Path, turns: int) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "inlay", "font.size": 9})
    figure, panels = pyplot.subplots(1, len(PLOTTED), figsize=(10, 3.1), layout="constrained")
    for name, panel in zip(PLOTTED, panels, strict=True):
        draw_curve(panel, Model.compile(models_dir / name, saved), turns)
    panels[0].legend(frameon=False, loc="lower left")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run streaming", description=__doc__)
    parser.add_argument("models", nargs="*", help="only these")
    parser.add_argument("--models-dir", type=Path, required=True, help="where the runnable models are kept")
    parser.add_argument("--only", choices=PARTS, help="just one of the tables")
    parser.add_argument("--turns", type=int, default=3, help="how often each plan has a turn")
    parser.add_argument("--plot", type=Path, help="draw time against size in this SVG file, and nothing else")
    arguments = parser.parse_args()
    names = arguments.models or list(corpus.best_peer_arenas())
    corpus.materialise(arguments.models_dir, names)
    tables: list[Limits | Bounds | Cold] = [Limits(arguments.turns), Bounds(), Cold(arguments.turns)]
    if arguments.only:
        tables = [tables[PARTS.index(arguments.only)]]
    # Beside the models, since a temporary folder may be in memory, where nothing is ever cold.
    with tempfile.TemporaryDirectory(dir=arguments.models_dir.parent) as folder:
        saved = Path(folder) / "model.inlay"
        if arguments.plot:
            plot(arguments.models_dir, saved, arguments.plot, arguments.turns)
            return 0
        for name in names:
            print(name, file=sys.stderr, flush=True)
            model = Model.compile(arguments.models_dir / name, saved)
            for table in tables:
                table.add(model)
    for table in tables:
        table.report()
    return 0


if __name__ == "__main__":
    sys.exit(main())
