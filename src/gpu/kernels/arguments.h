// The kernels' argument structs. C++, CUDA and OpenCL C all include this file, so it uses only
// types with the same layout in all three. `long` has 64 bits in each.

// Every kernel runs in one-dimensional groups of this size.
enum { GROUP_THREADS = 256 };

// How elements are stored. One kernel serves u8 and s8: see Quantization.
enum { F32, F16, BF16, BYTE };

// Division by a multiplication, exact for numerators below 2^31.
typedef struct {
  unsigned value, multiplier, shift;
} Divisor;

// A launch's byte offsets in its buffers. All other indices have 32 bits, and the launcher
// partitions a larger problem into several launches.
typedef struct {
  long source, target;
} Origin;

// A byte represents (byte ^ sign_mask) - zero_point. Flipping the top bit converts s8 to u8.
typedef struct {
  int sign_mask, zero_point;
} Quantization;

// The clamp and rounding of every output. For bytes the bounds are in quantization steps from the
// zero point, and are within the type's range.
typedef struct {
  float low, high;
  Quantization quantization;
} Epilogue;

typedef struct {
  int input, window, stride, pad_begin, pad_end, adaptive;
  Divisor output, dilation;
} SlidingAxis;

// Split

enum { SPLIT_UNITS_PER_THREAD = 8 };

// Lengths are in units. A unit is the size of one load.
typedef struct {
  unsigned start, size;
  long target;
} SplitPart;

typedef struct {
  unsigned units, parts;
  Divisor row;
  Divisor equal_size;  // Zero if the parts differ, and a table of SplitPart describes them.
  long equal_pitch;    // From one equal part's output to the next.
  long first_row;
} SplitArguments;

// Pooling

enum { POOL_MAX, POOL_AVERAGE, POOL_L2, POOL_RMS };
enum { POOL_STRIP_INPUT_ROWS = 16 };

// The tensors are channels last. Channels first is the same with one channel and more images.
typedef struct {
  SlidingAxis depth, height, width;
  Divisor channels;  // In vectors, for a kernel that has them.
  unsigned item_count;
  int kind, count_padding;
  Quantization quantization;
  float scale;  // x's scale divided by y's.
  Epilogue epilogue;
  // The bounding box of the in-bounds taps of any window.
  Divisor box_height, box_width;
  unsigned box_taps;
  // Cooperative pooling only: the thread count per output, and those threads' stride in a group.
  Divisor group_size, thread_stride;
  // Strips only.
  Divisor strips;
  int strip_rows;
} PoolArguments;

// Convolution

enum { GEMM_STEP = 16, CONV_STRIP_ROWS = 8 };
enum { TENSOR_PIXELS = 128, TENSOR_FILTERS = 64, TENSOR_STEP = 32 };

typedef struct {
  unsigned image, channel, pixel;
} Strides;

typedef struct {
  SlidingAxis depth, height, width;
  Strides source, target;
  Divisor plane;  // Output pixels per image.
  Divisor group_filters;
  unsigned group_channels;
  unsigned pixels;
  int channels_last;
  int has_filter_table;  // If not, there is neither bias nor scale.
  int keeps_sums;        // The output is s32.
  Quantization quantization;
  Epilogue epilogue;
  // Matrix products only. A step is a run of terms, and a slice is a run of steps.
  Divisor filter_tiles, pixel_tiles, slices;
  unsigned steps, slice_steps, slice_stride;
  unsigned tap_guards, depth_shift, height_shift;  // See gather.cl.
  int wide_loads, wide_stores;
  // Strips only. The filters vary either fastest or slower than the pixels.
  Divisor inner_filters, outer_filters, strips;
  unsigned item_count;
} ConvArguments;

typedef struct {
  unsigned elements, slices;
  Divisor filter_stride, filters;
  int has_filter_table;
  Epilogue epilogue;
} SliceArguments;

// A group transforms WINOGRAD_ITEMS tiles, each of one channel, with a thread for each line.
enum { WINOGRAD_SIZE = 8, WINOGRAD_ITEMS = GROUP_THREADS / WINOGRAD_SIZE };

typedef struct {
  float matrix[WINOGRAD_SIZE][WINOGRAD_SIZE];  // Padded with zeros.
  int transformed;                             // If not, a tile's lines pass unchanged.
  int points, outputs;                         // Per tile.
  int extent, pad_begin;                       // Of the image.
  Divisor tiles;
  unsigned image_stride, point_stride;
} WinogradAxis;

typedef struct {
  WinogradAxis height, width;
  Divisor inner_extent;  // Channels if they are last, or else tiles.
  unsigned item_count, images;
  unsigned image_stride, image_channel_stride;
  unsigned tile_stride, tile_channel_stride;
  int channels_last, has_filter_table;
  Epilogue epilogue;
} WinogradArguments;
