"""Times inlay and ONNX Runtime in turns on the corpus, and prints a Markdown table."""

import argparse
import json
import os
import platform
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import corpus
from runtimes import INLAY, ORT_VERSION, InlayError, dim_flags, inlay_run, ort_session, read_inputs

RESNET_LIMIT = 1.5
TURN_MS = 250
# This model's data set of this number decodes one token.
DECODER, DECODING_SET = "llama_kv", 2


@dataclass
class Measurement:
    inlay_ms: float
    bounded_ms: float | None
    ort_ms: float
    arena_bytes: int
    matches: bool

    @property
    def ratio(self) -> float:
        return self.inlay_ms / self.ort_ms


# For each model, a measurement for each thread count.
Results = dict[str, dict[int, Measurement]]


def time_ort(session: Any, feed: dict[str, Any], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(1e3 * (time.perf_counter() - start))
    return median(times)


def measure(binary: Path, folder: Path, threads: int, turns: int, data_set: int = 0) -> Measurement:
    """Each figure is the least of the turns' medians, since a busy host only ever adds time."""
    model, data = folder / "model.onnx", folder / f"test_data_set_{data_set}"
    cases = json.loads((folder / "facts.json").read_text())["cases"]
    bounds = dim_flags("--max", {name: max(case[name] for case in cases) for name in cases[0]})
    session = ort_session(model, threads, cases[data_set])
    feed = read_inputs(data)
    time_ort(session, feed, 1)
    runs = max(2, round(TURN_MS / time_ort(session, feed, 1)))
    ours, bounded, theirs = [], [], []
    for _ in range(turns):
        flags = ["--data", data, "--threads", threads, "--repeat", runs]
        ours.append(inlay_run(binary, model, *flags))
        if threads == 1:
            bounded.append(inlay_run(binary, model, *flags, *bounds))
        theirs.append(time_ort(session, feed, runs))
    return Measurement(
        inlay_ms=min(turn["median_ms"] for turn in ours),
        bounded_ms=min(turn["median_ms"] for turn in bounded) if bounded else None,
        ort_ms=min(theirs),
        arena_bytes=ours[0]["arena_bytes"],
        matches=all(turn["matches"] for turn in [*ours, *bounded]),
    )


def table(results: Results, threads: list[int]) -> list[list[str]]:
    """The arena is that of the first thread count."""
    peers = corpus.best_peer_arenas()
    header = ["Model"]
    means = ["Geometric mean"]
    for count in threads:
        header += [f"inlay ms, {count} thread{'s' * (count > 1)}", "ORT ms", "Ratio"]
        means += ["", "", f"{geometric_mean(model[count].ratio for model in results.values()):.2f}"]
    rows = [[*header, "Arena bytes", "Best peer", "Ratio"], ["---"] + ["---:"] * (len(header) + 2)]
    shares = []
    for name, model in results.items():
        row = [name if all(each.matches for each in model.values()) else f"{name} (WRONG RESULT)"]
        for each in model.values():
            row += [f"{each.inlay_ms:.1f}", f"{each.ort_ms:.1f}", f"{each.ratio:.2f}"]
        arena = model[threads[0]].arena_bytes
        if name in peers:
            shares.append(arena / peers[name])
        peer = [f"{peers[name]:,}", f"{shares[-1]:.2f}"] if name in peers else ["", ""]
        rows.append([*row, f"{arena:,}", *peer])
    return [*rows, [*means, "", "", f"{geometric_mean(shares):.2f}" if shares else ""]]


def hardware() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    vectors = [flag for flag in ("avx2", "avx512f") if flag in facts.get("flags", "").split()]
    cores = f"{len(os.sched_getaffinity(0))} cores"
    return ", ".join([facts.get("model name", platform.machine()), cores, *vectors])


def print_report(results: Results, threads: list[int]) -> None:
    for row in table(results, threads):
        print(f"| {' | '.join(row)} |")
    print(f"\nRatios are inlay's figure over the peer's. ONNX Runtime {ORT_VERSION}; {hardware()}.")
    slowdowns = {
        name: each.bounded_ms / each.inlay_ms
        for name, model in results.items()
        for each in model.values()
        if each.bounded_ms
    }
    if slowdowns:
        worst = max(slowdowns, key=lambda name: slowdowns[name])
        mean = geometric_mean(slowdowns.values())
        print(
            f"On one thread, a plan made with --max takes {mean:.2f} times as long as a fixed one"
            f" in the geometric mean, and {slowdowns[worst]:.2f} at most ({worst})."
        )
    if resnet := results.get("resnet50"):
        verdict = "is" if all(each.ratio <= RESNET_LIMIT for each in resnet.values()) else "is NOT"
        ratios = ", ".join(f"{each.ratio:.2f} on {count}" for count, each in resnet.items())
        print(f"ResNet-50 {verdict} within {RESNET_LIMIT} times ONNX Runtime's time (by threads: {ratios}).")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("models", nargs="*", help="names of models (default: all)")
    parser.add_argument("--models-dir", type=Path, required=True, help="where the runnable models are kept")
    parser.add_argument("--threads", type=int, action="append", help="may be repeated (default: 1 and 2)")
    parser.add_argument("--turns", type=int, default=3, help="how often each runtime has a turn")
    parser.add_argument("--inlay", type=Path, default=INLAY, help="the binary to time")
    arguments = parser.parse_args()
    arguments.threads = sorted(set(arguments.threads or [1, 2]))
    if min(arguments.turns, *arguments.threads) < 1:
        parser.error("--threads and --turns must be 1 or more")
    known = corpus.model_names(arguments.models_dir)
    if not known:
        parser.error(f"there are no models in {arguments.models_dir} or in {corpus.DATA / 'models'}")
    if unknown := [name for name in arguments.models if name not in known]:
        parser.error(f"there is no model {', '.join(unknown)}; the models are {', '.join(known)}")
    arguments.models = arguments.models or known
    return arguments


def main() -> int:
    """Fails if a model does not run or gives a wrong result. Times never fail it."""
    arguments = parse_arguments()
    corpus.materialise(arguments.models_dir, arguments.models)
    results: Results = {}
    failed = []
    for name in arguments.models:
        print(f"Timing {name}", file=sys.stderr, flush=True)
        try:
            results[name] = {
                count: measure(arguments.inlay, arguments.models_dir / name, count, arguments.turns)
                for count in arguments.threads
            }
        except InlayError as error:
            print(error, file=sys.stderr)
            failed.append(name)
    if results:
        print_report(results, arguments.threads)
    if DECODER in results:
        for count in arguments.threads:
            token = measure(
                arguments.inlay, arguments.models_dir / DECODER, count, arguments.turns, DECODING_SET
            )
            results[DECODER][count].matches &= token.matches
            times = f"{token.inlay_ms:.1f} ms against {token.ort_ms:.1f}, or {token.ratio:.2f}"
            print(f"Decoding one token of {DECODER}, threads {count}: {times}.")
    if failed:
        print(f"inlay did not run: {', '.join(failed)}.")
    return int(bool(failed) or not all(each.matches for model in results.values() for each in model.values()))


if __name__ == "__main__":
    sys.exit(main())
