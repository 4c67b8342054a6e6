"""Measures `inlay pack` beside OmniMalloc's SuperMalloc, on one core, and prints Markdown tables."""

import argparse
import bisect
import csv
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import omnimalloc
from omnimalloc.allocators import SupermallocAllocator

from corpus import DATA
from runtimes import INLAY
from turns import hardware

CHALLENGING = list("ABCDEFGHIJK")
CAPACITY = 1_048_576
FIT_SECONDS = 3
TIMEOUT_SECONDS = 5
FIRST_ANSWER_SECONDS = 1
MILLION_SECONDS = 30
MILLION_MIB = 1024
# The peer cannot be interrupted while it sets up, which on a large set outlasts its timeout.
PEER_GRACE_SECONDS = 10
# The peer needs a thread for each search of its portfolio, or it is far weaker. They share one core.
PEER_THREADS = 6


class Buffer(NamedTuple):
    lower: int
    upper: int
    size: int


FORMS: dict[str, Callable[[list[Buffer]], list[Buffer]]] = {
    "as given": lambda buffers: buffers,
    "shuffled": lambda buffers: random.Random(1).sample(buffers, len(buffers)),
    "mirrored": lambda buffers: [Buffer(-upper, -lower, size) for lower, upper, size in buffers],
}


@dataclass
class Result:
    height: int | None  # None if nothing was found.
    seconds: float
    proved: bool = False
    peak_mib: float = 0

    def is_within(self, height: int) -> bool:
        return self.height is not None and self.height <= height


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def checked_height(buffers: list[Buffer], offsets: list[int]) -> int:
    """Fails unless the placement is valid."""
    ends = [(buffer.upper, False, i) for i, buffer in enumerate(buffers)]
    starts = [(buffer.lower, True, i) for i, buffer in enumerate(buffers)]
    held = [(-1, 0), (sys.maxsize, sys.maxsize)]
    for step, takes, i in sorted(ends + starts):
        low, high = offsets[i], offsets[i] + buffers[i].size
        place = bisect.bisect_left(held, (low, high))
        if not takes:
            del held[place]
        elif low >= 0 and held[place - 1][1] <= low and high <= held[place][0]:
            held.insert(place, (low, high))
        else:
            sys.exit(f"error: the placement is not valid for buffer {i} at step {step}")
    return max(offset + buffer.size for buffer, offset in zip(buffers, offsets, strict=True))


def run_inlay(binary: Path, buffers: list[Buffer], *flags: str) -> Result:
    """The time is the whole command's: starting, reading, packing, validating and writing."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.csv"), Path(folder, "out.csv")
        with source.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", *Buffer._fields])
            writer.writerows([i, *buffer] for i, buffer in enumerate(buffers))
        command = [str(binary), "pack", str(source), f"--output={output}", "--threads=1", "--json", *flags]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            _, _, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            answer = json.loads(process.communicate()[0])
        if "error" in answer:
            sys.exit(f"error: {answer['error']}")
        if answer["height"] is None:
            return Result(None, seconds)
        height = checked_height(buffers, [int(row["offset"]) for row in read_rows(output)])
        return Result(height, seconds, answer["status"] == "optimal", usage.ru_maxrss / 1024)


def solve_with_peer(buffers: list[Buffer]) -> Result:
    """The time is that of the solver's call alone."""
    origin = min(buffer.lower for buffer in buffers)
    allocations = tuple(
        omnimalloc.Allocation(id=i, size=size, start=lower - origin, end=upper - origin)
        for i, (lower, upper, size) in enumerate(buffers)
    )
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    omnimalloc.set_max_threads(PEER_THREADS)
    start = time.perf_counter()
    solution = SupermallocAllocator(timeout=TIMEOUT_SECONDS, num_threads=PEER_THREADS).solve(allocations)
    return Result(solution.peak, time.perf_counter() - start, solution.proved_optimal)


def run_peer(buffers: list[Buffer], capacity: int | None = None) -> Result:
    if capacity:
        # The peer takes no capacity, but it stops at the lower bound, which a lone buffer can raise.
        end = max(buffer.upper for buffer in buffers)
        buffers = [*buffers, Buffer(end, end + 1, capacity)]
    limit = TIMEOUT_SECONDS + PEER_GRACE_SECONDS
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(solve_with_peer, (buffers,)).get(limit)
        except multiprocessing.TimeoutError:
            return Result(None, limit)


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(cells: list[str]) -> None:
    print()
    print_row(cells)
    print_row(["---"] + ["---:"] * (len(cells) - 1))


