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

/// Lowers the nodes of a body, each time that it is called.
class BodyLowerer {
 public:
  virtual Operands lower_body(const FlatBody& body, std::span<const Operand> inputs) = 0;

 protected:
  ~BodyLowerer() = default;
};

}  // namespace inlay::onnx
