#include "weight_table.h"

#include "inlay/core/dim_analysis.h"

namespace inlay::plan {

exec::WeightId WeightTable::weight_for(const ConstantPtr& constant, const std::optional<Packing>& packing,
                                       const std::string& name) {
  std::vector<exec::Weight>& weights = plan_.schedule.weights;
  const auto [entry, is_new] =
      weights_.try_emplace({constant->id(), packing ? packing->to_string() : ""}, weights.size());
  if (is_new) {
    weights.push_back({name, constant->layout().dtype, constant->layout(), packing});
    plan_.sources.push_back({constant});
  }
  return entry->second;
}

ValueId WeightTable::packed_value(const ConstantPtr& constant, const Packing& packing, CompNode comp_node,
                                  const std::string& name) {
  exec::Schedule& schedule = plan_.schedule;
  const exec::WeightId weight = weight_for(constant, packing, name);
  const auto [entry, is_new] = packed_values_.try_emplace({weight, comp_node}, schedule.values.size());
  const ValueId id = entry->second;
  if (!is_new) return id;
  const TensorLayout& layout = constant->layout();
  schedule.values.push_back({.name = name,
                             .type = {layout.dtype, to_dims(layout)},
                             .comp_node = comp_node,
                             .weight = weight,
                             .sharing = Sharing::kOwn,
                             .chunk = schedule.chunks.size()});
  schedule.chunks.push_back({.storage = StorageClass::kPersistent,
                             .comp_node = comp_node,
                             .value = id,
                             .size = schedule.weights[weight].held_layout().span().dist_byte()});
  if (layout.ndim != 2) return id;
  packed_matrices_.try_emplace({constant->id(), comp_node}, PackedMatrix{id, false});
  const PieceRecipe* const recipe = PieceRecipe::of(*constant);
  if (const ConstantPtr source = recipe ? recipe->transposed_matrix() : nullptr)
    packed_matrices_.try_emplace({source->id(), comp_node}, PackedMatrix{id, true});
  return id;
}

ValueId WeightTable::value_like(const exec::Value& value, std::span<const exec::Weight> weights,
                                std::span<const exec::WeightSource> sources) {
  exec::Schedule& schedule = plan_.schedule;
  const exec::Weight& inner = weights[value.weight.value()];
  const ConstantPtr& constant = sources[*value.weight].elements;
  std::optional<ValueId> packed;
  if (inner.packing) packed = packed_value(constant, *inner.packing, value.comp_node, inner.name);
  if (packed && !value.transposes_weight) return *packed;
  const exec::WeightId weight = weight_for(constant, inner.packing, inner.name);
  const bool has_bytes = value.sharing != Sharing::kNone;
  const auto [entry, is_new] = body_values_.try_emplace(
      {weight, value.comp_node, has_bytes, value.transposes_weight}, schedule.values.size());
  if (!is_new) return entry->second;
  exec::Value& own = schedule.values.emplace_back(value);
  own.weight = weight;
  own.chunk = packed ? schedule.values[*packed].chunk : has_bytes ? schedule.chunks.size() : 0;
  if (has_bytes && !packed) {
    schedule.chunks.push_back({.storage = StorageClass::kPersistent,
                               .comp_node = value.comp_node,
                               .value = entry->second,
                               .size = inner.bytes()});
  }
  return entry->second;
}

std::optional<Packing> WeightTable::packing_at_hand(const Constant& matrix, CompNode comp_node) const {
  const auto found = packed_matrices_.find({matrix.id(), comp_node});
  if (found == packed_matrices_.end()) return std::nullopt;
  Packing packing = plan_.schedule.packing_of(found->second.value).value();
  packing.columns_first = packing.columns_first != found->second.is_transposed;
  return packing;
}

ValueId WeightTable::value_at_hand(const Constant& matrix, CompNode comp_node, const std::string& name) {
  PackedMatrix& packed = packed_matrices_.at({matrix.id(), comp_node});
  if (!packed.is_transposed) return packed.value;
  exec::Value transposed = plan_.schedule.values[packed.value];
  transposed.name = name;
  transposed.type.shape = to_dims(matrix.layout());
  transposed.transposes_weight = true;
  packed = {plan_.schedule.values.size(), false};
  plan_.schedule.values.push_back(std::move(transposed));
  return packed.value;
}

}  // namespace inlay::plan
