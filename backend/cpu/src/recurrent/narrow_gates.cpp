#include "recurrent/narrow_gates.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "recurrent/narrow_gates.cpp"
#include <hwy/foreach_target.h>

#include "gathered/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

template <int kGates>
void add_gates(const float* state, const float* matrices, int64_t size, int64_t width, float* const* sums) {
  for (int64_t column = 0; column < size; column += vec::kLanes) {
    vec::Floats totals[kGates];
    vec::for_cells<kGates, 1>([&](int gate, int) HWY_ATTR { totals[gate] = vec::splat(0); });
    for (int64_t k = 0; k < size; ++k) {
      vec::for_cells<kGates, 1>([&](int gate, int) HWY_ATTR {
        const vec::Floats weights = vec::load(matrices + (gate * size + k) * width + column);
        totals[gate] = vec::add_product(totals[gate], vec::splat(state[k]), weights);
      });
    }
    vec::for_cells<kGates, 1>([&](int gate, int) HWY_ATTR {
      vec::store(vec::load(sums[gate] + column) + totals[gate], sums[gate] + column);
    });
  }
}

}  // namespace

void add_narrow_gates_for_target(const float* state, const float* matrices, int64_t size, int64_t width,
                                 std::span<float* const> sums) {
  static constexpr std::array kByCount{add_gates<1>, add_gates<2>, add_gates<3>, add_gates<4>};
  kByCount[sums.size() - 1](state, matrices, size, width, sums.data());
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(add_narrow_gates_for_target);

void add_narrow_gates(const float* state, const float* matrices, int64_t size, int64_t width,
                      std::span<float* const> sums) {
  HWY_DYNAMIC_DISPATCH(add_narrow_gates_for_target)(state, matrices, size, width, sums);
}

}  // namespace inlay::cpu
#endif
