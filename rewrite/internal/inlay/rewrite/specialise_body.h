#pragma once

// Folding a body for the types that its operator's inputs have.

#include <functional>

#include "inlay/opr/control_op.h"
#include "inlay/rewrite/infer_and_fold.h"

namespace inlay::rewrite {

/// What is known of an input of the operator. An extent that is unknown becomes a symbol of the body.
struct Argument {
  /// With a value only if the body is to take that as known.
  VarType type;
  /// As in `Value`.
  Dims most_shape;
  /// If given, its only element becomes a symbol with this bound.
  std::optional<int64_t> most_value;
};

using FoldBody = std::function<Program(Program, const ShapeChoice&)>;

struct SpecialisedBody {
  BodyCall call;
  Program program;
  /// With the body's own symbols.
  ShapeChoice shapes;

  /// A result as it is seen from outside, where the body's symbols mean nothing.
  Value result(ValueId id) const;
};

/// `symbol_count` is that of the program around it.
SpecialisedBody specialise_body(const opr::Body& body, std::span<const Argument> arguments,
                                const ShapeChoice& outer, size_t& symbol_count, const FoldBody& fold);

}  // namespace inlay::rewrite
