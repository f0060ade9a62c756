// Winograd convolution on one or two axes. Each thread runs a block of tiles through all three
// stages (input transform, one GEMM per point, output transform) while the block is in the cache.
#include "engines/cpu/conv/algorithms.hpp"
#include "engines/cpu/conv/strips.hpp"

namespace kernelgold::cpu {
namespace {

// Channels-last floats. `row` and `column` are strides in floats.
template <class Float>
struct ImageView {
  Float* data;
  int64_t row;
  int64_t column;
};

class WinogradPlan : public Plan, StripTiling {
 public:
  WinogradPlan(const Machine& machine, const Conv& conv, const Tiling& tiling)
      : StripTiling(tiling),
        kernels_(machine.kernels),
        reader_(kernels_, conv.x, OperandFormat::f32),
        writer_(kernels_, conv),
        activation_(conv.activation),
        // A group with few channels fills the vectors only after it is copied to a contiguous
        // buffer.
        reads_directly_(reader_.is_native() &&
                        (conv.groups == 1 || 2 * conv.channels > kernels_.lanes)),
        stores_directly_(!writer_.planar && conv.y.dtype == DType::f32),
        channels_(conv.group_channels()),
        panels_(partition_into_panels(kernels_, conv, OperandFormat::f32, gemm_kind)),
        weights_(conv, tiling, panels_) {
    compute_scratch_layout(machine, static_cast<int64_t>(conv.x.bytes() + conv.y.bytes()));
    declaration.algorithm =
        concat("Winograd F(", height.outputs, "x", width.outputs, ", ", height.taps, "x",
               width.taps, ")", std::array{"", ", crossed products", ", fused"}[size_t(gemm_kind)]);
    declaration.algorithm_class = AlgorithmClass::winograd;
    declaration.tile = {1, static_cast<int32_t>(height.get_mixed_output_count()),
                        static_cast<int32_t>(width.get_mixed_output_count())};
    declaration.workspace_bytes = schedule.get_thread_count() * scratch_.bytes;
  }

  void bind(const Buffers& bound) override {
    Plan::bind(bound);
    nontemporal_ = allows_nontemporal_ &&
                   reinterpret_cast<uintptr_t>(bound.outputs[0]) % cache_line_bytes == 0;
  }

  // A task is one block of one group. A group's blocks are consecutive, so its weights stay cached.
  void run() override {
    const auto get_task_count = [this](int owner) {
      const std::span<const Panel> thread_panels = schedule.get_thread_panels(owner, panels_);
      return (thread_panels.back().group - thread_panels.front().group + 1) *
             schedule.get_block_count(owner, tiles);
    };
    run_in_parallel(
        schedule.get_thread_count(), get_task_count, [this](int thread, int owner, int64_t task) {
          const std::span<const Panel> thread_panels = schedule.get_thread_panels(owner, panels_);
          const auto [group, block] = std::div(task, schedule.get_block_count(owner, tiles));
          run_block(schedule.get_block_rows(owner, tiles, block),
                    schedule.get_block_rows(owner, tiles, block + 1),
                    std::ranges::equal_range(thread_panels, thread_panels.front().group + group, {},
                                             &Panel::group),
                    static_cast<std::byte*>(buffers.workspace) + thread * scratch_.bytes);
          if (nontemporal_) fence_nontemporal_stores();
        });
  }

