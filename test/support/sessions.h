#pragma once

// Running sessions, and comparing their results bit for bit.

#include <map>
#include <string>
#include <string_view>

#include "inlay/core/elements.h"
#include "support/tensors.h"

namespace inlay::test {

using Feed = std::map<std::string, HostTensorND>;

/// The dtype, the shape and the bytes in row-major order.
inline std::string bits_of(const HostTensorND& tensor) {
  std::string bits = std::string(tensor.dtype().name()) + tensor.shape().to_string();
  if (tensor.shape().total_nr_elems() == 0) return bits;
  const HostTensorND dense(CompNode(), tensor.shape(), tensor.dtype());
  copy_elements(dense, tensor);
  return bits.append(reinterpret_cast<const char*>(dense.raw_ptr()), dense.layout().span().dist_byte());
}

inline void run_on(Session& session, const Feed& feed) {
  for (const auto& [name, tensor] : feed) session.bind_input(name, tensor);
  session.run();
}

/// Runs both on `feed`.
inline void expect_same_bits(Session& expected, Session& actual, const Feed& feed) {
  run_on(expected, feed);
  run_on(actual, feed);
  ASSERT_FALSE(expected.outputs().empty());
  ASSERT_EQ(actual.outputs().size(), expected.outputs().size());
  for (const Session::Port& port : expected.outputs()) {
    EXPECT_TRUE(bits_of(actual.output(port.name)) == bits_of(expected.output(port.name)))
        << "output '" << port.name << "' differs";
  }
}

}  // namespace inlay::test
