"""Inputs and outputs that are bound before a run, as in ONNX Runtime."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array, element_dtype, onnx_code, onnx_type
from ._errors import InvalidArgument, Unsupported


def _check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise Unsupported(f"inputs and outputs must be in the memory of 'cpu', not '{device_type}'")


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    dtype, extents = element_dtype(element_type), [int(extent) for extent in shape]
    if min(extents, default=0) < 0:
        raise InvalidArgument(f"a buffer cannot have the shape {extents}")
    size = math.prod(extents) * dtype.itemsize
    if size == 0:
        return np.empty(extents, dtype)
    if not address:
        raise InvalidArgument(f"a buffer of the shape {extents} needs an address")
    return np.ndarray(extents, dtype, memoryview((ctypes.c_byte * size).from_address(address)))


class OrtValue:
    """An array under the name that ONNX Runtime gives it."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _check_device(device_type)
        return cls(np.require(numpy_obj, requirements="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _check_device(device_type)
        return cls(np.empty(shape, element_dtype(element_type)))

    def numpy(self) -> Array:
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def element_type(self) -> int:
        return onnx_code(self._array.dtype.name)

    def update_inplace(self, np_arr: Array) -> None:
        np.copyto(self._array, np_arr, casting="equiv")

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return onnx_type(self._array.dtype.name)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True


class IOBinding:
    """Memory that is bound by its address must last until the run is over."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Any] = {}
        # None for an output that gets a new array in each run.
        self._outputs: dict[str, OrtValue | None] = {}
        self._results: list[Array] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _check_device(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgument(f"the buffer for output '{name}' needs an element_type and a shape")
        else:
            self._outputs[name] = OrtValue(_array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        if self._results is None:
            raise InvalidArgument("the outputs have no values, as the last run failed or there was none")
        return [OrtValue(array) for array in self._results]

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = None

    def synchronize_inputs(self) -> None:
        """Has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """Has nothing to wait for."""
