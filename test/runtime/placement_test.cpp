// Where values go. Each scenario is analysed without running, and then run on the simulator and on OpenCL.

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "support/opencl.h"

namespace inlay::test {
namespace {

using Longs = std::vector<int64_t>;

class TestPlacement : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    SKIP_WITHOUT_OPENCL();
    accelerator = opencl_node();
  }

  SymbolVar unplaced(DType dtype, Dims shape, const char* name) {
    return opr::Input::make(*graph, dtype, std::move(shape), name);
  }

  /// The comp nodes of `vars`, as the analysis of `output` gives them. The accelerator is "device".
  std::string analyse(SymbolVar output, CompNode default_comp_node, const SymbolVarArray& vars) {
    graph->options().default_comp_node = default_comp_node;
    const DevicePlacement placement = analyze_placement({output.node()}, default_comp_node);
    std::string names;
    for (const SymbolVar var : vars) {
      const CompNode place = placement.at(var.node());
      names += (names.empty() ? "" : " ") + (place == accelerator ? "device" : place.to_string());
    }
    return names;
  }

  HostTensorND run(SymbolVar output, const std::vector<std::pair<SymbolVar, HostTensorND>>& inputs,
                   const CallerBuffers& buffers = {}) {
    HostTensorND result;
    func = graph->compile({copy_to(output, result)}, buffers);
    for (const auto& [var, tensor] : inputs) func->bind_input(var, tensor);
    func->run();
    return result;
  }

  const CompNode host = CompNode::load("cpu0");
  CompNode accelerator = CompNode::load("sim0");
  std::shared_ptr<ComputingGraph> graph = make_graph();
  std::unique_ptr<AsyncExecutable> func;
};

INSTANTIATE_TEST_SUITE_P(, TestPlacement, testing::Bool(),
                         [](const auto& info) { return info.param ? "OpenCl" : "Simulator"; });

TEST_P(TestPlacement, ShapeOf) {
  const SymbolVar x = unplaced(dtype::Float32(), {Dim::symbol("n")}, "x");
  const SymbolVar shape = opr::GetVarShape::make(x);
  EXPECT_EQ(analyse(shape, accelerator, {x, shape}), "device cpu0");
  EXPECT_EQ(values_of<int64_t>(run(shape, {{x, *counting({5})}})), Longs{5});
  EXPECT_EQ(shape.node()->comp_node(), host);
}

TEST_P(TestPlacement, ShapeFunc) {
  const SymbolVar x = unplaced(dtype::Float32(), {Dim::symbol("n")}, "x");
  const SymbolVar supplied = unplaced(dtype::Int64(), {1}, "supplied");
  const SymbolVar computed =
      opr::ShapeFunc::make(opr::Concat::make({x, x}, 0), {x.symshape(), x.symshape()}, supplied);
  EXPECT_EQ(analyse(computed, accelerator, {x, supplied, computed}), "device cpu0 cpu0");
  const HostTensorND destination = tensor_of<int64_t>({1}, {0});
  run(computed, {{x, *counting({5})}, {supplied, destination}}, {.given_up_inputs = {supplied}});
  EXPECT_EQ(values_of<int64_t>(destination), Longs{10});
}

TEST_P(TestPlacement, AllocStorage) {
  const SymbolVar size = unplaced(dtype::Int64(), {}, "size");
  const SymbolVar alignment = unplaced(dtype::Int64(), {}, "alignment");
  const SymbolVar storage = opr::AllocStorage::make(size, alignment, accelerator);
  EXPECT_EQ(analyse(storage, accelerator, {size, alignment, storage}), "cpu0 cpu0 device");
  const HostTensorND bytes =
      run(storage, {{size, tensor_of<int64_t>({}, {3})}, {alignment, tensor_of<int64_t>({}, {1 << 16})}});
  EXPECT_EQ(values_of<uint8_t>(bytes), std::vector<uint8_t>(3));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(prev_dev_ptr(storage)) % (1 << 16), 0u);
  EXPECT_EQ(func->summary().estimate.unknown_count, 1u);
}

