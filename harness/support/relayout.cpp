#include "support/relayout.hpp"

#include <algorithm>
#include <cstring>

namespace kernelgold {
namespace {

// GCC vector extensions: four lanes need no dispatch, and already saturate memory bandwidth.
template <class T>
void transpose_4x4(const T* source, int64_t source_stride, T* target, int64_t target_stride) {
  typedef T Lanes __attribute__((vector_size(4 * sizeof(T))));
  Lanes rows[4];
  for (int row = 0; row < 4; ++row) {
    std::memcpy(&rows[row], source + row * source_stride, sizeof(Lanes));
  }
  for (int round = 0; round < 2; ++round) {
    const Lanes mixed[4] = {__builtin_shufflevector(rows[0], rows[2], 0, 4, 1, 5),
                            __builtin_shufflevector(rows[0], rows[2], 2, 6, 3, 7),
                            __builtin_shufflevector(rows[1], rows[3], 0, 4, 1, 5),
                            __builtin_shufflevector(rows[1], rows[3], 2, 6, 3, 7)};
    for (int row = 0; row < 4; ++row) rows[row] = mixed[row];
  }
  for (int row = 0; row < 4; ++row) {
    std::memcpy(target + row * target_stride, &rows[row], sizeof(Lanes));
  }
}

template <class T>
void transpose(const T* source, int64_t rows, int64_t columns, T* target) {
  // A block of 64 KiB or less, read and written in runs long enough for the prefetcher.
  const int64_t block_rows = rows > columns ? 256 : 64;
  const int64_t block_columns = rows > columns ? 64 : 256;
  const int64_t tiled_rows = rows / 4 * 4;
  const int64_t tiled_columns = columns / 4 * 4;
  const auto transpose_block = [&](int64_t top, int64_t left) {
    const int64_t bottom = std::min(top + block_rows, tiled_rows);
    const int64_t right = std::min(left + block_columns, tiled_columns);
    for (int64_t column = left; column < right; column += 4) {
      for (int64_t row = top; row < bottom; row += 4) {
        transpose_4x4(source + row * columns + column, columns, target + column * rows + row, rows);
      }
    }
  };
  for (int64_t top = 0; top < tiled_rows; top += block_rows) {
    for (int64_t left = 0; left < tiled_columns; left += block_columns) transpose_block(top, left);
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < tiled_rows ? tiled_columns : 0; column < columns; ++column) {
      target[column * rows + row] = source[row * columns + column];
    }
  }
}

void convert_layout(const Tensor& tensor, const std::byte* source, std::byte* target,
                    bool to_last) {
  if (tensor.elements() == 0) return;
  int64_t rows = tensor.channels_last() ? tensor.shape[tensor.channel_axis] : 1;
  int64_t columns = 1;
  for (int axis = tensor.channel_axis + 1; axis < tensor.rank(); ++axis) {
    columns *= tensor.shape[axis];
  }
  if (rows == 1 || columns == 1) {
    std::memcpy(target, source, tensor.bytes());
    return;
  }
  if (!to_last) std::swap(rows, columns);
  const auto transpose_as = [&]<class T>(T) {
    for (int64_t image = 0; image < tensor.elements(); image += rows * columns) {
      transpose(reinterpret_cast<const T*>(source) + image, rows, columns,
                reinterpret_cast<T*>(target) + image);
    }
  };
  const size_t element = size_of(tensor.dtype);
  element == 4   ? transpose_as(uint32_t{})
  : element == 2 ? transpose_as(uint16_t{})
                 : transpose_as(uint8_t{});
}

}  // namespace

void copy_to_layout(const Tensor& tensor, const std::byte* channels_first, std::byte* target) {
  convert_layout(tensor, channels_first, target, true);
}

void copy_to_channels_first(const Tensor& tensor, const std::byte* source,
                            std::byte* channels_first) {
  convert_layout(tensor, source, channels_first, false);
}

}  // namespace kernelgold
