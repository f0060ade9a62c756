// Depthwise convolution. It computes in f32 for every tensor type, since small 8-bit sums are exact
// in f32.
#include "engines/cpu/conv/algorithms.hpp"

namespace kernelgold::cpu {
namespace {

// Each product is at most 255 * 255, and f32 represents every integer up to 2^24.
constexpr int64_t max_integer_taps = ((1 << 24) - 255) / (255 * 255);

class DepthwisePlan : public Plan {
 public:
  DepthwisePlan(const Machine& machine, const Conv& conv, int threads)
      : reader_(machine.kernels, conv.x, OperandFormat::f32),
        writer_(machine.kernels, conv),
        height_(conv.window.height()),
        width_(conv.window.width()),
        zero_point_(static_cast<float>(conv.x.zero_point())),
        has_integer_sums_(is_quantized(conv.x.dtype)),
        lanes_(machine.kernels.lanes),
        row_count_(conv.batch * height_.output),
        thread_count_(threads),
        weights_stride_(round_up(conv.channels, lanes_)),
        weights_(conv.window.taps() * weights_stride_ * word_bytes),
        block_channels_(conv.channels),
        block_rows_(height_.output) {
    const std::vector<float> weights = read_weights(conv);
    const int64_t taps = conv.window.taps();
    for (int64_t index = 0; index < std::ssize(weights); ++index) {
      weights_.data<float>()[index % taps * weights_stride_ + index / taps] = weights[index];
    }
    if (!reader_.planar && !writer_.planar && reader_.element_bytes == writer_.element_bytes) {
      kernel_ = machine.kernels.select_depthwise(conv.x.dtype, width_);
    }
    zero_copy_ = kernel_ != nullptr;
    if (!zero_copy_) {
      kernel_ = machine.kernels.select_depthwise(DType::f32, width_);
      // A block is one vector of planes with channels first, and at least one cache line of each
      // pixel with channels last.
      block_channels_ =
          std::min<int64_t>(block_channels_, reader_.planar ? lanes_ : cache_line_bytes);
      const int64_t row_bytes =
          (height_.stride * width_.input + width_.output) * block_channels_ * word_bytes;
      block_rows_ = std::clamp<int64_t>(int64_t(machine.l2_bytes / 8) / row_bytes, 1, block_rows_);
      const int64_t input_rows =
          std::min((block_rows_ - 1) * height_.stride + height_.span(), height_.input);
      scratch_.add_region(input_rows * width_.input * block_channels_ * word_bytes);
      sums_offset_ =
          scratch_.add_region(block_rows_ * width_.output * block_channels_ * word_bytes);
    }
    declaration.algorithm = "depthwise";
    declaration.workspace_bytes = thread_count_ * scratch_.bytes;
  }

  void run() override {
    run_in_parallel(thread_count_, [this](int thread) {
      std::byte* scratch = static_cast<std::byte*>(buffers.workspace) + thread * scratch_.bytes;
      const bool partitions_channels = reader_.channels >= 4 * thread_count_ * lanes_ &&
                                       (reader_.planar || row_count_ < 3 * thread_count_);
      const Range rows = partitions_channels ? Range{0, row_count_}
                                             : get_partition(row_count_, thread_count_, thread);
      const Range channels = partitions_channels
                                 ? get_partition(reader_.channels, thread_count_, thread, lanes_)
                                 : Range{0, reader_.channels};
      for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
        const int64_t top = row % height_.output;
        count = std::min({block_rows_, rows.end - row, height_.output - top});
        for (int64_t channel = channels.begin; channel < channels.end; channel += block_channels_) {
          run_block(row / height_.output, {top, top + count},
                    {channel, std::min(channel + block_channels_, channels.end)}, scratch);
        }
      }
    });
  }

