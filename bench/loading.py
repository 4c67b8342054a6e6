"""Runs each corpus model in a fresh process, from ONNX and from a saved plan: peak resident size and time."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

import corpus
from runtimes import INLAY, dim_flags, inlay_json

MIB = 1 << 20
RUNNER = INLAY.with_name("inlay-run")
PEER = [sys.executable, str(Path(__file__).with_name("peer.py"))]


def run_measured(command: list[str]) -> tuple[str, float, float]:
    """The output, the peak resident MiB and the seconds."""
    start = time.perf_counter()
    # Through time(1), since a child of this process would count Python's pages as its own.
    process = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True
    )
    return process.stdout, int(process.stderr.split()[-1]) / 1024, time.perf_counter() - start


def weight_bytes(model: Path) -> int:
    """By the file's own account, not by inlay's."""
    tensors = onnx.load(model, load_external_data=False).graph.initializer
    return sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in tensors
    )


def first_result_ms(plan: Path) -> tuple[float, float]:
    """A whole process that runs the plan once, and a later run in one process. Noise only adds time."""
    command = [str(RUNNER), str(plan), "--threads", "1", "--json", "--repeat"]
    firsts, laters = [], []
    for _ in range(7):
        start = time.perf_counter()
        subprocess.run([*command, "0"], stdout=subprocess.DEVNULL, check=True)
        firsts.append((time.perf_counter() - start) * 1e3)
        laters.append(json.loads(subprocess.check_output([*command, "1"]))["median_ms"])
    return min(firsts), min(laters)


def judged(target: float, *figures: float) -> str:
    return f"{target:.0f}" + ("" if max(figures) <= target else " (MISSED)")


def measure(model: Path, saved: Path) -> list[str]:
    name = model.parent.name
    # All then find the files in the page cache.
    for path in model.parent.glob("*.*"):
        path.read_bytes()
    flags = [*dim_flags("--dim", corpus.cases(name)[0]), "--threads", "1"]
    _, planning, _ = run_measured([str(INLAY), "plan", str(model), *flags])
    _, from_onnx, seconds = run_measured([str(INLAY), "run", str(model), *flags, "--repeat", "0"])
    plan = inlay_json(INLAY, "compile", model, *flags, "--output", saved)
    _, from_plan, _ = run_measured([str(RUNNER), str(saved), "--threads", "1", "--repeat", "0"])
    first, later = first_result_ms(saved)
    their_times, theirs, _ = run_measured([*PEER, str(model.parent)])
    weights = weight_bytes(model)
    target = (1.03 * weights + plan["arena_bytes"] + plan["io_bytes"]) / MIB + 32
    return [
        name,
        *(f"{size:.0f}" for size in (weights / MIB, planning, from_onnx, from_plan)),
        judged(target, from_onnx, from_plan),
        *(f"{figure:.0f}" for figure in (theirs, seconds * 1e3, first)),
        judged(1.3 * later + 10, first),
        f"{json.loads(their_times)['first_result_ms']:.0f}",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run loading", description=__doc__)
    parser.add_argument("--models-dir", type=Path, required=True, help="where the runnable models are kept")
    arguments = parser.parse_args()
    names = list(corpus.best_peer_arenas())
    corpus.materialise(arguments.models_dir, names)
    sizes = "Weights MiB | Planning MiB | From ONNX MiB | From a plan MiB | Target MiB | ORT MiB"
    print(f"| Model | {sizes} | From ONNX ms | From a plan ms | Target ms | ORT ms |")
    print("| --- |" + " ---: |" * 10)
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            row = measure(arguments.models_dir / name / "model.onnx", Path(folder) / "model.inlay")
            print(f"| {' | '.join(row)} |", flush=True)
        stripped = Path(folder) / RUNNER.name
        subprocess.run(["strip", "-o", stripped, RUNNER], check=True)
        size = stripped.stat().st_size
        print(f"\nStripped, {RUNNER.name} has {size:,} bytes (the target is under 4,200,000).")
    return 0


if __name__ == "__main__":
    sys.exit(main())
