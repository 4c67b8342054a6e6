#pragma once

// The border between exceptions and C: every function that can fail runs its body through `guarded`.

#include "inlay/core/fail.h"
#include "inlay/inlay_c.h"

namespace inlay::c_api {

/// The exception that is being handled.
inlay_error* current_error() noexcept;

template <class Body>
inlay_error* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

/// `name` is the parameter's, as in the header.
template <class T>
T* not_null(T* argument, const char* name) {
  if (!argument) fail("the argument '{}' is null", name);
  return argument;
}

/// A result's place, set to null or 0. Take it first, so that no error leaves it unset.
template <class T>
T& cleared(T* result, const char* name) {
  return *not_null(result, name) = T();
}

}  // namespace inlay::c_api
