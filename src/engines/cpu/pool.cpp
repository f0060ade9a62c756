// Pooling: groups each axis into windows of equal shape, and passes them to the layout's kernel.
#include <cmath>

#include "engines/cpu/plans.hpp"

namespace kernelgold::cpu {
namespace {

// Consecutive outputs along one axis whose windows have equal size and are evenly spaced.
struct WindowGroup {
  Range outputs;
  int64_t first_input;
  int64_t step;
  int64_t tap_count;
  int64_t divisor;

  // Returns the part of this group whose outputs are in `range`. It may be empty.
  WindowGroup clip_to(Range range) const {
    const Range overlap{std::max(outputs.begin, range.begin), std::min(outputs.end, range.end)};
    return {overlap, first_input + (overlap.begin - outputs.begin) * step, step, tap_count,
            divisor};
  }
};

int64_t get_divisor(const Pool& pool, const Taps& taps) {
  return pool.kind == PoolKind::average || pool.kind == PoolKind::rms ? pool.divisor(taps) : 1;
}

std::vector<WindowGroup> group_windows(const Pool& pool, const Axis& axis) {
  std::vector<WindowGroup> groups;
  for (int64_t output = 0; output < axis.output; ++output) {
    const Taps taps = axis.taps(output);
    const int64_t first = taps.count > 0 ? taps.first_input : 0;
    const int64_t divisor = get_divisor(pool, taps);
    if (!groups.empty() && groups.back().tap_count == taps.count &&
        groups.back().divisor == divisor) {
      WindowGroup& group = groups.back();
      if (group.outputs.size() == 1) group.step = first - group.first_input;
      if (first == group.first_input + group.outputs.size() * group.step) {
        ++group.outputs.end;
        continue;
      }
    }
    groups.push_back({{output, output + 1}, first, 0, taps.count, divisor});
  }
  return groups;
}

bool is_global_axis(const Axis& axis) {
  return axis.output == 1 && axis.window == axis.input && axis.dilation == 1 && axis.pad_begin == 0;
}

// Whether the integer sum over a window can overflow s32.
bool may_overflow(const Pool& pool) {
  if (!is_quantized(pool.x.dtype) || pool.kind == PoolKind::max) return false;
  double max_sum = pool.kind == PoolKind::average ? 255 : 255 * 255;
  for (const Axis& axis : pool.window.axes) {
    max_sum *= static_cast<double>(std::min(axis.window, axis.input));
  }
  return max_sum >= 0x1p31;
}

// A channels-first tensor is pooled as one single-channel image per channel.
class PoolPlan : public Plan {
 public:
  PoolPlan(const Machine& machine, const Pool& pool)
      : pool_(pool),
        axes_(pool_.window.axes),
        channels_(pool.x.channels_last() ? pool.channels : 1),
        image_count_(pool.batch * pool.channels / channels_),
        element_bytes_(size_of(pool.x.dtype)),
        lanes_(machine.kernels.lanes),
        params_{pool.x.zero_point(), static_cast<float>(double{pool.x.scale()} / pool.y.scale()),
                make_epilogue(pool.y, pool.activation)},
        kernels_(machine.kernels.select_pool(pool.x.dtype, pool.kind,
                                             pool.x.scale() == pool.y.scale() &&
                                                 pool.x.zero_point() == pool.y.zero_point() &&
                                                 !pool.activation.present())),
        thread_count_(machine.choose_thread_count(
            (pool.describe().operations +
             static_cast<double>(pool.x.elements() + pool.y.elements())) /
            static_cast<double>(lanes_))) {
    for (int axis = 0; axis < 3; ++axis) groups_[axis] = group_windows(pool, axes_[axis]);
    if (pool.x.dtype == DType::f32 && pool.kind == PoolKind::max) {
      small_window_kernels_ = machine.kernels.small_window_max;
    }
    if (pool.x.dtype == DType::f32 && pool.kind == PoolKind::average) {
      small_window_kernels_ = machine.kernels.small_window_average;
    }
    declaration.integer_rounding = IntegerRounding::ties_to_even_with_offset;
    const Axis& width = axes_[2];
    if (may_overflow(pool)) {
      set_algorithm(&PoolPlan::pool_by_windows, "64-bit sums");
      wide_sums_ = true;
    } else if (channels_ == 1 && std::ranges::all_of(axes_, is_global_axis)) {
      set_algorithm(&PoolPlan::pool_by_planes, "whole planes");
    } else if (channels_ == 1 && !width.adaptive &&
               std::max(width.span(), width.stride) <= line_capacity / 4) {
      set_algorithm(&PoolPlan::pool_by_rows, "separable rows");
      declaration.workspace_bytes = thread_count_ * pool_scratch_bytes;
      divisors_.resize(width.output + lanes_, 1);
      for (const WindowGroup& group : groups_[2]) {
        std::fill_n(&divisors_[group.outputs.begin], group.outputs.size(), group.divisor);
      }
    } else {
      set_algorithm(&PoolPlan::pool_by_windows, "channel vectors");
    }
  }