TEST_P(TestPlacement, StorageOfAKnownSizeIsPlanned) {
  const SymbolVar storage =
      opr::AllocStorage::make(opr::integers(*graph, {100}), opr::integers(*graph, {8192}), accelerator);
  const SymbolVar tensor = opr::AllocTensor::make(storage, opr::integers(*graph, {8}),
                                                  opr::integers(*graph, {3}), dtype::Float32());
  EXPECT_EQ(values_of(run(tensor + 1, {})), (Floats{1, 1, 1}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(prev_dev_ptr(storage)) % 8192, 0u);
  EXPECT_EQ(dev_ptr(tensor), static_cast<const std::byte*>(dev_ptr(storage)) + 8);
  EXPECT_EQ(func->summary().estimate.storages, std::vector<size_t>{100});
  expect_error(
      [&] {
        opr::AllocTensor::make(storage, opr::integers(*graph, {92}), opr::integers(*graph, {3}),
                               dtype::Float32());
      },
      {"at least 104"});
}

TEST_P(TestPlacement, AllocTensor) {
  const SymbolVar storage = unplaced(dtype::Uint8(), {24}, "storage");
  const SymbolVar offset = opr::integers(*graph, {0});
  const SymbolVar shape = opr::integers(*graph, {3, 2});
  const SymbolVar tensor = opr::AllocTensor::make(storage, offset, shape, dtype::Float32());
  EXPECT_EQ(analyse(tensor, accelerator, {storage, tensor, offset, shape}), "device device cpu0 cpu0");
  EXPECT_EQ(values_of(run(tensor, {{storage, counting({6})->sub({{24}, dtype::Uint8()})}})),
            (Floats{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(storage.node()->comp_node(), accelerator);
  EXPECT_EQ(dev_ptr(tensor), dev_ptr(storage));
}

TEST_P(TestPlacement, DynamicInput) {
  const SymbolVar x0 = unplaced(dtype::Float32(), {Dim::symbol("a"), Dim::symbol("b")}, "x0");
  const SymbolVar x1 = unplaced(dtype::Float32(), {Dim::symbol("c"), Dim::symbol("d")}, "x1");
  const SymbolVar sum = opr::Elemwise::make({x0, x1}, opr::Elemwise::Mode::ADD, accelerator);
  EXPECT_EQ(analyse(sum, host, {x0, x1, sum}), "device device device");
  EXPECT_EQ(values_of(run(sum, {{x0, *counting({2, 2})}, {x1, *counting({1, 2})}})), (Floats{0, 2, 2, 4}));
}

TEST_P(TestPlacement, DeviceCopy) {
  const SymbolVar x = unplaced(dtype::Float32(), {2, 3}, "x");
  const SymbolVar copy = opr::Copy::make(x, host, accelerator);
  const SymbolVar constant = opr::ImmutableTensor::make(*graph, counting({2, 3})->comp_node({}));
  const SymbolVar sum = copy + constant;
  EXPECT_EQ(analyse(sum, host, {x, copy, constant, sum}), "cpu0 device device device");
  EXPECT_EQ(values_of(run(sum, {{x, *counting({2, 3})}})), (Floats{0, 2, 4, 6, 8, 10}));
  EXPECT_EQ(constant.node()->comp_node(), accelerator);
}

TEST_P(TestPlacement, ReshapeTensor) {
  const SymbolVar x = unplaced(dtype::Float32(), {2, 8}, "x");
  const SymbolVar shape = opr::integers(*graph, {-1, 4, 2});
  const SymbolVar result = x.reshape(shape);
  EXPECT_EQ(analyse(result, accelerator, {x, result, shape}), "device device cpu0");
  EXPECT_EQ(run(result, {{x, *counting({2, 8})}}).shape(), (TensorShape{2, 4, 2}));
}

TEST_P(TestPlacement, PinsTravelUpstreamAndShapesDragNothing) {
  const SymbolVar x = unplaced(dtype::Int64(), {Dim::symbol("n")}, "x");
  const SymbolVar shape = unplaced(dtype::Int64(), {2}, "shape");
  const SymbolVar upstream = (x + 1).reshape(shape + 0);
  const SymbolVar pinned =
      opr::Elemwise::make({upstream, x.symshape()}, opr::Elemwise::Mode::MUL, accelerator);
  EXPECT_EQ(analyse(pinned, host, {x, upstream, shape, x.symshape()}), "device device cpu0 cpu0");
  const HostTensorND result =
      run(pinned, {{x, tensor_of<int64_t>({2}, {3, 4})}, {shape, tensor_of<int64_t>({2}, {2, 1})}});
  EXPECT_EQ(result.shape(), (TensorShape{2, 1}));
  EXPECT_EQ(values_of<int64_t>(result), (Longs{8, 10}));
}

TEST_P(TestPlacement, ConflictNamesBothPinsAndThePath) {
  const SymbolVar left = opr::Host2DeviceCopy::make(*graph, counting({2}), {"left", host});
  const SymbolVar right = opr::Host2DeviceCopy::make(*graph, counting({2}), {"right", accelerator});
  const SymbolVar sum = ((left * 3).rename("tripled") + right).rename("sum");
  expect_error([&] { analyze_placement({sum.node()}, host); },
               {"'left' is pinned to cpu0", "'right' to " + accelerator.to_string(),
                "'left' - 'tripled' - 'sum' - 'right'"});
  expect_error([&] { graph->compile({{sum, {}}}); }, {"cpu0", accelerator.to_string()});

  const SymbolVar length = opr::TypeCvt::make(at(right, 1) + 1, dtype::Int32(), "length");
  const SymbolVar shaped = left.reshape(length);
  expect_error([&] { graph->compile({{shaped, {}}}); },
               {"'length' is pinned to the host", "'right' to " + accelerator.to_string()});

  graph->options().insert_copies = true;
  EXPECT_EQ(values_of(run(sum, {})), (Floats{0, 4}));
  EXPECT_TRUE(func->summary().dynamic_tensors.empty());
  EXPECT_EQ(values_of(run(shaped, {})), (Floats{0, 1}));
}

}  // namespace
}  // namespace inlay::test
