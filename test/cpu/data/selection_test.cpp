// The kernels that order or eliminate in their scratch.

#include <algorithm>
#include <cmath>

#include "cpu/data/any_layout.h"
#include "inlay/opr/determinant_op.h"
#include "inlay/opr/suppression_op.h"
#include "inlay/opr/unique_op.h"

namespace inlay::test {
namespace {

using Reals = std::vector<double>;

template <class Op, class... Arguments>
Tensors outputs_of(const Tensors& inputs, Arguments... arguments) {
  return run_every_way({.op = std::make_shared<Op>(arguments...), .inputs = inputs, .takes_scratch = true})
      .front();
}

TEST(Selection, SuppressionKeepsEachBoxThatNoBetterKeptOneOverlaps) {
  // Box i spans [i, i + 4), so the overlap exceeds 0.3 up to a distance of 2. Every other one is flipped.
  constexpr int64_t kBoxes = 200;
  const HostTensorND boxes = tabulate({1, kBoxes, 4}, {}, [](const Index& at) {
    const bool is_end = (at[2] >= 2) == (at[1] % 2 == 0);
    return (at[2] % 2 == 0 ? at[1] : 0) + (is_end ? 4 : 0);
  });
  const HostTensorND scores =
      tabulate({1, 2, kBoxes}, {}, [](const Index& at) { return (at[2] * 37 + at[1] * 11) % 50; });
  for (const size_t limit : {size_t{3}, size_t{kBoxes}}) {
    Reals expected;
    for (int64_t label = 0; label < 2; ++label) {
      Reals kept;
      for (int score = 49; score > 5; --score) {
        for (int box = 0; box < kBoxes && kept.size() < limit; ++box) {
          const auto is_near = [&](double other) { return std::abs(other - box) <= 2; };
          if (element(scores, {0, label, box}) == score && std::ranges::none_of(kept, is_near))
            kept.push_back(box);
        }
      }
      kept.resize(kBoxes, -1);
      expected.insert(expected.end(), kept.begin(), kept.end());
    }
    const Tensors inputs = {boxes, scores, from_reals({1}, {static_cast<double>(limit)}, dtype::Int64()),
                            from_reals({1}, {0.3}), from_reals({1}, {5})};
    EXPECT_EQ(to_reals(outputs_of<opr::SuppressionOp>(inputs, opr::SuppressionOp::Param())[0]), expected);
  }
}

TEST(Selection, RowsSortWithEqualZerosAndEqualNans) {
  const HostTensorND rows = tensor_of<float>({6, 2}, {NAN, 1, 0, 2, -3, 9, -0.0F, 2, NAN, 1, 0, -1});
  const Tensors outputs = outputs_of<opr::SortRowsOp>({rows});
  EXPECT_EQ(to_reals(outputs[0]), (Reals{2, 5, 1, 3, 0, 4}));
  EXPECT_EQ(to_reals(outputs[1]), (Reals{0, 1, 2, 1, 0, 5}));
}

TEST(Selection, ADeterminantPivotsPastZeros) {
  const HostTensorND matrices =
      tensor_of<float>({2, 3, 3}, {0, 2, 1, 3, 0, 4, 1, 5, 0, 0, 1, 2, 0, 3, 4, 0, 5, 6});
  EXPECT_TRUE(agrees(outputs_of<opr::DeterminantOp>({matrices})[0], tensor_of<float>({2}, {23, 0}), 1e-6));
}

}  // namespace
}  // namespace inlay::test
