#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <deque>
#include <set>
#include <vector>

#include "arrays.h"
#include "inlay/core/fail.h"
#include "interpreter.h"

namespace inlay::python {

class Runner;

/// What `RunOptions.terminate` sets. The GIL guards it.
struct Termination {
  /// Makes a runner one that is stopped, for as long as it lasts. The termination may be null.
  struct Member {
    Member(Termination* of, Runner* who) : termination(of), runner(who) {
      if (termination) termination->runners.insert(runner);
    }
    Member(const Member&) = delete;
    ~Member() {
      if (termination) termination->runners.erase(runner);
    }

    Termination* termination;
    Runner* runner;
  };

  /// The one that every run is a member of.
  static Termination& of_process();

  void set(bool value);

  bool is_set = false;
  std::set<Runner*> runners;
};

/// A session that takes and gives arrays. It serves one call at a time, and refuses a second.
class Runner {
 public:
  /// By input, the shapes of the last run that succeeded. The GIL guards them.
  using Shapes = std::vector<TensorShape>;

  explicit Runner(Session session, std::shared_ptr<Shapes> last_shapes = std::make_shared<Shapes>());
  Runner(const Runner&) = delete;

  /// `names` is None or empty for all outputs. `buffers` is None, or has arrays for some of them by name.
  nanobind::list run(nanobind::handle names, nanobind::handle feed, Termination* termination,
                     nanobind::handle buffers);
  /// Any thread may call it.
  void stop();
  /// With `is_own`, the fork is another session to its user, and otherwise serves this one's threads.
  std::unique_ptr<Runner> fork(bool is_own) const;

  /// While it lasts, the runners on this bus refuse the calling thread. A receiver would only call itself
  /// again.
  class Refusal {
   public:
    explicit Refusal(const EventBus& bus);
    Refusal(const Refusal&) = delete;
    ~Refusal();

   private:
    const EventBus* outer_;
  };

  nanobind::object state(const std::string& name);
  void set_state(const std::string& name, nanobind::handle value);

  /// Gives `action(session)`, which runs without the GIL and sees the last shapes.
  template <class Action>
  auto use(const Action& action) {
    const Call call(*this);
    bind_last_shapes();
    if constexpr (std::is_void_v<decltype(action(session_))>) {
      without_gil([&] { action(session_); });
    } else {
      std::optional<decltype(action(session_))> result;
      without_gil([&] { result.emplace(action(session_)); });
      return std::move(result).value();
    }
  }

  /// For what a run leaves alone: ports, dims and events.
  Session& session() { return session_; }

 private:
  struct Port {
    explicit Port(const Session::Port& port);

    const std::string& name;
    nanobind::str key;
    ArrayType type;
    ArrayView view;
    /// These four are for an output, during a run.
    bool is_wanted = false;
    bool is_written_in_place = false;
    nanobind::object array;
    HostTensorND result;
  };

  /// Marks the runner as busy, and in the end lets go of the caller's arrays.
  class Call {
   public:
    explicit Call(Runner& runner);
    Call(const Call&) = delete;
    ~Call();

   private:
    ForkBarrier barrier_;
    Runner& runner_;
  };

  void bind_last_shapes();
  void bind_inputs(nanobind::handle feed);
  [[noreturn]] void reject_feed(nanobind::handle feed) const;
  Port& output_named(nanobind::handle name);
  void bind_outputs(nanobind::handle buffers);
  static void check_buffer(const Port& output, const TensorShape& shape);
  void run_until_done(const Termination* termination);
  nanobind::object take_result(Port& output);

  Session session_;
  std::shared_ptr<Shapes> last_shapes_;
  std::deque<Port> inputs_;
  std::deque<Port> outputs_;
  nanobind::dict output_numbers_;
  std::vector<Port*> wanted_;
  std::vector<std::optional<TensorShape>> shapes_;
  bool is_busy_ = false;
  std::atomic<bool> is_stopped_ = false;
  EventBus::Subscription on_start_;
};

}  // namespace inlay::python
