// Winograd's transforms, from the image to tiles of f32 points and (INVERSE) back. Between the two,
// conv_gemm.cl multiplies each point's channels by its weights.
// A thread accesses a tile's column in the image, and a tile's row in the workspace. Tiles are
// transposed through local memory, so that both accesses are coalesced.
#include "elements.cl"

enum { INVERSE = FIRST_OPTION };
typedef WinogradArguments Arguments;

// The four padding words keep the eight columns of four tiles on different banks.
typedef struct {
  float points[WINOGRAD_SIZE][WINOGRAD_SIZE][WINOGRAD_ITEMS + 4];
} Shared;

// One line of one tile of one channel.
typedef struct {
  unsigned slot, line;
  unsigned channel, tile;
  bool is_valid;
} LineLocation;

FUNCTION LineLocation locate_line(const Arguments* arguments, bool lines_fastest) {
  LineLocation location;
  location.slot = lines_fastest ? THREAD / WINOGRAD_SIZE : THREAD % WINOGRAD_ITEMS;
  location.line = lines_fastest ? THREAD % WINOGRAD_SIZE : THREAD / WINOGRAD_ITEMS;
  unsigned outer_index = GROUP * WINOGRAD_ITEMS + location.slot;
  location.is_valid = outer_index < arguments->item_count;
  const unsigned inner_index = pop_coordinate(&outer_index, arguments->inner_extent);
  location.channel = arguments->channels_last ? inner_index : outer_index;
  location.tile = arguments->channels_last ? outer_index : inner_index;
  return location;
}

FUNCTION void transform_line(const WinogradAxis* axis, float* line) {
  if (!axis->transformed) return;
  float result[WINOGRAD_SIZE];
  UNROLL for (int row = 0; row < WINOGRAD_SIZE; ++row) {
    result[row] = 0;
    UNROLL for (int point = 0; point < WINOGRAD_SIZE; ++point) {
      result[row] += axis->matrix[row][point] * line[point];
    }
  }
  UNROLL for (int row = 0; row < WINOGRAD_SIZE; ++row) line[row] = result[row];
}

// Moves a column between the image and local memory.
FUNCTION void transform_image_column(const Arguments* arguments, Operands operands,
                                     LOCAL Shared* shared) {
  const WinogradAxis* height = &arguments->height;
  const WinogradAxis* width = &arguments->width;
  const LineLocation location = locate_line(arguments, !arguments->channels_last);
  unsigned image = location.tile;
  // In the leading padding these wrap around, to beyond the image.
  const unsigned x =
      pop_coordinate(&image, width->tiles) * width->outputs + location.line - width->pad_begin;
  const unsigned top = pop_coordinate(&image, height->tiles) * height->outputs - height->pad_begin;
  const bool in_bounds = location.is_valid && image < arguments->images &&
                         x < (unsigned)width->extent &&
                         (int)location.line < (INVERSE ? width->outputs : width->points);
  const int rows = !in_bounds ? 0 : INVERSE ? height->outputs : height->points;
  const unsigned first = image * arguments->image_stride +
                         location.channel * arguments->image_channel_stride +
                         top * height->image_stride + x * width->image_stride;

  float column[WINOGRAD_SIZE];
  UNROLL for (int row = 0; row < WINOGRAD_SIZE; ++row) {
    if (INVERSE) {
      column[row] = shared->points[row][location.line][location.slot];
    } else {
      const bool is_input_row = row < rows && top + row < (unsigned)height->extent;
      const Element element =
          is_input_row ? operands.source[first + row * height->image_stride] : 0;
      column[row] = decode(element, arguments->epilogue.quantization);
    }
  }
  transform_line(height, column);
  const float bias = INVERSE && in_bounds && arguments->has_filter_table
                         ? operands.filters[location.channel].bias
                         : 0;
  UNROLL for (int row = 0; row < WINOGRAD_SIZE; ++row) {
    if (!INVERSE) {
      shared->points[row][location.line][location.slot] = column[row];
    } else if (row < rows && top + row < (unsigned)height->extent) {
      operands.target[first + row * height->image_stride] =
          encode(column[row] + bias, arguments->epilogue);
    }
  }
}

// Moves a row between local memory and the workspace.
FUNCTION void transform_tile_row(const Arguments* arguments, Operands operands,
                                 LOCAL Shared* shared) {
  const WinogradAxis* width = &arguments->width;
  const LineLocation location = locate_line(arguments, false);
  const int points =
      location.is_valid && (int)location.line < arguments->height.points ? width->points : 0;
  const unsigned first = location.tile * arguments->tile_stride +
                         location.channel * arguments->tile_channel_stride +
                         location.line * arguments->height.point_stride;

  float row[WINOGRAD_SIZE];
  UNROLL for (int point = 0; point < WINOGRAD_SIZE; ++point) {
    if (INVERSE) {
      GLOBAL const float* products = (GLOBAL const float*)operands.source;
      row[point] = point < points ? products[first + point * width->point_stride] : 0;
    } else {
      row[point] = shared->points[location.line][point][location.slot];
    }
  }
  transform_line(width, row);
  UNROLL for (int point = 0; point < WINOGRAD_SIZE; ++point) {
    if (INVERSE) {
      shared->points[location.line][point][location.slot] = row[point];
    } else if (point < points) {
      ((GLOBAL float*)operands.target)[first + point * width->point_stride] = row[point];
    }
  }
}

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  if (INVERSE) {
    transform_tile_row(arguments, operands, shared);
    BARRIER;
    transform_image_column(arguments, operands, shared);
  } else {
    transform_image_column(arguments, operands, shared);
    BARRIER;
    transform_tile_row(arguments, operands, shared);
  }
}
