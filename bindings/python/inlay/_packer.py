"""The buffer packer, on arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import conform
from ._errors import InvalidArgument
from ._loading import Size, parse_size


@dataclass(frozen=True)
class Placement:
    offsets: NDArray[np.int64]
    """One for each buffer. If nothing fits the capacity, these are the lowest that were found."""
    height: int
    lower_bound: int
    status: str
    """One of "optimal", "feasible", "infeasible" and "timeout"."""
    reason: str
    """Why nothing fits, if so."""

    @property
    def fits(self) -> bool:
        return self.status in ("optimal", "feasible")


def pack(
    lower: ArrayLike,
    upper: ArrayLike,
    size: ArrayLike,
    *,
    alignment: ArrayLike = 1,
    capacity: Size | None = None,
    timeout: float | None = None,
    threads: int = 1,
) -> Placement:
    """Gives offsets to buffers of `size` bytes that are alive during the steps [lower, upper).

    With a capacity it stops at the first placement that fits. With a timeout, in seconds, it searches for
    that long; without one it is quick, and gives the same result on any machine.
    """
    given = {"lower": lower, "upper": upper, "size": size, "alignment": alignment}
    columns = [conform(np.asarray(value).tolist(), np.dtype(np.int64), name) for name, value in given.items()]
    shapes = {column.shape for column in columns} - {()}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        listed = ", ".join(f"{name} {column.shape}" for name, column in zip(given, columns, strict=True))
        raise InvalidArgument(f"each array needs one entry for each buffer, but their shapes are {listed}")
    table = np.stack(np.broadcast_arrays(*columns), axis=1)
    return Placement(*_core.pack(table, parse_size("capacity", capacity), timeout, threads))
