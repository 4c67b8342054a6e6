"""Runs ONNX models in as much memory as you give it, through ONNX Runtime's interface."""

from . import _core
from ._errors import (
    Cancelled,
    Error,
    FallbackWarning,
    InternalError,
    InvalidArgument,
    NotEnoughMemory,
    Unsupported,
)
from ._io_binding import IOBinding, OrtValue
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ._packer import Placement, pack
from ._replace import replace_onnxruntime
from ._reports import Allocation, ModelMetadata, NodeArg, Page
from ._session import InferenceSession

__version__ = _core.version

__all__ = [
    "Allocation",
    "Cancelled",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "FallbackWarning",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "ModelMetadata",
    "NodeArg",
    "NotEnoughMemory",
    "OrtValue",
    "Page",
    "Placement",
    "RunOptions",
    "SessionOptions",
    "Unsupported",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "pack",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
