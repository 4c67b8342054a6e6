"""Quantised and float16 models: results, size and time beside ONNX Runtime, and what --weights costs."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from loading import MIB, PEER, run_measured
from memory import print_row, print_target
from quantised_models import Model, models_in
from quantised_results import MODES, report_accuracy, report_matches
from runtimes import (
    INLAY,
    ORT_VERSION,
    InlayError,
    dim_flags,
    inlay_json,
    inlay_run,
    ort_session,
    read_inputs,
)
from turns import TURN_MS, hardware, least_in_turns, median_ms

PARTS = ["match", "size", "time", "accuracy"]
MOST_OVER_THE_FILE = 1.15
ALLOWANCE_MIB = 32
MOST_OF_THE_FLOAT_ARENA = 0.35
MOST_TIME_IN_THE_MEAN = 0.95
MOST_TIME_ON_ANY = 1.3


def missed(figure: float, most: float) -> str:
    return "" if figure <= most else " (MISSED)"


def size_cells(binary: Path, model: Model, original: Model | None) -> list[str]:
    dims = model.dims(model.sets[0])
    flags = [*dim_flags("--dim", dims), "--threads", "1"]
    with tempfile.TemporaryDirectory() as folder:
        saved = f"{folder}/model.inlay"
        plan = inlay_json(binary, "compile", model.onnx, *flags, "--output", saved)
        # The made-up inputs have the sizes of the set, and there are no results to compare.
        peaks = [
            run_measured([str(binary), "run", str(model.onnx), *flags])[1],
            run_measured([str(binary.with_name("inlay-run")), saved, "--threads", "1"])[1],
        ]
    target = (
        MOST_OVER_THE_FILE * model.file_bytes + plan["arena_bytes"] + plan["io_bytes"]
    ) / MIB + ALLOWANCE_MIB
    theirs = run_measured([*PEER, str(model.folder), "--dims", json.dumps(dims), "--repeat", "1"])[1]
    arena = ""
    if original:
        share = plan["arena_bytes"] / inlay_json(binary, "plan", original.onnx, *flags)["arena_bytes"]
        arena = f"{share:.2f}{missed(share, MOST_OF_THE_FLOAT_ARENA)}"
    return [
        f"{model.file_bytes / MIB:.1f}",
        f"{plan['arena_bytes'] / MIB:.2f}",
        *(f"{peak:.1f}{missed(peak, target)}" for peak in peaks),
        f"{target:.1f}",
        f"{theirs - run_measured(PEER)[1]:.1f}",
        arena,
    ]


def report_sizes(binary: Path, models: list[Model], known: dict[str, Model]) -> bool:
    header = [
        "File MiB",
        "Arena",
        "From ONNX",
        "From a plan",
        "Target",
        "ORT",
        "Arena over the float model's",
    ]
    print_row(["Model", *header])
    print_row(["---"] + ["---:"] * len(header))
    all_ran = True
    for model in models:
        original = known.get(model.name.removesuffix("_qdq")) if model.kind == "qdq" else None
        try:
            print_row([model.name, *size_cells(binary, model, original)])
        except (InlayError, subprocess.CalledProcessError) as error:
            print(error, file=sys.stderr)
            print_row([model.name, "DID NOT RUN", *[""] * (len(header) - 1)])
            all_ran = False
    print("\nPeak resident sizes on one thread. ORT's is without that of Python with its libraries loaded.")
    return all_ran


def sums_saturate() -> bool:
    """Whether ONNX Runtime's 8-bit sums do by default, as on x86 without VNNI."""
    words = set(Path("/proc/cpuinfo").read_text().split())
    return "sse2" in words and not words & {"avx512_vnni", "avx_vnni"}


def time_in_turns(
    binary: Path, model: Model, data: Path, threads: int, turns: int, exact: list[bool]
) -> list[float]:
    """inlay's ms, then the peer's for each of `exact`. Each is the least of the turns' medians."""
    feed = read_inputs(data)
    sessions = [ort_session(model.onnx, threads, model.dims(data), each) for each in exact]
    for session in sessions:
        median_ms(partial(session.run, None, feed), 1)
    runs = max(2, round(TURN_MS / median_ms(partial(sessions[-1].run, None, feed), 1)))
    flags = ["--data", data, "--threads", threads, "--repeat", runs, "--tolerance", 1e30]
    peers = {
        str(i): partial(median_ms, partial(each.run, None, feed), runs) for i, each in enumerate(sessions)
    }
    ours = {"inlay": lambda: inlay_run(binary, model.onnx, *flags)["median_ms"]}
    return list(least_in_turns({**ours, **peers}, turns).values())


