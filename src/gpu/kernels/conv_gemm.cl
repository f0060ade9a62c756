// Convolution as an implicit matrix product. A group computes PIXELS x FILTERS outputs, and
// each thread keeps up to 8 x 8 of its sums in registers. The operands pass through local memory a
// step at a time. While one step is multiplied, the loads of the next are in flight.
//
// A panel of weights is laid out as [term][FILTERS].
#include "gather.cl"

enum { PIXELS = FIRST_OPTION, FILTERS = SECOND_OPTION };
// The threads form a grid. Each owns quads of pixels and of filters that lie a grid's width apart,
// so that a warp reads local memory without conflicts.
enum { FILTER_THREADS = FILTERS < 64 ? FILTERS / 4 : 16 };
enum { PIXEL_THREADS = GROUP_THREADS / FILTER_THREADS };
enum { PIXEL_QUADS = PIXELS / 4 / PIXEL_THREADS, FILTER_QUADS = FILTERS / 4 / FILTER_THREADS };
enum { GATHERS = PIXELS / GATHER_PIXELS, STEP_WEIGHT_QUADS = GEMM_STEP * FILTERS / 4 };
enum { WEIGHT_LOADS = (STEP_WEIGHT_QUADS + GROUP_THREADS - 1) / GROUP_THREADS };
// Reading the terms a step early hides their latency. The largest tile lacks the registers.
enum { READS_AHEAD = PIXEL_QUADS * FILTER_QUADS < 4 };
// The padding quad spreads the transposing stores of channels-last pixels over the banks.
enum { PIXEL_PITCH = PIXELS / 4 + 1 };

typedef struct {
  Sum4 pixels[GEMM_STEP][PIXEL_PITCH];
  Sum4 weights[STEP_WEIGHT_QUADS];
} Stage;

// With two stages one barrier a step is enough: a stage is overwritten two steps later.
typedef struct {
  Stage stages[2];
} Shared;

typedef struct {
  Element4 pixels[GATHERS];
  Sum4 weights[WEIGHT_LOADS];
} PrefetchRegisters;

// Each Sum4 runs along the filters.
typedef struct {
  Sum4 at[PIXEL_QUADS][FILTER_QUADS][4];
} Sums;

// A warp of 32 covers 8 x 4 positions of the grid.
FUNCTION unsigned get_pixel_thread() { return THREAD % 8 + THREAD / 32 % (PIXEL_THREADS / 8) * 8; }
FUNCTION unsigned get_filter_thread() { return THREAD / 8 % 4 + THREAD / (4 * PIXEL_THREADS) * 4; }

FUNCTION void prefetch_tile(const Arguments* arguments, Operands operands, const Pixel* pixels,
                            TermQuad terms, unsigned panel_step, PrefetchRegisters* prefetched) {
  UNROLL for (int iteration = 0; iteration < GATHERS; ++iteration) {
    prefetched->pixels[iteration] = gather(arguments, operands, pixels[iteration], terms);
  }
  GLOBAL const Sum4* weights = (GLOBAL const Sum4*)operands.weights;
  UNROLL for (int iteration = 0; iteration < WEIGHT_LOADS; ++iteration) {
    const unsigned quad = (iteration * GROUP_THREADS + THREAD) % STEP_WEIGHT_QUADS;
    prefetched->weights[iteration] = weights[panel_step * STEP_WEIGHT_QUADS + quad];
  }
}

FUNCTION void store_stage(const Arguments* arguments, const PrefetchRegisters* prefetched,
                          LOCAL Stage* stage) {
  UNROLL for (int iteration = 0; iteration < GATHERS; ++iteration) {
    LOCAL Sum* column = (LOCAL Sum*)stage->pixels[4 * get_thread_quad(arguments)] +
                        get_thread_pixel(arguments) + iteration * GATHER_PIXELS;
    column[0] = decode(prefetched->pixels[iteration].x, arguments->quantization);
    column[4 * PIXEL_PITCH] = decode(prefetched->pixels[iteration].y, arguments->quantization);
    column[8 * PIXEL_PITCH] = decode(prefetched->pixels[iteration].z, arguments->quantization);
    column[12 * PIXEL_PITCH] = decode(prefetched->pixels[iteration].w, arguments->quantization);
  }
  UNROLL for (int iteration = 0; iteration < WEIGHT_LOADS; ++iteration) {
    const unsigned quad = iteration * GROUP_THREADS + THREAD;
    if (quad < STEP_WEIGHT_QUADS) stage->weights[quad] = prefetched->weights[iteration];
  }
}

