// Weights are held once, computed only where they are used, and packed as the machine wants them.

#include <cmath>

#include "exec/fixture.h"
#include "inlay/core/packing.h"
#include "inlay/opr/gather.h"

namespace inlay::test {
namespace {

using Weights = SavedPlan;

ConstantPtr constant_of(const HostTensorND& value) { return std::make_shared<const Constant>(value); }

HostTensorND vector_of(const Floats& values) { return tensor_of({values.size()}, values); }

/// What `pack` leaves out stays NaN.
Floats packed(const ConstantPtr& weights, const Packing& packing) {
  Floats result(packing.layout().total_nr_elems(), std::numeric_limits<float>::quiet_NaN());
  PieceReader reader;
  pack(weights, packing, reader, [&](int64_t offset, std::span<const float> elements) {
    ASSERT_LE(offset + std::ssize(elements), std::ssize(result));
    std::ranges::copy(elements, result.begin() + offset);
  });
  return result;
}

TEST(Packing, CutsAMatrixIntoPaddedPanels) {
  EXPECT_EQ(
      packed(constant_of(*counting({2, 6})), {.channels = 2, .columns = 6, .panel_width = 4, .lanes = 4}),
      (Floats{0, 1, 2, 3, 6, 7, 8, 9, 4, 5, 0, 0, 10, 11, 0, 0}));
}

TEST(Packing, IsUndoneWholeAndInPieces) {
  const std::pair<TensorShape, Packing> cases[] = {
      {{2, 5, 11}, {.matrices = 2, .channels = 5, .columns = 11}},
      {{11, 5}, {.channels = 5, .columns = 11, .columns_first = true}},
      // A convolution and a transposed one, each of two groups.
      {{22, 3, 3, 2},
       {.matrices = 2, .channels = 3, .columns = 11, .columns_first = true, .taps = {1, 3, 2}}},
      {{6, 11, 3, 4},
       {.matrices = 2,
        .channels = 3,
        .columns = 11,
        .taps = {1, 3, 4},
        .periods = {1, 2, 3},
        .reverses_taps = true}},
      // More than one piece.
      {{520, 530}, {.channels = 520, .columns = 530}}};
  for (auto [shape, packing] : cases) {
    packing.panel_width = 8;
    packing.lanes = 4;
    SCOPED_TRACE(packing.to_string());
    packing.check(shape, dtype::Float32());
    const HostTensorND whole = *counting(shape);
    const Floats elements = packed(constant_of(whole), packing);
    EXPECT_TRUE(std::ranges::none_of(elements, [](float value) { return std::isnan(value); }));
    const ConstantPtr restored = unpacked(constant_of(vector_of(elements)), packing, shape, dtype::Float32());
    EXPECT_TRUE(bits_of(restored->load()) == bits_of(whole));
    Box odd_positions = whole_box(shape);
    for (BoxAxis& axis : odd_positions) axis = {1, axis.count / 2, 2};
    EXPECT_TRUE(bits_of(PieceReader().read(restored, odd_positions)) ==
                bits_of(view_of_box(whole, odd_positions)));
  }
}

/// The file as a machine with other vectors would have written it. `contents` and `places` are the file's.
std::string with_narrow_panels(const std::string& file, exec::PlanContents contents,
                               std::vector<exec::WeightPlace> places) {
  exec::Schedule& schedule = contents.plan.schedule;
  std::string result(sizeof(exec::PlanHeader), '\0');
  for (size_t id = 0; id < places.size(); ++id) {
    exec::Weight& weight = schedule.weights[id];
    std::string bytes = file.substr(places[id].offset, weight.held_layout().span().dist_byte());
    if (weight.packing) {
      Floats elements(bytes.size() / sizeof(float));
      std::memcpy(elements.data(), bytes.data(), bytes.size());
      const ConstantPtr plain =
          unpacked(constant_of(vector_of(elements)), *weight.packing, weight.shape, weight.dtype);
      weight.packing->panel_width = 6;
      weight.packing->lanes = 3;
      elements = packed(plain, *weight.packing);
      bytes.assign(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(float));
      for (const exec::Value& value : schedule.values) {
        if (value.weight == id) schedule.chunks[value.chunk].size = bytes.size();
      }
    }
    const size_t begin = result.size();
    result.resize((begin + 63) / 64 * 64);
    places[id].offset = result.size();
    result += bytes;
    places[id].checksum = exec::checksum_of(bytes_from(result, begin));
  }
  set_header(result, {.schedule_offset = result.size()});
  const std::vector<uint8_t> encoded = exec::encode_plan(contents, places);
  return resealed(result.append(encoded.begin(), encoded.end()));
}

class Repacking : public SavedPlan {
 protected:
  void expect_repacked(Session original, const Feed& feed) {
    const std::string bytes = saved_bytes(original);
    std::vector<exec::WeightPlace> places;
    const exec::PlanContents contents = decode(bytes, places);
    const std::string foreign = with_narrow_panels(bytes, contents, places);
    ASSERT_NE(to_text(decode(foreign, places).plan.schedule).find("panels of 6/3"), std::string::npos);
    Session loaded = load(folder.write("foreign", foreign));
    EXPECT_EQ(loaded.schedule_text().find("panels of 6/3"), std::string::npos);
    expect_same_bits(original, loaded, feed);
  }
};

TEST_F(Repacking, ServesStepsAndLoops) {
  expect_repacked(compile_sample(9), {{"x", *random_tensor({2, 9, 12})}});
  expect_repacked(compile_tiled_sample(), {{"x", *random_tensor({2, 30, 12})}});
}

TEST_F(Repacking, ServesATransposedConvolution) {
  const SymbolVar x = declare({1, 4, 5, 5});
  const SymbolVar y = opr::conv_transpose(x, weights({4, 7, 3, 3}), {}, {.window = {.strides = {2, 2}}});
  expect_repacked(graph->compile_session({{"x", x}}, {{"y", y}}), {{"x", *random_tensor({1, 4, 5, 5}, 2)}});
}

TEST_F(Repacking, ServesATableThatIsAlsoLookedUp) {
  const SymbolVar ids = declare({3}, dtype::Int64());
  const SymbolVar table = weights({100, 16});
  const SymbolVar y = opr::matmul(opr::gather(table, ids, 0), opr::Dimshuffle::make(table, {1, 0}));
  expect_repacked(graph->compile_session({{"ids", ids}}, {{"y", y}}),
                  {{"ids", tensor_of<int64_t>({3}, {99, 0, 41})}});
}

TEST_F(Weights, ATableThatIsLookedUpAndMultipliedIsHeldOnce) {
  constexpr size_t kWords = 256;
  constexpr size_t kWidth = 32;
  const HostTensorND values = whole_numbers({kWords, kWidth}, 1);
  const SymbolVar ids = declare({3}, dtype::Int64());
  const SymbolVar table = constant(values);
  const SymbolVar y = opr::matmul(opr::gather(table, ids, 0), opr::Dimshuffle::make(table, {1, 0}));
  Session original = graph->compile_session({{"ids", ids}}, {{"y", y}});
  Session loaded = save_and_load(original);
  constexpr size_t kTableBytes = kWords * kWidth * sizeof(float);
  EXPECT_EQ(original.summary().weight_bytes, kTableBytes);
  EXPECT_EQ(loaded.summary().weight_bytes, kTableBytes);
  EXPECT_LT(std::filesystem::file_size(file), kTableBytes * 3 / 2);

  const std::vector<int64_t> words{255, 0, 70};
  expect_same_bits(original, loaded, {{"ids", tensor_of<int64_t>({3}, words)}});
  const Floats rows = values_of(values);
  Floats expected(3 * kWords);
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < kWidth; ++k)
      expected[i] += rows[words[i / kWords] * kWidth + k] * rows[i % kWords * kWidth + k];
  }
  EXPECT_EQ(values_of(loaded.output("y")), expected);
}

