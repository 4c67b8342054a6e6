#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "inlay/exec/input_shapes.h"
#include "inlay/runtime/growing_dims.h"

namespace inlay {

/// Tells a dim that grows from plan to plan, such as a cache's length, from shapes that only vary.
class GrowthWatch {
 public:
  /// A symbol, or an axis of an input without a declared shape.
  struct Extent {
    std::string name;
    std::optional<size_t> axis;

    auto operator<=>(const Extent&) const = default;
  };
  using Extents = std::map<Extent, int64_t>;

  /// Takes each new plan: the symbols that it fixes, and the inputs. Gives a warning at most once.
  std::optional<event::GrowingDims> note_plan(const std::map<std::string, int64_t>& symbols,
                                              const exec::Signature& signature, exec::InputTensors tensors);

 private:
  /// Those of the latest plans, the oldest first.
  std::deque<Extents> plans_;
  size_t plan_count_ = 0;
  bool has_warned_ = false;
};

/// Signals the warning, or writes it to standard error if nobody listens.
void warn(const EventBus& bus, const event::GrowingDims& warning);

}  // namespace inlay
