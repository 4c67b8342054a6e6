#pragma once

#include <optional>
#include <span>

#include "formulas/interpreter.h"
#include "formulas/shortcut.h"
#include "inlay/core/operator.h"

namespace inlay::cpu {

/// What is done to float32 sums on their way to the output. Its operands are in the slots that have their
/// numbers among the operator's inputs.
class Epilogue {
 public:
  static constexpr size_t kSumsSlot = 1;
  static constexpr size_t kFirstOperand = 2;

  /// How much of the epilogue a tile kernel does. All routes give the same results.
  struct Route {
    Shortcut shortcut;
    /// Null if the shortcut is all there is, and the kernel can write the output itself.
    const Interpreter* rest;

    /// `spare` has room for the block's sums, and is used if the route is not direct.
    Destination destination(const SlotRect& results, float* spare, ptrdiff_t spare_stride) const {
      Destination found{rest ? spare : reinterpret_cast<float*>(results.origin[0]),
                        rest ? spare_stride : results.rows.step[0] / kFloatBytes};
      shortcut.attach(found, results);
      return found;
    }
    /// Does what the kernel has left, once it has written to `destination`.
    void finish(const SlotRect& results, const Destination& destination) const {
      if (rest) interpret_rest(results, destination);
    }

   private:
    void interpret_rest(SlotRect results, const Destination& sums) const;
  };

  /// Leaves the sums as they are.
  Epilogue() : Epilogue(std::nullopt, false, {}, dtype::Float32()) {}
  /// `operands` are the operator's inputs from `kFirstOperand` on: the bias, if any, then the formula's.
  Epilogue(const std::optional<opr::Formula>& formula, bool has_bias, std::span<const VarType> operands,
           DType result);

  /// The quickest route for results and operands whose columns have these steps.
  Route route(const SlotLoop& columns) const;
  /// The quickest route that is safe for a kernel that may write a result twice.
  Route repeatable_route(const SlotLoop& columns, const Addresses& origin) const;

 private:
  Interpreter whole_;
  /// `whole_` in two parts: what runs in registers, and what is left to interpret.
  Shortcut shortcut_;
  Interpreter rest_;
  bool has_rest_ = false;
};

}  // namespace inlay::cpu
