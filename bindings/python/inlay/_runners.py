"""Sharing one session among threads."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from . import _core


class Runners:
    """Lends a runner to each call. Calls take turns with the first, or else each gets a fork of it."""

    def __init__(self, first: _core.Runner, take_turns: bool) -> None:
        self.first = first
        self.take_turns = take_turns
        self.lock = threading.RLock()
        # The one that ran last is at the end.
        self.idle = [first]
        _all.add(self)

    def take(self) -> _core.Runner:
        try:
            return self.idle.pop()
        except IndexError:
            return self.first.fork(False)

    @contextmanager
    def lend(self) -> Iterator[_core.Runner]:
        if self.take_turns:
            with self.lock:
                yield self.first
            return
        runner = self.take()
        try:
            yield runner
        finally:
            self.idle.append(runner)


_all: weakref.WeakSet[Runners] = weakref.WeakSet()


def _renew_locks() -> None:
    """A thread that held one does not exist in the child."""
    for runners in _all:
        runners.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
