#include "fixture.h"

#include <onnx/defs/parser.h>

#include <stdexcept>

namespace inlay::test {

void ok(inlay_error* error) {
  const Owned<inlay_error> owned(error);
  if (error) throw std::runtime_error(inlay_error_message(error));
}

size_t refused(inlay_error* error, const std::string& part, inlay_status kind) {
  const Owned<inlay_error> owned(error);
  EXPECT_EQ(inlay_error_kind(error), kind) << inlay_error_message(error);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, std::string(inlay_error_message(error)));
  return inlay_error_needed_bytes(error);
}

CApi::CApi() { reset_options(); }

void CApi::reset_options() {
  inlay_options* options = nullptr;
  ok(inlay_options_create(&options));
  options_.reset(options);
}

std::string CApi::write_model(const std::string& graph) {
  const std::string text = R"(<ir_version: 8, opset_import: ["" : 13]> main )" + graph;
  ::onnx::ModelProto model;
  const auto status = ::onnx::OnnxParser::Parse(model, text.c_str());
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  return folder_.write("model" + std::to_string(model_count_++) + ".onnx", model.SerializeAsString());
}

Owned<inlay_session> CApi::open_file(const std::string& path) const {
  inlay_session* session = nullptr;
  ok(inlay_session_open(path.c_str(), options(), &session));
  return Owned<inlay_session>(session);
}

inlay_error* CApi::try_open(const std::string& path) const {
  inlay_session* session = nullptr;
  inlay_error* const error = inlay_session_open(path.c_str(), options(), &session);
  EXPECT_NE(error == nullptr, session == nullptr);
  inlay_session_free(session);
  return error;
}

void bind_rows(inlay_session* session, const Floats& rows) {
  const int64_t shape[] = {std::ssize(rows) / 2, 2};
  ok(inlay_session_bind_input(session, "x", INLAY_FLOAT32, shape, 2, rows.data(),
                              rows.size() * sizeof(float)));
}

const inlay_tensor& output_of(inlay_session* session, const char* name) {
  const inlay_tensor* tensor = nullptr;
  ok(inlay_session_output(session, name, &tensor));
  return *tensor;
}

Floats run_on_rows(inlay_session* session, const Floats& rows) {
  bind_rows(session, rows);
  ok(inlay_session_run(session));
  return values_of(output_of(session));
}

size_t size_of(inlay_session* session, inlay_size_kind kind) {
  size_t bytes = 0;
  ok(inlay_session_size(session, kind, &bytes));
  return bytes;
}

}  // namespace inlay::test
