#include "engines/cuda/native/wgmma_operands.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "gpu/narrow.hpp"

namespace kernelgold::cuda {
namespace {

// The source and destination offsets of one term of a filter.
struct TermLocation {
  int64_t source_index;  // In the filter's weights.
  int64_t stage_offset;  // In bytes, from the column's start in the first stage.
  int64_t table_index;   // In the filter's table_weights.
};

struct TermLayout {
  std::vector<GatherEntry> gather_table;
  std::vector<TermLocation> locations;
};

GatherEntry make_gather_entry(const std::array<ConvAxis, 3>& axes, int64_t tap, int64_t offset,
                              int element_bytes) {
  uint32_t tap_bits = 0;
  for (const ConvAxis& axis : axes) {
    const auto axis_tap = static_cast<int>(tap % axis.window);
    offset += axis_tap * axis.dilation * axis.x_stride;
    tap_bits |= 1U << (axis.first_tap_bit + axis_tap);
    tap /= axis.window;
  }
  return {static_cast<uint32_t>(offset * element_bytes), tap_bits};
}

// Terms are numbered along x's contiguous axis first, and the four threads of a row load adjacent
// ones, so a warp's load touches few cache lines. The weights are permuted to match.
TermLayout lay_out_terms(const Conv& conv, const WgmmaKernel& kernel) {
  const std::array<ConvAxis, 3> axes = make_conv_axes(conv);
  const int64_t channel_stride = conv.x.strides()[1];
  const int64_t tap_count = conv.window.taps();
  const int64_t channel_count = conv.group_channels();
  const bool channels_last = conv.x.channels_last();
  const int load_terms = kernel.get_load_terms();
  const int64_t chunk_count = ceil_div(conv.terms(), kernel.get_chunk_terms());
  TermLayout layout{
      std::vector(chunk_count * kernel.get_chunk_entries(), GatherEntry{0, 1U << 31})};
  for (int64_t term = 0; term < conv.terms(); ++term) {
    const int64_t tap = channels_last ? term / channel_count : term % tap_count;
    const int64_t channel = channels_last ? term % channel_count : term / tap_count;
    const int64_t chunk = term / kernel.get_chunk_terms();
    const int64_t element = term % load_terms;
    const int64_t thread = term / load_terms % 4;
    const int64_t load = term % kernel.get_chunk_terms() / load_terms / 4;
    const int64_t entry = chunk * kernel.get_chunk_entries() + load / 2 * 8 + thread * 2 + load % 2;
    if (element == 0) {
      layout.gather_table[entry] =
          make_gather_entry(axes, tap, channel * channel_stride, kernel.get_element_bytes());
    }
    // Each step takes two of the thread's 32-bit words, one for each core matrix.
    const int64_t byte = (load * load_terms + element) * kernel.get_element_bytes();
    layout.locations.push_back({.source_index = channel * tap_count + tap,
                                .stage_offset = chunk * kernel.get_stage_bytes() +
                                                byte / 8 * kernel.get_step_bytes() +
                                                byte / 4 % 2 * 128 + thread * 4 + byte % 4,
                                .table_index = entry * load_terms + element});
  }
  return layout;
}

// To nearest. Infinity and NaN stay non-finite.
float round_to_tf32(float value) {
  if (std::isnan(value)) return std::numeric_limits<float>::quiet_NaN();
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & 0xffffe000);
}

}  // namespace

std::array<ConvAxis, 3> make_conv_axes(const Conv& conv) {
  std::array<ConvAxis, 3> axes{};
  int64_t x_stride = conv.x.channels_last() ? conv.channels : 1;
  int first_tap_bit = 0;
  for (size_t index = 0; index < axes.size(); ++index) {
    const gpu::SlidingAxis axis = gpu::make_sliding_axis(conv.window.axes[2 - index]);
    axes[index] = {.output = axis.output,
                   .input = axis.input,
                   .window = axis.window,
                   .stride = axis.stride,
                   .dilation = static_cast<int>(axis.dilation.value),
                   .pad_begin = axis.pad_begin,
                   .x_stride = static_cast<int>(x_stride),
                   .first_tap_bit = first_tap_bit};
    x_stride *= axis.input;
    first_tap_bit += axis.window;
  }
  return axes;
}

WgmmaOperands pack_operands(const Conv& conv, const WgmmaKernel& kernel) {
  auto [gather_table, locations] = lay_out_terms(conv, kernel);
  const int64_t chunk_count = std::ssize(gather_table) / kernel.get_chunk_entries();
  const int64_t table_terms = chunk_count * kernel.get_chunk_terms();
  const int64_t tile_count = ceil_div(conv.group_filters(), kernel.tile_width);
  const int64_t tile_bytes = chunk_count * kernel.get_stage_bytes();
  const bool is_f32 = kernel.type == DType::f32;
  std::vector<std::byte> stages(conv.groups * tile_count * tile_bytes);
  std::vector<float> table_weights(is_f32 ? conv.filters * table_terms : 0);

  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    const int64_t group_filter = filter % conv.group_filters();
    const int64_t tile =
        filter / conv.group_filters() * tile_count + group_filter / kernel.tile_width;
    const int64_t column = group_filter % kernel.tile_width;
    std::byte* column_start = &stages[tile * tile_bytes + column / 8 * 256 + column % 8 * 16];
    const int64_t first_weight = filter * conv.terms();
    for (const auto& [source_index, stage_offset, table_index] : locations) {
      std::byte* destination = column_start + stage_offset;
      if (!is_f32) {
        const auto* weights = static_cast<const uint16_t*>(conv.weights.data);
        std::memcpy(destination, weights + first_weight + source_index, sizeof(uint16_t));
        continue;
      }
      const float weight =
          static_cast<const float*>(conv.weights.data)[first_weight + source_index];
      table_weights[filter * table_terms + table_index] = weight;
      const float high = round_to_tf32(weight * operand_scale);
      const float low = round_to_tf32(weight * operand_scale - high);
      std::memcpy(destination, &high, sizeof(high));
      if (kernel.splits_operands)
        std::memcpy(destination + kernel.get_part_bytes(), &low, sizeof(low));
    }
  }
  for (int64_t stage = 0; stage < conv.groups * tile_count * chunk_count; ++stage) {
    const int64_t next_chunk = (stage + 1) % chunk_count;
    std::memcpy(&stages[stage * kernel.get_stage_bytes() + kernel.get_weight_bytes()],
                &gather_table[next_chunk * kernel.get_chunk_entries()],
                kernel.get_chunk_entries() * sizeof(GatherEntry));
  }
  return {std::move(gather_table), std::move(stages), std::move(table_weights)};
}

}  // namespace kernelgold::cuda
