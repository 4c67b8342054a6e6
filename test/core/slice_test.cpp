#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "inlay/core/error.h"
#include "inlay/core/tensor.h"

namespace inlay {
namespace {

using Floats = std::vector<float>;
constexpr std::nullopt_t kOpen = std::nullopt;

HostTensorND counting(const TensorShape& shape) {
  HostTensorND tensor(CompNode::load("xpu0"), shape);
  std::iota(tensor.ptr<float>(), tensor.ptr<float>() + shape.total_nr_elems(), 0.F);
  return tensor;
}

Floats elements(const TensorND& tensor) {
  HostTensorND packed;
  packed.copy_from(tensor).sync();
  return {packed.ptr<float>(), packed.ptr<float>() + packed.shape().total_nr_elems()};
}

TEST(TestSlice, PicksPositionsAsPythonDoes) {
  const HostTensorND row = counting({5});
  const auto pick = [&](const Slice& slice) { return elements(row[{slice}]); };
  EXPECT_EQ(pick({}), (Floats{0, 1, 2, 3, 4}));
  EXPECT_EQ(pick({1, 4, 2}), (Floats{1, 3}));
  EXPECT_EQ(pick({-2, kOpen}), (Floats{3, 4}));
  EXPECT_EQ(pick({3, 99}), (Floats{3, 4}));
  EXPECT_EQ(pick({kOpen, kOpen, -2}), (Floats{4, 2, 0}));
  EXPECT_EQ(pick({99, 2, -1}), (Floats{4, 3}));
  EXPECT_EQ(pick({1, -6, -1}), (Floats{1, 0}));
  EXPECT_EQ(pick({1, kOpen, PTRDIFF_MAX}), Floats{1});
  EXPECT_EQ(pick({1, kOpen, PTRDIFF_MIN}), Floats{1});
  for (const Slice& nothing : {Slice(3, 1), Slice(5, 5), Slice(7, 9), Slice(1, 3, -1)})
    EXPECT_EQ(pick(nothing), Floats{});
  EXPECT_EQ((counting({0, 2})[{{-1, 4, -1}}].shape()), (TensorShape{0, 2}));
}

TEST(TestSlice, ViewsShareTheStorageOfHostAndDeviceTensors) {
  for (const char* name : {"xpu0", "sim0"}) {
    DeviceTensorND whole(CompNode::load(name));
    whole.copy_from(counting({3, 4})).sync();
    DeviceTensorND part = whole[{{1, 3}, {kOpen, kOpen, -2}}];
    EXPECT_EQ(part.raw_ptr(), whole.raw_ptr() + 7 * sizeof(float));
    EXPECT_EQ(elements(part), (Floats{7, 5, 11, 9}));
    EXPECT_EQ(elements(part.sub(Slice(1, 2).apply(part.layout(), -1))), (Floats{5, 9}));
    part.copy_from_fixlayout(counting({2, 2})).sync();
    EXPECT_EQ(elements(whole), (Floats{0, 1, 2, 3, 4, 1, 6, 0, 8, 3, 10, 2}));
  }
}

TEST(TestSlice, SpecsAddUp) {
  const HostTensorND cube = counting({2, 3, 4});
  SubTensorSpec spec = Slice(1, 2).apply(cube.layout(), 0);
  spec.merge_with(Slice(2, 0, -1).apply(spec.layout(), 1));
  EXPECT_EQ(spec.offset_elem(), 20);
  EXPECT_EQ(spec.offset_byte(), 80);
  EXPECT_TRUE(spec.layout().eq_layout({{1, 2, 4}, {0, -4, 1}, dtype::Float32()}));
  EXPECT_EQ(elements(cube.sub(SubTensorSpec::make_from_offset_elem({{2}, dtype::Float32()}, 5))),
            (Floats{5, 6}));
}

TEST(TestSlice, RefusesWhatIsOutsideTheTensor) {
  const HostTensorND row = counting({5});
  EXPECT_THROW((row[{{-6, 2}}]), InvalidArgument);
  EXPECT_THROW((row[{{5, 6, 1, true}}]), InvalidArgument);
  EXPECT_THROW((row[{{0, 2, 0}}]), InvalidArgument);
  EXPECT_THROW((row[{{0, 1}, {0, 1}}]), InvalidArgument);
  EXPECT_THROW(Slice().apply(row.layout(), -2), InvalidArgument);
  EXPECT_THROW(row.sub(SubTensorSpec::make_from_offset_elem(row.layout(), 1)), InvalidArgument);
  EXPECT_THROW(row.sub(SubTensorSpec::make_from_layout({{5}, dtype::Int32()})), InvalidArgument);
}

TEST(TestLayout, EqualLayoutsMayDifferOnlyInTheStridesOfUnitAxes) {
  const TensorLayout dense({2, 1, 3}, dtype::Float32());
  EXPECT_TRUE(dense.eq_layout({{2, 1, 3}, {3, 99, 1}, dtype::Float32()}));
  EXPECT_FALSE(dense.eq_layout({{2, 1, 3}, {1, 3, 2}, dtype::Float32()}));
  EXPECT_FALSE(dense.eq_layout({{2, 3}, dtype::Float32()}));
  EXPECT_THROW(dense.eq_layout({{2, 1, 3}, dtype::Int32()}), InvalidArgument);
}

}  // namespace
}  // namespace inlay
