#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flat_graph.h"
#include "inlay/opr/symbol_var.h"
#include "lower/operand.h"

namespace inlay::onnx {

using Integers = std::vector<int64_t>;

/// A node as its lowering sees it. It notes what is asked for, so that an input or attribute that means
/// nothing to the operator is an error rather than ignored.
class NodeView {
 public:
  /// Only a node with bodies needs `bodies`.
  NodeView(Graph& graph, const FlatNode& node, Operands inputs, BodyLowerer* bodies = nullptr);

  Graph& graph() const { return graph_; }
  int64_t opset() const { return node_.source->opset; }
  OperatorNodeConfig config() const { return node_.name; }

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index].exists(); }
  SymbolVar input(size_t index);
  /// An empty handle if it is left out.
  SymbolVar optional_input(size_t index);
  /// One at least.
  SymbolVarArray all_inputs();
  /// Integers of less than 8 bits are an error in each input for which the lowering does not call this.
  ElementType input_type(size_t index);
  /// Throws unless the inputs with these indices that are given have one dtype.
  void expect_same_dtype(std::initializer_list<size_t> indices) const;

  const Sequence& sequence(size_t index);
  /// An input of any kind and type.
  const Operand& operand(size_t index);

  const FlatBody& body(std::string_view attribute);
  BodyLowerer& lowerer() const { return *bodies_; }

  size_t output_count() const { return node_.outputs.size(); }
  bool wants_output(size_t index) const { return index < output_count() && node_.outputs[index] != kNoValue; }

  /// `T` is one of `Attribute::Value`'s alternatives; or `int`, `bool`, `std::vector<int>`, `DType` or
  /// `ElementType`, which are integers in the file.
  template <class T>
  std::optional<T> find(std::string_view attribute);
  template <class T>
  T get(std::string_view attribute, const T& otherwise) {
    return find<T>(attribute).value_or(otherwise);
  }
  template <class T>
  T require(std::string_view attribute) {
    if (std::optional<T> value = find<T>(attribute)) return *value;
    reject(attribute, "is missing");
  }
  /// What a string attribute stands for. The first choice is the default.
  template <class T>
  T choose(std::string_view attribute, std::initializer_list<std::pair<std::string_view, T>> choices) {
    std::vector<std::string_view> names;
    for (const auto& choice : choices) names.push_back(choice.first);
    return choices.begin()[chosen_index(attribute, names)].second;
  }
  /// For an attribute that cannot change our result.
  void ignore(std::string_view attribute) { take(attribute); }

  /// Integers that are an attribute before `first_input_opset`, and an input from then on. An empty handle
  /// if they are left out.
  SymbolVar attribute_or_input(std::string_view attribute, int64_t first_input_opset, size_t index);
  SymbolVar vector_of(const Integers& values) const;

  void expect_all_used() const;
  [[noreturn]] static void reject(std::string_view attribute, std::string_view reason);

 private:
  /// Throws for a sequence.
  SymbolVar tensor(size_t index) const;
  const Attribute::Value* take(std::string_view attribute);
  size_t chosen_index(std::string_view attribute, const std::vector<std::string_view>& names);

  Graph& graph_;
  const FlatNode& node_;
  Operands inputs_;
  BodyLowerer* bodies_;
  std::vector<bool> used_inputs_;
  std::vector<bool> used_types_;
  std::vector<bool> used_attributes_;
};

}  // namespace inlay::onnx
