// ONNX's operators with a cache, as state and with their outputs fed back by hand.

#include "onnx/session_node.h"

namespace inlay::test {
namespace {

constexpr int64_t kCapacity = 2048;

class CacheAsState : public SessionNodeTest {
 protected:
  /// The inputs of a step of `count` tokens after `past` others.
  using Step = std::function<Feed(size_t past, size_t count)>;

  CacheAsState() { options_.max_dims = {{"new", 3}, {"past", kCapacity}}; }

  /// The caches are (2, 2, `first_length`, 8) at first. Returns the session, with 7 tokens seen.
  Session expect_as_by_hand(const std::string& graph, const Step& step, size_t first_length = 0) {
    const std::string whole =
        graph + graph_output("y") + graph_output("present.k") + graph_output("present.v");
    Session by_hand = compile(whole, options_);
    options_.state = {{"present.*", "past.*"}};
    options_.poison_dead_memory = true;
    Session session = compile(whole, options_);
    const HostTensorND zeros = tensor_of({2, 2, first_length, 8}, Floats(first_length * 32));
    for (const char* name : {"past.k", "past.v"}) by_hand.bind_input(name, zeros);
    size_t past = 0;
    for (const size_t count : {3, 1, 1, 2}) {
      const Feed feed = step(std::exchange(past, past + count), count);
      run_on(by_hand, feed);
      run_on(session, feed);
      EXPECT_TRUE(bits_of(session.output("y")) == bits_of(by_hand.output("y"))) << past;
      for (const std::string name : {"k", "v"}) {
        const HostTensorND present = HostTensorND().copy_from(by_hand.output("present." + name));
        EXPECT_TRUE(bits_of(session.state("past." + name)) == bits_of(present)) << name << past;
        by_hand.bind_input("past." + name, present);
      }
    }
    EXPECT_EQ(session.plan_count(), 1);
    EXPECT_EQ(session.summary().state_bytes, 2 * kCapacity * 32 * sizeof(float));
    // A copy of one cache would take half.
    EXPECT_LT(session.arena_bytes(), session.summary().state_bytes / 4);
    EXPECT_TRUE(session.summary().dynamic_tensors.empty());
    return session;
  }

  static std::string caches(const std::string& length = "past") {
    return graph_input("past.k", {"2", "2", length, "8"}) + graph_input("past.v", {"2", "2", length, "8"});
  }

  static std::string grouped_attention() {
    return graph_input("x", {"2", "new", "64"}) + caches() + graph_input("last", {"2"}, kInt32) +
           node("GroupQueryAttention", {"x", "", "", "past.k", "past.v", "last", "total"},
                {"y", "present.k", "present.v"},
                kMicrosoft + int_attribute("num_heads", 4) + int_attribute("kv_num_heads", 2));
  }

  static Feed grouped_step(size_t past, size_t count) {
    const auto last = static_cast<int32_t>(past + count - 1);
    return {{"x", *random_tensor({2, count, 64}, last)}, {"last", tensor_of<int32_t>({2}, {last, last})}};
  }

  static HostTensorND total(size_t length) { return tensor_of<int32_t>({}, {static_cast<int32_t>(length)}); }

  GraphOptions options_;
};

TEST_F(CacheAsState, GroupQueryAttentionWithTheLengthOfAMask) {
  options_.max_dims["all"] = kCapacity;
  const std::string total_from_shape = graph_input("mask", {"all"}) + node("Shape", {"mask"}, {"shape"}) +
                                       node("Cast", {"shape"}, {"total"}, int_attribute("to", kInt32));
  const Session session =
      expect_as_by_hand(total_from_shape + grouped_attention(), [](size_t past, size_t count) {
        Feed feed = grouped_step(past, count);
        feed["mask"] = *random_tensor({past + count});
        return feed;
      });
  EXPECT_EQ(session.state_length(), 7);
}

TEST_F(CacheAsState, GroupQueryAttentionWithALengthThatIsData) {
  const auto step = [](size_t past, size_t count) {
    Feed feed = grouped_step(past, count);
    feed["total"] = total(past + count);
    return feed;
  };
  Session session = expect_as_by_hand(graph_input("total", {}, kInt32) + grouped_attention(), step);
  EXPECT_EQ(session.state_length(), 7);

  // A cache that is longer than the total keeps its length.
  Session loaded = reloaded(session);
  for (const char* name : {"past.k", "past.v"}) loaded.set_state(name, session.state(name));
  for (Session* each : {&session, &loaded}) run_on(*each, step(4, 1));
  EXPECT_EQ(loaded.state_length(), 7);
  EXPECT_TRUE(bits_of(loaded.state("past.v")) == bits_of(session.state("past.v")));
}

TEST_F(CacheAsState, AttentionWithAPast) {
  const Session session =
      expect_as_by_hand(graph_input("q", {"2", "4", "new", "8"}) + graph_input("x", {"2", "2", "new", "8"}) +
                            caches() + node("Neg", {"x"}, {"v"}) +
                            node("Attention", {"q", "x", "v", "", "past.k", "past.v"},
                                 {"y", "present.k", "present.v"}, int_attribute("is_causal", 1)),
                        [](size_t past, size_t count) {
                          return Feed{{"q", *random_tensor({2, 4, count, 8}, past)},
                                      {"x", *random_tensor({2, 2, count, 8}, past + 9)}};
                        });
  EXPECT_EQ(session.state_length(), 7);
}

TEST_F(CacheAsState, TensorScatterIntoABuffer) {
  options_.max_dims.erase("past");
  expect_as_by_hand(
      graph_input("x", {"2", "2", "new", "8"}) + caches(std::to_string(kCapacity)) +
          graph_input("at", {"2"}, kInt64) + node("Neg", {"x"}, {"v"}) +
          node("TensorScatter", {"past.k", "x", "at"}, {"present.k"}) +
          node("TensorScatter", {"past.v", "v", "at"}, {"present.v"}) +
          node("Attention", {"x", "present.k", "present.v"}, {"y"}),
      [](size_t past, size_t count) {
        const auto at = static_cast<int64_t>(past);
        return Feed{{"x", *random_tensor({2, 2, count, 8}, past)},
                    {"at", tensor_of<int64_t>({2}, {at, at + 1})}};
      },
      kCapacity);
}

}  // namespace
}  // namespace inlay::test
