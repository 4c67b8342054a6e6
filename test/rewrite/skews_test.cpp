#include "inlay/onnx/compare.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/pad.h"
#include "rewrite_check.h"

namespace inlay::test {
namespace {

class FuseSkews : public RewriteTest {
 protected:
  static constexpr int64_t kRows = 5;

  static SymbolVar padded(SymbolVar x, int64_t front, int64_t back, float value = 0) {
    opr::Padding::Param param{
        .front = std::vector<int64_t>(x.rank()), .back = std::vector<int64_t>(x.rank()), .value = value};
    param.front.back() = front;
    param.back.back() = back;
    return opr::Padding::make(x, param);
  }

  static SymbolVar part(SymbolVar x, int axis, int64_t begin, int64_t end) {
    Graph& graph = x.graph();
    return opr::slice(x, opr::integers(graph, {begin}), opr::integers(graph, {end}),
                      opr::integers(graph, {axis}));
  }

  /// Rows of one more element are read as rows of one less, so each starts further to the left.
  SymbolVar to_absolute(int64_t first_column, int64_t width, float value = 0) {
    const SymbolVar flat = padded(floats({2, kRows, 2 * kRows - 1}), 0, 1, value).reshape({2, -1});
    const SymbolVar rows = padded(flat, 0, kRows - 1).reshape({2, kRows + 1, 2 * kRows - 1});
    return part(part(rows, 1, 0, kRows), 2, first_column, first_column + width);
  }

  void expect_skews(SymbolVar y, size_t skews) {
    compare({y});
    EXPECT_EQ(count("skew"), skews);
    EXPECT_EQ(count("pad") == 0, skews > 0);
  }
};

TEST_F(FuseSkews, FromRelativeToAbsolutePositions) {
  expect_skews(to_absolute(kRows - 1, kRows), 1);
  // The last row's first element is then the padding of the row before.
  expect_skews(to_absolute(kRows - 2, kRows), 1);
}

TEST_F(FuseSkews, FromAbsoluteToRelativePositions) {
  const SymbolVar flat = padded(floats({2, 3, kRows, kRows}), 0, kRows - 1).reshape({2, 3, -1});
  expect_skews(part(padded(flat, kRows, 0).reshape({2, 3, kRows, 2 * kRows}), 3, 1, 2 * kRows), 1);
}

TEST_F(FuseSkews, WithPaddingInFront) {
  const SymbolVar flat = padded(floats({kRows, 2 * kRows - 1}), 1, 0).reshape({2 * kRows, kRows});
  expect_skews(part(part(flat, 0, 1, 2 * kRows).reshape({kRows, 2 * kRows - 1}), 1, 0, kRows), 1);
}

TEST_F(FuseSkews, NotWhereARowReadsItsNeighbourOrOtherPadding) {
  expect_skews(to_absolute(kRows - 3, kRows), 0);
  expect_skews(to_absolute(kRows - 2, kRows, 7), 0);
}

TEST_F(FuseSkews, LetTheMatrixBeTiledByRows) {
  constexpr int64_t kLength = 512;
  const SymbolVar queries = floats({kLength, 8});
  const SymbolVar flat = padded(opr::matmul(queries, constant({8, 2 * kLength - 1})), 0, 1).reshape({-1});
  const SymbolVar rows = padded(flat, 0, kLength - 1).reshape({kLength + 1, 2 * kLength - 1});
  const SymbolVar scores = part(part(rows, 0, 0, kLength), 1, kLength - 1, 2 * kLength - 1);
  const SymbolVar y = opr::matmul(opr::relu(scores), constant({kLength, 4}));
  HostTensorND whole;
  HostTensorND tiled;
  graph_->options().enable_fusion = false;
  graph_->compile({copy_to(y, whole)})->run();
  graph_->options().enable_fusion = true;
  graph_->options().memory_budget = kLength * kLength * sizeof(float) / 2;
  graph_->compile({copy_to(y, tiled)})->run();
  EXPECT_EQ(onnx::compare(tiled, whole).mismatch, "");
}

}  // namespace
}  // namespace inlay::test
