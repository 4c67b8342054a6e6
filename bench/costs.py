"""Shows how far the planner's cost model is from measured times, and the rates that would fit best."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

import corpus
from budget import time_in_turns
from kernels import as_layer, shaped_graph
from loading import MIB
from memory import print_row
from runtimes import INLAY, dim_flags, inlay_json
from turns import hardware

BACKEND = Path(__file__).resolve().parents[1] / "backend/cpu/src/backend.cpp"
Floats = NDArray[np.float64]


@dataclass
class Steps:
    """For each step: direct flops, Winograd's flops, bytes and 1 for the call; and its measured time."""

    work: Floats
    nanoseconds: Floats

    def error(self, prices: Floats) -> float:
        """The share of the time that is put on the wrong steps. Only ratios matter to the planner."""
        estimates = self.work @ prices
        return float(
            np.abs(estimates / estimates.sum() - self.nanoseconds / self.nanoseconds.sum()).sum() / 2
        )


def stated_prices() -> Floats:
    """The back end's nanoseconds for each column of `Steps.work`."""
    stated = {name: float(value) for name, value in re.findall(r"(\w+) = ([\d.]+)", BACKEND.read_text())}
    flop = 1 / stated["flops_per_nanosecond"]
    byte = 1 / stated["moved_bytes_per_nanosecond"]
    return np.array([flop, flop * stated["kWinogradShare"], byte, stated["call_nanoseconds"]])


def mean_error(models: list[Steps], prices: Floats) -> float:
    return fmean(steps.error(prices) for steps in models)


def fitted_prices(models: list[Steps], stated: Floats) -> Floats:
    """The best on a grid around the stated ones. The price of a direct flop stays, as it sets the scale."""
    factors = 2 ** np.linspace(-2, 2, 17)
    grid = (stated * np.array([1, *each]) for each in product(factors, repeat=3))
    best: Floats = min(grid, key=partial(mean_error, models))
    return best


def winograd_flops(name: str) -> set[int]:
    """A trace has no windows, so Winograd's steps are told by their counts of flops."""
    graph, shapes = shaped_graph(name)
    found = set()
    for node in graph.node:
        layer = as_layer(node, shapes)
        is_plain = layer and (layer.taps_high, layer.taps_wide, layer.stride, layer.groups) == (3, 3, 1, 1)
        if layer and is_plain and min(layer.channels, layer.filters) >= 16:
            pixels = (layer.height + 2 * layer.pad_high - 2) * (layer.width + 2 * layer.pad_wide - 2)
            found.add(18 * layer.channels * layer.filters * pixels)
    return found


def profile(folder: Path) -> Steps:
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace.json")
        flags = ["--data", folder / "test_data_set_0", "--threads", 1, "--repeat", 5, "--profile", trace]
        subprocess.run(
            [INLAY, "run", folder / "model.onnx", *map(str, flags)], check=True, capture_output=True
        )
        calls = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    quickest = {call["args"]["step"]: call for call in sorted(calls, key=lambda call: -call["dur"])}
    by_winograd = winograd_flops(folder.name)
    work = []
    for call in quickest.values():
        flops = call["args"]["flops"]
        winograd = flops if call["cat"] == "conv" and flops in by_winograd else 0
        work.append([flops - winograd, winograd, call["args"]["bytes"], 1])
    return Steps(np.array(work), np.array([1e3 * call["dur"] for call in quickest.values()]))


def plan_times(folder: Path) -> list[tuple[float, float]]:
    """Estimated and measured, over the default plan's: with --lean, and with most weights streaming."""
    model = [folder / "model.onnx", *dim_flags("--dim", corpus.cases(folder.name)[0]), "--threads", 1]
    plan = inlay_json(INLAY, "plan", *model)
    limited: list[object] = ["--memory", plan["arena_bytes"] + plan["io_bytes"] + 32 * MIB]
    plain, lean, streamed = time_in_turns(folder, [[], ["--lean"], limited], 3, least_seconds=2)
    return [
        (lean.get("trade_off", {}).get("relative_time", 1), lean["median_ms"] / plain["median_ms"]),
        (
            inlay_json(INLAY, "plan", *model, *limited)["relative_time"],
            streamed["median_ms"] / plain["median_ms"],
        ),
    ]


def describe(prices: Floats) -> str:
    flop, winograd, byte, call = prices
    return (
        f"{1 / flop:.0f} GFLOP/s, {winograd / flop:.2f} of that time for Winograd's method,"
        f" {1 / byte:.0f} GB/s and {call:.0f} ns a call"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run costs", description=__doc__)
    parser.add_argument("--models-dir", type=Path, required=True, help="where the runnable models are kept")
    parser.add_argument("--steps-only", action="store_true", help="leave out the times of whole plans")
    arguments = parser.parse_args()
    names = list(corpus.best_peer_arenas())
    if not names:
        parser.error(f"there are no models in {corpus.DATA / 'models'}")
    corpus.materialise(arguments.models_dir, names)
    models = [profile(arguments.models_dir / name) for name in names]
    stated = stated_prices()
    fitted = fitted_prices(models, stated)
    plans = [] if arguments.steps_only else ["Lean, estimate", "Measured", "Streamed, estimate", "Measured"]
    print_row(["Model", "Misplaced time", "With the best fit", *plans])
    print_row(["---"] + ["---:"] * (2 + len(plans)))
    for name, steps in zip(names, models, strict=True):
        times = plan_times(arguments.models_dir / name) if plans else []
        errors = [f"{steps.error(prices):.0%}" for prices in (stated, fitted)]
        print_row([name, *errors, *(f"{time:.2f}" for pair in times for time in pair)])
    print()
    for title, prices in [("The back end states", stated), ("The best fit is", fitted)]:
        error = mean_error(models, prices)
        print(f"- {title} {describe(prices)}, which misplaces {error:.1%} in the mean.")
    print(f"\n{hardware()}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
