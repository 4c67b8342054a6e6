#pragma once

#include "inlay/core/abilities.h"

namespace inlay::cpu {

/// A kernel that packs its own constant input, by way of `Kernel::packs` and `prepare`. It serves those who
/// ask for a kernel outside a schedule: users' devices, late steps and constant folding.
std::unique_ptr<Kernel> make_self_packing(const KernelRequest& request, size_t input, const Packing& packing,
                                          const Backend& backend);

}  // namespace inlay::cpu
