#include "inlay/inlay.h"
#include "inlay/opr/sampling_ops.h"
#include "inlay/opr/window_functions.h"
#include "support/graphs.h"
#include "tiling/every_budget.h"

namespace inlay::test {
namespace {

class TiledSampling : public testing::Test {
 protected:
  SymbolVar input(const Dims& shape) {
    return subject_.inputs.emplace_back(opr::Input::make(*graph_, dtype::Float32(), shape));
  }
  SymbolVar weights(const TensorShape& shape) {
    return opr::ImmutableTensor::make(*graph_, *random_tensor(shape, 1));
  }

  void expect_loops_to_agree(SymbolVar output) {
    subject_.outputs = {output};
    EXPECT_GT(check_every_budget(*graph_, subject_).with_loops, 0U);
  }

  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  Subject subject_{.sizes = {{}}};
};

TEST_F(TiledSampling, DeformedWindowsKeepTheirPlace) {
  const SymbolVar x = input({1, 8, 40, 24});
  const SymbolVar offsets = input({1, 18, 20, 24});
  const opr::Window window{.strides = {2, 1}, .pads_begin = {1, 1}, .pads_end = {1, 1}};
  expect_loops_to_agree(
      opr::deform_conv(x, weights({4, 8, 3, 3}), offsets * 3, {}, input({1, 9, 20, 24}), {.conv = {window}}));
}

TEST_F(TiledSampling, AGridIsCutAndItsImageIsNot) {
  const SymbolVar x = input({1, 16, 9, 9});
  const SymbolVar samples = opr::grid_sample(opr::relu(x), opr::tanh(input({1, 40, 30, 2})), {});
  expect_loops_to_agree(opr::conv(samples, weights({2, 16, 3, 3})));
}

TEST_F(TiledSampling, RegionsArePooledSomeAtATime) {
  const SymbolVar x = input({2, 16, 9, 9});
  Dims images;
  for (int i = 0; i < 60; ++i) images.emplace_back(i / 7 % 2);
  const SymbolVar bins =
      opr::roi_pool(x, input({60, 4}) * 8, opr::integers(*graph_, images), {.height = 5, .width = 5});
  expect_loops_to_agree(opr::conv(bins, weights({2, 16, 5, 5})));
}

TEST_F(TiledSampling, ColumnsAreAddedSomeChannelsAtATime) {
  const SymbolVar columns = opr::tanh(input({1, 16 * 6, 19 * 19}));
  const SymbolVar image =
      opr::col2im(columns, opr::integers(*graph_, {21, 20}), opr::integers(*graph_, {3, 2}), {});
  expect_loops_to_agree(image);
}

}  // namespace
}  // namespace inlay::test
