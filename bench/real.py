"""Models as people ship them: results, size, time and the least --memory, beside their peers."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from loading import MIB, PEER, run_measured
from memory import print_row
from quantised_models import Model, models_in, read_results
from quantised_results import least_memory, outputs_in
from real_limits import share_of_limit
from real_times import report_times
from runtimes import INLAY, InlayError

PARTS = ["match", "size", "time"]
MODES = ["default", "lean", "saved", "streamed"]


def match_cell(binary: Path, model: Model, mode: str) -> tuple[str, bool]:
    try:
        results = outputs_in(mode, binary, model)
    except InlayError as error:
        print(error, file=sys.stderr)
        return "DID NOT RUN", False
    share = max(
        share_of_limit(model, ours, peer)
        for data_set, outputs in zip(model.sets, results, strict=True)
        for ours, peer in zip(outputs, read_results(data_set), strict=True)
    )
    return f"{share:.2f}" + ("" if share <= 1 else " (WRONG)"), share <= 1


def report_matches(binary: Path, models: list[Model]) -> bool:
    print_row(["Model", *(mode.capitalize() for mode in MODES)])
    print_row(["---"] + ["---:"] * len(MODES))
    all_match = True
    for model in models:
        cells, verdicts = zip(*(match_cell(binary, model, mode) for mode in MODES), strict=True)
        print_row([model.name, *cells])
        all_match &= all(verdicts)
    print("\nEach figure is the highest distance over its limit, of all outputs and sets. Up to 1 matches.")
    return all_match


def size_cells(binary: Path, model: Model, python_mib: float) -> list[str]:
    least = least_memory(binary, model, model.sets[0])
    with tempfile.TemporaryDirectory() as inputs:
        # Without the results to compare with, which are no part of a user's process.
        for path in model.sets[0].glob("input_*.pb"):
            (Path(inputs) / path.name).symlink_to(path.resolve())
        command = [str(binary), "run", str(model.onnx), "--data", inputs, "--threads", "1"]
        peaks = [run_measured(command + flags)[1] for flags in ([], ["--memory", str(least)])]
    theirs = run_measured([*PEER, str(model.folder), "--dims", json.dumps({}), "--repeat", "1"])[1]
    figures = [model.file_bytes / MIB, peaks[0], theirs - python_mib, least / MIB, peaks[1]]
    return [f"{figure:.1f}" for figure in figures]


def report_sizes(binary: Path, models: list[Model]) -> bool:
    header = ["File MiB", "inlay", "ORT", "Least `--memory`", "inlay with that"]
    print_row(["Model", *header])
    print_row(["---"] + ["---:"] * len(header))
    python_mib = run_measured(PEER)[1]
    all_ran = True
    for model in models:
        try:
            print_row([model.name, *size_cells(binary, model, python_mib)])
        except (InlayError, subprocess.CalledProcessError) as error:
            print(error, file=sys.stderr)
            print_row([model.name, "DID NOT RUN", *[""] * (len(header) - 1)])
            all_ran = False
    print("\nPeak resident sizes on one thread. ORT's is without that of Python with its libraries loaded.")
    return all_ran


def main() -> int:
    """Fails if a model does not run or does not match. Sizes and times never fail it."""
    parser = argparse.ArgumentParser(prog="bench/run real", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each model")
    parser.add_argument("models", nargs="*", help="names of models (default: all in the folder)")
    parser.add_argument("--part", choices=PARTS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--threads", type=int, action="append", help="may be repeated (default: 1 and 2)")
    parser.add_argument("--turns", type=int, default=3, help="how often each runtime has a turn")
    parser.add_argument("--inlay", type=Path, default=INLAY, help="the binary to run")
    arguments = parser.parse_intermixed_args()
    threads = sorted(set(arguments.threads or [1, 2]))
    if min(arguments.turns, *threads) < 1:
        parser.error("--threads and --turns must be 1 or more")
    known = models_in([arguments.folder])
    if not known:
        parser.error(f"there are no models in {arguments.folder}")
    if unknown := [name for name in arguments.models if name not in known]:
        parser.error(f"there is no model {', '.join(unknown)}; the models are {', '.join(known)}")
    models = [known[name] for name in arguments.models or known]
    is_sound = True
    for part in arguments.part or PARTS:
        if part == "time":
            report_times(arguments.inlay, models, threads, arguments.turns)
        else:
            is_sound &= (report_matches if part == "match" else report_sizes)(arguments.inlay, models)
        print()
    return int(not is_sound)


if __name__ == "__main__":
    sys.exit(main())
