#include "fixture.h"

namespace inlay::test {
namespace {

/// Each result is the sum of 1 and 63 weights that no encoding holds exactly.
std::string sums_of_weights() {
  std::string weights = "1";
  for (int i = 1; i < 64 * 64; ++i) weights += i < 64 ? ", 1" : ", 0.1";
  return "(float[32, 2] x) => (float[1, 64] y) <int64[2] row = {1, 64}, float[64, 64] w = {" + weights +
         "}> { flat = Reshape(x, row)  y = MatMul(flat, w) }";
}

TEST_F(CApi, RoundsWeightsAsAsked) {
  const std::string model = write_model(sums_of_weights());
  const Floats ones(64, 1);
  const auto sum_with = [&](inlay_weight_encoding encoding) {
    ok(inlay_options_set_weights(options(), encoding));
    return run_on_rows(open_file(model).get(), ones).at(0);
  };
  EXPECT_NEAR(sum_with(INLAY_WEIGHTS_FLOAT16), 1 + 63 * 0x1.998p-4, 1e-4);
  EXPECT_NEAR(sum_with(INLAY_WEIGHTS_INT8), 1 + 63 * 13 / 127., 1e-4);
  EXPECT_NEAR(sum_with(INLAY_WEIGHTS_INT4), 1 + 31 / 8. + 32 * 0x1.998p-4, 1e-4);
  EXPECT_NEAR(sum_with(INLAY_WEIGHTS_AS_GIVEN), 1 + 63 * 0.1, 1e-4);
}

TEST_F(CApi, RefusesAnEncodingThatIsUnknownOrComesTooLate) {
  refused(inlay_options_set_weights(nullptr, INLAY_WEIGHTS_INT8), "options");
  refused(inlay_options_set_weights(options(), 4), "no encoding of weights with the number 4");
  ok(inlay_options_set_weights(options(), INLAY_WEIGHTS_INT8));
  const std::string plan = folder_.path("m.inlay");
  ok(inlay_session_save(open(sums_of_weights()).get(), plan.c_str()));
  refused(try_open(plan), "saved plan, which inlay_options_set_weights");
}

}  // namespace
}  // namespace inlay::test