 private:
  void run_block(int64_t image, Range rows, Range channels, std::byte* scratch) const {
    const auto get_input_row = [&](int64_t row, int64_t window_offset) {
      return std::clamp<int64_t>(row * height_.stride - height_.pad_begin + window_offset, 0,
                                 height_.input);
    };
    const Range input_rows{get_input_row(rows.begin, 0),
                           get_input_row(rows.end - 1, height_.span())};
    const int64_t first_input = (image * height_.input + input_rows.begin) * width_.input;
    const int64_t first_output = (image * height_.output + rows.begin) * width_.output;

    const std::byte* src = scratch;
    std::byte* dst = scratch + sums_offset_;
    if (zero_copy_) {
      src = static_cast<const std::byte*>(buffers.inputs[0]) +
            reader_.get_offset(first_input, channels.begin);
      dst = static_cast<std::byte*>(buffers.outputs[0]) +
            writer_.get_offset(first_output, channels.begin);
    } else {
      reader_.read_pixels(buffers.inputs[0], first_input, 1, input_rows.size() * width_.input,
                          channels, scratch, block_channels_ * word_bytes);
    }
    const int64_t pixel_bytes = block_channels_ * (zero_copy_ ? reader_.element_bytes : word_bytes);
    DepthwiseArgs args{.src_row_stride = height_.dilation * width_.input * block_channels_,
                       .src_stride = block_channels_,
                       .zero_point = zero_point_,
                       .width = width_,
                       .weights_stride = weights_stride_,
                       .bias = writer_.get_bias(channels.begin),
                       .has_integer_sums = has_integer_sums_,
                       .has_clamp = writer_.get_epilogue(0).bounds.present(),
                       .epilogue = writer_.get_epilogue(channels.begin),
                       .dst_stride = block_channels_,
                       .channels = channels.size()};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Taps taps = height_.taps(row);
      args.src = src + (taps.count > 0 ? taps.first_input - input_rows.begin : 0) * width_.input *
                           pixel_bytes;
      args.tap_rows = taps.count;
      args.weights = weights_.data<float>() + taps.first_tap * width_.window * weights_stride_ +
                     channels.begin;
      args.dst = dst + (row - rows.begin) * width_.output * pixel_bytes;
      kernel_(args);
    }
    if (!zero_copy_) {
      writer_.write_pixels(dst, block_channels_ * word_bytes, buffers.outputs[0],
                           {first_output, first_output + rows.size() * width_.output}, channels);
    }
  }

  InputReader reader_;
  OutputWriter writer_;
  Axis height_;
  Axis width_;
  float zero_point_;
  bool has_integer_sums_;
  int64_t lanes_;
  int64_t row_count_;  // Output rows in the entire batch.
  int thread_count_;
  int64_t weights_stride_;
  PackedBuffer weights_;
  // The size of a block that is reordered and computed at once.
  int64_t block_channels_;
  int64_t block_rows_;
  DepthwiseKernel kernel_ = nullptr;
  bool zero_copy_ = false;  // If false, both tensors are reordered through f32 scratch.
  ScratchLayout scratch_;   // The reordered input is at offset 0.
  int64_t sums_offset_ = 0;
};

}  // namespace

std::optional<Candidate> make_depthwise_candidate(const Machine& machine, const Conv& conv) {
  if (conv.group_channels() != 1 || conv.group_filters() != 1 || conv.window.rank > 2 ||
      (is_quantized(conv.x.dtype) && conv.window.taps() > max_integer_taps)) {
    return std::nullopt;
  }
  const double vectors =
      conv.batch * conv.window.outputs() * ceil_div(conv.channels, machine.kernels.lanes);
  const double cycles =
      vectors * (0.5 * conv.window.taps() + 2 +
                 2 * estimate_conversion_cycles(ImageLayout(conv.x), conv.x.dtype == DType::f32 &&
                                                                         conv.x.channels_last()));
  const int threads = machine.choose_thread_count(cycles);
  return Candidate{cycles / threads + (threads > 1 ? fork_join_cycles : 0),
                   [&machine, &conv, threads] {
                     return std::make_unique<DepthwisePlan>(machine, conv, threads);
                   }};
}

}  // namespace kernelgold::cpu
