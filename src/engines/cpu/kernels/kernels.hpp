// The function table of one instruction set's vector kernels, and their argument structs. The code
// outside this directory is scalar C++ that chooses which kernel to call on which block of memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engines/cpu/kernels/fast_inner_product.hpp"
#include "kernelgold/operators/pool.hpp"
#include "winograd/matrices.hpp"

namespace kernelgold::cpu {

// Every float from 2^23 to 2^24 is an integer. Adding magic_bias therefore rounds to nearest, ties
// to even, and leaves the integer in the low bits, from which 8-bit and 16-bit values are stored.
inline constexpr float magic_bias = 0x1.8p23F;

// The operations applied to a result before it is stored: value * scale + offset, then a clamp to
// `bounds`.
struct Epilogue {
  // One per column, padded to full vectors. Used only for s32 sums.
  const float* scales = nullptr;
  float offset = 0;  // Unused in a conversion between float types.
  Activation bounds;
};

// The contents of one 32-bit word of the GEMM micro-kernel's operands.
enum class OperandFormat { f32, bf16_pairs, s16_pairs, byte_quads };

inline constexpr int64_t word_bytes = 4;
inline constexpr int64_t cache_line_bytes = 64;
// The maximum row count of a micro-kernel tile, and a common multiple of all tile row counts.
inline constexpr int64_t max_tile_rows = 12;
inline constexpr int64_t tile_rows_multiple = 24;

// Three quarters of the registers hold accumulators (6 x 4 of 32, or 6 x 2 of 16), and the rest
// hold one depth step of the operands. A panel of fewer `vectors` leaves registers for more rows.
constexpr int64_t get_tile_rows(int64_t panel_vectors, int64_t vectors) {
  return std::min(6 * panel_vectors / vectors, max_tile_rows);
}

// Memory that the next stage will access. A GEMM leaves the memory system idle, so it prefetches
// `lines_per_tile` cache lines from this queue before each tile.
struct PrefetchQueue {
  struct ByteRange {
    const std::byte* begin;  // Aligned to a cache line.
    const std::byte* end;
  };

  std::span<const ByteRange> ranges;
  int64_t lines_per_tile;
  // [next_line, end) is the remainder of the current range.
  const std::byte* next_line = nullptr;
  const std::byte* end = nullptr;
};

inline constexpr std::array<int64_t, 1> single_segment{0};

// sums = initial_sums + lhs * rhs, for one panel of columns. Offsets and strides are in bytes.
struct GemmArgs {
  // Row r of the left matrix is the concatenation, over segment_offsets, of `depth` words at lhs +
  // row_offsets[r] + segment_offset. row_offsets has max_tile_rows further valid entries after
  // row_count.
  const std::byte* lhs;
  const int64_t* row_offsets;
  int64_t row_count;
  std::span<const int64_t> segment_offsets = single_segment;
  int64_t depth;
  // For each word of the depth, `columns` words padded to full vectors.
  const std::byte* rhs;
  int64_t rhs_stride = 0;  // 0 if the rows of rhs are contiguous.
  // Whether the next panel's weights follow rhs in memory and should be prefetched.
  bool prefetch_next_rhs = true;
  int64_t columns;
  // For f32 columns that fill at most half a vector. Each column then has two lanes, which
  // accumulate the even and the odd words of the depth.
  bool paired = false;
  const std::byte* initial_sums = nullptr;  // Padded to full vectors. Null means zeros.
  int64_t initial_sums_stride = 0;
  std::byte* sums;
  int64_t sums_stride;
  // If set, the sums are converted to f32, bf16 or 8 bits, according to the OperandFormat. If null,
  // the accumulators are stored unchanged.
  const Epilogue* epilogue = nullptr;

