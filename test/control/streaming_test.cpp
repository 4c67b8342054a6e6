// Weights that only a body reads are streamed like any others.

#include "control/fixture.h"
#include "streaming/fixture.h"

namespace inlay::test {
namespace {

class StreamedBodies : public Streaming {
 protected:
  /// An int64 that only the run can tell.
  SymbolVar hidden_number(int64_t value) {
    const SymbolVar first = opr::gather(x.flatten(), integer(*graph, 0), 0);
    return opr::TypeCvt::make(is_less(first, first), dtype::Int64()) + value;
  }

  SymbolVar repeat(SymbolVar initial, const std::function<SymbolVar(SymbolVar, SymbolVar)>& body) {
    return opr::loop(hidden_number(3), {}, {initial}, [&](SymbolVar i, const SymbolVarArray& carried) {
      return opr::Iteration{.carried = {body(i, carried[0])}};
    })[0];
  }
};

TEST_F(StreamedBodies, ProductsInABranchInALoop) {
  declare({2, 384});
  const SymbolVar common = weights({384, 384});
  const SymbolVar own = weights({384, 384});
  const SymbolVar bias = weights({384});
  const SymbolVar y = repeat(opr::matmul(x, common), [&](SymbolVar i, SymbolVar value) {
    return opr::if_else(
        is_less(i, integer(*graph, 1)), [&] { return SymbolVarArray{opr::matmul(value, common) + bias}; },
        [&] { return SymbolVarArray{opr::matmul(opr::matmul(value, own), common)}; })[0];
  });
  expect_same_bits_under_limits(y, *random_tensor({2, 384}), "read for each tile");
}

TEST_F(StreamedBodies, Lookups) {
  declare({3}, dtype::Int64());
  const SymbolVar table = weights({8192, 64});
  const SymbolVar y = repeat(weights({3, 64}),
                             [&](SymbolVar i, SymbolVar sum) { return sum + opr::gather(table, x + i, 0); });
  expect_same_bits_under_limits(y, tensor_of<int64_t>({3}, {8189, 0, 77}), "looked up");
}

TEST_F(StreamedBodies, ATableThatIsAlsoTheLastProduct) {
  declare({2}, dtype::Int64());
  const SymbolVar table = weights({8192, 64});
  const SymbolVar y = repeat(x, [&](SymbolVar, SymbolVar tokens) {
    const SymbolVar state = opr::relu(opr::gather(table, tokens, 0) - 0.5);
    return opr::argmin(opr::matmul(state, opr::Dimshuffle::make(table, {1, 0})), {1, false});
  });
  expect_same_bits_under_limits(y, tensor_of<int64_t>({2}, {5, 8000}), "read for each tile");
}

TEST_F(StreamedBodies, ATiledBody) {
  declare({1024, 32});
  // Whole numbers keep their bits however the sums are split.
  const auto whole = [](const TensorShape& shape, uint32_t seed) {
    const HostTensorND tensor = *random_tensor(shape, seed);
    for (float& value : std::span(tensor.ptr<float>(), shape.total_nr_elems())) value = std::round(value);
    return tensor;
  };
  const SymbolVar up = stored(whole({32, 2048}, 1));
  const SymbolVar down = stored(whole({2048, 32}, 2));
  graph->options().fusion.hidden_layers = false;
  const SymbolVar y = repeat(x, [&](SymbolVar, SymbolVar value) {
    return opr::mod(opr::matmul(opr::relu(opr::matmul(value, up)), down), value.make_scalar_dt(5));
  });
  Session resident = compile(y);
  Session least = compile(y, least_for(y));
  EXPECT_LT(least.arena_bytes(), resident.arena_bytes() / 8);
  EXPECT_GT(least.summary().process.streamed_weight_bytes, 0);
  const Feed feed{{"x", whole({1024, 32}, 3)}};
  expect_same_bits(resident, least, feed);
  least.save(file);
  Session loaded = load();
  expect_same_bits(resident, loaded, feed);
}

TEST_F(StreamedBodies, AFailedReadLeavesTheSessionUsable) {
  declare({2, 512});
  const SymbolVar matrix = weights({512, 512});
  const SymbolVar y = repeat(x, [&](SymbolVar, SymbolVar value) { return opr::matmul(value, matrix); });
  Session resident = compile(y);
  Session least = compile(y, least_for(y));
  const Feed feed{{"x", *random_tensor({2, 512})}};
  expect_same_bits(resident, least, feed);
  reads_to_fail = 2;
  expect_error([&] { least.run(); }, {"the disk has failed"});
  expect_same_bits(resident, least, feed);
}

}  // namespace
}  // namespace inlay::test
