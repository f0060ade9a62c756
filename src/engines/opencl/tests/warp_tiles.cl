// Emulates CUDA's warp matrix functions, so that conv_tensor_core.cl runs without
// tensor cores. Each lane keeps one row of its warp's 32 x 32 sums.
// CUDA requires every matrix to be aligned to 32 bytes, with a pitch that is a multiple of 16
// bytes. A call that violates either requirement produces NaN here.

typedef struct {
  float row[32];
} WarpTile;

FUNCTION float check_alignment(LOCAL const void* start, unsigned pitch_bytes) {
  return (size_t)start % 32 == 0 && pitch_bytes % 16 == 0 ? 0 : NAN;
}

FUNCTION float convert_to_float(Element bits) {
  return TYPE == F16 ? from_f16_bits(bits) : from_f32_bits((unsigned)bits << 16);
}

FUNCTION void clear_warp_tile(WarpTile* tile) {
  for (int column = 0; column < 32; ++column) tile->row[column] = 0;
}

FUNCTION void multiply_warp_tile(WarpTile* tile, LOCAL const Element* rows,
                                 LOCAL const Element* columns, unsigned pitch) {
  NO_UNROLL for (int column = 0; column < 32; ++column) {
    float sum = check_alignment(rows, 2 * pitch) + check_alignment(columns, 2 * pitch);
    NO_UNROLL for (int term = 0; term < 16; ++term) {
      sum += convert_to_float(rows[THREAD % 32 * pitch + term]) *
             convert_to_float(columns[column * pitch + term]);
    }
    tile->row[column] += sum;
  }
}

FUNCTION void store_warp_tile(const WarpTile* tile, LOCAL float* target, unsigned pitch,
                              bool by_rows) {
  for (int column = 0; column < 32; ++column) {
    target[by_rows ? THREAD % 32 * pitch + column : column * pitch + THREAD % 32] =
        tile->row[column] + check_alignment(target, 4 * pitch);
  }
}
