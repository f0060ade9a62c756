// The implicit matrix product of f16 or bf16 on tensor cores, with f32 sums. Each warp computes
// 32 x 32 of its group's outputs. Only the three functions on a WarpTile are specific to CUDA.
//
// A panel of weights is laid out as [step][TENSOR_FILTERS][TENSOR_STEP], in the input's type.
#include "gather.cl"

enum { GATHERS = (int)TENSOR_PIXELS / GATHER_PIXELS, HALVES = (int)TENSOR_STEP / GEMM_STEP };
enum { ROW_QUADS = TENSOR_STEP / 4, WEIGHT_LOADS = TENSOR_FILTERS * ROW_QUADS / GROUP_THREADS };
// Rows must be a multiple of 16 bytes apart. An odd multiple puts eight rows on different banks.
enum { PITCH = ROW_QUADS + 2 };

typedef struct {
  Element4 pixels[TENSOR_PIXELS][PITCH];
  Element4 weights[TENSOR_FILTERS][PITCH];
} Stage;

// After the main loop, the sums reuse the stages' memory, in the output's layout. Each line has
// one quad of padding.
typedef union {
  Stage stages[2];
  Sum4 sums[TENSOR_PIXELS * (TENSOR_FILTERS / 4 + 1)];
} Shared;

typedef struct {
  Element4 pixels[HALVES][GATHERS];
  Element4 weights[WEIGHT_LOADS];
} PrefetchRegisters;

FUNCTION void prefetch_tile(const Arguments* arguments, Operands operands, const Pixel* pixels,
                            Tile tile, unsigned step, PrefetchRegisters* prefetched) {
  UNROLL for (int part = 0; part < HALVES; ++part) {
    const TermQuad terms = read_terms(arguments, operands, step * HALVES + part);
    UNROLL for (int iteration = 0; iteration < GATHERS; ++iteration) {
      prefetched->pixels[part][iteration] = gather(arguments, operands, pixels[iteration], terms);
    }
  }
  const unsigned first = (tile.panel * arguments->steps + step) * (TENSOR_FILTERS * ROW_QUADS);
  UNROLL for (int iteration = 0; iteration < WEIGHT_LOADS; ++iteration) {
    prefetched->weights[iteration] =
        ((GLOBAL const Element4*)operands.weights)[first + iteration * GROUP_THREADS + THREAD];
  }
}

FUNCTION void store_stage(const Arguments* arguments, const PrefetchRegisters* prefetched,
                          LOCAL Stage* stage) {
  UNROLL for (int part = 0; part < HALVES; ++part) {
    UNROLL for (int iteration = 0; iteration < GATHERS; ++iteration) {
      stage->pixels[iteration * GATHER_PIXELS + get_thread_pixel(arguments)]
                   [part * GATHER_QUADS + get_thread_quad(arguments)] =
          prefetched->pixels[part][iteration];
    }
  }
  UNROLL for (int iteration = 0; iteration < WEIGHT_LOADS; ++iteration) {
    const unsigned quad = iteration * GROUP_THREADS + THREAD;
    stage->weights[quad / ROW_QUADS][quad % ROW_QUADS] = prefetched->weights[iteration];
  }
}

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  const Tile tile = locate_tile(arguments, TENSOR_PIXELS, TENSOR_FILTERS);
  Pixel pixels[GATHERS];
  UNROLL for (int iteration = 0; iteration < GATHERS; ++iteration) {
    pixels[iteration] = locate_pixel(arguments, tile, iteration);
  }
  const unsigned warp_pixel = THREAD / 32 % (TENSOR_PIXELS / 32) * 32;
  const unsigned warp_filter = THREAD / 32 / (TENSOR_PIXELS / 32) * 32;
  WarpTile sums;
  clear_warp_tile(&sums);

  PrefetchRegisters prefetched;
  unsigned step = 0;
  prefetch_tile(arguments, operands, pixels, tile, step, &prefetched);
  do {
    LOCAL Stage* stage = &shared->stages[step % 2];
    store_stage(arguments, &prefetched, stage);
    BARRIER;
    if (++step < arguments->steps)
      prefetch_tile(arguments, operands, pixels, tile, step, &prefetched);
    UNROLL for (int quad = 0; quad < ROW_QUADS; quad += 4) {
      multiply_warp_tile(&sums, (LOCAL const Element*)&stage->pixels[warp_pixel][quad],
                         (LOCAL const Element*)&stage->weights[warp_filter][quad], 4 * PITCH);
    }
  } while (step < arguments->steps);

  const int channels_last = arguments->channels_last;
  const unsigned line_quads = (channels_last ? TENSOR_FILTERS : TENSOR_PIXELS) / 4;
  const unsigned pitch = 4 * (line_quads + 1);
  BARRIER;
  store_warp_tile(&sums,
                  (LOCAL Sum*)shared->sums + (channels_last ? warp_pixel * pitch + warp_filter
                                                            : warp_filter * pitch + warp_pixel),
                  pitch, channels_last);
  BARRIER;
  NO_UNROLL for (unsigned quad = THREAD; quad < TENSOR_PIXELS * TENSOR_FILTERS / 4;
                 quad += GROUP_THREADS) {
    const unsigned line = channels_last ? quad / (TENSOR_FILTERS / 4) : quad / (TENSOR_PIXELS / 4);
    const unsigned position = 4 * (quad - line * line_quads);
    store_quad(arguments, operands, tile, shared->sums[quad + line],
               channels_last ? line : position, channels_last ? position : line);
  }
}
