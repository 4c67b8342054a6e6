#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "inlay/core/events.h"
#include "inlay/exec/plan_source.h"
#include "inlay/exec/session.h"

namespace inlay {
namespace exec {

/// The names that users see, and where each is in the signature.
struct Ports {
  std::vector<Session::Port> inputs;
  /// Absent for an input that no output needs.
  std::vector<std::optional<size_t>> input_places;
  std::vector<Session::Port> outputs;
  /// Several outputs may have one place.
  std::vector<size_t> output_places;
  /// In the order of `Signature::states`.
  std::vector<Session::Port> states;
};

}  // namespace exec

struct SessionAccess {
  /// Plans at once if the inputs' shapes are known.
  static Session make(std::shared_ptr<exec::PlanSource> source, exec::Ports ports, Graph* graph = nullptr);
};

}  // namespace inlay
