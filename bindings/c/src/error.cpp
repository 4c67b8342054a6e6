#include "error.h"

#include <new>
#include <string>

#include "inlay/core/cancelled.h"

struct inlay_error {
  inlay_status kind;
  std::string message;
  size_t needed_bytes = 0;
};

namespace inlay::c_api {
namespace {

/// Needs no allocation, so it can also be returned when there is no memory for an error. Never freed.
inlay_error out_of_memory{INLAY_NOT_ENOUGH_MEMORY, "out of memory"};

inlay_error describe_current_exception() {
  try {
    throw;
  } catch (const InvalidArgument& error) {
    return {INLAY_INVALID_ARGUMENT, error.what()};
  } catch (const Unsupported& error) {
    return {INLAY_UNSUPPORTED, error.what()};
  } catch (const NotEnoughMemory& error) {
    return {INLAY_NOT_ENOUGH_MEMORY, error.what(), error.needed_bytes()};
  } catch (const Cancelled& error) {
    return {INLAY_CANCELLED, error.what()};
  } catch (const InternalError& error) {
    return {INLAY_INTERNAL_ERROR, error.what()};
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  } catch (const std::exception& error) {
    return {INLAY_OTHER_ERROR, error.what()};
  } catch (...) {
    return {INLAY_OTHER_ERROR, "an exception of an unknown type"};
  }
}

}  // namespace

inlay_error* current_error() noexcept {
  try {
    return new inlay_error(describe_current_exception());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

}  // namespace inlay::c_api

inlay_status inlay_error_kind(const inlay_error* error) noexcept { return error ? error->kind : INLAY_OK; }

const char* inlay_error_message(const inlay_error* error) noexcept {
  return error ? error->message.c_str() : "";
}

size_t inlay_error_needed_bytes(const inlay_error* error) noexcept { return error ? error->needed_bytes : 0; }

void inlay_error_free(inlay_error* error) noexcept {
  if (error != &inlay::c_api::out_of_memory) delete error;
}