class Benchmark:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.binary: Path = arguments.inlay
        self.folder: Path = arguments.data
        self.forms: list[str] = arguments.form or list(FORMS)
        self.known = {row["set"]: row for row in read_rows(self.folder / "peers.csv")}
        self.sets: list[str] = arguments.sets or list(self.known)
        self.verdicts: list[tuple[str, bool]] = []
        if unknown := set(self.sets) - set(self.known):
            sys.exit(f"error: unknown sets: {', '.join(sorted(unknown))}")

    def load(self, name: str, form: str = "as given") -> list[Buffer]:
        rows = read_rows(self.folder / f"{name}.csv")
        return FORMS[form]([Buffer(*(int(row[field]) for field in Buffer._fields)) for row in rows])

    def fit(self) -> None:
        names = [name for name in self.sets if name in CHALLENGING]
        if not names:
            return
        print_header([f"{''.join(names)} in {CAPACITY:,}", "inlay fits", "Seconds", "Peer fits", "Seconds"])
        for form in self.forms:
            sets = [self.load(name, form) for name in names]
            ours = [run_inlay(self.binary, buffers, f"--capacity={CAPACITY}") for buffers in sets]
            theirs = [run_peer(buffers, CAPACITY) for buffers in sets]
            fits = [sum(result.is_within(CAPACITY) for result in results) for results in (ours, theirs)]
            seconds = [sum(result.seconds for result in results) for results in (ours, theirs)]
            print_row([form, fits[0], f"{seconds[0]:.2f}", fits[1], f"{seconds[1]:.2f}"])
            met = fits[0] == len(names) and seconds[0] <= FIT_SECONDS and seconds[0] < seconds[1]
            self.verdicts.append((f"{form}, all fit within {FIT_SECONDS} s and sooner than the peer", met))

    def height(self) -> None:
        print(f"\nHeights over the lower bound, and seconds, with a timeout of {TIMEOUT_SECONDS} s.")
        print("A star marks a height proved least.")
        print_header(
            ["Set", "Buffers", *(f"inlay, {form}" for form in self.forms), "Peer", "Best known peer"]
        )
        beaten = []
        for name in self.sets:
            bound, best_peer = (int(self.known[name][key]) for key in ("lower_bound", "best_peer"))
            flag = f"--timeout={TIMEOUT_SECONDS}s"
            ours = [run_inlay(self.binary, self.load(name, form), flag) for form in self.forms]
            cells = [
                f"{each.height / bound:.5f}{'*' * each.proved} ({each.seconds:.2f})"
                if each.height
                else "none"
                for each in [*ours, run_peer(self.load(name))]
            ]
            print_row([name, f"{int(self.known[name]['buffers']):,}", *cells, f"{best_peer / bound:.5f}"])
            beaten.append(all(result.is_within(best_peer) for result in ours))
        self.verdicts.append((f"no higher than any peer ({sum(beaten)} of {len(beaten)} sets)", all(beaten)))

    def scale(self) -> None:
        print_header(["Case", "Seconds", "Peak MiB"])
        if "Y_1" in self.sets:
            runs = [run_inlay(self.binary, self.load("Y_1", form), "--effort=0") for form in self.forms]
            slowest = max(result.seconds for result in runs)
            print_row(["Y_1, first answer, the slowest form", f"{slowest:.2f}", ""])
            self.verdicts.append(
                (f"a first answer within {FIRST_ANSWER_SECONDS} s", slowest <= FIRST_ANSWER_SECONDS)
            )
        result = run_inlay(self.binary, random_buffers(1_000_000), f"--timeout={TIMEOUT_SECONDS}s")
        print_row(
            [
                f"A million buffers, timeout {TIMEOUT_SECONDS} s",
                f"{result.seconds:.1f}",
                f"{result.peak_mib:.0f}",
            ]
        )
        met = result.seconds < MILLION_SECONDS and result.peak_mib < MILLION_MIB
        self.verdicts.append((f"a million buffers within {MILLION_SECONDS} s and {MILLION_MIB} MiB", met))


def random_buffers(count: int) -> list[Buffer]:
    """Sizes from 64 bytes to 1 MiB. Most live for about 100 steps, one in a thousand far longer."""
    dice = random.Random(1)
    buffers = []
    for _ in range(count):
        lower = dice.randrange(count)
        life = count / 10 if dice.random() < 0.001 else 100
        buffers.append(
            Buffer(lower, lower + 1 + int(dice.expovariate(1 / life)), int(2 ** dice.uniform(6, 20)))
        )
    return buffers


PARTS = {"fit": Benchmark.fit, "height": Benchmark.height, "scale": Benchmark.scale}


def main() -> int:
    """Fails if a placement is not valid or a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="names of sets (default: all)")
    parser.add_argument("--part", choices=PARTS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--form", choices=FORMS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--data", type=Path, default=DATA / "packing", help="the sets and their peers.csv")
    parser.add_argument("--inlay", type=Path, default=INLAY, help="the binary to measure")
    arguments = parser.parse_args()
    for needed in (arguments.data / "peers.csv", arguments.inlay):
        if not needed.is_file():
            parser.error(f"{needed} is missing")

    benchmark = Benchmark(arguments)
    print(f"The peer is SuperMalloc from OmniMalloc {omnimalloc.__version__}; {hardware()}.")
    for part in arguments.part or PARTS:
        PARTS[part](benchmark)
    print()
    for target, met in benchmark.verdicts:
        print(f"- {'Met' if met else 'MISSED'}: {target}.")
    return 0 if all(met for _, met in benchmark.verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