 private:
  void compute_scratch_layout(const Machine& machine, int64_t tensor_bytes) {
    const int64_t lanes = kernels_.lanes;
    const int64_t panel = panels_[0].width;
    const int64_t block = schedule.block_rows;
    // With a single pass, a native tensor needs no intermediate buffer, so its channels are not
    // blocked.
    const bool two_passes = height.size > 1 && width.size * width.subfilter_count > 1;
    block_channels_ = two_passes || !reads_directly_
                          ? get_partition(channels_, ceil_div(channels_, 64), 0, lanes).size()
                          : channels_;
    // Unpadded pixels let the width's subfilters, or several columns, share a vector.
    pixel_floats_ = block_channels_ < lanes || width.subfilter_count > 1
                        ? block_channels_
                        : round_up(block_channels_, lanes);
    const int64_t tile_bytes =
        height.size * width.outputs * std::max(width.stride * pixel_floats_, panel) * word_bytes;
    strip_tiles_ = std::min(block, width.tiles);
    if (two_passes && !reader_.planar && block_channels_ >= lanes) {
      strip_tiles_ = std::clamp<int64_t>(machine.l1_bytes / 2 / tile_bytes, 1, strip_tiles_);
    }

    // If tiles are less than a vector apart in the input, the transformed tiles keep that stride. A
    // strip is then one contiguous range of full vectors, with some unused lanes between the tiles.
    const int64_t tile_step =
        width.outputs * width.stride * (reads_directly_ ? reader_.channels : pixel_floats_);
    merges_tiles_ = terms == channels_ && !two_passes && tile_step < lanes;
    const int64_t term_floats = merges_tiles_   ? tile_step
                                : terms < lanes ? std::bit_ceil<uint64_t>(terms)
                                                : round_up(terms, lanes);
    input_strides_ = {.element = pad_to_odd_cache_lines(block * term_floats), .inner = term_floats};
    // With two passes a tile's points are adjacent, in the order in which the second pass writes
    // them.
    if (two_passes) {
      input_strides_ = {.element = term_floats,
                        .inner = pad_to_odd_cache_lines(get_point_count() * term_floats)};
    }
    sum_strides_ = is_fused() ? input_strides_
                              : TransformStrides{.element = pad_to_odd_cache_lines(block * panel),
                                                 .inner = panel};
    row_offsets_ = make_row_offsets(block, input_strides_.inner * word_bytes);
    line_floats_ =
        pad_to_odd_cache_lines(std::max(width.get_input_extent(strip_tiles_) * pixel_floats_,
                                        strip_tiles_ * width.outputs * panel));
    const auto get_buffer_bytes = [&](TransformStrides strides) {
      return std::max(get_point_count() * strides.element, block * strides.inner) * word_bytes;
    };
    inputs_offset_ = scratch_.add_region(get_buffer_bytes(input_strides_));
    sums_offset_ = scratch_.add_region(is_fused() ? 0 : get_buffer_bytes(sum_strides_));
    row_terms_offset_ = scratch_.add_region(
        uses_fast_inner_product() ? get_row_terms_bytes(get_point_count() * block) : 0);
    prefetches_ = machine.exceeds_cache(tensor_bytes);
    // The fused kernel's stores exceed the memory bandwidth, so it is faster with cached stores.
    allows_nontemporal_ = prefetches_ && stores_directly_ && !is_fused() &&
                          std::ranges::all_of(panels_, [](const Panel& panel) {
                            return panel.filters.size() * word_bytes % cache_line_bytes == 0;
                          });
    prefetch_list_offset_ = scratch_.add_region(PrefetchListBuilder::bytes);
    intermediate_offset_ = scratch_.add_region(height.size * line_floats_ * word_bytes);
    reordered_offset_ = scratch_.add_region(height.size * line_floats_ * word_bytes);
  }

  static float* get_float_region(std::byte* scratch, int64_t offset) {
    return reinterpret_cast<float*>(scratch + offset);
  }

  void run_block(Range block, Range next_block, std::span<const Panel> panels,
                 std::byte* scratch) const {
    float* const inputs = get_float_region(scratch, inputs_offset_);
    // If only one axis is transformed, tiles without padding can skip a pass.
    const bool one_axis = height.size == 1 || width.size == 1;
    for_each_strip(block, strip_tiles_, one_axis && reads_directly_,
                   [&](const Strip& strip, int64_t tile_index) {
                     transform_input(strip, panels[0].group,
                                     inputs + tile_index * input_strides_.inner, scratch);
                   });
    const float* const sums = get_float_region(scratch, is_fused() ? inputs_offset_ : sums_offset_);
    for (const Panel& panel : panels) {
      const Range prefetched_block = &panel == &panels.back() ? next_block : Range{0, 0};
      if (!is_fused()) {
        multiply_block(block, prefetched_block, panel, &panel == panels.data(), scratch);
      }
      for_each_strip(block, strip_tiles_, false, [&](const Strip& strip, int64_t tile_index) {
        transform_output(strip, panel, sums + tile_index * sum_strides_.inner, scratch);
      });
    }
  }

