// The left operand of an implicit matrix product: a row for each output pixel, and a column for
// each term of its sum. An element lies at its pixel's offset plus its term's, from a table.
//
// Whether it is padding takes one test for all axes. A word holds a field for each axis, topped by
// a guard bit G. A term has its tap t there. A pixel whose taps from f up to e lie on the input
// has G - f in `from` and G + e - 1 in `until`. The guard stays set in from + t and until - t only
// if f <= t < e, and no field carries into the next. The terms that pad the last step have a
// tap beyond the window.
#include "conv_output.cl"

// In one step, a thread gathers a quad of terms for every GATHER_PIXELS-th pixel of its tile.
enum { GATHER_QUADS = GEMM_STEP / 4, GATHER_PIXELS = GROUP_THREADS / GATHER_QUADS };

typedef struct {
  uint4 offsets, taps;
} TermQuad;

typedef struct {
  unsigned offset, from, until;
} Pixel;

typedef struct {
  unsigned group, first_pixel, first_filter;  // The filter is counted within the group.
  unsigned slice;
  unsigned panel;  // Of the packed weights, which are laid out as [group][filter tile][term].
} Tile;

// Filters vary fastest, so that the groups that read the same pixels run together.
FUNCTION Tile locate_tile(const Arguments* arguments, unsigned pixels, unsigned filters) {
  unsigned group_index = GROUP;
  const unsigned filter_tile = pop_coordinate(&group_index, arguments->filter_tiles);
  Tile tile;
  tile.first_filter = filter_tile * filters;
  tile.first_pixel = pop_coordinate(&group_index, arguments->pixel_tiles) * pixels;
  tile.slice = pop_coordinate(&group_index, arguments->slices);
  tile.group = group_index;
  tile.panel = group_index * arguments->filter_tiles.value + filter_tile;
  return tile;
}

// Adjacent threads map to whichever of pixels and terms is contiguous in memory.
FUNCTION unsigned get_thread_pixel(const Arguments* arguments) {
  return arguments->channels_last ? THREAD / GATHER_QUADS : THREAD % GATHER_PIXELS;
}

FUNCTION unsigned get_thread_quad(const Arguments* arguments) {
  return arguments->channels_last ? THREAD % GATHER_QUADS : THREAD / GATHER_PIXELS;
}

// Returns the window's start index. In the padding it wraps modulo 2^32, until a tap is added.
FUNCTION unsigned add_axis_bounds(Pixel* pixel, const SlidingAxis* axis, unsigned position,
                                  unsigned shift) {
  const int start = (int)position * axis->stride - axis->pad_begin;
  pixel->from -= (unsigned)count_taps_within(axis, -start) << shift;
  pixel->until += (unsigned)(count_taps_within(axis, axis->input - start) - 1) << shift;
  return start;
}

// Locates the pixel that this thread gathers in `iteration`. An index past the last pixel is
// clamped, and its sums are not stored.
FUNCTION Pixel locate_pixel(const Arguments* arguments, Tile tile, int iteration) {
  unsigned index = tile.first_pixel + iteration * GATHER_PIXELS + get_thread_pixel(arguments);
  index = min(index, arguments->pixels - 1);
  Pixel pixel;
  pixel.from = pixel.until = arguments->tap_guards;
  const unsigned x = add_axis_bounds(&pixel, &arguments->width,
                                     pop_coordinate(&index, arguments->width.output), 0);
  const unsigned y =
      add_axis_bounds(&pixel, &arguments->height, pop_coordinate(&index, arguments->height.output),
                      arguments->height_shift);
  const unsigned z =
      add_axis_bounds(&pixel, &arguments->depth, pop_coordinate(&index, arguments->depth.output),
                      arguments->depth_shift);
  pixel.offset =
      index * arguments->source.image +
      tile.group * arguments->group_channels * arguments->source.channel +
      ((z * arguments->height.input + y) * arguments->width.input + x) * arguments->source.pixel;
  return pixel;
}

// The table has one extra step, so that a kernel may read ahead.
FUNCTION TermQuad read_terms(const Arguments* arguments, Operands operands, unsigned step) {
  return ((GLOBAL const TermQuad*)operands.table)[step * GATHER_QUADS + get_thread_quad(arguments)];
}

FUNCTION bool is_in_bounds(const Arguments* arguments, Pixel pixel, unsigned tap) {
  return (~((pixel.from + tap) & (pixel.until - tap)) & arguments->tap_guards) == 0;
}

// The elements are not decoded here, so the thread stalls on the loads only at their first use.
FUNCTION Element4 gather(const Arguments* arguments, Operands operands, Pixel pixel,
                         TermQuad terms) {
  GLOBAL const Element* source = operands.source;
  Element4 quad;
  quad.x = quad.y = quad.z = quad.w = get_zero_element(arguments->quantization);
  if (arguments->wide_loads) {
    if (is_in_bounds(arguments, pixel, terms.taps.x)) {
      quad = *(GLOBAL const Element4*)(source + (pixel.offset + terms.offsets.x));
    }
    return quad;
  }
  if (is_in_bounds(arguments, pixel, terms.taps.x)) quad.x = source[pixel.offset + terms.offsets.x];
  if (is_in_bounds(arguments, pixel, terms.taps.y)) quad.y = source[pixel.offset + terms.offsets.y];
  if (is_in_bounds(arguments, pixel, terms.taps.z)) quad.z = source[pixel.offset + terms.offsets.z];
  if (is_in_bounds(arguments, pixel, terms.taps.w)) quad.w = source[pixel.offset + terms.offsets.w];
  return quad;
}

// Stores four sums that are contiguous in the output. The pixel and filter are the tile's own.
FUNCTION void store_quad(const Arguments* arguments, Operands operands, Tile tile, Sum4 sums,
                         unsigned pixel, unsigned filter) {
  const unsigned filter_step = arguments->channels_last;
  const unsigned pixel_step = 1 - filter_step;
  const unsigned end_filter = (tile.group + 1) * arguments->group_filters.value;
  pixel += tile.first_pixel;
  filter += tile.first_filter + tile.group * arguments->group_filters.value;
  if (pixel >= arguments->pixels || filter >= end_filter) return;
  if (arguments->wide_stores) {
    Element4 quad;
    quad.x = apply_epilogue(arguments, operands, sums.x, filter);
    quad.y = apply_epilogue(arguments, operands, sums.y, filter + filter_step);
    quad.z = apply_epilogue(arguments, operands, sums.z, filter + 2 * filter_step);
    quad.w = apply_epilogue(arguments, operands, sums.w, filter + 3 * filter_step);
    *(GLOBAL Element4*)(operands.target + get_output_index(arguments, pixel, filter)) = quad;
    return;
  }
  const unsigned remaining_count = filter_step ? end_filter - filter : arguments->pixels - pixel;
  NO_UNROLL for (unsigned lane = 0; lane < min(remaining_count, 4U); ++lane) {
    store_sum(arguments, operands, sums.x, pixel + lane * pixel_step, filter + lane * filter_step);
    sums.x = sums.y;
    sums.y = sums.z;
    sums.z = sums.w;
  }
}
