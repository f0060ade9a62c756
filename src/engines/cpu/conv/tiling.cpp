#include "engines/cpu/conv/tiling.hpp"

#include <cmath>

namespace kernelgold::cpu {
namespace {

// F(6x6, 3x3), the least accurate tile in common use, has a noise gain of 425. A limit 50% higher
// also admits F(7x7, 2x2) and tiles of 10 x 6 inputs.
constexpr double max_noise_gain = 640;

// Bounds one tile's scratch memory for any stride and dilation.
constexpr int64_t max_tile_extent = 128;

double get_noise_gain(const TiledAxis& axis) {
  static const auto gains = [] {
    std::array<winograd::Row, winograd::max_tile_size + 1> table{};
    for (int size = 1; size <= winograd::max_tile_size; ++size) {
      for (int taps = 1; taps <= size; ++taps) {
        table[size][taps - 1] =
            winograd::derive_matrices(size - taps + 1, taps).compute_noise_gain();
      }
    }
    return table;
  }();
  return gains[axis.size][axis.taps - 1];
}

bool is_usable_axis(const TiledAxis& axis) {
  // The noise gain is a mean over the tile. In tiles above 8 inputs, the first outputs have a much
  // larger error than the mean, so such a tile must be at least 75% full.
  if (axis.size > 8 && 4 * axis.output < 3 * axis.outputs * axis.spacing) return false;
  return axis.size == 1 ||
         ((axis.dilation == 1 || axis.stride == 1) && axis.taps >= 2 && axis.outputs >= 2);
}

bool can_fuse_gemm(const Tiling& tiling) {
  const int64_t taps = tiling.height.taps * tiling.width.taps;
  return tiling.get_point_count() == fused_tile_size && (taps == 3 || taps == 5);
}

Workload describe_workload(const Machine& machine, const Conv& conv, const Tiling& tiling,
                           const Panel& panel) {
  const TiledAxis& height = tiling.height;
  const TiledAxis& width = tiling.width;
  const int64_t lanes = machine.kernels.lanes;
  const ImageLayout x(conv.x);
  const ImageLayout y(conv.y);
  const bool is_f32 = conv.x.dtype == DType::f32;
  // The cycles of one transform pass per vector that it loads or stores, whichever count is larger.
  constexpr double pass_cycles = 1.5;
  const double points = tiling.get_point_count();
  const double row_subfilters = tiling.depth.subfilter_count * height.subfilter_count;
  const double line_vectors = ceil_div(conv.group_channels() * width.subfilter_count, lanes);
  const double passes = (height.size > 1 ? 1 : 0) + (width.size > 1 ? 1 : 0);
  const double input_vectors = row_subfilters * height.size * width.outputs * line_vectors;
  const bool fused = tiling.is_fused();
  const double outputs = height.outputs * width.outputs;
  return {.rows = tiling.tiles,
          .depth = tiling.terms,
          .points = tiling.get_point_count(),
          .gemm_kind = tiling.gemm_kind,
          .input_cycles = row_subfilters * (20 + points * line_vectors * passes * pass_cycles) +
                          input_vectors * (2 + estimate_conversion_cycles(x, is_f32 && !x.planar)),
          .input_bytes = points * tiling.terms * word_bytes,
          .block_cycles = 300,
          .output_cycles = (fused ? 0 : points * passes * pass_cycles) +
                           outputs * (2 + estimate_conversion_cycles(y, is_f32 && !y.planar)),
          .outputs = outputs,
          .output_bytes = fused ? 0 : points * panel.width * word_bytes};
}

}  // namespace

TiledAxis::TiledAxis(const Axis& axis, int size) : Axis(axis), size(size), subfilter_count(window) {
  if (size > 1) {
    // From 8 taps, subfilters of at most 6 taps need fewer multiplications per output than one
    // tile.
    const bool splits_window = stride == 1 && dilation == 1 && window >= 8;
    subfilter_count = splits_window ? ceil_div(window, 6) : std::min(stride, window);
    taps = ceil_div(window, subfilter_count);
    subfilter_step = splits_window ? taps : 1;
    outputs = size - taps + 1;
    spacing = dilation;
  }
  const int64_t period = std::max<int64_t>(outputs, 1) * spacing;
  tiles = output / period * spacing + std::min(output % period, spacing);
}

std::optional<Tiling> choose_tiling(const Machine& machine, const Conv& conv, int tile_size,
                                    GemmKind gemm_kind) {
  const std::vector<Panel> panels =
      partition_into_panels(machine.kernels, conv, OperandFormat::f32, gemm_kind);
  const auto& transforms = machine.kernels.input_transform;
  std::optional<Tiling> best;
  for (int height = 1; height <= winograd::max_tile_size; ++height) {
    for (int width = 1; width <= winograd::max_tile_size; ++width) {
      if (transforms[height] == nullptr || transforms[width] == nullptr || height * width == 1 ||
          (tile_size != 0 && std::max(height, width) != tile_size)) {
        continue;
      }
      Tiling tiling(conv, height, width, gemm_kind);
      if (tiling.is_fused() && !can_fuse_gemm(tiling)) continue;
      // A strip needs adjacent tiles, so only the height may be dilated.
      if (tiling.width.spacing > 1 || !is_usable_axis(tiling.height) ||
          !is_usable_axis(tiling.width) || tiling.width.get_input_extent(1) > max_tile_extent ||
          get_noise_gain(tiling.height) * get_noise_gain(tiling.width) > max_noise_gain) {
        continue;
      }
      tiling.schedule =
          choose_schedule(machine, panels, describe_workload(machine, conv, tiling, panels[0]));
      if (!best || tiling.schedule.cycles < best->schedule.cycles) best = tiling;
    }
  }
  return best;
}

}  // namespace kernelgold::cpu