  void multiply_block(Range block, Range next_block, const Panel& panel, bool first_panel,
                      std::byte* scratch) const {
    PrefetchListBuilder list(scratch + prefetch_list_offset_);
    if (prefetches_ && !nontemporal_) add_output_prefetches(list, block, panel.filters);
    if (prefetches_) add_input_prefetches(list, next_block, panel.group);
    const int64_t tile =
        get_tile_rows(kernels_.panel_vectors, ceil_div(panel.width, kernels_.lanes));
    PrefetchQueue prefetch_queue =
        list.make_queue(get_point_count() * ceil_div(block.size(), tile));
    const GemmArgs args{
        .lhs = scratch + inputs_offset_,
        .row_offsets = row_offsets_.data(),
        .row_count = block.size(),
        .depth = terms,
        .rhs = reinterpret_cast<const std::byte*>(weights_.get_matrices(panel)),
        .columns = panel.width,
        .paired = panel.step == 2,
        .sums = scratch + sums_offset_,
        .sums_stride = sum_strides_.inner * word_bytes,
        .batch_count = get_point_count(),
        .lhs_batch_stride = input_strides_.element * word_bytes,
        .sums_batch_stride = sum_strides_.element * word_bytes,
        .prefetch_queue = prefetch_queue.lines_per_tile > 0 ? &prefetch_queue : nullptr};
    if (uses_fast_inner_product()) {
      kernels_.fast_inner_product_gemm(args,
                                       {.normalized_rows = scratch + inputs_offset_,
                                        .normalized_rows_stride = input_strides_.inner * word_bytes,
                                        .rows_normalized = !first_panel,
                                        .row_terms = get_float_region(scratch, row_terms_offset_),
                                        .column_terms = weights_.get_column_terms(panel)});
    } else {
      kernels_.gemm[size_t(OperandFormat::f32)](args);
    }
  }

  // Covers only the first depth slice, and all input rows of the height's subfilters.
  void add_input_prefetches(PrefetchListBuilder& list, Range block, int64_t group) const {
    const bool shares_lines =
        !reader_.planar && channels_ * reader_.element_bytes < cache_line_bytes;
    const Range channels = shares_lines ? Range{0, reader_.channels}
                                        : Range{group * channels_, (group + 1) * channels_};
    for_each_strip(block, block.size(), false, [&](const Strip& strip, int64_t /*tile_index*/) {
      const int64_t slice =
          std::clamp<int64_t>(depth.get_first_input(strip.slice), 0, depth.input - 1);
      const int64_t top = height.get_first_input(strip.row);
      const int64_t left = width.get_first_input(strip.column);
      const Range rows = get_in_bounds_range(top, 1, height.get_input_extent(1), height.input);
      const Range columns =
          get_in_bounds_range(left, 1, width.get_input_extent(strip.tiles), width.input);
      for (int64_t row = rows.begin; row < rows.end && columns.size() > 0; row += height.dilation) {
        const int64_t pixel =
            ((strip.image * depth.input + slice) * height.input + top + row) * width.input + left;
        list.add_pixels(reader_, buffers.inputs[0], {pixel + columns.begin, pixel + columns.end},
                        channels);
      }
    });
  }

  void add_output_prefetches(PrefetchListBuilder& list, Range block, Range filters) const {
    for_each_strip(block, block.size(), false, [&](const Strip& strip, int64_t /*tile_index*/) {
      const OutputRegion region = get_output_region(strip);
      for (int64_t row = 0, pixel = region.pixel; row < region.rows;
           ++row, pixel += get_row_stride_pixels()) {
        list.add_pixels(writer_, buffers.outputs[0], {pixel, pixel + region.columns}, filters);
      }
    });
  }

  void transform_input(const Strip& strip, int64_t group, float* dst, std::byte* scratch) const {
    const int64_t left = width.get_first_input(strip.column);
    const Range columns =
        get_in_bounds_range(left, 1, width.get_input_extent(strip.tiles), width.input);
    for (int64_t depth_subfilter = 0; depth_subfilter < depth.subfilter_count; ++depth_subfilter) {
      const int64_t slice = depth.get_first_input(strip.slice) + depth_subfilter * depth.dilation;
      const bool in_bounds = slice >= 0 && slice < depth.input && columns.size() > 0;
      for (int64_t subfilter = 0; subfilter < height.subfilter_count;
           ++subfilter, dst += width.subfilter_count * channels_) {
        const int64_t top =
            height.get_first_input(strip.row) + subfilter * height.get_subfilter_pitch();
        const Range rows =
            in_bounds ? get_in_bounds_range(top, height.get_pitch(), height.size, height.input)
                      : Range{0, 0};
        const int64_t row = (strip.image * depth.input + slice) * height.input + top +
                            rows.begin * height.get_pitch();
        const int64_t pixel = rows.size() > 0 ? row * width.input + left + columns.begin : 0;
        for (int64_t channel = 0; channel < channels_; channel += block_channels_) {
          const int64_t first = group * channels_ + channel;
          const Range channel_block{first, first + std::min(block_channels_, channels_ - channel)};
          transform_channel_block(
              get_input_view(pixel, rows.size(), columns.size(), channel_block, scratch), rows,
              columns, channel_block.size(), strip.tiles, dst + channel,
              get_float_region(scratch, intermediate_offset_));
        }
      }
    }
  }

