#pragma once

// Working outside Python's interpreter: without its lock, across its forks, and under its Ctrl-C.

#include <nanobind/nanobind.h>

#include <atomic>
#include <csignal>
#include <exception>

#include "inlay/exec/session.h"

namespace inlay::python {

/// Has `os.fork` wait for the calls of other threads, whose sessions the child would get half changed.
void watch_forks();

/// Counts as such a call while it lasts. It is made and destroyed with the GIL held.
class ForkBarrier {
 public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ~ForkBarrier();
};

// In a daemon thread of an interpreter that has ended, taking the GIL never returns.

PyThreadState* release_gil();
void retake_gil(PyThreadState* state);

/// For a callback from code that runs without the GIL.
class HeldGil {
 public:
  HeldGil();
  HeldGil(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

/// For the interpreter's end: daemon threads must have left the library before its globals are destroyed.
void await_daemon_threads();

template <class Action>
void without_gil(const Action& action) {
  std::exception_ptr error;
  PyThreadState* const state = release_gil();
  try {
    action();
  } catch (...) {
    error = std::current_exception();
  }
  retake_gil(state);
  if (error) std::rethrow_exception(error);
}

/// On the main thread, has Ctrl-C set `stop` and cancel the session, if there is one, before Python's own
/// handler hears of it. That handler only leaves a note for the interpreter.
class InterruptWatch {
 public:
  InterruptWatch(std::atomic<bool>& stop, Session* session);
  InterruptWatch(const InterruptWatch&) = delete;
  ~InterruptWatch();

 private:
  bool is_watching_ = false;
};

/// Runs Python's signal handlers, and throws what they raise.
void check_signals();

}  // namespace inlay::python
