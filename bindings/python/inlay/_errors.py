"""The errors of the C++ library, each also the built-in exception that a caller would expect."""


class Error(Exception):
    """Base of every error that inlay raises."""

    __module__ = "inlay"


class InvalidArgument(Error, ValueError):
    """A bad argument, shape, index or file."""

    __module__ = "inlay"


class Unsupported(Error, NotImplementedError):
    """A valid request that needs an operator, type or mode that inlay lacks."""

    __module__ = "inlay"


class NotEnoughMemory(Error, MemoryError):
    """A limit is too small. `needed_bytes` is the least that will do."""

    __module__ = "inlay"

    def __init__(self, message: str, needed_bytes: int) -> None:
        super().__init__(message, needed_bytes)
        self.needed_bytes = needed_bytes

    def __str__(self) -> str:
        return str(self.args[0])


class Cancelled(Error):
    """`RunOptions.terminate` has ended the run."""

    __module__ = "inlay"


class InternalError(Error):
    """A bug in inlay."""

    __module__ = "inlay"


class FallbackWarning(UserWarning):
    """inlay has refused a model, which ONNX Runtime runs in its place."""

    __module__ = "inlay"
