// Direct convolution as an implicit GEMM: a matrix of output pixels by window elements, times a
// matrix of window elements by filters.
#include <numeric>

#include "engines/cpu/conv/algorithms.hpp"
#include "engines/cpu/conv/windows.hpp"

namespace kernelgold::cpu {
namespace {

// Whether the micro-kernel can store in the output's type and layout, without a reorder.
bool can_store_directly(const Conv& conv, OperandFormat operand_format) {
  const ImageLayout y(conv.y);
  return !y.planar &&
         (is_quantized(conv.x.dtype) || y.element_bytes == get_element_bytes(operand_format));
}

Workload describe_workload(const KernelTable& kernels, const Conv& conv, const WindowFormat& format,
                           const Panel& panel, GemmKind gemm_kind) {
  double bytes = format.padded_channel_bytes;  // Input bytes per output pixel.
  for (const Axis& axis : conv.window.axes) bytes *= std::min(axis.stride, axis.window);
  const double vectors = bytes / (kernels.lanes * word_bytes);
  const double copied_rows =
      format.zero_copy ? 0 : conv.window.depth().window * conv.window.height().window;
  return {
      .rows = conv.batch * conv.window.outputs(),
      .depth = format.depth_words,
      .gemm_kind = gemm_kind,
      .input_cycles =
          2 + vectors * (3 + estimate_conversion_cycles(format.reader, format.zero_copy)),
      .input_bytes =
          bytes + (gemm_kind == GemmKind::fast_inner_product ? format.depth_words * word_bytes : 0),
      .block_cycles = 200 + 50 * copied_rows,
      .output_cycles = estimate_conversion_cycles(ImageLayout(conv.y),
                                                  can_store_directly(conv, format.operand_format)),
      .output_bytes = static_cast<double>(panel.width * word_bytes)};
}

class DirectPlan : public Plan {
 public:
  DirectPlan(const Machine& machine, const Conv& conv, const WindowFormat& format,
             std::vector<Panel> panels, const Schedule& schedule, bool fast_inner_product)
      : kernels_(machine.kernels),
        fast_inner_product_(fast_inner_product),
        schedule_(schedule),
        windows_(format, conv, schedule.block_rows),
        writer_(machine.kernels, conv),
        panels_(std::move(panels)),
        channels_(conv.group_channels()),
        pixel_count_(conv.batch * conv.window.outputs()),
        stores_directly_(can_store_directly(conv, format.operand_format)),
        has_epilogue_(conv.activation.present() || size_of(conv.y.dtype) < word_bytes),
        prefetches_(stores_directly_ && panels_.size() == 1 &&
                    machine.exceeds_cache(static_cast<int64_t>(conv.y.bytes()))),
        weights_(panels_.back().get_end_column() * format.depth_words * word_bytes) {
    partition_depth(machine.l2_bytes / 4);
    pack_weights(conv);
    scratch_.add_region(windows_.get_copy_bytes());
    offset_table_offset_ =
        scratch_.add_region((schedule.block_rows + max_tile_rows) * sizeof(int64_t));
    sums_offset_ =
        scratch_.add_region((schedule.block_rows + max_tile_rows) * panels_[0].width * word_bytes);
    constexpr std::array names{"f32", "bf16", "s16", "8-bit"};
    declaration.algorithm = concat("direct, ", names[size_t(format.operand_format)], " products");
    if (fast_inner_product) prepare_fast_inner_product();
    declaration.workspace_bytes = schedule.get_thread_count() * scratch_.bytes;
    declaration.flushes_subnormals = format.operand_format == OperandFormat::bf16_pairs;
  }

  void run() override {
    const auto get_task_count = [this](int owner) {
      return schedule_.get_block_count(owner, pixel_count_);
    };
    run_in_parallel(
        schedule_.get_thread_count(), get_task_count, [this](int thread, int owner, int64_t task) {
          std::byte* scratch = static_cast<std::byte*>(buffers.workspace) + thread * scratch_.bytes;
          windows_.prepare_copy(scratch);
          for (Range remaining = schedule_.get_block_rows(owner, pixel_count_, task);
               remaining.size() > 0;) {
            const Range block = windows_.get_first_block(remaining);
            run_block(block, schedule_.get_thread_panels(owner, panels_), scratch);
            remaining.begin = block.end;
          }
        });
  }

 private:
  // A range of the GEMM depth whose weights stay in L2 for an entire block.
  struct DepthPass {
    Range segments;
    Range words;
    // Offsets in the scratch memory, used only by the fast inner product.
    int64_t normalized_rows_offset = 0;
    int64_t row_terms_offset = 0;

    int64_t get_depth() const { return segments.size() * words.size(); }
  };

