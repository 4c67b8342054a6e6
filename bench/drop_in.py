"""Libraries that are built on ONNX Runtime, unchanged on inlay: their results, size and time with both."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from drop_in_cases import SMOLLM
from loading import run_measured
from memory import print_row, print_target
from turns import hardware

CASES = Path(__file__).with_name("drop_in_cases.py")
# The limits that each case is run with, for each of its sessions.
LIMITS = {
    "piper": ["none", "64MiB"],
    "rapidocr": ["none", "160MiB"],
    "silero_vad": ["none"],
    "openwakeword": ["none"],
    "optimum": ["none", "200MiB"],
    "minilm": ["96MiB"],
    "tiny": ["none"],
}
MOST_DISTANCE = 2e-3
TINY = "(float[1, 8] x) => (float[1, 8] y) { twice = Add(x, x)  y = Relu(twice) }"


def prepare(models: Path, folder: Path) -> None:
    (folder / "minilm").symlink_to(models.resolve() / "minilm")
    (folder / "smollm").mkdir()
    (folder / "smollm/model.onnx").symlink_to(models.resolve() / "smollm2_optimum/model.onnx")
    shutil.copyfile(hf_hub_download(SMOLLM, "config.json"), folder / "smollm/config.json")
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> tiny {TINY}'), folder / "tiny.onnx"
    )
    spoken = onnx.numpy_helper.to_array(
        onnx.load_tensor(models / "piper_ljspeech/test_data_set_0/output_0.pb")
    ).ravel()
    at_16k = np.interp(np.arange(0, spoken.size, 22050 / 16000), np.arange(spoken.size), spoken)
    np.save(folder / "speech.npy", np.tile(np.pad(at_16k, 16000), 4).astype(np.float32))


def measure(python: Path, case: str, folder: Path, limit: str | None) -> dict[str, Any]:
    output = folder / "results.npz"
    command = [python, CASES, case, folder, output, *(["--memory", limit] if limit else [])]
    printed, mib, _ = run_measured(list(map(str, command)))
    figures: dict[str, Any] = json.loads(printed.splitlines()[-1])
    return figures | {"mib": mib, "results": list(np.load(output).values())}


def distance(ours: Any, theirs: Any) -> float:
    """Over the norm. Text and whole numbers must be equal."""
    if ours.shape != theirs.shape or ours.dtype.kind != "f":
        return 0 if np.array_equal(ours, theirs) else np.inf
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def print_targets(case: str, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    if case == "minilm":
        halfway = ours["peaks_mib"][0] - ours["before_mib"]
        print_target(f"MiB added in 200 batches ({halfway:.1f} in 100)", ours["mib"] - ours["before_mib"], 96)
        print_target("Their time over ONNX Runtime's", sum(ours["seconds"]) / sum(theirs["seconds"]), 1.1)
    if case == "tiny":
        calls = [min(figures["seconds"]) * 10 for figures in (ours, theirs)]
        print_target(f"A tiny call, {calls[0]:.1f} us over {calls[1]:.1f}", calls[0] / calls[1], 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a folder for each real model")
    parser.add_argument(
        "python", type=Path, help="of an environment with the wheel and drop_in_libraries.txt"
    )
    parser.add_argument("--case", choices=LIMITS, action="append", help="default: all")
    arguments = parser.parse_args()
    print_row(["Case", "Runtime", "Process, MiB", "First pass, s", "Second, s", "Distance"])
    print_row(["---", "---", "---:", "---:", "---:", "---:"])
    pairs, worst = [], 0.0
    with tempfile.TemporaryDirectory() as scratch:
        prepare(arguments.folder, Path(scratch))
        for case in arguments.case or LIMITS:
            theirs = measure(arguments.python, case, Path(scratch), None)
            print_row(
                [case, "ONNX Runtime", f"{theirs['mib']:.0f}", *(f"{s:.2f}" for s in theirs["seconds"]), ""]
            )
            for limit in LIMITS[case]:
                ours = measure(arguments.python, case, Path(scratch), limit)
                apart = float(
                    np.max([distance(*pair) for pair in zip(ours["results"], theirs["results"], strict=True)])
                )
                runtime = "inlay" if limit == "none" else f"inlay, {limit}"
                print_row(
                    [
                        "",
                        runtime,
                        f"{ours['mib']:.0f}",
                        *(f"{s:.2f}" for s in ours["seconds"]),
                        f"{apart:.1g}",
                    ]
                )
                worst = float(np.max([worst, apart]))
            pairs.append((case, ours, theirs))
    print()
    for pair in pairs:
        print_targets(*pair)
    print_target("The largest distance", worst, MOST_DISTANCE)
    print(f"\n{hardware()}.")
    return 0 if worst <= MOST_DISTANCE else 1


if __name__ == "__main__":
    sys.exit(main())
