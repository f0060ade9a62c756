#include "winograd/matrices.hpp"

#include <gtest/gtest.h>

namespace kernelgold::winograd {
namespace {

// The algorithm is bilinear, so it is correct if it is correct for each pair of one tap and one
// input.
TEST(WinogradMatrices, EveryTileAndFilterSizeComputesTheCorrelation) {
  for (int taps = 1; taps <= max_tile_size; ++taps) {
    for (int outputs = 1; outputs + taps - 1 <= max_tile_size; ++outputs) {
      const Matrices matrices = derive_matrices(outputs, taps);
      for (int output = 0; output < outputs; ++output) {
        for (int tap = 0; tap < taps; ++tap) {
          for (int input = 0; input < matrices.size(); ++input) {
            double sum = 0;
            for (int point = 0; point < matrices.size(); ++point) {
              sum += matrices.output[output][point] * matrices.filter[point][tap] *
                     matrices.input[point][input];
            }
            ASSERT_NEAR(sum, input == output + tap ? 1 : 0, 1e-10)
                << "F(" << outputs << ", " << taps << ")";
          }
        }
      }
    }
  }
}

TEST(WinogradMatrices, RowsOfOppositePointsDifferOnlyInSign) {
  for (int size = 4; size <= max_tile_size; size += 2) {
    const Matrix input = derive_matrices(size - 2, 3).input;
    for (int row = 0; row < size - 2; row += 2) {
      for (int column = 0; column < size; ++column) {
        EXPECT_NEAR(input[row + 1][column], (column % 2 == 0 ? 1 : -1) * input[row][column], 1e-14);
      }
    }
  }
}

TEST(WinogradMatrices, NoiseGainIncreasesWithTileSize) {
  EXPECT_EQ(derive_matrices(1, 1).compute_noise_gain(), 1);
  EXPECT_NEAR(derive_matrices(4, 3).compute_noise_gain(), 4.75, 0.05);
  EXPECT_NEAR(derive_matrices(6, 3).compute_noise_gain(), 20.6, 0.1);
}

TEST(WinogradMatrices, RejectsATileAboveTheMaximumSize) {
  EXPECT_THROW(derive_matrices(max_tile_size, 2), std::invalid_argument);
}

}  // namespace
}  // namespace kernelgold::winograd