  void partition_depth(int64_t pass_bytes) {
    const int64_t segments = std::ssize(windows_.get_segment_offsets());
    const int64_t words = windows_.segment_words;
    const int64_t max_pass_words = pass_bytes / (panels_[0].width * word_bytes);
    const int64_t word_partitions = ceil_div(words, max_pass_words);
    const int64_t segment_partitions =
        ceil_div(segments, std::max<int64_t>(max_pass_words / words, 1));
    for (int64_t segment_partition = 0; segment_partition < segment_partitions;
         ++segment_partition) {
      for (int64_t word_partition = 0; word_partition < word_partitions; ++word_partition) {
        passes_.push_back({get_partition(segments, segment_partitions, segment_partition),
                           get_partition(words, word_partitions, word_partition, panels_[0].step)});
      }
    }
  }

  std::byte* get_weights(const Panel& panel) const {
    return weights_.data() + panel.first_column * windows_.depth_words * word_bytes;
  }

  float* get_column_terms(const Panel& panel) const {
    return column_terms_.data<float>() + 2 * panel.first_column * std::ssize(passes_);
  }

  void prepare_fast_inner_product() {
    column_terms_ =
        PackedBuffer(2 * panels_.back().get_end_column() * std::ssize(passes_) * word_bytes);
    for (const Panel& panel : panels_) {
      auto* matrix = reinterpret_cast<float*>(get_weights(panel));
      float* terms = get_column_terms(panel);
      for (const DepthPass& pass : passes_) {
        normalize_columns(matrix, pass.get_depth(), panel.width, terms);
        matrix += pass.get_depth() * panel.width;
        terms += 2 * panel.width;
      }
    }
    for (DepthPass& pass : passes_) {
      pass.normalized_rows_offset = scratch_.add_region(
          schedule_.block_rows * pad_to_odd_cache_lines(pass.get_depth()) * word_bytes);
      pass.row_terms_offset = scratch_.add_region(get_row_terms_bytes(schedule_.block_rows));
    }
    declaration.algorithm = "crossed products";
    // The fast inner product rounds differently from a direct sum: sums of small integers can be
    // inexact, and infinity becomes NaN. The tile stays 1x1x1, since outputs do not affect each
    // other.
    declaration.algorithm_class = AlgorithmClass::winograd;
  }

  void pack_weights(const Conv& conv) {
    const std::vector<float> weights = read_weights(conv);
    const int64_t taps = conv.window.taps();
    const int64_t taps_per_segment = windows_.taps_per_segment;
    const auto pack_as = [&]<class T>(T (*convert_weight)(float)) {
      constexpr int64_t elements_per_word = word_bytes / sizeof(T);
      for (const Panel& panel : panels_) {
        for (int64_t term = 0, terms = conv.terms(); term < terms; ++term) {
          const int64_t tap = term % taps;
          const int64_t depth_index =
              tap / taps_per_segment * windows_.segment_words * elements_per_word +
              tap % taps_per_segment * windows_.padded_channel_bytes / int64_t{sizeof(T)} +
              term / taps;
          const float* src = &weights[panel.filters.begin * terms + term];
          T* dst = reinterpret_cast<T*>(get_weights(panel)) +
                   panel.get_word_offset(depth_index / elements_per_word) * elements_per_word +
                   depth_index % elements_per_word;
          for (int64_t filter = 0; filter < panel.filters.size(); ++filter) {
            dst[filter * panel.step * elements_per_word] = convert_weight(src[filter * terms]);
          }
        }
      }
    };
    switch (windows_.operand_format) {
      case OperandFormat::f32:
        return pack_as(+[](float weight) { return weight; });
      case OperandFormat::bf16_pairs:
        return pack_as(
            +[](float weight) { return uint16_t(std::bit_cast<uint32_t>(weight) >> 16); });
      case OperandFormat::s16_pairs:
        return pack_as(+[](float weight) { return static_cast<int16_t>(weight); });
      case OperandFormat::byte_quads:
        pack_as(+[](float weight) { return static_cast<int8_t>(weight); });
        for (int64_t filter = 0; filter < conv.filters; ++filter) {
          const auto first = weights.begin() + filter * conv.terms();
          const auto sum = static_cast<int64_t>(std::accumulate(first, first + conv.terms(), 0.0));
          writer_.subtract_from_bias(filter, sum * windows_.reader.get_zero_byte());
        }
    }
  }

