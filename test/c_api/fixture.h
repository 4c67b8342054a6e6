#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "inlay/inlay_c.h"
#include "support/scratch_folder.h"

namespace inlay::test {

using Floats = std::vector<float>;
using Extents = std::vector<int64_t>;

struct Free {
  void operator()(inlay_error* error) const { inlay_error_free(error); }
  void operator()(inlay_options* options) const { inlay_options_free(options); }
  void operator()(inlay_session* session) const { inlay_session_free(session); }
};
template <class T>
using Owned = std::unique_ptr<T, Free>;

/// Throws on an error, which ends the test.
void ok(inlay_error* error);
/// Expects an error of this kind whose message holds `part`. Returns its needed bytes.
size_t refused(inlay_error* error, const std::string& part, inlay_status kind = INLAY_INVALID_ARGUMENT);

/// Swaps the columns of x and doubles it, by way of a product that lies in the arena.
inline constexpr const char* kSwapAndDouble = R"((float[n, 2] x) => (float[n, 2] y)
  <float[2, 2] swap = {0, 1, 1, 0}, float[2, 2] twice = {2, 0, 0, 2}> {
  swapped = MatMul(x, swap)  active = Relu(swapped)  y = MatMul(active, twice) })";

/// Its one large intermediate can be made and used some rows at a time.
inline constexpr const char* kWideMiddle =
    R"((float[2048, 16] x, float[16, 64] up, float[64, 16] down) => (float[2048, 16] y) {
  wide = MatMul(x, up)  active = Relu(wide)  y = MatMul(active, down) })";

class CApi : public testing::Test {
 protected:
  CApi();

  /// Writes a graph that is given in ONNX's text format. Returns the file's path.
  std::string write_model(const std::string& graph);
  /// Both use `options_`.
  Owned<inlay_session> open_file(const std::string& path) const;
  Owned<inlay_session> open(const std::string& graph) { return open_file(write_model(graph)); }
  /// The error that opening gives.
  inlay_error* try_open(const std::string& path) const;
  void reset_options();
  inlay_options* options() const { return options_.get(); }

  ScratchFolder folder_;

 private:
  Owned<inlay_options> options_;
  int model_count_ = 0;
};

/// Binds the input "x" to rows of two floats, which must outlive the runs.
void bind_rows(inlay_session* session, const Floats& rows);
const inlay_tensor& output_of(inlay_session* session, const char* name = "y");
/// Binds, runs, and gives the output "y".
Floats run_on_rows(inlay_session* session, const Floats& rows);
size_t size_of(inlay_session* session, inlay_size_kind kind);

template <class T = float>
std::vector<T> values_of(const inlay_tensor& tensor) {
  const T* const first = static_cast<const T*>(tensor.data);
  return {first, first + tensor.bytes / sizeof(T)};
}
inline Extents shape_of(const inlay_tensor& tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }

}  // namespace inlay::test
