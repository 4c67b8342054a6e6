"""The times of real models beside ONNX Runtime's, and of those in float32 beside OpenVINO's too."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from compare import MOST_MEAN_RATIO, MOST_RATIO
from memory import print_row, print_target
from openvino_peer import OPENVINO_VERSION, openvino_runner
from quantised_models import Array, Model, read_results
from real_limits import share_of_limit
from runtimes import ORT_VERSION, inlay_run, ort_session, read_inputs
from turns import TURN_MS, hardware, least_in_turns, median_ms

MOST_MEAN_RATIO_TO_ORT = 1.0
MOST_RATIO_TO_ORT = 1.5
# A peer is timed if it computes the same thing, however it rounds.
MOST_SHARE_OF_LIMIT = 100


@dataclass
class Times:
    inlay: float
    ort: float
    openvino: float | None = None

    @property
    def ratio(self) -> float:
        return self.inlay / min(self.ort, self.openvino or self.ort)

    def cells(self) -> list[str]:
        times = (f"{ms:.4g}" if ms else "" for ms in [self.inlay, self.ort, self.openvino])
        return [*times, f"{self.ratio:.2f}"]


def start_openvino(model: Model, threads: int, feed: dict[str, Array]) -> Callable[[], object] | None:
    """None if it refuses the model, or if its first output is far off."""
    try:
        run = openvino_runner(model.onnx, threads, feed)
        run()
        share = share_of_limit(model, run()[0], read_results(model.sets[0])[0])
    except RuntimeError:
        print(f"OpenVINO cannot run {model.name}.", file=sys.stderr)
        return None
    if share <= MOST_SHARE_OF_LIMIT:
        return run
    print(f"OpenVINO's result for {model.name} is {share:.0f} times the limit away.", file=sys.stderr)
    return None


def start_peers(model: Model, threads: int) -> dict[str, Callable[[], object]]:
    feed = read_inputs(model.sets[0])
    session = ort_session(model.onnx, threads, model.dims(model.sets[0]))
    peers: dict[str, Callable[[], object]] = {"ort": partial(session.run, None, feed)}
    peers["ort"]()
    if model.is_float and (openvino := start_openvino(model, threads, feed)):
        peers["openvino"] = openvino
    return peers


def measure(binary: Path, model: Model, threads: int, turns: int) -> Times:
    peers = start_peers(model, threads)
    repeats = max(1, round(TURN_MS / median_ms(peers["ort"], 1)))
    flags = ["--data", model.sets[0], "--threads", threads, "--repeat", repeats, "--tolerance", 1e30]
    runs: dict[str, Callable[[], float]] = {
        "inlay": lambda: inlay_run(binary, model.onnx, *flags)["median_ms"]
    }
    runs |= {name: partial(median_ms, peer, repeats) for name, peer in peers.items()}
    return Times(**least_in_turns(runs, turns))


def print_targets(title: str, ratios: dict[str, float], most_mean: float, most: float) -> None:
    if ratios:
        highest, name = max((ratio, name) for name, ratio in ratios.items())
        print_target(f"{title}, the geometric mean", geometric_mean(ratios.values()), most_mean)
        print_target(f"{title}, the highest ratio ({name})", highest, most)


def report_times(binary: Path, models: list[Model], threads: list[int], turns: int) -> None:
    header = [
        cell
        for count in threads
        for cell in (f"inlay ms, {count} thread{'s' * (count > 1)}", "ORT", "OpenVINO", "Ratio")
    ]
    print_row(["Model", *header])
    print_row(["---"] + ["---:"] * len(header))
    results: dict[int, dict[str, Times]] = {count: {} for count in threads}
    for model in models:
        for count in threads:
            results[count][model.name] = measure(binary, model, count, turns)
        print_row([model.name, *(cell for count in threads for cell in results[count][model.name].cells())])
    print(f"\nONNX Runtime {ORT_VERSION}; OpenVINO {OPENVINO_VERSION}; {hardware()}.\n")
    for count, times in results.items():
        to_ort = {name: each.inlay / each.ort for name, each in times.items()}
        print_targets(f"Threads {count}, all over ORT", to_ort, MOST_MEAN_RATIO_TO_ORT, MOST_RATIO_TO_ORT)
        floats = {model.name: times[model.name].ratio for model in models if model.is_float}
        print_targets(f"Threads {count}, float32 over the faster peer", floats, MOST_MEAN_RATIO, MOST_RATIO)
