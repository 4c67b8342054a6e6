#pragma once

#include "order_problem.h"

namespace inlay::plan {

/// An order of the tasks whose peak of live bytes is no higher than the starting order's, and is the least
/// possible if `effort` allows. The problem is divided into segments wherever all paths meet. Each segment
/// that could set the peak is searched exactly, or by a beam search if the exact search takes too much
/// effort, or more than `most_bytes` of memory.
std::vector<uint32_t> search_order(const OrderProblem& problem, int64_t effort, size_t most_bytes);

}  // namespace inlay::plan
