// Each size of tile, with ragged edges, on shapes that are small enough for a simulator.

#include <cmath>

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "support/opencl.h"

namespace inlay::test {
namespace {

TEST(OpenClTiles, GiveTheProductsOfTheCpu) {
  SKIP_WITHOUT_OPENCL();
  for (const size_t rows : {3, 21, 250}) {
    const auto multiply_on = [&](CompNode comp_node) {
      const auto graph = make_graph();
      graph->options().default_comp_node = comp_node;
      const auto whole_numbers = [&](const TensorShape& shape, uint32_t seed) {
        const Floats values = mapped(*random_tensor(shape, seed), [](float x) { return std::round(9 * x); });
        return tensor_of(shape, values).comp_node({});
      };
      return values_of(compute(opr::matmul(input(*graph, whole_numbers({rows, 19}, 1)),
                                           opr::ImmutableTensor::make(*graph, whole_numbers({19, 190}, 2)))));
    };
    EXPECT_EQ(multiply_on(opencl_node()), multiply_on(CompNode::default_cpu())) << rows << " rows";
  }
}

}  // namespace
}  // namespace inlay::test
