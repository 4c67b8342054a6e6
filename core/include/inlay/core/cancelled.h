#pragma once

#include "inlay/core/error.h"

namespace inlay {

/// What a run throws after a call of `cancel`.
class Cancelled : public Error {
 public:
  Cancelled() : Error("the run was cancelled") {}
};

}  // namespace inlay
