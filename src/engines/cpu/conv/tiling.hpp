// The tiling of a Winograd convolution, and its transformed weights.
#pragma once

#include "engines/cpu/conv/cost.hpp"

namespace kernelgold::cpu {

// An axis is decomposed into a sum of subfilters, which are concatenated with the channels along
// the GEMM depth. A strided axis has one subfilter per phase, each a convolution of stride 1 with
// fewer taps. A window too long for a tile is split into consecutive subfilters. An axis that is
// not transformed has one subfilter per tap.
//
// A dilated axis consists of several interleaved undilated axes. Each tile belongs to one of them.
struct TiledAxis : Axis {
  // A size of 1 leaves the axis untransformed.
  TiledAxis(const Axis& axis, int size);

  int size;             // Inputs per tile and subfilter.
  int64_t taps = 1;     // Taps per subfilter.
  int64_t outputs = 1;  // Outputs per tile.
  int64_t spacing = 1;  // The distance between a tile's outputs.
  int64_t subfilter_count;
  int64_t subfilter_step = 1;  // The distance in taps between the starts of consecutive subfilters.
  int64_t tiles;

  // The distances between a tile's inputs, and between the first inputs of its subfilters.
  int64_t get_pitch() const { return stride * spacing; }
  int64_t get_subfilter_pitch() const { return subfilter_step * dilation; }
  int64_t get_first_output(int64_t tile) const {
    return spacing == 1 ? tile * outputs : tile / spacing * outputs * spacing + tile % spacing;
  }
  int64_t get_first_input(int64_t tile) const {
    return get_first_output(tile) * stride - pad_begin;
  }
  // Returns the extent of the input that `tile_count` adjacent tiles read.
  int64_t get_input_extent(int64_t tile_count) const {
    return (tile_count * outputs + taps - 2) * get_pitch() +
           (subfilter_count - 1) * get_subfilter_pitch() + 1;
  }
  // Returns the number of outputs whose windows one tile mixes. The zero taps that pad the last
  // subfilter of a split window increase it.
  int64_t get_mixed_output_count() const {
    return outputs + (subfilter_step > 1 ? subfilter_count * taps - window : 0);
  }
};

struct Tiling {
  Tiling(const Conv& conv, int height_size, int width_size, GemmKind gemm_kind)
      : depth(conv.window.depth(), 1),
        height(conv.window.height(), height_size),
        width(conv.window.width(), width_size),
        terms(depth.subfilter_count * height.subfilter_count * width.subfilter_count *
              conv.group_channels()),
        tiles(conv.batch * depth.tiles * height.tiles * width.tiles),
        gemm_kind(gemm_kind) {}

  TiledAxis depth;
  TiledAxis height;
  TiledAxis width;
  // The GEMM depth, ordered as [depth subfilter][height subfilter][width subfilter][channel].
  int64_t terms;
  int64_t tiles;
  GemmKind gemm_kind;
  Schedule schedule;

  bool uses_fast_inner_product() const { return gemm_kind == GemmKind::fast_inner_product; }
  bool is_fused() const { return gemm_kind == GemmKind::fused; }
  int64_t get_point_count() const { return height.size * width.size; }
};

// Returns the fastest tiling within the noise gain limit, if any. A nonzero `tile_size` forces the
// input size of the tile's longer axis.
std::optional<Tiling> choose_tiling(const Machine& machine, const Conv& conv, int tile_size,
                                    GemmKind gemm_kind);

// The filters, transformed in f64, and normalized if the GEMM uses the fast inner product.
class WinogradWeights {
 public:
  WinogradWeights(const Conv& conv, const Tiling& tiling, std::span<const Panel> panels);

  // The layout is [point][term][filter].
  float* get_matrices(const Panel& panel) const {
    return matrices_.data<float>() + panel.first_column * point_count_ * term_count_;
  }
  float* get_column_terms(const Panel& panel) const {
    return column_terms_.data<float>() + 2 * panel.first_column * point_count_;
  }

 private:
  int64_t point_count_;
  int64_t term_count_;
  PackedBuffer matrices_;
  PackedBuffer column_terms_;
};

}  // namespace kernelgold::cpu
