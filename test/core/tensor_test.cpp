#include "inlay/core/tensor.h"

#include <gtest/gtest.h>

#include <future>
#include <numeric>

#include "inlay/core/device.h"
#include "inlay/core/elements.h"
#include "inlay/core/error.h"

namespace inlay {
namespace {

constexpr dtype::Float32 kFloat;

HostTensorND counting(const TensorShape& shape) {
  HostTensorND tensor(CompNode::default_cpu(), shape);
  std::iota(tensor.ptr<float>(), tensor.ptr<float>() + shape.total_nr_elems(), 0.F);
  return tensor;
}

std::vector<float> contents(const HostTensorND& tensor) {
  return {tensor.ptr<float>(), tensor.ptr<float>() + tensor.shape().total_nr_elems()};
}

TEST(Layout, SpansReachBelowTheFirstElement) {
  const TensorLayout::Span span = TensorLayout({2, 3}, {-3, 1}, kFloat).span();
  EXPECT_EQ(span.low_byte, -12);
  EXPECT_EQ(span.high_byte, 12);
  EXPECT_EQ(TensorLayout({5, 3}, {0, 1}, kFloat).span().dist_byte(), 12u);
  EXPECT_EQ(TensorLayout({5, 0}, kFloat).span().dist_byte(), 0u);
  EXPECT_TRUE(TensorShape().is_scalar() && TensorShape{1}.is_scalar() && !TensorShape({1, 1}).is_scalar());
  EXPECT_THROW(TensorLayout({size_t{1} << 32, size_t{1} << 32}, kFloat), InvalidArgument);
}

TEST(Layout, ReshapesOnlyWhereStridesCan) {
  const TensorLayout columns({4, 6}, {10, 1}, kFloat);
  const TensorLayout split = columns.try_reshape({2, 2, 1, 3, 2}).value();
  EXPECT_EQ(std::vector({split.stride[0], split.stride[1], split.stride[3], split.stride[4]}),
            (std::vector<ptrdiff_t>{20, 10, 2, 1}));
  EXPECT_FALSE(columns.try_reshape({24}));
  EXPECT_FALSE(columns.try_reshape({6, 4}));
  EXPECT_FALSE(columns.try_reshape({5}));
}

TEST(Tensor, CopiesAreStrideAwareAcrossMemories) {
  const HostTensorND source = counting({2, 3});
  for (const char* name : {"cpu0", "cpu1", "sim0"}) {
    DeviceTensorND device(CompNode::load(name));
    device.copy_from(source.sub({{3, 2}, {1, 3}, kFloat}));
    HostTensorND back(CompNode::load("cpu2"));
    back.copy_from(device.sub({{3}, {-2}, kFloat}, 5 * sizeof(float))).sync();
    EXPECT_EQ(contents(back), (std::vector<float>{5, 4, 3})) << name;
  }
}

TEST(Tensor, CopyIsQueuedAndKeepsItsSourceAlive) {
  const CompNode node = CompNode::load("cpu3");
  DeviceTensorND device(node);
  device.copy_from(counting({2})).sync();
  HostTensorND target(node, {2});
  target.ptr<float>()[1] = -1;
  std::promise<void> gate;
  node.device().enqueue([opened = gate.get_future().share()] { opened.wait(); });
  target.copy_from(device);
  device = {};
  EXPECT_EQ(target.ptr<float>()[1], -1);
  gate.set_value();
  EXPECT_EQ(target.sync().ptr<float>()[1], 1);
}

TEST(Tensor, MisuseIsAnError) {
  HostTensorND tensor = counting({2, 3});
  EXPECT_EQ(*tensor.ptr<float>({1, 2}), 5);
  EXPECT_THROW(tensor.ptr<float>({2, 0}), InvalidArgument);
  EXPECT_THROW(tensor.ptr<int32_t>(), InvalidArgument);
  EXPECT_THROW(tensor.sub({{7}, kFloat}), InvalidArgument);
  EXPECT_THROW(tensor.sub({{1}, kFloat}, 2), InvalidArgument);
  EXPECT_THROW(tensor.copy_from_fixlayout(counting({3, 2})), InvalidArgument);
}

TEST(Elements, FloatsSaturateToIntegers) {
  const std::vector<double> reals = {-1e30, -1.9, 300.5, std::numeric_limits<double>::quiet_NaN()};
  const HostTensorND bytes = make_real_tensor(reals, {4}, dtype::Int8());
  EXPECT_EQ(std::vector(bytes.ptr<int8_t>(), bytes.ptr<int8_t>() + 4),
            (std::vector<int8_t>{-128, -1, 127, 0}));
}

TEST(Queue, RunsInOrderPastAFullRingAndReportsAnErrorOnce) {
  const CompNode node = CompNode::load("xpu4");
  ASSERT_EQ(node, CompNode::load("cpu4"));
  int next = 0;
  for (int i = 0; i < 10000; ++i) node.device().enqueue([&next, i] { next += next == i ? 1 : 0; });
  node.device().enqueue([] { throw std::domain_error("task"); });
  EXPECT_THROW(node.sync(), std::domain_error);
  node.sync();
  EXPECT_EQ(next, 10000);
  EXPECT_FALSE(CompNode().valid());
}

}  // namespace
}  // namespace inlay
