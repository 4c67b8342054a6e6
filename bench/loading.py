"""Runs each corpus model once in a fresh process, and prints the peak resident size and the time."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import corpus
from runtimes import INLAY, dim_flags, ort_session, read_inputs

MIB = 1 << 20


def run_measured(command: list[str]) -> tuple[str, float, float]:
    """The output, the peak resident MiB and the seconds."""
    start = time.perf_counter()
    # Through time(1), since a child of this process would count Python's pages as its own.
    process = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True
    )
    return process.stdout, int(process.stderr.split()[-1]) / 1024, time.perf_counter() - start


def run_peer(folder: Path) -> None:
    """Prints the seconds without Python's own start."""
    feed = read_inputs(folder / "test_data_set_0")
    start = time.perf_counter()
    ort_session(folder / "model.onnx", 1, corpus.cases(folder.name)[0]).run(None, feed)
    print(time.perf_counter() - start)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run loading", description=__doc__)
    parser.add_argument("--models-dir", type=Path, required=True, help="where the runnable models are kept")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        run_peer(arguments.models_dir / arguments.peer)
        return 0
    names = list(corpus.best_peer_arenas())
    corpus.materialise(arguments.models_dir, names)
    print("| Model | Weights MiB | inlay MiB | Target MiB | ORT MiB | inlay s | ORT s |")
    print("| --- |" + " ---: |" * 6)
    for name in names:
        model = arguments.models_dir / name / "model.onnx"
        # Both then find the files in the page cache.
        for path in model.parent.glob("*.*"):
            path.read_bytes()
        flags = [*dim_flags("--dim", corpus.cases(name)[0]), "--threads", "1", "--repeat", "0", "--json"]
        output, ours, our_seconds = run_measured([str(INLAY), "run", str(model), *flags])
        plan = json.loads(output)
        target = (1.15 * plan["weight_bytes"] + plan["arena_bytes"] + plan["io_bytes"]) / MIB + 32
        their_seconds, theirs, _ = run_measured([sys.executable, *sys.argv, "--peer", name])
        verdict = "" if ours <= target else " (MISSED)"
        sizes = f"{plan['weight_bytes'] / MIB:.0f} | {ours:.0f} | {target:.0f}{verdict} | {theirs:.0f}"
        print(f"| {name} | {sizes} | {our_seconds:.2f} | {float(their_seconds):.2f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
