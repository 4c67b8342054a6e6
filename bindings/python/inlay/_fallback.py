"""Handing a model that inlay refuses to ONNX Runtime."""

import functools
import importlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._arrays import Array
from ._errors import Error, FallbackWarning, InvalidArgument, Unsupported
from ._loading import Model, Settings, graph_options
from ._options import RunOptions, SessionOptions
from ._session import InferenceSession

_REFUSALS = (Unsupported, InvalidArgument)


def _report(refusal: Error, stacklevel: int) -> None:
    message = f"ONNX Runtime runs a model that inlay refuses, with no memory limit: {refusal}"
    warnings.warn(message, FallbackWarning, stacklevel=stacklevel + 1)


def _their_options(options: Any) -> Any:
    if not isinstance(options, SessionOptions):
        return options
    theirs = importlib.import_module("onnxruntime").SessionOptions()
    theirs.intra_op_num_threads = options.intra_op_num_threads
    for name, value in options._dims.items():
        theirs.add_free_dimension_override_by_name(name, value)
    return theirs


class ForgivingSession(InferenceSession):
    """Has ONNX Runtime try the runs that inlay refuses, which only some shapes may be."""

    _open_theirs: Callable[[], Any]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        try:
            return super().run(output_names, input_feed, run_options)
        except _REFUSALS as refusal:
            try:
                options = None if isinstance(run_options, RunOptions) else run_options
                results: list[Array] = self._open_theirs().run(output_names, input_feed, options)
            except Exception:
                raise refusal from None
            _report(refusal, stacklevel=2)
            return results


def open_with_fallback(
    their_class: Any,
    defaults: Settings,
    path_or_bytes: Model,
    sess_options: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Takes the arguments of `InferenceSession`."""
    own: Any = {name: kwargs.pop(name) for name in list(kwargs) if name in Settings.__annotations__}
    # A mistake in these is no refusal of the model.
    graph_options(own)
    open_theirs = functools.cache(
        lambda: their_class(path_or_bytes, _their_options(sess_options), *args, **kwargs)
    )
    try:
        session = ForgivingSession(path_or_bytes, sess_options, *args, **{**defaults, **own, **kwargs})
    except _REFUSALS as refusal:
        theirs = open_theirs()
        _report(refusal, stacklevel=3)
        return theirs
    session._open_theirs = open_theirs
    return session
