#pragma once

#include <map>
#include <optional>
#include <string>

#include "inlay/exec/plan.h"

namespace inlay::plan {

/// Gives a plan its weights, and the values that hold them packed. Each constant gets one weight for each
/// form in which it is needed.
class WeightTable {
 public:
  explicit WeightTable(exec::Plan& plan) : plan_(plan) {}

  exec::WeightId weight_for(const ConstantPtr& constant, const std::optional<Packing>& packing,
                            const std::string& name);
  /// A value with a chunk of its own, for all readers on `comp_node`.
  ValueId packed_value(const ConstantPtr& constant, const Packing& packing, CompNode comp_node,
                       const std::string& name);

  /// A value for the weight that `value` is in a body, whose own table is `weights` and `sources`.
  ValueId value_like(const exec::Value& value, std::span<const exec::Weight> weights,
                     std::span<const exec::WeightSource> sources);

  /// If the matrix or its transpose has been packed there: the packing, as seen from this constant.
  std::optional<Packing> packing_at_hand(const Constant& matrix, CompNode comp_node) const;
  /// The value for that packing, which shares the bytes.
  ValueId value_at_hand(const Constant& matrix, CompNode comp_node, const std::string& name);

 private:
  struct PackedMatrix {
    ValueId value;
    /// Whether the value is the transpose of the matrix that it is listed under.
    bool is_transposed;
  };

  exec::Plan& plan_;
  std::map<std::pair<uint64_t, std::string>, exec::WeightId> weights_;
  std::map<std::pair<exec::WeightId, CompNode>, ValueId> packed_values_;
  /// By weight and comp node, and by whether the value has bytes and whether it transposes them.
  std::map<std::tuple<exec::WeightId, CompNode, bool, bool>, ValueId> body_values_;
  std::map<std::pair<uint64_t, CompNode>, PackedMatrix> packed_matrices_;
};

}  // namespace inlay::plan