FUNCTION void multiply_stage(LOCAL const Stage* stage, Sums* sums) {
  UNROLL for (int term = 0; term < GEMM_STEP; ++term) {
    UNROLL for (int row = 0; row < PIXEL_QUADS; ++row) {
      const Sum4 pixels = stage->pixels[term][row * PIXEL_THREADS + get_pixel_thread()];
      UNROLL for (int column = 0; column < FILTER_QUADS; ++column) {
        const Sum4 weights =
            stage->weights[term * (FILTERS / 4) + column * FILTER_THREADS + get_filter_thread()];
        Sum4* block = sums->at[row][column];
        block[0] = multiply_add(pixels.x, weights, block[0]);
        block[1] = multiply_add(pixels.y, weights, block[1]);
        block[2] = multiply_add(pixels.z, weights, block[2]);
        block[3] = multiply_add(pixels.w, weights, block[3]);
      }
    }
  }
}

FUNCTION Sum get_lane(Sum4 quad, int lane) {
  return lane == 0 ? quad.x : lane == 1 ? quad.y : lane == 2 ? quad.z : quad.w;
}

// Stores 4 x 4 sums as four lines that follow the output's layout.
FUNCTION void store_block(const Arguments* arguments, Operands operands, Tile tile,
                          const Sum4* block, unsigned pixel, unsigned filter) {
  const unsigned pixel_step = arguments->channels_last;
  UNROLL for (int line = 0; line < 4; ++line) {
    Sum4 sums = block[line];
    if (!arguments->channels_last) {
      sums.x = get_lane(block[0], line);
      sums.y = get_lane(block[1], line);
      sums.z = get_lane(block[2], line);
      sums.w = get_lane(block[3], line);
    }
    store_quad(arguments, operands, tile, sums, pixel + line * pixel_step,
               filter + line * (1 - pixel_step));
  }
}

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  const Tile tile = locate_tile(arguments, PIXELS, FILTERS);
  Pixel pixels[GATHERS];
  UNROLL for (int iteration = 0; iteration < GATHERS; ++iteration) {
    pixels[iteration] = locate_pixel(arguments, tile, iteration);
  }
  Sums sums;
  UNROLL for (int row = 0; row < PIXEL_QUADS; ++row) {
    UNROLL for (int column = 0; column < FILTER_QUADS; ++column) {
      UNROLL for (int line = 0; line < 4; ++line) sums.at[row][column][line] = splat(0);
    }
  }

  unsigned step = tile.slice * arguments->slice_steps;
  const unsigned end = min(step + arguments->slice_steps, arguments->steps);
  const unsigned panel = tile.panel * arguments->steps;
  PrefetchRegisters prefetched;
  prefetch_tile(arguments, operands, pixels, read_terms(arguments, operands, step), panel + step,
                &prefetched);
  TermQuad terms = read_terms(arguments, operands, step + 1);
  do {
    LOCAL Stage* stage = &shared->stages[step % 2];
    store_stage(arguments, &prefetched, stage);
    BARRIER;
    if (++step < end) {
      if (!READS_AHEAD) terms = read_terms(arguments, operands, step);
      prefetch_tile(arguments, operands, pixels, terms, panel + step, &prefetched);
      if (READS_AHEAD) terms = read_terms(arguments, operands, step + 1);
    }
    multiply_stage(stage, &sums);
  } while (step < end);

  operands.target += tile.slice * arguments->slice_stride;
  UNROLL for (int row = 0; row < PIXEL_QUADS; ++row) {
    UNROLL for (int column = 0; column < FILTER_QUADS; ++column) {
      store_block(arguments, operands, tile, sums.at[row][column],
                  4 * (row * PIXEL_THREADS + get_pixel_thread()),
                  4 * (column * FILTER_THREADS + get_filter_thread()));
    }
  }
}
