#pragma once

#include <memory>
#include <span>
#include <vector>

#include "flat_graph.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::onnx {

class Sequence;

/// What an ONNX value has become: a tensor, a sequence, or neither if it is left out or could not be made.
struct Operand {
  SymbolVar tensor;
  /// `ElementType::sub_byte`. One var may stand for values of two types: a cast from int4 to int8 changes
  /// nothing.
  CodeType sub_byte = CodeType::kNone;
  std::shared_ptr<const Sequence> sequence;

  bool exists() const { return tensor.node() || sequence; }
};

using Operands = std::vector<Operand>;

/// The importer, as the lowerings of nodes with bodies see it. Each call builds its operators anew.
class BodyLowerer {
 public:
  virtual Operands lower_body(const FlatBody& body, std::span<const Operand> inputs) = 0;
  /// Defines the node's outputs. They do not exist if it needs something that inlay lacks.
  virtual void lower_node(const FlatNode& node) = 0;
  /// Whether an If may throw `BranchRanksDiffer`.
  virtual bool may_copy_readers() const = 0;

 protected:
  ~BodyLowerer() = default;
};

}  // namespace inlay::onnx
