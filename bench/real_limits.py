"""How far a real model's output may be from ONNX Runtime's."""

import math

import numpy as np

from quantised_models import REAL_LIMITS, Array, Model
from quantised_results import distance

FLOAT_LIMIT = 2e-4
PIPER_LIMIT = 1e-3


def mean_spectrum(wave: Array) -> Array:
    window = 512
    frames = wave.ravel()[: wave.size // window * window].reshape(-1, window)
    spectrum: Array = np.abs(np.fft.rfft(frames)).mean(axis=0)
    return spectrum


def share_of_limit(model: Model, ours: Array, peer: Array) -> float:
    """At most 1 for an output that matches."""
    if model.name.startswith("kokoro"):
        # Its phase is chaotic, so no two runtimes give the same samples.
        length = abs(ours.size / peer.size - 1) / 0.03
        wanted = mean_spectrum(peer)
        return max(length, distance(mean_spectrum(ours), wanted) / (0.25 * distance(wanted)))
    if ours.shape != peer.shape:
        return math.inf
    limit = REAL_LIMITS.get(model.name, PIPER_LIMIT if model.name.startswith("piper") else FLOAT_LIMIT)
    return distance(ours, peer) / (limit * distance(peer) + 1e-6)
