#include "inlay/inlay.h"
#include "rewrite_check.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {
namespace {

constexpr size_t kWidth = 16;
constexpr size_t kVocabulary = 101;
constexpr size_t kMostPositions = 9;

class LastPosition : public RewriteTest {
 protected:
  LastPosition() {
    graph_->options().max_dims["seq"] = kMostPositions;
    graph_->options().poison_dead_memory = true;
  }

  SymbolVar head(SymbolVar x) { return dense(opr::layer_norm(x, constant({kWidth}), {}, {}), kVocabulary); }

  Session compile(const std::vector<NamedVar>& outputs, std::set<std::string> last_position) {
    graph_->options().last_position = std::move(last_position);
    return graph_->compile_session({{"x", x_}, {"choice", choice_}}, outputs);
  }

  static Feed feed(size_t positions, float choice = 1) {
    const auto chosen = random_tensor({1});
    chosen->ptr<float>()[0] = choice;
    return {{"x", *random_tensor({2, positions, kWidth})}, {"choice", *chosen}};
  }

  static void expect_last_rows(const HostTensorND& last, const HostTensorND& all) {
    const size_t positions = all.shape(1);
    ASSERT_EQ(last.shape(), (TensorShape{2, std::min<size_t>(positions, 1), kVocabulary}));
    const Floats expected = values_of(all);
    const Floats actual = values_of(last);
    for (size_t i = 0; i < actual.size(); ++i) {
      const size_t row = (i / kVocabulary + 1) * positions - 1;
      ASSERT_NEAR(actual[i], expected[row * kVocabulary + i % kVocabulary], 1e-4);
    }
  }

  /// With and without fusion, and saved: the values are right, and no tensor has all positions' logits.
  void expect_narrowed(SymbolVar logits) {
    const std::string all_logits = "(2, seq, 101)";
    for (const bool fuses : {true, false}) {
      graph_->options().enable_fusion = fuses;
      Session all = compile({{"logits", logits}}, {});
      Session last = compile({{"logits", logits}}, {"logits"});
      EXPECT_NE(all.schedule_text().find(all_logits), std::string::npos);
      EXPECT_EQ(last.schedule_text().find(all_logits), std::string::npos);
      EXPECT_EQ(last.summary().weight_bytes, all.summary().weight_bytes);
      last.save(folder_.path("plan.inlay"));
      Session loaded = Session::load(folder_.path("plan.inlay"), {.threads = 1});
      for (const Session* session : {&last, &loaded})
        EXPECT_EQ(to_string(session->outputs()[0].shape), "(2, min(seq, 1), 101)");
      for (const Feed& inputs : {feed(0), feed(1), feed(4), feed(kMostPositions, 0), feed(3, -1)}) {
        run_on(all, inputs);
        expect_same_bits(last, loaded, inputs);
        expect_last_rows(last.output("logits"), all.output("logits"));
      }
      EXPECT_EQ(last.plan_count(), 1u);
    }
  }

  SymbolVar choose(SymbolVar condition, const std::function<SymbolVar()>& then) {
    return opr::if_else(
        condition, [&] { return SymbolVarArray{then()}; }, [&] { return SymbolVarArray{head(x_ * 2)}; })[0];
  }

  SymbolVar x_ = opr::Input::make(*graph_, dtype::Float32(), {2, Dim::symbol("seq"), kWidth}, {"x"});
  SymbolVar choice_ = opr::Input::make(*graph_, dtype::Float32(), {1}, {"choice"});
  ScratchFolder folder_;
};

TEST_F(LastPosition, TheHeadRunsOnOneRow) { expect_narrowed(head(opr::relu(dense(x_, kWidth)))); }

TEST_F(LastPosition, TheSliceMovesIntoBranches) {
  expect_narrowed(choose(choice_, [&] { return head(x_); }));
}

TEST_F(LastPosition, TheSliceMovesThroughAFunctionAndIntoNestedBranches) {
  expect_narrowed(opr::tanh(choose(choice_, [&] { return choose(choice_ + 1, [&] { return head(x_); }); })));
}

TEST_F(LastPosition, TheLayerBeforeTheHeadIsNarrowedButForItsOtherOutputs) {
  const SymbolVar keys = dense(x_, kWidth);
  const SymbolVar weights = opr::softmax(opr::matmul(dense(x_, kWidth), shuffle(keys, {0, 2, 1})), -1);
  const SymbolVar mixed = x_ + dense(opr::matmul(weights, keys), kWidth);
  const SymbolVar logits = head(mixed + dense(opr::relu(dense(mixed, 32)), kWidth));
  expect_narrowed(logits);
  for (const bool fuses : {true, false}) {
    graph_->options().enable_fusion = fuses;
    Session session = compile({{"keys", keys}, {"logits", logits}}, {"logits"});
    DimValues dims;
    dims.set("seq", kMostPositions);
    size_t flops = 0;
    for (const PlanSummary::Step& step : session.summary().steps) flops += step.flops.evaluate(dims);
    // For each column of the one row: the query, attention, its projection, the hidden layer and the head.
    const size_t of_one_row = kWidth + 2 * kMostPositions + kWidth + 32 + 32 + kVocabulary;
    EXPECT_EQ(flops, (kMostPositions * kWidth + of_one_row) * kWidth * 2 * 2);
  }
}

TEST_F(LastPosition, TheSameVarStaysWholeUnderAnotherName) {
  for (const SymbolVar logits : {head(x_), choose(choice_, [&] { return head(x_); })}) {
    Session session = compile({{"all", logits}, {"last", logits}}, {"last"});
    run_on(session, feed(5));
    EXPECT_EQ(session.output("all").shape(1), 5u);
    expect_last_rows(session.output("last"), session.output("all"));
  }
}

TEST_F(LastPosition, BadNamesAreRefused) {
  const std::vector<NamedVar> outputs{{"logits", head(x_)}, {"count", choice_ + 1}};
  expect_error([&] { compile(outputs, {"logit"}); },
               {"'logit', which is no output; the outputs are 'count', 'logits'"});
  expect_error([&] { compile(outputs, {"count"}); }, {"needs at least 2 axes"});
  expect_error([&] { graph_->compile({{outputs[0].var, {}}}); }, {"need compile_session"});
  graph_->options().state["count"] = "choice";
  expect_error([&] { compile(outputs, {"count"}); }, {"'count', which is state"});
}

}  // namespace
}  // namespace inlay::test
