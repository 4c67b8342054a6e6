#pragma once

// Each family of kernels has one maker, which gives null for an operator or a type that is not its own.

#include <memory>

#include "inlay/core/kernel.h"

namespace inlay::cpu {

// Arithmetic.

std::unique_ptr<Kernel> make_attention_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_conv_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_elementwise_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_matmul_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_pool_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_utility_kernel(const KernelRequest& request);

// Moving and selecting data.

std::unique_ptr<Kernel> make_copy_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_pad_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_gather_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_normalization_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_positions_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_ranking_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_reduce_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_resize_kernel(const KernelRequest& request);

}  // namespace inlay::cpu
