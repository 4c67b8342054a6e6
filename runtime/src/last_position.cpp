#include "last_position.h"

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/exec/input_shapes.h"
#include "inlay/opr/io.h"
#include "inlay/opr/views.h"

namespace inlay {
namespace {

/// Without the states, which cannot be meant.
std::string list_outputs(const std::vector<NamedVar>& outputs, const std::set<std::string>& states) {
  constexpr size_t kMost = 6;
  std::set<std::string> names;
  size_t more = 0;
  for (const NamedVar& output : outputs) {
    if (states.contains(output.name)) continue;
    if (names.size() < kMost) {
      names.insert(output.name);
    } else {
      ++more;
    }
  }
  if (names.empty()) return "all outputs are state";
  return "the outputs are " + exec::quoted_list(names) + (more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace

std::vector<NamedVar> take_last_positions(std::vector<NamedVar> outputs, const std::set<std::string>& names,
                                          const std::vector<StateLink>& links) {
  std::set<std::string> states;
  for (const StateLink& link : links) states.insert(outputs[link.output].name);
  for (const std::string& name : names) {
    if (std::ranges::count(outputs, name, &NamedVar::name) == 0)
      fail("last_position names '{}', which is no output; {}", name, list_outputs(outputs, states));
    if (states.contains(name)) fail("last_position names '{}', which is state and so is kept whole", name);
  }
  for (auto& [name, var] : outputs) {
    if (!names.contains(name)) continue;
    if (var.rank() < 2) {
      fail("last_position names '{}', which has the shape {}; it needs at least 2 axes", name,
           to_string(var.type().shape));
    }
    const auto last = opr::AxisIndexer::make_interval(-2, opr::integers(var.graph(), {-1}), {}, {});
    var = opr::Subtensor::make(var, {last}, {name});
  }
  return outputs;
}

}  // namespace inlay