  void run_block(Range block, std::span<const Panel> panels, std::byte* scratch) const {
    const auto [origin, offsets] =
        windows_.locate_windows(block, reinterpret_cast<int64_t*>(scratch + offset_table_offset_));
    const auto* x = static_cast<const std::byte*>(buffers.inputs[0]);
    auto* y = static_cast<std::byte*>(buffers.outputs[0]);
    int64_t group = -1;
    for (const Panel& panel : panels) {
      const bool begins_group = std::exchange(group, panel.group) != panel.group;
      if (begins_group && !windows_.zero_copy) {
        windows_.copy_input(x, block, {group * channels_, (group + 1) * channels_}, scratch);
      }
      const std::byte* lhs =
          windows_.zero_copy ? x + origin + group * windows_.channel_bytes : scratch;
      const Epilogue epilogue = writer_.get_epilogue(panel.filters.begin);
      GemmArgs args{
          .row_offsets = offsets,
          .row_count = block.size(),
          .rhs = get_weights(panel),
          .columns = panel.width,
          .paired = panel.step == 2,
          .initial_sums = reinterpret_cast<const std::byte*>(writer_.get_bias(panel.filters.begin)),
          .sums = scratch + sums_offset_,
          .sums_stride = panel.width * word_bytes};
      PrefetchQueue prefetch_queue{
          .lines_per_tile = ceil_div(
              get_tile_rows(kernels_.panel_vectors, ceil_div(panel.width, kernels_.lanes)) *
                  writer_.get_pixel_bytes(),
              cache_line_bytes)};
      for (const DepthPass& pass : passes_) {
        args.lhs = lhs + pass.words.begin * word_bytes;
        args.segment_offsets =
            windows_.get_segment_offsets().subspan(pass.segments.begin, pass.segments.size());
        args.depth = pass.words.size();
        if (stores_directly_ && &pass == &passes_.back()) {
          args.columns = panel.filters.size();
          args.sums = y + writer_.get_offset(block.begin, panel.filters.begin);
          args.sums_stride = writer_.get_pixel_bytes();
          args.epilogue = has_epilogue_ ? &epilogue : nullptr;
          prefetch_queue.next_line = args.sums + prefetch_distance_bytes;
          prefetch_queue.end = prefetch_queue.next_line + block.size() * args.sums_stride;
          args.prefetch_queue = prefetches_ ? &prefetch_queue : nullptr;
        }
        if (fast_inner_product_) {
          kernels_.fast_inner_product_gemm(
              args,
              {.normalized_rows = scratch + pass.normalized_rows_offset,
               .normalized_rows_stride = pad_to_odd_cache_lines(pass.get_depth()) * word_bytes,
               .rows_normalized = !begins_group,
               .row_terms = reinterpret_cast<float*>(scratch + pass.row_terms_offset),
               .column_terms =
                   get_column_terms(panel) + 2 * (&pass - passes_.data()) * panel.width});
        } else {
          kernels_.gemm[size_t(windows_.operand_format)](args);
        }
        args.rhs += pass.get_depth() * panel.width * word_bytes;
        args.initial_sums = args.sums;
        args.initial_sums_stride = args.sums_stride;
      }
      if (!stores_directly_) {
        writer_.write_pixels(args.sums, args.sums_stride, y, block, panel.filters);
      }
    }
  }

  const KernelTable& kernels_;
  bool fast_inner_product_;
  Schedule schedule_;
  WindowMatrix windows_;
  OutputWriter writer_;
  std::vector<Panel> panels_;
  int64_t channels_;  // Per group.
  int64_t pixel_count_;
  bool stores_directly_;
  bool has_epilogue_;
  bool prefetches_;  // Whether the output is prefetched ahead of the stores.
  PackedBuffer weights_;
  PackedBuffer column_terms_{0};
  std::vector<DepthPass> passes_;
  ScratchLayout scratch_;  // The copy of the input is at offset 0.
  int64_t offset_table_offset_;
  int64_t sums_offset_;
};

}  // namespace

std::optional<Candidate> make_direct_candidate(const Machine& machine, const Conv& conv,
                                               GemmKind gemm_kind) {
  const WindowFormat format(machine.kernels, conv);
  const bool fast_inner_product = gemm_kind == GemmKind::fast_inner_product;
  if (fast_inner_product && format.operand_format != OperandFormat::f32) return std::nullopt;
  const std::vector<Panel> panels =
      partition_into_panels(machine.kernels, conv, format.operand_format, gemm_kind);
  const Schedule schedule = choose_schedule(
      machine, panels, describe_workload(machine.kernels, conv, format, panels[0], gemm_kind));
  return Candidate{schedule.cycles,
                   [&machine, &conv, format, panels, schedule, fast_inner_product] {
                     return std::make_unique<DirectPlan>(machine, conv, format, panels, schedule,
                                                         fast_inner_product);
                   }};
}

}  // namespace kernelgold::cpu
