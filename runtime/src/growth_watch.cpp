#include "growth_watch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

namespace inlay {
namespace {

using Extent = GrowthWatch::Extent;
using Plans = std::deque<GrowthWatch::Extents>;

// How many plans in a row must grow. Shapes that vary at random rise five times running now and then, so a
// streak that does not start with the first plan has to be even, or long.
constexpr size_t kFirstStreak = 5;
constexpr size_t kEvenStreak = 6;
constexpr size_t kLongStreak = 12;

enum class Steps { kAny, kEven };

/// The extents that grow over the last `count` plans. None unless one grows at each step and none shrinks.
/// The others may do anything at the first step, as a decoder's sequence does after the prompt.
std::vector<Extent> find_growing(const Plans& plans, size_t count, Steps wanted) {
  if (plans.size() < count) return {};
  std::vector<Extent> growing;
  bool has_streak = false;
  for (const auto& [extent, last] : plans.back()) {
    std::vector<int64_t> steps;
    for (size_t plan = plans.size() - count; plan + 1 < plans.size(); ++plan)
      steps.push_back(plans[plan + 1].at(extent) - plans[plan].at(extent));
    const auto [least, most] = std::ranges::minmax(std::span(steps).subspan(1));
    if (least < 0) return {};
    if (most > 0) growing.push_back(extent);
    has_streak |= steps[0] > 0 && least > 0 && (wanted == Steps::kAny || (least == most && steps[0] == most));
  }
  return has_streak ? growing : std::vector<Extent>();
}

event::GrowingDims describe(const std::vector<Extent>& growing) {
  std::vector<std::string> dims;
  std::vector<std::string> subjects;
  std::string flags;
  bool has_undeclared = false;
  for (const auto& [name, axis] : growing) {
    dims.push_back(axis ? fmt::format("{}[{}]", name, *axis) : name);
    subjects.push_back(axis ? fmt::format("axis {} of input '{}'", *axis, name)
                            : fmt::format("dim '{}'", name));
    if (!axis) flags += fmt::format(" --max {}=N", name);
    has_undeclared |= axis.has_value();
  }
  const bool is_one = growing.size() == 1;
  const std::string remedy =
      has_undeclared
          ? "declare the input's shape with a symbol there (Host2DeviceCopy::make_symbolic or opr::Input), "
            "and give each growing symbol a bound in max_dims"
          : fmt::format("give {} a bound in max_dims, or with{}", is_one ? "it" : "each", flags);
  return {dims, fmt::format("{} keep{} growing, and every new size is planned again; for one plan, {}",
                            fmt::join(subjects, " and "), is_one ? "s" : "", remedy)};
}

}  // namespace

std::optional<event::GrowingDims> GrowthWatch::note_plan(const std::map<std::string, int64_t>& symbols,
                                                         const exec::Signature& signature,
                                                         exec::InputTensors tensors) {
  if (has_warned_) return std::nullopt;
  Extents extents;
  for (const auto& [name, value] : symbols) extents[{name}] = value;
  for (size_t input = 0; input < tensors.size(); ++input) {
    if (signature.inputs[input].declared_shape) continue;
    const TensorShape& shape = tensors[input]->shape();
    for (size_t axis = 0; axis < shape.ndim; ++axis)
      extents[{signature.inputs[input].name, axis}] = shape.extent(axis);
  }
  // An input whose rank changes has other axes.
  const auto key = &Extents::value_type::first;
  if (!plans_.empty() && !std::ranges::equal(extents, plans_.back(), {}, key, key)) plans_.clear();
  if (plans_.size() == kLongStreak) plans_.pop_front();
  plans_.push_back(std::move(extents));

  const size_t streak = ++plan_count_ == kFirstStreak ? kFirstStreak : kLongStreak;
  std::vector<Extent> growing = find_growing(plans_, streak, Steps::kAny);
  if (growing.empty()) growing = find_growing(plans_, kEvenStreak, Steps::kEven);
  if (growing.empty()) return std::nullopt;
  has_warned_ = true;
  plans_.clear();
  return describe(growing);
}

void warn(const EventBus& bus, const event::GrowingDims& warning) {
  bus.signal(warning);
  if (!warning.is_received) std::fprintf(stderr, "inlay: warning: %s\n", warning.message.c_str());
}

}  // namespace inlay
