// Launches kernels/pool_window.cl and kernels/pool_strip.cl.
#include <bit>

#include "gpu/algorithms.hpp"
#include "gpu/estimate.hpp"
#include "gpu/narrow.hpp"

namespace kernelgold::gpu {
namespace {

static_assert(static_cast<int>(PoolKind::max) == POOL_MAX &&
              static_cast<int>(PoolKind::average) == POOL_AVERAGE &&
              static_cast<int>(PoolKind::l2) == POOL_L2 &&
              static_cast<int>(PoolKind::rms) == POOL_RMS);

// Returns the maximum number of in-bounds taps in one window.
int64_t get_box_extent(const Axis& axis) {
  return std::min(axis.window, ceil_div(axis.input, axis.dilation));
}

class PoolPlanner {
 public:
  PoolPlanner(const Pool& pool, CandidateList& candidates)
      : pool_(pool),
        candidates_(candidates),
        type_(get_storage_type(pool.x.dtype)),
        channels_(pool.x.channels_last() ? pool.channels : 1),
        image_count_(pool.batch * pool.channels / channels_),
        image_outputs_(pool.window.outputs() * channels_),
        batches_(partition_batch(image_count_,
                                 std::max(pool.window.inputs() * channels_, image_outputs_),
                                 candidates.target.index_limit)) {
    const auto& [depth, height, width] = pool.window.axes;
    box_tap_count_ = get_box_extent(depth) * get_box_extent(height) * get_box_extent(width);
    arguments_ = {
        .depth = make_sliding_axis(depth),
        .height = make_sliding_axis(height),
        .width = make_sliding_axis(width),
        .channels = make_divisor(channels_),
        .kind = static_cast<int>(pool.kind),
        .count_padding = pool.count_padding,
        .quantization = make_quantization(pool.x),
        .scale = pool.x.scale() / pool.y.scale(),
        .epilogue = make_epilogue(pool.activation, pool.y),
        .box_height = make_divisor(get_box_extent(height)),
        .box_width = make_divisor(get_box_extent(width)),
        .box_taps = static_cast<unsigned>(box_tap_count_),
    };
  }

  void add_direct_candidate() const {
    if (box_tap_count_ > get_max_sum_length()) return;
    const int lanes = channels_ % 4 == 0 ? 4 : 1;
    PoolArguments arguments = arguments_;
    arguments.channels = make_divisor(channels_ / lanes);
    // With channels first, a warp's loads are strided, and at worst none of them coalesce.
    const double scatter = channels_ > 1 ? 0 : std::min<double>(pool_.window.width().stride, 32);
    const double instructions_per_tap = tap_instructions + 3 * lanes + 4 * scatter;
    add_candidate(
        "direct", lanes > 1 ? "pool_vector" : "pool_direct", {Source::pool_window, type_, lanes},
        arguments,
        {image_outputs_ / lanes, 1, window_instructions + box_tap_count_ * instructions_per_tap,
         box_tap_count_ / 4.0});
  }

  void add_cooperative_candidate() const {
    // Cooperating threads are adjacent if their taps are. Otherwise eight adjacent threads read one
    // window's channels, which fills a sector of 32 bytes, unless the windows are very long.
    const bool is_strided = channels_ >= 8 && box_tap_count_ <= 1 << 16;
    constexpr int64_t taps_per_thread = 8;
    const int64_t group_size =
        std::clamp<int64_t>(std::bit_floor<uint64_t>(box_tap_count_ / taps_per_thread), 2,
                            is_strided ? GROUP_THREADS / 8 : GROUP_THREADS);
    const int64_t taps = ceil_div(box_tap_count_, group_size);
    if (taps > get_max_sum_length()) return;
    PoolArguments arguments = arguments_;
    arguments.group_size = make_divisor(group_size);
    arguments.thread_stride = make_divisor(is_strided ? GROUP_THREADS / group_size : 1);
    add_candidate("pool_team", concat("pool_team_", group_size), {Source::pool_window, type_, 1, 1},
                  arguments,
                  {image_outputs_, group_size,
                   1.5 * window_instructions + taps * (tap_instructions + 3), taps / 4.0});
  }

  void add_strip_candidate() const {
    const auto& [depth, height, width] = pool_.window.axes;
    const bool is_2d =
        depth.window == 1 && depth.output == depth.input && depth.stride == 1 && !depth.adaptive;
    if (!is_2d || height.adaptive || height.span() != height.window ||
        height.window > POOL_STRIP_INPUT_ROWS || box_tap_count_ > get_max_sum_length()) {
      return;
    }
    const int64_t strips =
        ceil_div(height.output, (POOL_STRIP_INPUT_ROWS - height.window) / height.stride + 1);
    PoolArguments arguments = arguments_;
    arguments.strips = make_divisor(strips);
    arguments.strip_rows = static_cast<int>(ceil_div(height.output, strips));
    const double columns = get_box_extent(width);
    const double instructions = window_instructions + columns * 6 * int{POOL_STRIP_INPUT_ROWS} +
                                arguments.strip_rows * (20 + 3 * height.window);
    add_candidate("pool_strip", "pool_strip", {Source::pool_strip, type_}, arguments,
                  {image_outputs_ / height.output * strips, 1, instructions, columns / 4});
  }

 private:
  // Approximate instruction counts, to compute a window's offset and to address one tap.
  static constexpr double window_instructions = 130;
  static constexpr double tap_instructions = 14;

  struct ThreadWork {
    int64_t image_items;
    int64_t threads_per_item;
    double instructions;  // Of one thread.
    double dependent_loads;
  };

  // Per thread. 2^15 squares of 255 fit an int, and an f32 sum of 2^20 equal terms does not stall.
  int64_t get_max_sum_length() const {
    return type_ == BYTE && arguments_.kind >= POOL_L2 ? 1 << 15 : 1 << 20;
  }

  void add_candidate(std::string_view variant, std::string algorithm, Kernel kernel,
                     const PoolArguments& arguments, const ThreadWork& work) const {
    const auto thread_count =
        static_cast<double>(image_count_ * work.image_items * work.threads_per_item);
    // Memory traffic is equal for all candidates.
    const double cycles = estimate_cycles(
        {.instructions = thread_count * work.instructions, .dependent_loads = work.dependent_loads},
        candidates_.target);
    const auto add_launches = [kernel, arguments, work, pool = pool_, batches = batches_,
                               image_count = image_count_](LaunchPlan& plan) {
      for (const Batch& batch : batches) {
        PoolArguments batch_arguments = arguments;
        batch_arguments.item_count = batch.images * work.image_items;
        plan.add_launch(kernel,
                        ceil_div(batch_arguments.item_count * work.threads_per_item, GROUP_THREADS),
                        batch_arguments, {.source = plan.input(0), .target = plan.output(0)},
                        get_origin(batch, image_count, pool.x, pool.y));
      }
    };
    candidates_.add(variant, std::move(algorithm), cycles, add_launches);
  }

  const Pool& pool_;
  CandidateList& candidates_;
  int type_;
  int64_t channels_;
  int64_t image_count_;
  int64_t image_outputs_;
  std::vector<Batch> batches_;
  int64_t box_tap_count_;
  PoolArguments arguments_;
};

}  // namespace

void add_pool_candidates(const Pool& pool, CandidateList& candidates) {
  require_32_bit_indices(pool.window, candidates.target);
  const PoolPlanner planner(pool, candidates);
  planner.add_direct_candidate();
  planner.add_cooperative_candidate();
  planner.add_strip_candidate();
}

}  // namespace kernelgold::gpu
