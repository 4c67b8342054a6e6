#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace inlay {

/// Base of every error that inlay throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller's mistake: a bad argument, shape, index or file.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A valid request that needs an operator, type or mode that inlay lacks.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// A block, a device or the machine has too little memory.
class NotEnoughMemory : public Error {
 public:
  NotEnoughMemory(const std::string& message, size_t needed_bytes);
  size_t needed_bytes() const { return needed_bytes_; }

 private:
  size_t needed_bytes_;
};

/// A device or its driver has failed. Other devices still work.
class DeviceError : public Unsupported {
 public:
  using Unsupported::Unsupported;
};

/// A broken invariant: a bug in inlay.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace inlay
