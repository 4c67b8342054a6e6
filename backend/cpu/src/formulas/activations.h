#pragma once

#include "inlay/opr/formula.h"

namespace inlay::cpu {

/// Makes one term of each SiLU, GELU and hard swish in float32 that is written out. Their parts stay, perhaps
/// dead.
void recognise_activations(opr::Formula& formula);

}  // namespace inlay::cpu