  void run() override {
    run_in_parallel(thread_count_, [this](int thread) { (this->*thread_function_)(thread); });
  }

 private:
  // The maximum input columns per channels-first kernel call. 4 such lines fit the scratch memory.
  static constexpr int64_t line_capacity = pool_scratch_bytes / word_bytes / 4;

  void set_algorithm(void (PoolPlan::*thread_function)(int) const, const char* name) {
    thread_function_ = thread_function;
    declaration.algorithm = name;
  }

  const std::byte* get_input_address(int64_t index) const {
    return static_cast<const std::byte*>(buffers.inputs[0]) + index * element_bytes_;
  }
  void* get_output_address(int64_t index) const {
    return static_cast<std::byte*>(buffers.outputs[0]) + index * element_bytes_;
  }

  // Consecutive output rows whose windows have equal depth and height. `input` and `output` are the
  // first row's element offsets.
  struct RowGroup {
    int64_t count;
    int64_t input;
    int64_t input_stride;
    int64_t output;
    std::array<WindowAxis, 2> window_axes;
    float divisor;
  };

  // Calls `callback` for each RowGroup in `range`, which indexes the rows of all images and slices.
  template <class Callback>
  void for_each_row_group(Range range, Callback callback) const {
    const auto& [depth, height, width] = axes_;
    const int64_t row_elements = width.input * channels_;
    const int64_t slice_elements = height.input * row_elements;
    const int64_t image_rows = depth.output * height.output;
    for (int64_t image = range.begin / image_rows; image * image_rows < range.end; ++image) {
      for (const WindowGroup& slices : groups_[0]) {
        for (int64_t slice = 0; slice < slices.outputs.size(); ++slice) {
          const int64_t first_row =
              image * image_rows + (slices.outputs.begin + slice) * height.output;
          const int64_t input_slice =
              image * depth.input + slices.first_input + slice * slices.step;
          for (const WindowGroup& row_group : groups_[1]) {
            const WindowGroup rows =
                row_group.clip_to({range.begin - first_row, range.end - first_row});
            if (rows.outputs.size() <= 0) continue;
            callback(RowGroup{rows.outputs.size(),
                              input_slice * slice_elements + rows.first_input * row_elements,
                              rows.step * row_elements,
                              (first_row + rows.outputs.begin) * width.output * channels_,
                              {{{slices.tap_count, depth.dilation * slice_elements},
                                {rows.tap_count, height.dilation * row_elements}}},
                              static_cast<float>(slices.divisor * rows.divisor)});
          }
        }
      }
    }
  }

  // One thread's work. Rows are partitioned if they divide evenly, else columns, else channels.
  struct Partition {
    Range rows;
    Range columns;
    Range channels;
  };

