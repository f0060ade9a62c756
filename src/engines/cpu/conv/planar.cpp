// Direct convolution for channels-first tensors, with the GEMM operands swapped: the filters are
// the rows, and the pixels occupy the vector lanes. It needs no transposition, and a small filter
// count wastes no lanes.
#include "engines/cpu/conv/algorithms.hpp"

namespace kernelgold::cpu {
namespace {

// A task is one panel of consecutive output pixels, in one group of one image. The threads
// partition the tasks, or the filters if there are too few tasks.
struct Partitioning {
  int64_t panel_pixels;
  int64_t panels_per_plane;
  int64_t task_count;
  int threads;
  bool partitions_filters;
};

class PlanarPlan : public Plan, Partitioning {
 public:
  PlanarPlan(const Machine& machine, const Conv& conv, const Partitioning& partitioning)
      : Partitioning(partitioning),
        kernels_(machine.kernels),
        reorder_input_(kernels_.select_input_reorder(conv.x.dtype, OperandFormat::f32)),
        reorder_output_(conv.y.dtype == DType::f32 ? nullptr
                                                   : kernels_.select_output_reorder(conv.y.dtype)),
        epilogue_{.bounds = conv.activation},
        x_(conv.x),
        y_(conv.y),
        height_(is_pointwise(conv) ? Axis{} : conv.window.height()),
        width_(is_pointwise(conv) ? Axis{x_.pixels, x_.pixels} : conv.window.width()),
        group_count_(conv.groups),
        channels_(conv.group_channels()),
        filters_(conv.group_filters()),
        depth_(conv.terms()),
        // If the filters fit one tile, each input is read once, so packing it would gain nothing.
        zero_copy_(is_pointwise(conv) && conv.x.dtype == DType::f32 &&
                   filters_ <= get_tile_rows(kernels_.panel_vectors, kernels_.panel_vectors)),
        weights_(conv.filters * depth_ * word_bytes),
        bias_((conv.filters + max_tile_rows) * panel_pixels * word_bytes) {
    // Each filter is packed as [tap][channel], and its bias is replicated across one panel row.
    const std::vector<float> weights = read_weights(conv);
    const int64_t taps = conv.window.taps();
    const float* src = weights.data();
    for (int64_t filter = 0; filter < conv.filters; ++filter) {
      float* dst = weights_.data<float>() + filter * depth_;
      if (conv.bias) {
        std::fill_n(bias_.data<float>() + filter * panel_pixels, panel_pixels,
                    load(conv.bias->dtype, conv.bias->data, filter));
      }
      for (int64_t channel = 0; channel < channels_; ++channel) {
        for (int64_t tap = 0; tap < taps; ++tap) dst[tap * channels_ + channel] = *src++;
      }
    }
    row_offsets_ = make_row_offsets(filters_, depth_ * word_bytes);
    scratch_.add_region(depth_ * panel_pixels * word_bytes);
    sums_offset_ =
        scratch_.add_region(reorder_output_ != nullptr ? filters_ * panel_pixels * word_bytes : 0);
    declaration.algorithm = "direct, pixels in lanes";
    declaration.workspace_bytes = threads * scratch_.bytes;
  }

  void run() override {
    run_in_parallel(threads, [this](int thread) {
      std::byte* scratch = static_cast<std::byte*>(buffers.workspace) + thread * scratch_.bytes;
      const Range tasks =
          partitions_filters ? Range{0, task_count} : get_partition(task_count, threads, thread);
      const Range filters =
          partitions_filters ? get_partition(filters_, threads, thread, 2) : Range{0, filters_};
      for (int64_t task = tasks.begin; task < tasks.end && filters.size() > 0; ++task) {
        const Range pixels =
            get_partition(y_.pixels, panels_per_plane, task % panels_per_plane, kernels_.lanes);
        multiply_panel(task / panels_per_plane, pixels, filters, scratch);
      }
    });
  }

 private:
  // Packs the GEMM's rhs from one group's input planes.
  void gather_rhs(const std::byte* planes, Range pixels, float* dst) const {
    const int64_t pitch = round_up(pixels.size(), kernels_.lanes);
    for (int64_t pixel = pixels.begin, count = 0; pixel < pixels.end; pixel += count) {
      const int64_t top = pixel / width_.output * height_.stride - height_.pad_begin;
      const int64_t left = pixel % width_.output - width_.pad_begin;
      count = std::min(pixels.end - pixel, width_.output - pixel % width_.output);
      float* segment = dst + pixel - pixels.begin;
      for (int64_t row = top; row < top + height_.span(); row += height_.dilation) {
        for (int64_t column = left; column < left + width_.span();
             column += width_.dilation, segment += channels_ * pitch) {
          const Range in_bounds = row >= 0 && row < height_.input
                                      ? get_in_bounds_range(column, 1, count, width_.input)
                                      : Range{0, 0};
          for (int64_t channel = 0; in_bounds.size() < count && channel < channels_; ++channel) {
            std::fill_n(segment + channel * pitch, in_bounds.begin, 0.0F);
            std::fill_n(segment + channel * pitch + in_bounds.end, count - in_bounds.end, 0.0F);
          }
          if (in_bounds.size() == 0) continue;
          reorder_input_(
              {.src = planes + (row * width_.input + column + in_bounds.begin) * x_.element_bytes,
               .src_stride = x_.get_plane_bytes(),
               .dst = reinterpret_cast<std::byte*>(segment + in_bounds.begin),
               .dst_stride = pitch * word_bytes,
               .rows = channels_,
               .columns = in_bounds.size()});
        }
      }
    }
  }