TEST_F(Weights, MayBeTransposedSlicedAndCast) {
  const Floats stored = values_of(whole_numbers({40, 50}, 1));
  const SymbolVar integers = constant(tensor_of<int32_t>({40, 50}, {stored.begin(), stored.end()}));
  const SymbolVar part =
      interval(interval(opr::Dimshuffle::make(integers, {1, 0}), 0, 3, 43, 2), 1, 38, 5, -1);
  const SymbolVar x = declare({2, 20});
  Session original =
      graph->compile_session({{"x", x}}, {{"y", opr::matmul(x, opr::TypeCvt::make(part, dtype::Float32()))}});
  Session loaded = save_and_load(original);
  EXPECT_LT(loaded.summary().weight_bytes, stored.size() * sizeof(int32_t));

  const HostTensorND rows = whole_numbers({2, 20}, 2);
  expect_same_bits(original, loaded, {{"x", rows}});
  Floats expected(66);
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < 20; ++k)
      expected[i] += rows.ptr<float>()[i / 33 * 20 + k] * stored[(38 - i % 33) * 50 + 3 + 2 * k];
  }
  EXPECT_EQ(values_of(loaded.output("y")), expected);
}

/// The matrix of `row - column`, which counts the elements that are asked of it.
struct Differences final : PieceRecipe {
  HostTensorND read(PieceReader&, const Box& box) const override {
    Floats values;
    for (int64_t row = box[0].start; row <= box[0].last(); row += box[0].step) {
      for (int64_t column = box[1].start; column <= box[1].last(); column += box[1].step)
        values.push_back(static_cast<float>(row - column));
    }
    elements_read += values.size();
    return tensor_of({static_cast<size_t>(box[0].count), static_cast<size_t>(box[1].count)}, values);
  }
  std::vector<ConstantPtr> sources() const override { return {}; }

  mutable size_t elements_read = 0;
};

TEST_F(Weights, OnlyTheUsedCornerOfAFoldedConstantIsComputed) {
  constexpr size_t kCorner = size_t{20} * 30;
  const auto recipe = std::make_shared<const Differences>();
  const SymbolVar large =
      opr::ImmutableTensor::make(*graph, make_piecewise(dtype::Float32(), {2048, 2048}, recipe));
  const SymbolVar x = declare({20, 30});
  const SymbolVar y = x + interval(interval(opr::relu(large) * 2, 0, 0, 20), 1, 0, 30);
  Session original = graph->compile_session({{"x", x}}, {{"y", y}});
  EXPECT_EQ(recipe->elements_read, 0U);
  Session loaded = save_and_load(original);
  EXPECT_EQ(recipe->elements_read, kCorner);
  EXPECT_EQ(loaded.summary().weight_bytes, kCorner * sizeof(float));

  expect_same_bits(original, loaded, {{"x", *counting({20, 30})}});
  EXPECT_LE(recipe->elements_read, 2 * kCorner);
  Floats expected;
  for (int i = 0; i < 20 * 30; ++i) {
    const int value = i + 2 * std::max(i / 30 - i % 30, 0);
    expected.push_back(static_cast<float>(value));
  }
  EXPECT_EQ(values_of(loaded.output("y")), expected);
}

}  // namespace
}  // namespace inlay::test
