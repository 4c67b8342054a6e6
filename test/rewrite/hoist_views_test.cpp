#include "inlay/core/dim_analysis.h"
#include "inlay/opr/blas.h"
#include "rewrite_check.h"

namespace inlay::test {
namespace {

class HoistViews : public RewriteTest {
 protected:
  SymbolVar product_ = opr::matmul(floats({6, 4}), floats({4, 8}));
  SymbolVar biased_ = product_ + floats({8});
};

TEST_F(HoistViews, MathsAfterMovedRowsBecomesAnEpilogue) {
  for (const SymbolVar rows : {product_, biased_}) {
    const SymbolVar split = rows.reshape({2, 3, 8});
    for (const SymbolVar moved : {split, opr::Dimshuffle::make(split, {1, 0, 2})}) {
      compare({moved + floats(evaluate_shape(moved.type().shape))});
      EXPECT_EQ(count("matmul"), 1u);
      EXPECT_EQ(count("add"), 0u);
    }
  }
}

TEST_F(HoistViews, LeavesOtherViewsAlone) {
  const SymbolVar split = biased_.reshape({2, 3, 8});
  for (const SymbolVar moved : {biased_.reshape({6, 2, 4}), opr::Dimshuffle::make(split, {0, 2, 1}),
                                (product_ + floats({6, 1})).reshape({2, 3, 8})}) {
    compare({opr::tanh(moved)});
    EXPECT_EQ(count("tanh"), 1u);
  }
  compare({opr::tanh(split), biased_});
  EXPECT_EQ(count("matmul"), 1u);
}

}  // namespace
}  // namespace inlay::test
