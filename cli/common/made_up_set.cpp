#include "common/made_up_set.h"

#include <algorithm>
#include <set>

#include "common/dim_names.h"
#include "common/made_up_tensor.h"
#include "common/step_states.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/exec/dim_rule.h"

namespace inlay::cli {
namespace {

/// The dim of a mask's last axis, if no other input or state has that dim.
std::optional<std::string> own_length_of_mask(const Session::Port& input, const Session& session) {
  if (input.name.find("mask") == std::string::npos || input.shape.empty()) return std::nullopt;
  const std::string name = input.shape.back().to_string();
  const auto has_dim = [&](const Session::Port& port) {
    return std::ranges::count(dim_names({&port, 1}), name) > 0;
  };
  const bool is_own = has_dim(input) && std::ranges::count_if(session.inputs(), has_dim) == 1 &&
                      std::ranges::none_of(session.states(), has_dim);
  return is_own ? std::optional(name) : std::nullopt;
}

/// Decoders declare a mask as (batch, total) beside tokens of (batch, seq), and leave unsaid that total is
/// past + seq.
void size_masks(const Session& session, const DimSettings& chosen, const Dim& past, DimValues& values) {
  for (const Session::Port& mask : session.inputs()) {
    const std::optional<std::string> total = own_length_of_mask(mask, session);
    if (!total || chosen.contains(*total)) continue;
    const auto tokens = std::ranges::find_if(session.inputs(), [&](const Session::Port& input) {
      return &input != &mask && input.shape.size() >= 2;
    });
    if (tokens != session.inputs().end()) values.set(*total, (past + tokens->shape[1]).evaluate(values));
  }
}

DimValues choose_dims(const Session& session, const DimSettings& sizes, const GrowingStates& growing) {
  DimSettings chosen = session.fixed_dims();
  chosen.insert(sizes.begin(), sizes.end());
  std::set<std::string> length_dims;
  for (const auto& [state, length] : growing) collect_symbols(length, length_dims);
  DimValues values;
  for (const auto& [name, most] : session.max_dims()) {
    const exec::DimRule rule(name, session);
    values.set(name, length_dims.contains(name) ? rule.lowest() : rule.highest().value_or(most));
  }
  for (const auto& [name, value] : chosen) values.set(name, value);
  if (!growing.empty()) size_masks(session, chosen, growing.begin()->second, values);
  return values;
}

RunData make_up(const Session& session, const DimValues& dims, const GrowingStates& growing) {
  std::mt19937 random;
  RunData set;
  for (const Session::Port& input : session.inputs())
    set.inputs.push_back(made_up_tensor(evaluate_shape(input.shape, dims), input.dtype, random));
  for (const Session::Port& state : session.states()) {
    set.states[state.name] =
        std::bind_front(growing.contains(state.name) ? repeated_made_up_row : repeated_zero,
                        evaluate_shape(state.shape, dims), state.dtype);
  }
  return set;
}

}  // namespace

InputSet made_up_set(Session& session, const DimSettings& sizes) {
  const GrowingStates growing = growing_states(session);
  const DimValues dims = choose_dims(session, sizes, growing);
  return {"made-up inputs", [&session, dims, growing] { return make_up(session, dims, growing); }};
}

}  // namespace inlay::cli
