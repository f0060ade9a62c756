#include "support/relayout.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>

namespace kernelgold {
namespace {

void expect_layout_matches_strides(const Tensor& tensor) {
  std::vector<std::byte> first(tensor.bytes());
  std::ranges::generate(first, [rng = std::minstd_rand(1)]() mutable { return std::byte(rng()); });
  std::vector<std::byte> last(first.size());
  copy_to_layout(tensor, first.data(), last.data());

  const Shape strides = tensor.strides();
  const size_t element = size_of(tensor.dtype);
  for (int64_t index = 0, count = tensor.elements(); index < count; ++index) {
    int64_t offset = 0;
    for (int64_t axis = tensor.rank() - 1, rest = index; axis >= 0; rest /= tensor.shape[axis--]) {
      offset += rest % tensor.shape[axis] * strides[axis];
    }
    ASSERT_EQ(std::memcmp(&first[index * element], &last[offset * element], element), 0) << index;
  }
  std::vector<std::byte> back(first.size());
  copy_to_channels_first(tensor, last.data(), back.data());
  EXPECT_EQ(back, first);
}

TEST(Relayout, MatchesTheTensorsStrides) {
  // Around the edges of the four-wide tiles, and of the blocks of 64 and 256.
  for (const Shape& shape :
       {Shape{2, 1, 5}, {2, 3, 1, 1}, {2, 5, 3, 3}, {1, 67, 259}, {2, 261, 65}}) {
    for (const DType dtype : {DType::f32, DType::f16, DType::u8}) {
      for (const int channel_axis : {-1, 1, 2}) {
        SCOPED_TRACE(to_string(shape));
        expect_layout_matches_strides({"x", dtype, shape, Layout::channels_last, channel_axis});
      }
    }
  }
}

}  // namespace
}  // namespace kernelgold
