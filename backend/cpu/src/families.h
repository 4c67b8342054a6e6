#pragma once

// Each family of kernels has one maker, which gives null for an operator or a type that is not its own.

#include <memory>

#include "inlay/core/abilities.h"

namespace inlay::opr {
class ConvOp;
}

namespace inlay::cpu {

// Arithmetic.
std::unique_ptr<Kernel> make_accumulate_kernel(const KernelRequest& request);

std::unique_ptr<Kernel> make_attention_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_conv_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_elementwise_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_extremes_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_fourier_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_matmul_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_pick_class_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_pool_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_random_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_recurrence_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_softmax_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_utility_kernel(const KernelRequest& request);

// Moving and selecting data.

std::unique_ptr<Kernel> make_cache_write_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_copy_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_packed_lookup_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_pad_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_gather_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_normalization_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_positions_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_ranking_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_reduce_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_resize_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_running_totals_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_skew_kernel(const KernelRequest& request);

// Detection, and rarer operators.
std::unique_ptr<Kernel> make_bit_cast_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_col2im_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_deform_sample_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_determinant_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_grid_sample_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_roi_pool_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_sort_rows_kernel(const KernelRequest& request);
std::unique_ptr<Kernel> make_suppression_kernel(const KernelRequest& request);

/// Whether the request is for a convolution by Winograd's method, if its symbolic extents are large.
bool may_take_winograd(const KernelRequest& request);

// The packings that products want for plain float32 weights of this shape, which is not empty.
Packing conv_packing(const opr::ConvOp& op, const TensorShape& filter, DType data);
Packing matmul_packing(const TensorShape& weights);
Packing recurrence_packing(const TensorShape& weights);
/// The packing that keeps a lookup's table, which is input 0, in its encoding. Absent if it has none.
std::optional<Packing> table_packing(const KernelRequest& request);
/// Whether the request is for rows of a table, which is input 0, that can be read in this packing.
bool looks_up_packed(const KernelRequest& request, const Packing& packing);

}  // namespace inlay::cpu
