#pragma once

#include "inlay/opr/formula.h"

namespace inlay::opr {

/// A formula's result on small integer tensors as expressions, so that shape arithmetic needs no kernel.
std::optional<Dims> symbolic_values(const Formula& formula, std::span<const VarType> inputs,
                                    const Dims& shape);

}  // namespace inlay::opr
