"""Runs a model with ONNX Runtime on one thread, in a process of its own whose size can be measured."""

import argparse
import json
import time
from pathlib import Path

import corpus
from runtimes import ort_session, read_inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="without it, the libraries are only loaded")
    parser.add_argument("--repeat", type=int, default=0, help="how many runs follow the first")
    parser.add_argument("--dims", type=json.loads, help="a JSON object (default: those of the corpus model)")
    arguments = parser.parse_args()
    folder: Path | None = arguments.folder
    if not folder:
        return
    feed = read_inputs(folder / "test_data_set_0")
    dims = corpus.cases(folder.name)[0] if arguments.dims is None else arguments.dims
    times = []
    start = time.perf_counter()
    session = ort_session(folder / "model.onnx", 1, dims)
    for _ in range(arguments.repeat + 1):
        session.run(None, feed)
        times.append((time.perf_counter() - start) * 1e3)
        start = time.perf_counter()
    print(json.dumps({"first_result_ms": times[0], "ms": min(times)}))


if __name__ == "__main__":
    main()
