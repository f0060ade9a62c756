// Compiles only if the emulator's fragment layouts are CuTe's. `ci/full cute` compiles it.
#include <cute/atom/mma_traits_sm90_gmma.hpp>

#include "engines/cuda/emulation/wgmma_layouts.hpp"

namespace {

namespace gmma = cute::SM90::GMMA;
using kernelgold::cuda::emulation::locate_a_word;
using kernelgold::cuda::emulation::locate_sum;

// CuTe maps (thread, element) to row + 64 column, with `per_register` elements in each register.
template <class Layout>
constexpr bool matches_layout(auto locate, int register_columns, int per_register) {
  for (int row = 0; row < 64; ++row) {
    for (int column = 0; column < register_columns * per_register; ++column) {
      const auto [lane, index] = locate(row % 16, column / per_register);
      const int element = index * per_register + column % per_register;
      if (Layout{}(row / 16 * 32 + lane, element) != row + 64 * column) return false;
    }
  }
  return true;
}

static_assert(matches_layout<gmma::ALayout_64x8>(locate_a_word, 8, 1), "TF32 operands");
static_assert(matches_layout<gmma::ALayout_64x16>(locate_a_word, 8, 2), "16-bit operands");
static_assert(matches_layout<gmma::CLayout_64x32>(locate_sum, 32, 1), "sums");

}  // namespace
