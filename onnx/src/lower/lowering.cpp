#include "lower/lowering.h"

#include <map>

namespace inlay::onnx {
namespace {

const std::map<std::string_view, const Lowering*>& lowerings_by_name() {
  static const auto kTable = [] {
    std::map<std::string_view, const Lowering*> table;
    for (const std::span<const Lowering> family :
         {constant_lowerings(), contraction_lowerings(), elementwise_lowerings(), indexing_lowerings(),
          normalization_lowerings(), reduction_lowerings(), resize_lowerings(), shape_lowerings(),
          window_lowerings()}) {
      for (const Lowering& lowering : family) table.emplace(lowering.name, &lowering);
    }
    return table;
  }();
  return kTable;
}

}  // namespace

const Lowering* find_lowering(const OperatorId& id) {
  const auto entry = lowerings_by_name().find(id.type);
  return !id.domain.empty() || entry == lowerings_by_name().end() ? nullptr : entry->second;
}

std::vector<SupportedOperator> supported_operators() {
  std::vector<SupportedOperator> operators;
  for (const auto& [name, lowering] : lowerings_by_name()) {
    operators.push_back({std::string(name), lowering->first_opset, lowering->last_opset});
  }
  return operators;
}

}  // namespace inlay::onnx