  // `batch_group` is image * group_count_ + group.
  void multiply_panel(int64_t batch_group, Range pixels, Range filters, std::byte* scratch) const {
    std::byte* const output = static_cast<std::byte*>(buffers.outputs[0]) +
                              (batch_group * filters_ + filters.begin) * y_.get_plane_bytes() +
                              pixels.begin * y_.element_bytes;
    const int64_t first_filter = batch_group % group_count_ * filters_;
    const std::byte* planes = static_cast<const std::byte*>(buffers.inputs[0]) +
                              batch_group * channels_ * x_.get_plane_bytes();
    const bool zero_copy = zero_copy_ && pixels.size() % kernels_.lanes == 0;
    if (!zero_copy) gather_rhs(planes, pixels, reinterpret_cast<float*>(scratch));
    const bool needs_reorder = reorder_output_ != nullptr;
    kernels_.gemm[size_t(OperandFormat::f32)](
        {.lhs = weights_.data() + first_filter * depth_ * word_bytes,
         .row_offsets = &row_offsets_[filters.begin],
         .row_count = filters.size(),
         .depth = depth_,
         .rhs = zero_copy ? planes + pixels.begin * word_bytes : scratch,
         .rhs_stride = zero_copy ? x_.get_plane_bytes() : 0,
         .prefetch_next_rhs = false,
         .columns = pixels.size(),
         .initial_sums = bias_.data() + (first_filter + filters.begin) * panel_pixels * word_bytes,
         .initial_sums_stride = panel_pixels * word_bytes,
         .sums = needs_reorder ? scratch + sums_offset_ : output,
         .sums_stride = needs_reorder ? panel_pixels * word_bytes : y_.get_plane_bytes(),
         .epilogue = needs_reorder || !epilogue_.bounds.present() ? nullptr : &epilogue_});
    if (needs_reorder) {
      reorder_output_({scratch + sums_offset_, panel_pixels * word_bytes, output,
                       y_.get_plane_bytes(), filters.size(), pixels.size(), false, epilogue_});
    }
  }

  const KernelTable& kernels_;
  ReorderKernel reorder_input_;
  ReorderKernel reorder_output_;  // Null for f32, which the GEMM stores directly.
  Epilogue epilogue_;
  ImageLayout x_;
  ImageLayout y_;
  Axis height_;
  Axis width_;
  int64_t group_count_;
  // The channel count and the filter count are per group.
  int64_t channels_;
  int64_t filters_;
  int64_t depth_;
  bool zero_copy_;
  PackedBuffer weights_;
  PackedBuffer bias_;
  std::vector<int64_t> row_offsets_;
  ScratchLayout scratch_;  // The packed rhs is at offset 0.
  int64_t sums_offset_;
};

}  // namespace

std::optional<Candidate> make_planar_candidate(const Machine& machine, const Conv& conv) {
  const KernelTable& kernels = machine.kernels;
  const int64_t panel_pixels = kernels.panel_vectors * kernels.lanes;
  const auto is_planar = [](const Tensor& tensor) {
    return !tensor.channels_last() || tensor.shape[1] == 1;
  };
  const bool has_contiguous_rows =
      is_pointwise(conv) || (conv.window.rank <= 2 && conv.window.width().stride == 1);
  if (!is_float(conv.x.dtype) || !is_planar(conv.x) || !is_planar(conv.y) || !has_contiguous_rows ||
      conv.terms() * panel_pixels * word_bytes > machine.l2_bytes / 2) {
    return std::nullopt;
  }
  const int64_t pixels = conv.window.outputs();
  const int64_t panels_per_plane = ceil_div(pixels, panel_pixels);
  const int64_t task_count = conv.batch * conv.groups * panels_per_plane;
  const double vectors = static_cast<double>(ceil_div(pixels, kernels.lanes)) / panels_per_plane;
  // Costs are per task. Each output row in a panel costs one call and one partial vector per tap.
  const double row_segments =
      is_pointwise(conv) ? 1 : 1 + vectors * kernels.lanes / conv.window.width().output;
  const double gather_cycles = 150 + conv.window.taps() * row_segments * 25 +
                               conv.terms() * (vectors + row_segments - 1) * 2.5;
  const double filter_cycles =
      vectors * (0.5 * conv.terms() + 4 + (conv.y.dtype == DType::f32 ? 0 : 2));

  const int threads = machine.choose_thread_count(
      task_count * (gather_cycles + conv.group_filters() * filter_cycles));
  const auto estimate_cycles = [&](int task_partitions, int filter_partitions) {
    return ceil_div(task_count, task_partitions) *
           (gather_cycles +
            round_up(ceil_div(conv.group_filters(), filter_partitions), 2) * filter_cycles);
  };
  const Partitioning partitioning{panel_pixels, panels_per_plane, task_count, threads,
                                  estimate_cycles(1, threads) < estimate_cycles(threads, 1)};
  return Candidate{std::min(estimate_cycles(1, threads), estimate_cycles(threads, 1)) +
                       (threads > 1 ? fork_join_cycles : 0),
                   [&machine, &conv, partitioning] {
                     return std::make_unique<PlanarPlan>(machine, conv, partitioning);
                   }};
}

}  // namespace kernelgold::cpu