  ImageView<const float> get_input_view(int64_t pixel, int64_t rows, int64_t columns,
                                        Range channel_block, std::byte* scratch) const {
    const int64_t row_step = height.get_pitch() * width.input;
    if (reads_directly_) {
      return {static_cast<const float*>(buffers.inputs[0]) + pixel * reader_.channels +
                  channel_block.begin,
              row_step * reader_.channels, reader_.channels};
    }
    float* reordered = get_float_region(scratch, reordered_offset_);
    for (int64_t row = 0; row < rows; ++row) {
      reader_.read_pixels(buffers.inputs[0], pixel + row * row_step, 1, columns, channel_block,
                          reordered + row * line_floats_, pixel_floats_ * word_bytes);
    }
    return {reordered, line_floats_, pixel_floats_};
  }

  void run_last_input_pass(int size, TransformArgs args) const {
    if (merges_tiles_ && args.src_strides.inner == args.dst_strides.inner) {
      args.width += (std::exchange(args.inner_count, 1) - 1) * args.dst_strides.inner;
    }
    kernels_.input_transform[size](args);
  }

  // `src` holds the strip's in-bounds `rows` and `columns`.
  void transform_channel_block(ImageView<const float> src, Range rows, Range columns,
                               int64_t channels, int64_t tile_count, float* dst,
                               float* intermediate) const {
    const int64_t input_extent = width.get_input_extent(tile_count);
    const TransformStrides height_point_strides{width.size * input_strides_.element,
                                                input_strides_.inner};
    TransformArgs height_pass{.src = src.data,
                              .src_strides = {src.row, width.stride * src.column},
                              .dst = dst,
                              .dst_strides = height_point_strides,
                              .width = channels,
                              .inner_count = tile_count,
                              .begin = static_cast<int>(rows.begin),
                              .end = static_cast<int>(rows.end)};
    const bool padded = columns.size() < input_extent;
    if (width.size * width.subfilter_count == 1 && !padded) {
      return run_last_input_pass(height.size, height_pass);
    }

    if (height.size > 1 || padded || rows.size() == 0) {
      const bool packed = src.column == channels && pixel_floats_ == channels;
      height_pass.src_strides.inner = src.column;
      height_pass.dst = intermediate + columns.begin * pixel_floats_;
      height_pass.dst_strides = {line_floats_, pixel_floats_};
      height_pass.width = packed ? columns.size() * channels : channels;
      height_pass.inner_count = packed ? 1 : columns.size();
      kernels_.input_transform[height.size](height_pass);
      for (int row = 0; padded && row < height.size; ++row) {
        float* line = intermediate + row * line_floats_;
        std::fill(line, line + columns.begin * pixel_floats_, 0.0F);
        std::fill(line + columns.end * pixel_floats_, line + input_extent * pixel_floats_, 0.0F);
      }
      src = {intermediate, line_floats_, pixel_floats_};
    }

    const int64_t merged_subfilters =
        src.column * width.get_subfilter_pitch() == channels_ && channels == channels_
            ? width.subfilter_count
            : 1;
    const int64_t step = width.stride * src.column;
    for (int64_t subfilter = 0; subfilter < width.subfilter_count; subfilter += merged_subfilters) {
      run_last_input_pass(width.size,
                          {.src = src.data + subfilter * width.get_subfilter_pitch() * src.column,
                           .src_strides = {step, width.outputs * step, src.row},
                           .dst = dst + subfilter * channels_,
                           .dst_strides = {input_strides_.element, input_strides_.inner,
                                           height_point_strides.element},
                           .width = merged_subfilters * channels,
                           .inner_count = tile_count,
                           .outer_count = height.size,
                           .end = width.size});
    }
  }

