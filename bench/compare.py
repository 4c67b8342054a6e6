"""Times inlay, ONNX Runtime and OpenVINO in turns on the corpus, and prints a Markdown table."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import corpus
from memory import print_target
from openvino_peer import OPENVINO_VERSION, openvino_runner
from runtimes import INLAY, ORT_VERSION, InlayError, dim_flags, inlay_run, ort_session, read_inputs
from turns import TURN_MS, BusyHostError, hardware, least_in_turns, median_ms

MOST_MEAN_RATIO = 0.92
MOST_RATIO = 1.2
# This model's data set of this number decodes one token.
DECODER, DECODING_SET = "llama_kv", 2


@dataclass
class Measurement:
    inlay_ms: float
    bounded_ms: float | None
    ort_ms: float
    openvino_ms: float
    arena_bytes: int
    matches: bool

    @property
    def ratio(self) -> float:
        return self.inlay_ms / min(self.ort_ms, self.openvino_ms)


# For each model, a measurement for each thread count.
Results = dict[str, dict[int, Measurement]]


def measure(binary: Path, folder: Path, threads: int, turns: int, data_set: int = 0) -> Measurement:
    """Each figure is the least of the turns' medians, since a busy host only ever adds time."""
    model, data = folder / "model.onnx", folder / f"test_data_set_{data_set}"
    cases = json.loads((folder / "facts.json").read_text())["cases"]
    bounds = dim_flags("--max", {name: max(case[name] for case in cases) for name in cases[0]})
    feed = read_inputs(data)
    peers: dict[str, Callable[[], object]] = {
        "ort": partial(ort_session(model, threads, cases[data_set]).run, None, feed),
        "openvino": openvino_runner(model, threads, feed),
    }
    for peer in peers.values():
        peer()
    repeats = max(2, round(TURN_MS / median_ms(peers["ort"], 1)))
    answers = []

    def time_inlay(*flags: str) -> float:
        answers.append(
            inlay_run(binary, model, "--data", data, "--threads", threads, "--repeat", repeats, *flags)
        )
        return float(answers[-1]["median_ms"])

    runs: dict[str, Callable[[], float]] = {"inlay": time_inlay}
    if threads == 1:
        runs["bounded"] = partial(time_inlay, *bounds)
    times = least_in_turns(
        runs | {name: partial(median_ms, peer, repeats) for name, peer in peers.items()}, turns
    )
    return Measurement(
        inlay_ms=times["inlay"],
        bounded_ms=times.get("bounded"),
        ort_ms=times["ort"],
        openvino_ms=times["openvino"],
        arena_bytes=answers[0]["arena_bytes"],
        matches=all(answer["matches"] for answer in answers),
    )


def table(results: Results, threads: list[int]) -> list[list[str]]:
    """The arena is that of the first thread count."""
    peers = corpus.best_peer_arenas()
    header = ["Model"]
    means = ["Geometric mean"]
    for count in threads:
        header += [f"inlay ms, {count} thread{'s' * (count > 1)}", "ORT", "OpenVINO", "Ratio"]
        means += ["", "", "", f"{geometric_mean(model[count].ratio for model in results.values()):.2f}"]
    rows = [[*header, "Arena bytes", "Best peer", "Ratio"], ["---"] + ["---:"] * (len(header) + 2)]
    shares = []
    for name, model in results.items():
        row = [name if all(each.matches for each in model.values()) else f"{name} (WRONG RESULT)"]
        for each in model.values():
            row += [
                *(f"{ms:.1f}" for ms in [each.inlay_ms, each.ort_ms, each.openvino_ms]),
                f"{each.ratio:.2f}",
            ]
        arena = model[threads[0]].arena_bytes
        if name in peers:
            shares.append(arena / peers[name])
        peer = [f"{peers[name]:,}", f"{shares[-1]:.2f}"] if name in peers else ["", ""]
        rows.append([*row, f"{arena:,}", *peer])
    return [*rows, [*means, "", "", f"{geometric_mean(shares):.2f}" if shares else ""]]


def print_report(results: Results, threads: list[int]) -> None:
    for row in table(results, threads):
        print(f"| {' | '.join(row)} |")
    print("\nRatios are inlay's figure over the better peer's.")
    print(f"ONNX Runtime {ORT_VERSION}; OpenVINO {OPENVINO_VERSION}; {hardware()}.")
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
    for count in threads:
        ratios = {name: model[count].ratio for name, model in results.items()}
        print_target(f"Threads {count}, the geometric mean", geometric_mean(ratios.values()), MOST_MEAN_RATIO)
        highest, name = max((ratio, name) for name, ratio in ratios.items())
        print_target(f"Threads {count}, the highest ratio ({name})", highest, MOST_RATIO)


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
    """Fails if a model cannot be timed or gives a wrong result. Slow times never fail it."""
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
        except (InlayError, BusyHostError) as error:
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
            peers = f"{token.ort_ms:.1f} and {token.openvino_ms:.1f}"
            times = f"{token.inlay_ms:.1f} ms against {peers}, or {token.ratio:.2f}"
            print(f"Decoding one token of {DECODER}, threads {count}: {times}.")
    if failed:
        print(f"Not timed: {', '.join(failed)}.")
    return int(bool(failed) or not all(each.matches for model in results.values() for each in model.values()))


if __name__ == "__main__":
    sys.exit(main())
