"""Element types, and values that are not yet arrays which a kernel can read."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument, Unsupported

Array = NDArray[Any]

_ONNX_NAMES = {"float32": "float", "float64": "double"}
# By the numbers of onnx.TensorProto.
_BY_ONNX_CODE = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        bfloat16: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise Unsupported("NumPy has no bfloat16 for an input or output: pip install ml_dtypes") from None
    return bfloat16


def element_dtype(element_type: Any) -> np.dtype[Any]:
    """From what NumPy takes for a dtype, or from ONNX's number for one."""
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    if element_type not in _BY_ONNX_CODE:
        raise Unsupported(f"inlay has no tensors of ONNX's type {element_type}")
    return numpy_dtype(_BY_ONNX_CODE[element_type])


def onnx_code(dtype_name: str) -> int:
    return {name: code for code, name in _BY_ONNX_CODE.items()}[dtype_name]


def onnx_type(dtype_name: str) -> str:
    return f"tensor({_ONNX_NAMES.get(dtype_name, dtype_name)})"


def conform(value: Any, dtype: np.dtype[Any], name: str) -> Array:
    """A contiguous, aligned array in this machine's byte order. Only untyped numbers change their type."""
    if hasattr(value, "is_tensor") and hasattr(value, "numpy"):
        value = value.numpy()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidArgument(f"input '{name}' is no array: {error}") from None
    if isinstance(value, list | tuple | int | float | np.generic) and array.dtype.kind in "biuf":
        array = _cast_numbers(value, array, dtype, name)
    if array.dtype.newbyteorder("=") != dtype:
        given = type(value).__name__ if array.dtype == object else array.dtype.name
        raise InvalidArgument(f"input '{name}' must be {dtype.name}, not {given}")
    return np.require(array, dtype, ["C", "A"])


def _cast_numbers(value: Any, array: Array, dtype: np.dtype[Any], name: str) -> Array:
    """`array` is what NumPy has made of `value`."""
    if dtype.kind not in "biu":
        return array.astype(dtype, copy=False)
    # A list that mixes large integers with others has been rounded to floats.
    exact = np.asarray(value, object) if array.dtype.kind == "f" else array
    try:
        cast: Array = exact.astype(dtype, copy=False)
    except (OverflowError, ValueError) as error:
        raise InvalidArgument(f"input '{name}' must be {dtype.name}: {error}") from None
    if not np.array_equal(cast, exact):
        raise InvalidArgument(
            f"input '{name}' must be {dtype.name}, which cannot hold {exact[cast != exact][0]}"
        )
    return cast