  // A batch of GEMMs of the same shape, whose right matrices are contiguous.
  int64_t batch_count = 1;
  int64_t lhs_batch_stride = 0;
  int64_t sums_batch_stride = 0;
  PrefetchQueue* prefetch_queue = nullptr;
};

// A matrix copy with type conversion and optional transposition. Strides are in bytes.
struct ReorderArgs {
  const std::byte* src;
  int64_t src_stride;
  std::byte* dst;
  int64_t dst_stride;
  int64_t rows;  // Rows and columns of src.
  int64_t columns;
  bool transposed = false;
  Epilogue epilogue;
};

// A power of two by which the transformed filters at `point` are multiplied, and the output
// transform is divided. Without it, the sums at large interpolation points are hundreds of times
// smaller than the outputs, and are the first to lose precision as subnormals.
constexpr double get_point_scale(int size, int point) {
  const double power = size > 2 ? winograd::derive_matrices(size, 1).output[size - 3][point] : 1;
  double scale = 1;
  while (2 * scale <= power || 2 * scale <= -power) scale *= 2;
  return scale;
}

// Strides in floats: between the elements of a line, and between lines in the inner and outer loop.
struct TransformStrides {
  int64_t element;
  int64_t inner;
  int64_t outer = 0;
};

// A one-dimensional Winograd transform of outer_count * inner_count * width lines. The `width`
// lines are adjacent in memory and occupy the vector lanes.
struct TransformArgs {
  const float* src;
  TransformStrides src_strides;
  float* dst;
  TransformStrides dst_strides;
  int64_t width;
  int64_t inner_count;
  int64_t outer_count = 1;
  // The input transform reads the elements [begin, end) of each line, starting at `src`, and treats
  // the others as zero. The output transform writes the first `end` of the `tile_outputs` results.
  int begin = 0;
  int end;
  int tile_outputs = 0;
  // The bias and the activation apply in the last pass of an output transform.
  const float* bias = nullptr;
  Activation activation;
  // The last pass writes full, aligned vectors, and may use non-temporal stores.
  bool nontemporal = false;
};

// If the GEMM depth is small, storing and reloading the sums costs more than computing them. A
// one-dimensional output transform can then compute them in registers. Its TransformArgs::src
// points to the transformed inputs, and TransformArgs::width is the filter count.
struct FusedWeights {
  const float* data;  // For each point, a right matrix as in GemmArgs.
  int64_t depth;
  int64_t width;  // The panel's width.
  bool paired;
};

// The fused kernel has one tile size, for 3 or 5 taps. Smaller tiles save too few multiplications,
// and larger ones need too many accumulator registers.
inline constexpr int fused_tile_size = 8;
constexpr int get_fused_tile_count(int64_t panel_vectors) { return panel_vectors == 4 ? 3 : 1; }

// One output row of a channels-last depthwise convolution. Strides are in elements.
struct DepthwiseArgs {
  const void* src;  // Column 0 of the first in-bounds input row of the window.
  int64_t src_row_stride;
  int64_t src_stride;
  float zero_point;  // For 8-bit inputs.
  int64_t tap_rows;
  Axis width;
  // [tap][channel], starting at that row. The channels are padded to full vectors.
  const float* weights;
  int64_t weights_stride;
  const float* bias;
  bool has_integer_sums;  // The bias and any 32-bit results are s32.
  bool has_clamp;         // Whether float results are clamped to epilogue.bounds.
  Epilogue epilogue;
  void* dst;
  int64_t dst_stride;
  int64_t channels;
};

// The quantization parameters and the epilogue of a pooling.
struct PoolParams {
  int32_t zero_point = 0;  // For 8-bit inputs.
  float scale = 1;         // The input's scale divided by the output's.
  Epilogue epilogue;
};

// The in-bounds elements of a window along one axis. `step` is in elements.
struct WindowAxis {
  int64_t count;
  int64_t step;
};

// The prefetch distance for sequential access: memory latency times one core's bandwidth, about 100
// ns at 40 GB/s.
inline constexpr int64_t prefetch_distance_bytes = 4096;

// Evenly spaced windows of equal shape, each over `channels` contiguous elements.
struct PoolWindowsArgs {
  const void* src;
  void* dst;
  std::array<WindowAxis, 3> window_axes;
  int64_t window_count;
  int64_t src_stride;
  int64_t dst_stride;
  int64_t channels;
  float divisor;
};

// Output rows of a channels-first pooling. Strides are in elements.
struct PoolRowsArgs {
  const void* src;  // The first required column of the first window's first row.
  void* dst;
  std::array<WindowAxis, 2> window_axes;  // Depth and height.
  int64_t rows;
  int64_t src_stride;
  int64_t dst_stride;
  int64_t plane_count;  // Each plane has `rows` rows.
  int64_t src_plane_stride;
  int64_t dst_plane_stride;
  // Restricted to these columns. pad_end covers everything past the input.
  Axis width;
  float divisor;          // The divisor's factor for depth and height.
  const float* divisors;  // The factor for the width, per output, padded to full vectors.
  std::byte* scratch;     // pool_scratch_bytes long.
};

// Holds several rows, so that the vertical pass's stores have retired before the horizontal pass
// loads them at unaligned offsets.
inline constexpr int64_t pool_scratch_bytes = 16384;

struct PoolKernels {
  void (*channels_last)(const PoolWindowsArgs&, const PoolParams&);
  void (*channels_first)(const PoolRowsArgs&, const PoolParams&);
  // Each window is window_axes[2].count contiguous elements, and the windows are contiguous too.
  void (*global_channels_first)(const PoolWindowsArgs&, const PoolParams&);
};

// Unrolled f32 kernels. Each returns false, without writing, if it has no specialization for the
// window. They are null on the scalar target.
struct SmallWindowKernels {
  bool (*channels_last)(const PoolWindowsArgs&, const PoolParams&) = nullptr;
  bool (*channels_first)(const PoolRowsArgs&, const PoolParams&) = nullptr;
};

using ReorderKernel = void (*)(const ReorderArgs&);
using DepthwiseKernel = void (*)(const DepthwiseArgs&);
using TransformKernel = void (*)(const TransformArgs&);

struct KernelTable {
  std::string name;
  int64_t lanes;          // 32-bit lanes per vector.
  int64_t panel_vectors;  // The maximum width of a GEMM panel, in vectors.
  // Indexed by OperandFormat. Null if the processor lacks the dot-product instruction.
  std::array<void (*)(const GemmArgs&), 4> gemm;
  // Needs f32 operands and a normalized rhs. Null on targets with too few registers to gain from
  // it.
  void (*fast_inner_product_gemm)(const GemmArgs&, const FastInnerProductArgs&) = nullptr;
  bool has_separate_adders = false;  // Additions issue on other ports than multiplications.
  // Conversions from a tensor's type to an OperandFormat, and from f32 or s32 sums to a tensor's
  // type.
  ReorderKernel (*select_input_reorder)(DType, OperandFormat);
  ReorderKernel (*select_output_reorder)(DType);
  // Both copy rows of `columns` bytes without conversion.
  ReorderKernel copy_rows;
  ReorderKernel copy_rows_nontemporal;
  // Indexed by the input tile size.
  std::array<TransformKernel, winograd::max_tile_size + 1> input_transform;
  std::array<TransformKernel, winograd::max_tile_size + 1> output_transform;
  void (*fused_output_transform)(const TransformArgs&, const FusedWeights&);
  // The output type has the input's size. Returns null for a type narrower than f32 if `width` has
  // no specialization.
  DepthwiseKernel (*select_depthwise)(DType, const Axis& width);
  // With is_identity_epilogue, the maximum of the stored values can be stored without conversion.
  PoolKernels (*select_pool)(DType, PoolKind, bool is_identity_epilogue);
  SmallWindowKernels small_window_max;
  SmallWindowKernels small_window_average;
};

// One table for each compiled instruction set that this processor supports, the widest first.
const std::vector<KernelTable>& get_available_kernels();

}  // namespace kernelgold::cpu
