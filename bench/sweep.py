"""Times single operators at real sizes beside ONNX Runtime, to find those that are far slower."""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import onnx

from memory import print_row, print_target
from runtimes import INLAY, ORT_VERSION, InlayError, inlay_run, ort_session
from sweep_cases import all_cases
from sweep_models import Case, make_model
from turns import BusyHostError, hardware, least_in_turns, median_ms

MOST_RATIO = 2
TURN_MS = 40
MOST_RUNS = 200


@dataclass
class Measurement:
    inlay_ms: float
    ort_ms: float
    matches: bool

    @property
    def ratio(self) -> float:
        return self.inlay_ms / self.ort_ms


def measure(case: Case, folder: Path, binary: Path, threads: int, turns: int) -> Measurement:
    model, feed = make_model(case)
    path, data = folder / "model.onnx", folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    session = ort_session(path, threads, {})
    tensors = {f"input_{i}": each for i, each in enumerate(feed.items())}
    tensors["output_0"] = ("y", session.run(None, feed)[0])
    for file, (name, array) in tensors.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), data / f"{file}.pb")
    run_ort = partial(session.run, None, feed)
    runs = min(max(3, round(TURN_MS / median_ms(run_ort, 1))), MOST_RUNS)
    matches = []

    def time_inlay() -> float:
        answer = inlay_run(binary, path, "--data", data, "--threads", threads, "--repeat", runs)
        matches.append(answer["matches"] or case.random)
        return float(answer["median_ms"])

    times = least_in_turns({"inlay": time_inlay, "ort": partial(median_ms, run_ort, runs)}, turns)
    return Measurement(times["inlay"], times["ort"], all(matches))


def operators_without_a_case(binary: Path, cases: list[Case]) -> list[str]:
    known = subprocess.check_output([binary, "ops"], text=True).split()
    swept = {node.op_type for case in cases for node in case.nodes()}
    return [name for name in known if "." not in name and name not in swept]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run sweep", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases' names")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=4)
    parser.add_argument("--inlay", type=Path, default=INLAY, help="the binary to time")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave each case's model and data")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    cases = [case for case in all_cases() if re.search(arguments.pattern, case.name)]
    if not cases:
        sys.exit(f"no case's name matches '{arguments.pattern}'")
    print_row(["Case", "inlay ms", "ORT ms", "Ratio"])
    print_row(["---", "---:", "---:", "---:"])
    results = {}
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)) / re.sub(r"\W+", "_", case.name)
            try:
                each = measure(case, folder, arguments.inlay, arguments.threads, arguments.turns)
            except (InlayError, BusyHostError) as error:
                print_row([f"{case.name} (NOT TIMED: {error})", "", "", ""])
                continue
        results[case.name] = each
        name = case.name if each.matches else f"{case.name} (WRONG RESULT)"
        print_row([name, f"{each.inlay_ms:.3f}", f"{each.ort_ms:.3f}", f"{each.ratio:.2f}"])
    if not results:
        return 1
    ratios = {name: each.ratio for name, each in results.items()}
    worst = max(ratios, key=lambda name: ratios[name])
    slow = sum(ratio > MOST_RATIO for ratio in ratios.values())
    print(f"\n- The geometric mean of {len(ratios)} ratios is {geometric_mean(ratios.values()):.2f}.")
    print_target(f"{slow} are too high. The highest, for {worst}", ratios[worst], MOST_RATIO)
    if not arguments.pattern:
        print(f"- No case has {', '.join(operators_without_a_case(arguments.inlay, cases))}.")
    print(f"\nONNX Runtime {ORT_VERSION}; {hardware()}.")
    return 0 if len(results) == len(cases) and all(each.matches for each in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
