#include "fixture.h"

namespace inlay::test {
namespace {

TEST_F(CApi, ChecksADimsLeastValueAndMultiple) {
  ok(inlay_options_set_max_dim(options(), "n", 7));
  ok(inlay_options_set_min_dim(options(), "n", 2));
  ok(inlay_options_set_dim_multiple(options(), "n", 2));
  const auto session = open(kSwapAndDouble);
  const inlay_port* port = nullptr;
  ok(inlay_session_input_port(session.get(), 0, &port));
  EXPECT_EQ(port->max_shape[0], 6);

  const Floats three_rows(6);
  bind_rows(session.get(), three_rows);
  refused(inlay_session_run(session.get()), "dim 'n' 3, not a multiple of 2");
  const Floats one_row(2);
  bind_rows(session.get(), one_row);
  refused(inlay_session_run(session.get()), "dim 'n' 1, below its least value of 2");
  EXPECT_EQ(run_on_rows(session.get(), {1, -2, 3, 4}), (Floats{0, 2, 8, 6}));
}

TEST_F(CApi, RefusesSenselessRulesForADim) {
  refused(inlay_options_set_min_dim(nullptr, "n", 1), "options");
  refused(inlay_options_set_dim_multiple(options(), nullptr, 1), "name");
  refused(inlay_options_set_min_dim(options(), "n", -1), "'n' cannot be -1");
  refused(inlay_options_set_dim_multiple(options(), "n", 0), "'n' cannot be a multiple of 0");
  ok(inlay_options_set_max_dim(options(), "n", 4));
  ok(inlay_options_set_min_dim(options(), "n", 5));
  refused(try_open(write_model(kSwapAndDouble)), "least value 5, above its bound of 4");
}

}  // namespace
}  // namespace inlay::test
