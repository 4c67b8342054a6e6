#include "interpreter.h"

#include <unistd.h>

#include <chrono>
#include <thread>

namespace inlay::python {
namespace {

namespace nb = nanobind;

// The GIL guards these four.
unsigned long main_thread = 0;
int calls = 0;
thread_local int own_calls = 0;
int waiting_forks = 0;

// What the signal handler works on.
std::atomic<std::atomic<bool>*> watched_stop = nullptr;
std::atomic<Session*> watched_session = nullptr;
struct sigaction pythons_action;

std::atomic<int> threads_without_gil = 0;
constexpr std::chrono::microseconds kPause(200);

/// Python ends a daemon thread that asks for the GIL by unwinding its stack, which would release objects.
template <class Action>
void halt_if_ended(const Action& take_gil) {
  struct Halt {
    bool is_armed = true;
    ~Halt() {
      if (!is_armed) return;
      while (true) pause();
    }
  } halt;
  take_gil();
  halt.is_armed = false;
}

void let_others_run() {
  without_gil([] { std::this_thread::sleep_for(kPause); });
}

bool has_plain_handler(const struct sigaction& action) {
  return (action.sa_flags & SA_SIGINFO) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void on_interrupt(int signal) {
  if (has_plain_handler(pythons_action)) pythons_action.sa_handler(signal);
  if (std::atomic<bool>* const stop = watched_stop) *stop = true;
  if (Session* const session = watched_session) session->cancel();
}

}  // namespace

void watch_forks() {
  main_thread =
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  // Hooks run in the reverse order of their registration, and that of logging takes a lock which a run may
  // need.
  nb::module_::import_("logging");
  const auto before = [] {
    ++waiting_forks;
    while (calls > own_calls) let_others_run();
  };
  const auto in_child = [] {
    waiting_forks = 0;
    threads_without_gil = own_calls;
    main_thread = PyThread_get_thread_ident();
  };
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(before), nb::arg("after_in_child") = nb::cpp_function(in_child),
      nb::arg("after_in_parent") = nb::cpp_function([] { --waiting_forks; }));
}

ForkBarrier::ForkBarrier() {
  while (waiting_forks > 0 && own_calls == 0) let_others_run();
  ++calls;
  ++own_calls;
}

ForkBarrier::~ForkBarrier() {
  --calls;
  --own_calls;
}

PyThreadState* release_gil() {
  ++threads_without_gil;
  return PyEval_SaveThread();
}

void retake_gil(PyThreadState* state) {
  --threads_without_gil;
  halt_if_ended([&] { PyEval_RestoreThread(state); });
}

HeldGil::HeldGil() {
  halt_if_ended([&] { state_ = PyGILState_Ensure(); });
}

void await_daemon_threads() {
  // One that has halted in a callback never leaves.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (threads_without_gil > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(kPause);
}

InterruptWatch::InterruptWatch(std::atomic<bool>& stop, Session* session) {
  if (PyThread_get_thread_ident() != main_thread || watched_stop) return;
  watched_stop = &stop;
  watched_session = session;
  is_watching_ = true;
  struct sigaction own{};
  own.sa_handler = on_interrupt;
  own.sa_flags = SA_ONSTACK | SA_RESTART;
  sigaction(SIGINT, &own, &pythons_action);
  if (!has_plain_handler(pythons_action)) sigaction(SIGINT, &pythons_action, nullptr);
}

InterruptWatch::~InterruptWatch() {
  if (!is_watching_) return;
  sigaction(SIGINT, &pythons_action, nullptr);
  watched_stop = nullptr;
  watched_session = nullptr;
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace inlay::python