  Partition get_thread_partition(int thread) const {
    Partition partition{{0, image_count_ * axes_[0].output * axes_[1].output},
                        {0, axes_[2].output},
                        {0, channels_}};
    const auto divides_evenly = [&](Range range) {
      return range.end >= 3 * thread_count_ || range.end % thread_count_ == 0;
    };
    if (!divides_evenly(partition.rows) && divides_evenly(partition.columns)) {
      partition.columns = get_partition(partition.columns.end, thread_count_, thread);
    } else if (!divides_evenly(partition.rows) && channels_ >= thread_count_ * lanes_) {
      partition.channels = get_partition(channels_, thread_count_, thread, lanes_);
    } else {
      partition.rows = get_partition(partition.rows.end, thread_count_, thread);
    }
    return partition;
  }

  void pool_by_windows(int thread) const {
    const Partition partition = get_thread_partition(thread);
    for_each_row_group(partition.rows, [&](const RowGroup& rows) {
      for (int64_t row = 0; row < rows.count; ++row) {
        for (const WindowGroup& column_group : groups_[2]) {
          const WindowGroup group = column_group.clip_to(partition.columns);
          if (group.outputs.size() <= 0) continue;
          PoolWindowsArgs args{
              .src = get_input_address(rows.input + row * rows.input_stride +
                                       group.first_input * channels_ + partition.channels.begin),
              .dst = get_output_address(rows.output +
                                        (row * axes_[2].output + group.outputs.begin) * channels_ +
                                        partition.channels.begin),
              .window_axes = {rows.window_axes[0],
                              rows.window_axes[1],
                              {group.tap_count, axes_[2].dilation * channels_}},
              .window_count = group.outputs.size(),
              .src_stride = group.step * channels_,
              .dst_stride = channels_,
              .channels = partition.channels.size(),
              .divisor = rows.divisor * static_cast<float>(group.divisor)};
          // Windows at a stride of one pixel are equivalent to one window over all of their
          // channels, which fills the vectors better.
          if (args.src_stride == args.channels &&
              (small_window_kernels_.channels_last == nullptr || group.tap_count > 3 ||
               args.channels % lanes_ != 0)) {
            args.channels *= std::exchange(args.window_count, 1);
          }
          if (small_window_kernels_.channels_last != nullptr &&
              small_window_kernels_.channels_last(args, params_)) {
            continue;
          }
          wide_sums_ ? pool_with_wide_sums(args) : kernels_.channels_last(args, params_);
        }
      }
    });
  }

  void pool_by_rows(int thread) const {
    const Partition partition = get_thread_partition(thread);
    const Axis& full_width = axes_[2];
    const int64_t max_columns = (line_capacity - full_width.span()) / full_width.stride;
    for (int64_t column = partition.columns.begin; column < partition.columns.end;
         column += max_columns) {
      Axis width = full_width;
      width.output = std::min(max_columns, partition.columns.end - column);
      const int64_t begin = column * full_width.stride - full_width.pad_begin;
      const int64_t length = (width.output - 1) * full_width.stride + full_width.span();
      const int64_t first = std::clamp<int64_t>(begin, 0, full_width.input);
      width.pad_begin = std::clamp<int64_t>(-begin, 0, length);
      width.input = std::clamp<int64_t>(begin + length, first, full_width.input) - first;
      width.pad_end = length - width.pad_begin - width.input;
      for_each_plane_batch(partition.rows, [&](const RowGroup& rows, int64_t plane_count) {
        const PoolRowsArgs args{
            .src = get_input_address(rows.input + first),
            .dst = get_output_address(rows.output + column),
            .window_axes = rows.window_axes,
            .rows = rows.count,
            .src_stride = rows.input_stride,
            .dst_stride = full_width.output,
            .plane_count = plane_count,
            .src_plane_stride = pool_.window.inputs(),
            .dst_plane_stride = pool_.window.outputs(),
            .width = width,
            .divisor = rows.divisor,
            .divisors = &divisors_[column],
            .scratch = static_cast<std::byte*>(buffers.workspace) + thread * pool_scratch_bytes};
        if (small_window_kernels_.channels_first == nullptr ||
            !small_window_kernels_.channels_first(args, params_)) {
          kernels_.channels_first(args, params_);
        }
      });
    }
  }