def timed_sets(model: Model, scratch: Path) -> dict[str, Path]:
    token = model.decoding_set(scratch)
    first = next((each for each in model.sets if each != token), None)
    return {label: each for label, each in [(model.name, first), (f"{model.name}, one token", token)] if each}


def report_times(binary: Path, models: list[Model], threads: list[int], turns: int, both_modes: bool) -> bool:
    exact = [False, True] if both_modes else [False]
    peers = ["ORT ms", "ORT exact ms"][: len(exact)]
    header = [
        cell
        for count in threads
        for cell in (f"inlay ms, {count} thread{'s' * (count > 1)}", *peers, "Ratio")
    ]
    print_row(["Model", *header])
    print_row(["---"] + ["---:"] * len(header))
    ratios: dict[int, list[float]] = {count: [] for count in threads}
    all_ran = True
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            for label, data in timed_sets(model, Path(scratch)).items():
                try:
                    times = [time_in_turns(binary, model, data, count, turns, exact) for count in threads]
                except InlayError:
                    print_row([label, "DID NOT RUN", *[""] * (len(header) - 1)])
                    all_ran = False
                    continue
                cells = []
                for count, each in zip(threads, times, strict=True):
                    ratios[count].append(each[0] / each[-1])
                    cells += [*(f"{ms:.1f}" for ms in each), f"{ratios[count][-1]:.2f}"]
                print_row([label, *cells])
    print(f"\nRatios are inlay's time over the column before. ONNX Runtime {ORT_VERSION}; {hardware()}.\n")
    for count, column in ratios.items():
        if column:
            print_target(f"Geometric mean, threads {count}", geometric_mean(column), MOST_TIME_IN_THE_MEAN)
            print_target(f"Highest ratio, threads {count}", max(column), MOST_TIME_ON_ANY)
    return all_ran


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run quantised", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each model")
    parser.add_argument(
        "models", nargs="*", help="names of models (default: all in the folder that suit a part)"
    )
    parser.add_argument("--part", choices=PARTS, action="append", help="may be repeated (default: all)")
    parser.add_argument(
        "--mode", choices=MODES, action="append", help="of match; may be repeated (default: all)"
    )
    parser.add_argument(
        "--models-dir", type=Path, action="append", default=[], help="a further folder with float originals"
    )
    parser.add_argument("--threads", type=int, action="append", help="may be repeated (default: 1 and 2)")
    parser.add_argument("--turns", type=int, default=3, help="how often each runtime has a turn")
    parser.add_argument(
        "--exact", action="store_true", help="time the peer's exact mode also on a CPU with VNNI"
    )
    parser.add_argument("--inlay", type=Path, default=INLAY, help="the binary to run")
    arguments = parser.parse_intermixed_args()
    arguments.threads = sorted(set(arguments.threads or [1, 2]))
    if min(arguments.turns, *arguments.threads) < 1:
        parser.error("--threads and --turns must be 1 or more")
    if not models_in([arguments.folder]):
        parser.error(f"there are no models in {arguments.folder}")
    known = models_in([arguments.folder, *arguments.models_dir])
    if unknown := [name for name in arguments.models if name not in known]:
        parser.error(f"there is no model {', '.join(unknown)}; the models are {', '.join(known)}")
    return arguments


def main() -> int:
    """Fails if a model does not run or does not match. Sizes and times never fail it."""
    arguments = parse_arguments()
    known = models_in([arguments.folder, *arguments.models_dir])
    chosen = [known[name] for name in arguments.models or models_in([arguments.folder])]
    verdicts = []
    for part in arguments.part or PARTS:
        models = [each for each in chosen if (each.is_float if part == "accuracy" else each.is_quantised)]
        if not models:
            print(f"None of the models suits the part '{part}'.", file=sys.stderr)
            continue
        if part == "match":
            verdicts.append(report_matches(arguments.inlay, models, arguments.mode or MODES))
        elif part == "size":
            verdicts.append(report_sizes(arguments.inlay, models, known))
        elif part == "time":
            both_modes = arguments.exact or sums_saturate()
            verdicts.append(
                report_times(arguments.inlay, models, arguments.threads, arguments.turns, both_modes)
            )
        else:
            verdicts.append(report_accuracy(arguments.inlay, models))
        print()
    return int(not (verdicts and all(verdicts)))


if __name__ == "__main__":
    sys.exit(main())
