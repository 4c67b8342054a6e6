"""InferenceSession."""

import json
import operator
import os
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._arrays import Array
from ._errors import InvalidArgument
from ._io_binding import IOBinding, OrtValue
from ._loading import Model, Settings, open_model
from ._options import PROVIDER, RunOptions, SessionOptions
from ._reports import Allocation, ModelMetadata, NodeArg, Page, describe_ports
from ._runners import Runners

if TYPE_CHECKING:
    from typing_extensions import Unpack

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions = Sequence[Mapping[str, Any]]
Receiver = Callable[[Allocation], object]

# ONNX Runtime's keywords that mean nothing here.
IGNORED_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")


class _Receivers:
    """A session and its forks own these. The C++ side must not, as no collector would see a cycle there."""

    def __init__(self, runner: _core.Runner) -> None:
        self.functions: list[Receiver] = []
        own = weakref.ref(self)

        def announce(
            arenas: dict[str, int], process: int | None, resident: int, streamed: int, device: int | None
        ) -> None:
            receivers = own()
            for function in list(receivers.functions if receivers else ()):
                function(Allocation(arenas, process, resident, streamed, device))

        runner.listen(announce)


def _termination(run_options: RunOptions) -> _core.Termination:
    if isinstance(run_options, RunOptions):
        return run_options._termination
    if not hasattr(run_options, "terminate"):
        raise TypeError(f"run_options must be RunOptions, not {run_options!r}")
    # ONNX Runtime's own options tell of no later change.
    termination = _core.Termination()
    termination.is_set = run_options.terminate
    return termination


class InferenceSession:
    """A model that is ready to run: an ONNX file or a saved plan, by its path or as bytes.

    The first four arguments are ONNX Runtime's. `memory="64MiB"` limits all that the session adds to the
    process, and `max_dims={"batch": 8}` gives one plan for every size. Any thread may call any method.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **settings: "Unpack[Settings]",
    ) -> None:
        for keyword in IGNORED_KEYWORDS:
            settings.pop(keyword, None)  # type: ignore[misc]
        self._sess_options = sess_options or SessionOptions()
        if not hasattr(self._sess_options, "intra_op_num_threads"):
            raise TypeError(f"sess_options must be SessionOptions, not {sess_options!r}")
        if settings.get("threads") is None:
            settings["threads"] = self._sess_options.intra_op_num_threads
        runner, metadata, shapes = open_model(path_or_bytes, settings, getattr(sess_options, "_dims", {}))
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fsdecode(path_or_bytes) if is_path else None  # type: ignore[arg-type]
        self._metadata = ModelMetadata(**metadata)
        self._inputs = describe_ports(runner.inputs(), shapes)
        self._outputs = describe_ports(runner.outputs(), shapes)
        self._states = describe_ports(runner.states(), shapes)
        # A fork has an arena and a state of its own.
        is_limited = runner.has_memory_limit() or settings.get("device_memory") is not None
        self._runners = Runners(runner, take_turns=is_limited or bool(self._states))
        self._receivers = _Receivers(runner)
        self._providers, self._provider_options = self.get_providers(), self.get_provider_options()
        self.set_providers(providers, provider_options)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The named outputs, or all of them, as new arrays."""
        termination = None if run_options is None else _termination(run_options)
        # `lend` would take longer than a tiny model does.
        runners = self._runners
        if runners.take_turns:
            with runners.lock:
                return runners.first.run(output_names, input_feed, termination, None)
        runner = runners.take()
        try:
            return runner.run(output_names, input_feed, termination, None)
        finally:
            runners.idle.append(runner)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(array) for array in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._outputs:
            raise InvalidArgument("no output is bound; call bind_output")
        buffers = {name: value.numpy() for name, value in iobinding._outputs.items() if value is not None}
        termination = None if run_options is None else _termination(run_options)
        iobinding._results = None
        with self._runners.lend() as runner:
            iobinding._results = runner.run(list(iobinding._outputs), iobinding._inputs, termination, buffers)

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: every initializer is a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """Of a saved plan, all of it is empty."""
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Changes nothing, and warns if the CPU's provider is not among them."""
        listed = [providers] if isinstance(providers, str) else providers or ()
        names = [provider if isinstance(provider, str) else provider[0] for provider in listed]
        if names and PROVIDER not in names:
            warnings.warn(f"inlay has no {' or '.join(names)}, and uses {PROVIDER}", stacklevel=2)

    def end_profiling(self) -> str:
        """Gives no file's name: `inlay run --profile` makes profiles."""
        return ""

    def disable_fallback(self) -> None:
        """Has no effect: there is one provider."""

    enable_fallback = disable_fallback

    @property
    def summary(self) -> dict[str, Any]:
        """What `inlay plan --json` prints. With free dims, it is the plan of the last run."""
        with self._runners.lend() as runner:
            summary: dict[str, Any] = json.loads(runner.summary())
        return summary

    @property
    def plan_count(self) -> int:
        """How many plans have been made so far."""
        return self._runners.first.plan_count()

    def page(self) -> Page:
        """That plan as a map of time against offset."""
        title = os.path.basename(self._model_path or "")
        with self._runners.lend() as runner:
            return Page(runner.page(title.encode(errors="replace").decode()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the plan with its weights. A free dim is fixed at its value in the last run."""
        with self._runners.lend() as runner:
            runner.save(path)

    def on_allocation(self, receiver: Receiver) -> Callable[[], None]:
        """Calls `receiver` before a plan takes its memory, and gives a function that ends those calls."""
        if not callable(receiver):
            raise TypeError(f"a receiver is a function, not {receiver!r}")
        functions = self._receivers.functions
        functions.append(receiver)
        return lambda: functions.remove(receiver) if receiver in functions else None

    def fork(self) -> "InferenceSession":
        """Another session with the same plans and weights, and with an arena and a copy of the state."""
        sibling = object.__new__(type(self))
        vars(sibling).update(vars(self))
        with self._runners.lend() as runner:
            sibling._runners = Runners(runner.fork(True), self._runners.take_turns)
        return sibling

    def get_states(self) -> list[NodeArg]:
        return list(self._states)

    def get_state(self, name: str) -> Array:
        with self._runners.lend() as runner:
            return runner.state(name)

    def set_state(self, name: str, value: Any) -> None:
        with self._runners.lend() as runner:
            runner.set_state(name, value)

    def reset_state(self) -> None:
        """The next run starts from nothing: a state that grows is empty, and any other is zeros."""
        with self._runners.lend() as runner:
            runner.reset_state()

    @property
    def state_length(self) -> int:
        """The positions that the longest growing state holds."""
        with self._runners.lend() as runner:
            return runner.state_length()

    def truncate_state(self, length: int) -> None:
        """Cuts each state that grows back to its first `length` positions."""
        if operator.index(length) < 0:
            raise InvalidArgument(f"a state cannot have the length {length}")
        with self._runners.lend() as runner:
            runner.truncate_state(length)
