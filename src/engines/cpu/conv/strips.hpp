// Divides a block of Winograd tiles into strips, which are the unit of the transforms.
#pragma once

#include "engines/cpu/conv/tiling.hpp"

namespace kernelgold::cpu {

// Adjacent tiles in one tile row. They share the transform along the height.
struct Strip {
  int64_t image;
  int64_t slice;
  int64_t row;
  int64_t column;
  int64_t tiles;
};

class StripTiling : public Tiling {
 public:
  explicit StripTiling(const Tiling& tiling) : Tiling(tiling) {
    const int64_t tile_step = width.outputs * width.stride;
    const int64_t last_interior_start = width.pad_begin + width.input - width.get_input_extent(1);
    interior_ = {ceil_div(width.pad_begin, tile_step),
                 last_interior_start < 0 ? 0 : last_interior_start / tile_step + 1};
  }

  // The distance between consecutive output rows of a strip.
  int64_t get_row_stride_pixels() const { return height.spacing * width.output; }

  // The outputs of a strip, starting at `pixel`.
  struct OutputRegion {
    int64_t pixel;
    int64_t rows;
    int64_t columns;
  };

  OutputRegion get_output_region(const Strip& strip) const {
    const int64_t top = height.get_first_output(strip.row);
    const int64_t left = strip.column * width.outputs;
    return {
        ((strip.image * depth.output + strip.slice) * height.output + top) * width.output + left,
        get_in_bounds_range(top, height.spacing, height.outputs, height.output).size(),
        std::min(strip.tiles * width.outputs, width.output - left)};
  }

  // Calls `callback(strip, index of its first tile in the block)`. With `isolate_borders`, tiles
  // that overlap the left or right padding are put in separate strips.
  template <class Callback>
  void for_each_strip(Range block, int64_t max_tiles, bool isolate_borders,
                      Callback callback) const {
    const int64_t row = block.begin / width.tiles;
    const int64_t plane = row / height.tiles;
    Strip strip{plane / depth.tiles, plane % depth.tiles, row % height.tiles,
                block.begin % width.tiles};
    for (int64_t tile_index = 0; tile_index < block.size(); tile_index += strip.tiles) {
      int64_t end = width.tiles;
      if (isolate_borders && strip.column < interior_.end) {
        end = std::min(end, strip.column < interior_.begin ? interior_.begin : interior_.end);
      }
      strip.tiles = std::min({max_tiles, block.size() - tile_index, end - strip.column});
      callback(strip, tile_index);
      strip.column += strip.tiles;
      if (strip.column < width.tiles) continue;
      strip.column = 0;
      if (++strip.row < height.tiles) continue;
      strip.row = 0;
      if (++strip.slice < depth.tiles) continue;
      strip.slice = 0;
      ++strip.image;
    }
  }

 private:
  Range interior_;  // The tile columns that overlap no padding.
};

}  // namespace kernelgold::cpu
