#pragma once

// Each family of kernels has one maker, which gives null for an operator or a type that is not its own. No
// kernel's results depend on strides or addresses, and all follow `KernelContext::piece`.

#include <memory>

#include "inlay/core/abilities.h"

namespace inlay::opencl {

class Queue;

std::unique_ptr<Kernel> find_kernel(Queue& queue, const KernelRequest& request);
const Abilities& device_abilities(const Abilities& cpu);

/// These only move bytes, so they take any dtype and rank.
std::unique_ptr<Kernel> make_copy_kernel(Queue& queue, const KernelRequest& request);

std::unique_ptr<Kernel> make_accumulate_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_attention_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_cache_write_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_conv_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_elementwise_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_gather_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_matmul_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_normalization_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_pad_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_pool_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_range_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_reduce_kernel(Queue& queue, const KernelRequest& request);
std::unique_ptr<Kernel> make_resize_kernel(Queue& queue, const KernelRequest& request);

// The order of a product's constant weights, before any encoding. Absent if the request is for no such
// product.
std::optional<Packing> conv_order(const KernelRequest& request);
std::optional<Packing> matmul_order(const KernelRequest& request);
/// Whether the request is for rows of a table, which is input 0, that can be read in this packing.
bool looks_up_packed(const KernelRequest& request, const Packing& packing);

}  // namespace inlay::opencl
