// Reorders: copies that convert the element type or the layout, so that the compute kernels need to
// support only one of each.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/reorder.cpp"
#include <hwy/foreach_target.h>

#include "engines/cpu/kernels/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {
namespace {

// Each round rotates an element's index right by one bit. Rotating by half of the index bits
// transposes the block.
HWY_INLINE void transpose_block([[maybe_unused]] FloatVector (&block)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
  KERNELGOLD_UNROLL
  for (int round = 0; round < std::countr_zero(size_t{lanes}); ++round) {
    FloatVector next[lanes];
    KERNELGOLD_UNROLL
    for (int pair = 0; pair < lanes / 2; ++pair) {
      next[pair] = hn::ConcatEven(FloatTag(), block[2 * pair + 1], block[2 * pair]);
      next[lanes / 2 + pair] = hn::ConcatOdd(FloatTag(), block[2 * pair + 1], block[2 * pair]);
    }
    KERNELGOLD_UNROLL
    for (int row = 0; row < lanes; ++row) block[row] = next[row];
  }
#endif
}

// If has_clamp is false, epilogue.bounds is ignored and float values keep their bit patterns.
template <class Src, class Dst, bool has_clamp>
void convert_matrix(const ReorderArgs& shared_args) {
  const ReorderArgs args = shared_args;  // A local copy, which the stores cannot alias.
  const VectorClamp clamp(args.epilogue.bounds);
  const FloatVector offset = hn::Set(FloatTag(), args.epilogue.offset);
  const auto load_converted = [&](const std::byte* row, int64_t column,
                                  auto count) KERNELGOLD_INLINE {
    FloatVector value = load_as_float(reinterpret_cast<const Src*>(row) + column, count);
    if constexpr (std::is_same_v<Src, int32_t>) {
      value = hn::MulAdd(value, load_as_float(args.epilogue.scales + column, FullVector()), offset);
    } else if constexpr (std::is_integral_v<Src>) {
      value = hn::Add(value, offset);
    }
    return has_clamp ? clamp(value) : value;
  };

  if (!args.transposed) {
    for (int64_t row = 0; row < args.rows; ++row) {
      const std::byte* src = args.src + row * args.src_stride;
      Dst* dst = reinterpret_cast<Dst*>(args.dst + row * args.dst_stride);
      for_each_vector(args.columns, [&](int64_t column, auto count) KERNELGOLD_INLINE {
        store_from_float(load_converted(src, column, count), dst + column, count);
      });
    }
    return;
  }

  // The inner loop follows the channels-first tensor's planes. They are the rows of src in an input
  // reorder, and the rows of dst in an output reorder, which has the clamp.
  const int64_t outer_extent = has_clamp ? args.columns : args.rows;
  const int64_t inner_extent = has_clamp ? args.rows : args.columns;
  for (int64_t outer = 0; outer < outer_extent; outer += lanes) {
    for (int64_t inner = 0; inner < inner_extent; inner += lanes) {
      const int64_t first_row = has_clamp ? inner : outer;
      const int64_t first_column = has_clamp ? outer : inner;
      const int64_t rows = std::min(lanes, args.rows - first_row);
      const int64_t columns = std::min(lanes, args.columns - first_column);
      FloatVector block[lanes];
      const std::byte* src = args.src + first_row * args.src_stride;
      KERNELGOLD_UNROLL
      for (int row = 0; row < lanes; ++row) {
        block[row] = load_converted(src, first_column, columns);
        src += row + 1 < rows ? args.src_stride : 0;
      }
      transpose_block(block);
      std::byte* dst = args.dst + first_column * args.dst_stride;
      KERNELGOLD_UNROLL
      for (int column = 0; column < lanes; ++column, dst += args.dst_stride) {
        if (column >= columns) break;
        store_from_float(block[column], reinterpret_cast<Dst*>(dst) + first_row, rows);
      }
    }
  }
}

ReorderKernel select_input_reorder(DType type, OperandFormat operand_format) {
  return dispatch_element_type(type, [&]<class Src>(Src) -> ReorderKernel {
    if constexpr (HWY_TARGET == HWY_AVX3 && std::is_same_v<Src, BF16>) {
      if (operand_format == OperandFormat::bf16_pairs) return convert_matrix<Src, BF16, false>;
    }
    if constexpr (HWY_TARGET == HWY_AVX3 && std::is_integral_v<Src>) {
      if (operand_format == OperandFormat::byte_quads) return convert_matrix<Src, uint8_t, false>;
    }
    if constexpr (std::is_integral_v<Src>) {
      if (operand_format != OperandFormat::f32) return convert_matrix<Src, int16_t, false>;
    }
    return convert_matrix<Src, float, false>;
  });
}

ReorderKernel select_output_reorder(DType type) {
  switch (type) {
    case DType::f32:
      return convert_matrix<float, float, true>;
    case DType::f16:
      return convert_matrix<float, F16, true>;
    case DType::bf16:
      return convert_matrix<float, BF16, true>;
    case DType::s32:
      return convert_matrix<float, float, false>;
    default:
      return convert_matrix<int32_t, uint8_t, true>;
  }
}

using ByteTag = hn::ScalableTag<uint8_t>;
constexpr int64_t vector_bytes = HWY_LANES(uint8_t);

HWY_INLINE void copy_row(const std::byte* src, std::byte* dst, int64_t bytes) {
  if constexpr (has_masks<ByteTag>) {
    for_each_vector<vector_bytes>(bytes, [&](int64_t first, auto count) KERNELGOLD_INLINE {
      store_vector(load_vector(ByteTag(), src + first, count), ByteTag(), dst + first, count);
    });
  } else {
    std::memcpy(dst, src, bytes);
  }
}

// Packs strided rows of a few words contiguously, with one load and one permutation per vector.
void compact_rows(const ReorderArgs args) {
  const int width = static_cast<int>(args.columns / word_bytes);
  const int pitch = static_cast<int>(args.src_stride / word_bytes);
  const int64_t rows_per_vector = lanes / pitch;
  int32_t lane_indices[lanes] = {};
  for (int row = 0, lane = 0; row < rows_per_vector; ++row) {
    for (int column = 0; column < width; ++column) lane_indices[lane++] = row * pitch + column;
  }
  const auto permutation = hn::SetTableIndices(FloatTag(), lane_indices);
  const auto compact_vector = [&](int64_t row, int64_t rows) KERNELGOLD_INLINE {
    const FloatVector strided =
        load_vector(FloatTag(), args.src + row * args.src_stride, (rows - 1) * pitch + width);
    store_vector(hn::TableLookupLanes(strided, permutation), FloatTag(),
                 args.dst + row * args.dst_stride, rows * width);
  };
  int64_t row = 0;
  for (; row + rows_per_vector <= args.rows; row += rows_per_vector) {
    compact_vector(row, rows_per_vector);
  }
  if (row < args.rows) compact_vector(row, args.rows - row);
}

void copy_rows(const ReorderArgs& shared_args) {
  const ReorderArgs args = shared_args;
  const bool is_word_aligned = (args.columns | args.src_stride) % word_bytes == 0;
  if (is_word_aligned && args.dst_stride == args.columns && args.rows >= lanes &&
      2 * args.src_stride <= vector_bytes) {
    return compact_rows(args);
  }
  // An unaligned full vector would always span two cache lines.
  using ShortByteTag = hn::CappedTag<uint8_t, 16>;
  if (has_masks<ShortByteTag> && args.columns <= 16) {
    for (int64_t row = 0; row < args.rows; ++row) {
      store_vector(load_vector(ShortByteTag(), args.src + row * args.src_stride, args.columns),
                   ShortByteTag(), args.dst + row * args.dst_stride, args.columns);
    }
    return;
  }
  for (int64_t row = 0; row < args.rows; ++row) {
    copy_row(args.src + row * args.src_stride, args.dst + row * args.dst_stride, args.columns);
  }
}

// dst must be contiguous: dst_stride equals `columns`.
void copy_rows_nontemporal(const ReorderArgs& shared_args) {
  const ReorderArgs args = shared_args;
  constexpr bool has_nontemporal_stores = KERNELGOLD_X86_VECTORS;
  if (!has_nontemporal_stores || args.columns < vector_bytes) return copy_rows(args);
  const std::byte* src = args.src;
  std::byte* dst = args.dst;
  const auto store_next = [&](const void* source) KERNELGOLD_INLINE {
    store_nontemporal(load_vector(FloatTag(), source, FullVector()), reinterpret_cast<float*>(dst));
    dst += vector_bytes;
  };
  // With several rows, prefetches the same columns of the next block of rows, so that each output
  // of a split prefetches its own fraction of that block.
  const int64_t prefetch_distance =
      args.rows > 1 ? args.rows * args.src_stride : prefetch_distance_bytes;
  auto copied_bytes = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(dst) % vector_bytes);
  copy_row(src, dst, copied_bytes);
  dst += copied_bytes;
  for (int64_t row = 1;; ++row, src += args.src_stride) {
    for (; copied_bytes + vector_bytes <= args.columns; copied_bytes += vector_bytes) {
      hwy::Prefetch(src + copied_bytes + prefetch_distance);
      store_next(src + copied_bytes);
    }
    const int64_t remaining_bytes = args.columns - copied_bytes;
    if (row == args.rows) return copy_row(src + copied_bytes, dst, remaining_bytes);
    copied_bytes = 0;
    if (remaining_bytes > 0) {
      // This vector combines the end of one row with the beginning of the next.
      const auto tail = load_vector(ByteTag(), src + args.columns - remaining_bytes, FullVector());
      const auto head =
          load_vector(ByteTag(), src + args.src_stride - remaining_bytes, FullVector());
      uint8_t merged_bytes[std::max(vector_bytes, word_bytes)];
      hn::StoreU(hn::IfThenElse(hn::FirstN(ByteTag(), remaining_bytes), tail, head), ByteTag(),
                 merged_bytes);
      store_next(merged_bytes);
      copied_bytes = vector_bytes - remaining_bytes;
    }
  }
}

}  // namespace

void register_reorder_kernels(KernelTable& kernels) {
  kernels.select_input_reorder = select_input_reorder;
  kernels.select_output_reorder = select_output_reorder;
  kernels.copy_rows = copy_rows;
  kernels.copy_rows_nontemporal = copy_rows_nontemporal;
}

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