  void transform_output(const Strip& strip, const Panel& panel, const float* sums,
                        std::byte* scratch) const {
    const auto [pixel, rows, columns] = get_output_region(strip);
    const ImageView<float> dst =
        stores_directly_
            ? ImageView<float>{static_cast<float*>(buffers.outputs[0]) + pixel * writer_.channels +
                                   panel.filters.begin,
                               get_row_stride_pixels() * writer_.channels, writer_.channels}
            : ImageView<float>{get_float_region(scratch, reordered_offset_), line_floats_,
                               panel.width};
    TransformArgs last_pass{.src = sums,
                            .src_strides = sum_strides_,
                            .dst = dst.data,
                            .width = stores_directly_ ? panel.filters.size() : panel.width,
                            .bias = writer_.get_bias(panel.filters.begin),
                            .activation = activation_,
                            .nontemporal = nontemporal_};
    const auto run_last_pass = [&](int size) {
      is_fused() ? kernels_.fused_output_transform(last_pass, {weights_.get_matrices(panel), terms,
                                                               panel.width, panel.step == 2})
                 : kernels_.output_transform[size](last_pass);
    };

    if (height.size == 1) {
      last_pass.dst_strides = {dst.column, width.outputs * dst.column};
      last_pass.inner_count = columns / width.outputs;
      last_pass.end = last_pass.tile_outputs = static_cast<int>(width.outputs);
      run_last_pass(width.size);
      if (last_pass.inner_count < strip.tiles) {  // The last tile is partial.
        last_pass.src += last_pass.inner_count * sum_strides_.inner;
        last_pass.dst += last_pass.inner_count * last_pass.dst_strides.inner;
        last_pass.end = static_cast<int>(columns - last_pass.inner_count * width.outputs);
        last_pass.inner_count = 1;
        run_last_pass(width.size);
      }
    } else {
      if (width.size > 1) {
        float* intermediate = get_float_region(scratch, intermediate_offset_);
        kernels_.output_transform[width.size](
            {.src = sums,
             .src_strides = {sum_strides_.element, sum_strides_.inner,
                             width.size * sum_strides_.element},
             .dst = intermediate,
             .dst_strides = {panel.width, width.outputs * panel.width, line_floats_},
             .width = panel.width,
             .inner_count = strip.tiles,
             .outer_count = height.size,
             .end = static_cast<int>(width.outputs),
             .tile_outputs = static_cast<int>(width.outputs)});
        last_pass.src = intermediate;
        last_pass.src_strides = {line_floats_, panel.width};
      }
      last_pass.dst_strides = {dst.row, dst.column};
      last_pass.inner_count = columns;
      last_pass.end = static_cast<int>(rows);
      last_pass.tile_outputs = static_cast<int>(height.outputs);
      run_last_pass(height.size);
    }
    for (int64_t row = 0; !stores_directly_ && row < rows; ++row) {
      const int64_t first = pixel + row * get_row_stride_pixels();
      writer_.write_pixels(dst.data + row * dst.row, dst.column * word_bytes, buffers.outputs[0],
                           {first, first + columns}, panel.filters);
    }
  }

  const KernelTable& kernels_;
  InputReader reader_;
  OutputWriter writer_;
  Activation activation_;
  bool reads_directly_;
  bool stores_directly_;
  int64_t channels_;  // Per group.
  std::vector<Panel> panels_;
  WinogradWeights weights_;

  int64_t block_channels_ = 0;  // The channels that go through both passes together.
  int64_t pixel_floats_ = 0;    // Their size in a line of scratch, with padding.
  int64_t line_floats_ = 0;
  int64_t strip_tiles_ = 0;
  // Strides in the transformed domain: `element` is between points, and `inner` between tiles.
  TransformStrides input_strides_{};
  TransformStrides sum_strides_{};
  std::vector<int64_t> row_offsets_;
  ScratchLayout scratch_;
  int64_t inputs_offset_ = 0;
  int64_t sums_offset_ = 0;
  int64_t row_terms_offset_ = 0;
  int64_t prefetch_list_offset_ = 0;
  int64_t intermediate_offset_ = 0;
  int64_t reordered_offset_ = 0;
  bool merges_tiles_ = false;
  bool prefetches_ = false;
  bool allows_nontemporal_ = false;
  bool nontemporal_ = false;
};

}  // namespace

std::optional<Candidate> make_winograd_candidate(const Machine& machine, const Conv& conv,
                                                 int tile_size, GemmKind gemm_kind) {
  const std::optional<Tiling> tiling = choose_tiling(machine, conv, tile_size, gemm_kind);
  if (!tiling) return std::nullopt;
  return Candidate{tiling->schedule.cycles, [&machine, &conv, tiling = *tiling] {
                     return std::make_unique<WinogradPlan>(machine, conv, tiling);
                   }};
}

}  // namespace kernelgold::cpu