  // Like for_each_row_group, but passes several small planes to one call.
  template <class Callback>
  void for_each_plane_batch(Range range, Callback callback) const {
    const int64_t plane_rows = axes_[0].output * axes_[1].output;
    const int64_t max_planes =
        ceil_div(4 * pool_scratch_bytes, pool_.window.inputs() * element_bytes_);
    for (int64_t row = range.begin; row < range.end;) {
      const int64_t end = std::min(range.end, (row / plane_rows + 1) * plane_rows);
      const int64_t plane_count =
          end - row < plane_rows ? 1 : std::min(max_planes, (range.end - row) / plane_rows);
      for_each_row_group({row, end}, [&](const RowGroup& rows) { callback(rows, plane_count); });
      row += plane_count * (end - row);
    }
  }

  void pool_by_planes(int thread) const {
    const Range planes = get_partition(image_count_, thread_count_, thread);
    const int64_t plane_elements = pool_.window.inputs();
    kernels_.global_channels_first(
        {.src = get_input_address(planes.begin * plane_elements),
         .dst = get_output_address(planes.begin),
         .window_axes = {{{1, 0}, {1, 0}, {plane_elements, 1}}},
         .window_count = planes.size(),
         .divisor = static_cast<float>(groups_[0][0].divisor * groups_[1][0].divisor *
                                       groups_[2][0].divisor)},
        params_);
  }

  // The scalar path for 8-bit windows whose sum may overflow s32: tens of thousands of elements for
  // l2 and rms, or millions for an average.
  void pool_with_wide_sums(const PoolWindowsArgs& args) const {
    const bool sums_squares = pool_.kind != PoolKind::average;
    const auto sum_window = [&](auto read_element, int64_t first) {
      const auto& [depth, height, width] = args.window_axes;
      int64_t sum = 0;
      for (int64_t row = 0; row < depth.count * height.count; ++row) {
        const int64_t start =
            first + row / height.count * depth.step + row % height.count * height.step;
        for (int64_t column = 0; column < width.count; ++column) {
          const int64_t value =
              static_cast<int64_t>(read_element(start + column * width.step)) - params_.zero_point;
          sum += sums_squares ? value * value : value;
        }
      }
      return static_cast<double>(sum);
    };
    for (int64_t window = 0; window < args.window_count; ++window) {
      for (int64_t channel = 0; channel < args.channels; ++channel) {
        const double mean =
            with_reader(pool_.x.dtype, args.src,
                        [&](auto read_element) {
                          return sum_window(read_element, window * args.src_stride + channel);
                        }) /
            args.divisor;
        const double real_value =
            pool_.activation((sums_squares ? std::sqrt(mean) : mean) * pool_.x.scale());
        store(pool_.y.dtype, args.dst, window * args.dst_stride + channel,
              real_value / pool_.y.scale() + pool_.y.zero_point());
      }
    }
  }

  Pool pool_;
  const std::array<Axis, 3>& axes_;
  int64_t channels_;
  int64_t image_count_;
  int64_t element_bytes_;
  int64_t lanes_;
  PoolParams params_;
  PoolKernels kernels_;
  SmallWindowKernels small_window_kernels_;
  int thread_count_;
  std::array<std::vector<WindowGroup>, 3> groups_;
  std::vector<float> divisors_;
  bool wide_sums_ = false;
  void (PoolPlan::*thread_function_)(int) const = nullptr;
};

}  // namespace

std::unique_ptr<Plan> make_pool_plan(const Machine& machine, const Pool& pool) {
  return std::make_unique<PoolPlan>(machine, pool);
}

}  // namespace kernelgold::cpu
