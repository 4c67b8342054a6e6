"""Times typical products and convolutions on an OpenCL device, in inlay and in CLBlast."""

import argparse
import json
import subprocess
import sys
from statistics import geometric_mean
from typing import Any

from kernels import Layer
from runtimes import INLAY

LAYERS = [
    Layer(768, 128, 1, 3072),
    Layer(3072, 197, 1, 768),
    Layer(384, 1500, 1, 384),
    Layer(576, 1, 1, 1536),
    Layer(96, 14, 14, 576),
    Layer(256, 56, 56, 64),
    Layer(3, 224, 224, 64, 7, 7, 2, 3, 3),
    Layer(64, 56, 56, 64, 3, 3, 1, 1, 1),
    Layer(256, 14, 14, 256, 3, 3, 1, 1, 1),
    Layer(128, 56, 56, 256, 3, 3, 2, 1, 1),
    Layer(144, 56, 56, 144, 3, 3, 1, 1, 1, 144),
]


def list_devices() -> list[dict[str, Any]]:
    listing = json.loads(subprocess.check_output([INLAY, "devices", "--json"]))
    if "note" in listing:
        sys.exit(f"error: {listing['note']}")
    return [device for device in listing["devices"] if "product" in device]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="opencl0")
    parser.add_argument(
        "--choose", action="store_true", help="only name the first GPU, or else the first device"
    )
    arguments = parser.parse_args()
    devices = list_devices()
    if arguments.choose:
        print(min(devices, key=lambda device: device["alias"] is None)["name"])
        return 0
    lines = subprocess.check_output(
        [INLAY.parents[1] / "bench/opencl_bench", arguments.device],
        input="".join(" ".join(map(str, layer)) + "\n" for layer in LAYERS),
        text=True,
    ).splitlines()
    results = [[float(word) for word in line.split()] for line in lines]
    print("| Layer | inlay GFLOP/s | CLBlast GFLOP/s |")
    print("| --- | ---: | ---: |")
    for layer, (ours, theirs) in zip(LAYERS, results, strict=True):
        print(f"| {layer} | {ours:.1f} | {f'{theirs:.1f}' if theirs else ''} |")
    mean = geometric_mean(theirs / ours for ours, theirs in results if theirs)
    (device,) = (each for each in devices if arguments.device in (each["name"], each["alias"]))
    print(f"\ninlay's time over CLBlast's is {mean:.2f} in the geometric mean.")
    print(f"{device['product']}; {device['version']}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
