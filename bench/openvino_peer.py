"""Starting OpenVINO."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import openvino

OPENVINO_VERSION: str = openvino.get_version().partition("-")[0]


def openvino_runner(model: Path, threads: int, feed: dict[str, Any]) -> Callable[[], Any]:
    """For just these shapes, and in float32 also on a CPU where it would prefer bfloat16."""
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feed.items()})
    config = {
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "NUM_STREAMS": 1,
    }
    request = core.compile_model(network, "CPU", config).create_infer_request()
    # It would copy a read-only array in every run.
    writable = {name: array.copy() for name, array in feed.items()}
    return partial(request.infer, writable, share_inputs=True, share_outputs=True)
