#include "gpu/product.hpp"

#include <bit>
#include <cmath>

#include "gpu/estimate.hpp"

namespace kernelgold::gpu {
namespace {

// The bit field of each axis's tap index in a word. kernels/gather.cl explains the guards.
struct TapFields {
  explicit TapFields(const Window& window) {
    for (int axis = 2; axis >= 0; --axis) {
      shifts[axis] = bits;
      bits += std::bit_width(static_cast<uint64_t>(window.axes[axis].window)) + 1;
      if (fits_word()) guards |= 1U << (bits - 1);
    }
  }
  bool fits_word() const { return bits <= 32; }

  std::array<unsigned, 3> shifts{};
  unsigned guards = 0;
  unsigned bits = 0;
};

struct Term {
  int64_t channel;
  int64_t tap;
};

// Terms follow the input's order in memory.
Term get_term(const Geometry& geometry, int64_t index) {
  const int64_t channels = geometry.group_channels;
  const int64_t taps = geometry.window.taps();
  return geometry.channels_last ? Term{index % channels, index / channels}
                                : Term{index / taps, index % taps};
}

int64_t count_steps(const Geometry& geometry, const Tiling& tiling) {
  return ceil_div(geometry.count_terms(), tiling.step);
}

int64_t count_panels(const Geometry& geometry, const Tiling& tiling) {
  return geometry.groups * ceil_div(geometry.group_filters, tiling.filters);
}

int64_t count_packed_elements(const Geometry& geometry, const Tiling& tiling) {
  return count_panels(geometry, tiling) * count_steps(geometry, tiling) * tiling.step *
         tiling.filters;
}

// The kernel's TermQuads: four offsets, then four taps.
std::vector<unsigned> make_term_table(const Geometry& geometry, const Tiling& tiling) {
  const auto& [depth, height, width] = geometry.window.axes;
  const Strides strides = make_shape_arguments(geometry, 1).source;
  const TapFields fields(geometry.window);
  const int64_t padded_terms = (count_steps(geometry, tiling) + 1) * tiling.step;
  std::vector<unsigned> table(2 * padded_terms);
  for (int64_t index = 0; index < padded_terms; ++index) {
    unsigned* entry = &table[index / 4 * 8 + index % 4];
    entry[4] = width.window;
    if (index >= geometry.count_terms()) continue;
    const auto [channel, tap] = get_term(geometry, index);
    const int64_t x = tap % width.window;
    const int64_t y = tap / width.window % height.window;
    const int64_t z = tap / width.window / height.window;
    // Modulo 2^32, as the kernel adds it.
    const auto row = static_cast<unsigned>(z * depth.dilation * height.input + y * height.dilation);
    const auto pixel = static_cast<unsigned>(row * width.input + x * width.dilation);
    entry[0] = channel * strides.channel + pixel * strides.pixel;
    entry[4] = z << fields.shifts[0] | y << fields.shifts[1] | x;
  }
  return table;
}

// Panels padded with zeros, in the layout that the kernel's source file documents.
template <class Stored>
std::vector<std::byte> pack_weights(const Geometry& geometry, const Tiling& tiling,
                                    std::span<const Word> weights) {
  const int64_t terms = geometry.count_terms();
  const bool by_filter = tiling.uses_tensor_cores();
  // For each term, its offset in a filter and in a panel.
  std::vector<std::pair<int64_t, int64_t>> term_offsets;
  for (int64_t index = 0; index < terms; ++index) {
    const auto [channel, tap] = get_term(geometry, index);
    const int64_t index_in_step = by_filter ? index % tiling.step : 0;
    term_offsets.emplace_back(channel * geometry.window.taps() + tap,
                              (index - index_in_step) * tiling.filters + index_in_step);
  }
  std::vector<std::byte> bytes(count_packed_elements(geometry, tiling) * sizeof(Stored));
  auto* panel = reinterpret_cast<Stored*>(bytes.data());
  for (int64_t group = 0; group < geometry.groups; ++group) {
    for (int64_t first = 0; first < geometry.group_filters; first += tiling.filters) {
      const Word* source_weights = &weights[(group * geometry.group_filters + first) * terms];
      const int64_t filters = std::min(tiling.filters, geometry.group_filters - first);
      for (const auto& [from, to] : term_offsets) {
        for (int64_t filter = 0; filter < filters; ++filter) {
          panel[to + filter * (by_filter ? tiling.step : 1)] =
              static_cast<Stored>(source_weights[from + filter * terms]);
        }
      }
      panel += count_steps(geometry, tiling) * tiling.step * tiling.filters;
    }
  }
  return bytes;
}

// Returns the size of conv_gemm.cl's Shared.
size_t get_local_bytes(const Tiling& tiling) {
  return 2 * tiling.step * (tiling.pixels + 4 + tiling.filters) * sizeof(Word);
}

double estimate_gemm_cycles(const Geometry& geometry, int64_t images, const Tiling& tiling,
                            const Target& target) {
  const auto tile = static_cast<double>(tiling.pixels * tiling.filters);
  const auto steps = static_cast<double>(ceil_div(count_steps(geometry, tiling), tiling.slices));
  const auto groups =
      static_cast<double>(ceil_div(images * geometry.window.outputs(), tiling.pixels) *
                          count_panels(geometry, tiling) * tiling.slices);
  // A term costs its products, which are eight times as fast on tensor cores, and about 10
  // instructions for each pixel gathered. A small tile also waits more for local memory.
  const double products = tiling.uses_tensor_cores() ? tile / 8 : tile + 8 * 256;
  const double group_instructions =
      steps * tiling.step * (products + 10.0 * tiling.pixels) + 12 * tile + 150.0 * 256;
  const double outputs = static_cast<double>(images * geometry.count_image_outputs());
  const double words = static_cast<double>(images * geometry.count_image_inputs()) +
                       outputs * tiling.slices + count_packed_elements(geometry, tiling);
  // The compute unit with the most groups sets the time. At low occupancy little latency is hidden.
  const double waves = std::ceil(groups / target.units);
  const double cycles = estimate_cycles(
      {waves * target.units * group_instructions, words * sizeof(Word), 3 + steps / waves / 2},
      target);
  if (tiling.slices == 1) return cycles;
  return cycles +
         estimate_cycles({20 * outputs, outputs * (tiling.slices + 1) * sizeof(Word), 2}, target);
}

}  // namespace

std::string Tiling::format_name() const {
  return concat(uses_tensor_cores() ? "tensor_core_" : "gemm_", pixels, "x", filters,
                slices > 1 ? concat("_in_", slices, "_slices") : "");
}

std::vector<Tiling> list_gemm_tilings(const Geometry& geometry, int64_t images, int type,
                                      bool may_slice, const Target& target) {
  std::vector<Tiling> tilings;
  if (!TapFields(geometry.window).fits_word()) return tilings;
  for (const Kernel& kernel : all_kernels) {
    const bool uses_tensor_cores = kernel.source == Source::conv_tensor_core &&
                                   target.tensor_cores &&
                                   geometry.count_terms() <= max_tensor_core_terms;
    if (kernel.type != type || (!uses_tensor_cores && kernel.source != Source::conv_gemm)) continue;
    Tiling best = uses_tensor_cores
                      ? Tiling{kernel, TENSOR_PIXELS, TENSOR_FILTERS, TENSOR_STEP}
                      : Tiling{kernel, kernel.first_option, kernel.second_option, GEMM_STEP};
    if (!uses_tensor_cores && get_local_bytes(best) > target.local_bytes) continue;
    if (count_packed_elements(geometry, best) > target.index_limit) continue;
    best.cycles = estimate_gemm_cycles(geometry, images, best, target);

    const int64_t steps = count_steps(geometry, best);
    const int64_t max_slices =
        std::min<int64_t>({may_slice ? 32 : 1, steps,
                           target.index_limit / (images * geometry.count_image_outputs())});
    for (Tiling sliced = best; ++sliced.slices <= max_slices;) {
      const bool none_empty = (sliced.slices - 1) * ceil_div(steps, sliced.slices) < steps;
      sliced.cycles = estimate_gemm_cycles(geometry, images, sliced, target);
      if (none_empty && sliced.cycles < best.cycles) best = sliced;
    }
    tilings.push_back(best);
  }
  std::ranges::stable_sort(tilings, {}, &Tiling::cycles);
  return tilings;
}

ImplicitGemm::ImplicitGemm(LaunchPlan& plan, const Geometry& geometry, const Tiling& tiling,
                           std::span<const Word> weights)
    : plan_(plan),
      geometry_(geometry),
      tiling_(tiling),
      weights_(plan.add_constant("weights", tiling.uses_tensor_cores()
                                                ? pack_weights<uint16_t>(geometry, tiling, weights)
                                                : pack_weights<Word>(geometry, tiling, weights))),
      terms_(plan.add_constant("table of terms",
                               device::bytes_of(make_term_table(geometry, tiling)))) {}

void ImplicitGemm::add_launch(ConvArguments arguments, Operands operands, Origin origin) const {
  const TapFields fields(geometry_.window);
  const int64_t pixel_tiles = ceil_div(arguments.pixels, tiling_.pixels);
  arguments.filter_tiles = make_divisor(ceil_div(geometry_.group_filters, tiling_.filters));
  arguments.pixel_tiles = make_divisor(pixel_tiles);
  arguments.slices = make_divisor(tiling_.slices);
  arguments.steps = count_steps(geometry_, tiling_);
  arguments.slice_steps = ceil_div(arguments.steps, tiling_.slices);
  arguments.slice_stride = arguments.pixels * geometry_.groups * geometry_.group_filters;
  arguments.tap_guards = fields.guards;
  arguments.depth_shift = fields.shifts[0];
  arguments.height_shift = fields.shifts[1];
  arguments.wide_loads = geometry_.channels_last && geometry_.group_channels % 4 == 0;
  const int64_t contiguous_extent =
      geometry_.channels_last ? geometry_.group_filters : geometry_.window.outputs();
  arguments.wide_stores = contiguous_extent % 4 == 0 && !arguments.keeps_sums;
  operands.weights = weights_;
  operands.table = terms_;
  plan_.add_launch(tiling_.kernel, pixel_tiles * count_panels(geometry_, tiling_) * tiling_.slices,
                   arguments, operands, origin);
}

}  // namespace kernelgold::gpu
