#include "lower/lowering.h"

#include <map>

namespace inlay::onnx {
namespace {

/// By domain and name.
using Table = std::map<std::pair<std::string_view, std::string_view>, const Lowering*>;

const Table& lowerings_by_name() {
  static const auto kTable = [] {
    Table table;
    for (const std::span<const Lowering> family :
         {block_quantized_lowerings(), composed_window_lowerings(), constant_lowerings(),
          contraction_lowerings(),     control_lowerings(),         detection_lowerings(),
          elementwise_lowerings(),     fused_layer_lowerings(),     fused_norm_lowerings(),
          group_query_lowerings(),     indexing_lowerings(),        integer_product_lowerings(),
          multi_head_lowerings(),      normalization_lowerings(),   optional_lowerings(),
          qlinear_lowerings(),         quantize_lowerings(),        random_lowerings(),
          recurrent_lowerings(),       reduction_lowerings(),       resize_lowerings(),
          sequence_lowerings(),        shape_lowerings(),           signal_lowerings(),
          statistics_lowerings(),      window_lowerings()}) {
      for (const Lowering& lowering : family)
        table.emplace(std::pair(lowering.domain, lowering.name), &lowering);
    }
    return table;
  }();
  return kTable;
}

}  // namespace

const Lowering* find_lowering(const OperatorId& id) {
  const auto entry = lowerings_by_name().find({id.domain, id.type});
  return entry == lowerings_by_name().end() ? nullptr : entry->second;
}

std::vector<SupportedOperator> supported_operators() {
  std::vector<SupportedOperator> operators;
  for (const auto& [key, lowering] : lowerings_by_name()) {
    const OperatorId id{std::string(lowering->domain), std::string(lowering->name)};
    operators.push_back({id.to_string(), lowering->first_opset, lowering->last_opset});
  }
  return operators;
}

}  // namespace inlay::onnx
