// Winograd convolution in three launches: the input transform (kernels/winograd.cl), a pointwise
// convolution with one group per point, and the output transform.
#include <bit>

#include "gpu/algorithms.hpp"
#include "gpu/estimate.hpp"
#include "gpu/product.hpp"
#include "winograd/matrices.hpp"

namespace kernelgold::gpu {
namespace {

using winograd::Matrices;

// The tiling of one output axis.
struct TiledAxis {
  TiledAxis(const Axis& axis, int size) : axis(axis) {
    if (is_transformed()) {
      outputs = size - static_cast<int>(axis.window) + 1;
      matrices = winograd::derive_matrices(outputs, static_cast<int>(axis.window));
    } else {
      outputs = static_cast<int>(ceil_div(axis.output, ceil_div(axis.output, WINOGRAD_SIZE)));
    }
  }

  bool is_transformed() const { return axis.window > 1; }
  int64_t count_tiles() const { return ceil_div(axis.output, outputs); }
  // Along an axis with one tap, a tile is several lines that share their weights. They add pixels
  // to the GEMM, not groups.
  int count_points() const { return matrices.size(); }
  int count_lines() const { return is_transformed() ? 1 : outputs; }

  Axis axis;
  int outputs = 1;
  Matrices matrices = winograd::derive_matrices(1, 1);
};

// The points are laid out as the problem is: [point][group][channel][line][tile] with channels
// first, and [line][tile][point][group][channel] with channels last.
class Winograd {
 public:
  Winograd(const Conv& conv, int size)
      : conv_(conv), height_(conv.window.height(), size), width_(conv.window.width(), size) {}

  std::string format_name() const {
    return concat("winograd_", height_.matrices.outputs, "x", width_.matrices.outputs, "_",
                  height_.axis.window, "x", width_.axis.window);
  }

  // Padding tiles make a multiple of four, for the product's wide stores.
  int64_t count_tiles(int64_t images) const {
    return ceil_div(images * height_.count_tiles() * width_.count_tiles(), 4) * 4;
  }

  Geometry make_product_geometry(int64_t images) const {
    Window window{.rank = 1};
    window.axes[2].input = window.axes[2].output = count_tiles(images) * count_lines();
    return {count_points() * conv_.groups, conv_.group_channels(), conv_.group_filters(), window,
            conv_.x.channels_last()};
  }

  // Returns the element count of the largest tensor in a launch on one image.
  int64_t count_image_elements() const {
    const Geometry geometry = make_product_geometry(1);
    return std::max({geometry.count_image_inputs(), geometry.count_image_outputs(),
                     conv_.x.elements() / conv_.batch});
  }

  double estimate_transform_cycles(const Target& target) const {
    // About 280 instructions for a line. The points are written by one launch and read by the next,
    // mostly through the cache, so they count half.
    const Geometry geometry = make_product_geometry(conv_.batch);
    const double item_count =
        count_tiles(conv_.batch) * static_cast<double>(conv_.channels + conv_.filters);
    const double bytes = conv_.x.bytes() + conv_.y.bytes() +
                         2.0 * (geometry.count_image_inputs() + geometry.count_image_outputs());
    return launch_cycles +
           estimate_cycles({item_count * int{WINOGRAD_SIZE} * 280, bytes, 4}, target);
  }

  void add_launches(LaunchPlan& plan, const Tiling& tiling,
                    const std::vector<Batch>& batches) const {
    plan.declaration.algorithm_class = AlgorithmClass::winograd;
    plan.declaration.tile = {1, height_.matrices.outputs, width_.matrices.outputs};
    // A smaller last sub-batch keeps the first one's layout, with more padding tiles.
    const int64_t max_images = batches.front().images;
    const Geometry geometry = make_product_geometry(max_images);
    const ImplicitGemm product(plan, geometry, tiling, transform_weights());
    const device::Address points =
        plan.add_workspace(geometry.count_image_inputs() * sizeof(float));
    const device::Address products =
        plan.add_workspace(geometry.count_image_outputs() * sizeof(float));
    const device::Address filters = add_filter_table(plan, conv_);

    for (const Batch& batch : batches) {
      const auto add_transform = [&](bool inverse, Operands operands, Origin origin) {
        WinogradArguments arguments = make_transform_arguments(inverse, count_tiles(max_images));
        arguments.images = batch.images;
        plan.add_launch({Source::winograd, get_storage_type(conv_.x.dtype), inverse},
                        ceil_div(arguments.item_count, WINOGRAD_ITEMS), arguments, operands,
                        origin);
      };
      const Origin origin = get_origin(batch, conv_.batch, conv_.x, conv_.y);
      add_transform(false, {.source = plan.input(0), .target = points}, {origin.source, 0});
      product.add_launch(make_shape_arguments(geometry, 1), {.source = points, .target = products},
                         {});
      add_transform(true, {.source = products, .filters = filters, .target = plan.output(0)},
                    {0, origin.target});
    }
  }

 private:
  int64_t count_points() const { return height_.count_points() * width_.count_points(); }
  int64_t count_lines() const { return height_.count_lines() * width_.count_lines(); }

  // [point][filter][channel of the group], computed in double and rounded once.
  std::vector<Word> transform_weights() const {
    const std::vector<Word> source_weights = convert_weights(conv_);
    const Matrices& height_matrices = height_.matrices;
    const Matrices& width_matrices = width_.matrices;
    const int64_t pairs = conv_.filters * conv_.group_channels();
    std::vector<Word> result(count_points() * pairs);
    // A block of pairs at a time, so that each point's plane is written in full cache lines.
    constexpr int64_t block = 64;
    std::array<std::array<double, block>, WINOGRAD_SIZE> row_transformed{};
    for (int64_t first = 0; first < pairs; first += block) {
      const int64_t count = std::min(block, pairs - first);
      for (int row = 0; row < height_matrices.size(); ++row) {
        for (int64_t pair = 0; pair < count; ++pair) {
          const Word* taps =
              &source_weights[(first + pair) * height_matrices.taps * width_matrices.taps];
          for (int x = 0; x < width_matrices.taps; ++x) {
            row_transformed[x][pair] = 0;
            for (int y = 0; y < height_matrices.taps; ++y) {
              row_transformed[x][pair] += height_matrices.filter[row][y] *
                                          std::bit_cast<float>(taps[y * width_matrices.taps + x]);
            }
          }
        }
        for (int column = 0; column < width_matrices.size(); ++column) {
          Word* plane = &result[(row * width_matrices.size() + column) * pairs + first];
          for (int64_t pair = 0; pair < count; ++pair) {
            double sum = 0;
            for (int x = 0; x < width_matrices.taps; ++x)
              sum += width_matrices.filter[column][x] * row_transformed[x][pair];
            plane[pair] = std::bit_cast<Word>(static_cast<float>(sum));
          }
        }
      }
    }
    return result;
  }

  static WinogradAxis make_axis_arguments(const TiledAxis& tiled, bool inverse) {
    WinogradAxis axis{.transformed = tiled.is_transformed(),
                      .points = tiled.count_points() * tiled.count_lines(),
                      .outputs = tiled.outputs,
                      .extent = static_cast<int>(inverse ? tiled.axis.output : tiled.axis.input),
                      .pad_begin = inverse ? 0 : static_cast<int>(tiled.axis.pad_begin),
                      .tiles = make_divisor(tiled.count_tiles())};
    const winograd::Matrix& matrix = inverse ? tiled.matrices.output : tiled.matrices.input;
    for (int row = 0; row < WINOGRAD_SIZE; ++row) {
      std::copy_n(matrix[row].begin(), WINOGRAD_SIZE, axis.matrix[row]);
    }
    return axis;
  }

  WinogradArguments make_transform_arguments(bool inverse, int64_t tiles) const {
    const ConvArguments conv = make_conv_arguments(conv_, 1);
    const Strides image = inverse ? conv.target : conv.source;
    const int64_t channels = inverse ? conv_.filters : conv_.channels;
    const bool channels_last = conv.channels_last;
    WinogradArguments arguments{
        .height = make_axis_arguments(height_, inverse),
        .width = make_axis_arguments(width_, inverse),
        .inner_extent = make_divisor(channels_last ? channels : tiles),
        .item_count = static_cast<unsigned>(channels * tiles),
        .image_stride = image.image,
        .image_channel_stride = image.channel,
        .tile_stride = static_cast<unsigned>(channels_last ? count_points() * channels : 1),
        .tile_channel_stride = static_cast<unsigned>(channels_last ? 1 : count_lines() * tiles),
        .channels_last = channels_last,
        .has_filter_table = conv.has_filter_table,
        .epilogue = conv.epilogue};
    arguments.width.image_stride = image.pixel;
    arguments.height.image_stride = image.pixel * arguments.width.extent;
    const int64_t point = channels * arguments.tile_channel_stride;
    const int64_t line = tiles * arguments.tile_stride;
    arguments.width.point_stride = width_.is_transformed() ? point : line;
    arguments.height.point_stride = height_.is_transformed() ? point * width_.count_points() : line;
    return arguments;
  }

  Conv conv_;
  TiledAxis height_;
  TiledAxis width_;
};

// Returns an empty name if Winograd does not support `conv`.
std::string_view select_variant(const Conv& conv) {
  const auto& [depth, height, width] = conv.window.axes;
  if (!is_float(conv.x.dtype) || depth.input * depth.output * depth.window > 1) return {};
  if (depth.pad_begin > 0) return {};
  for (const Axis& axis : {height, width}) {
    if (axis.stride > 1 || axis.span() != axis.window) return {};
  }
  const auto [short_window, long_window] = std::minmax(height.window, width.window);
  if (long_window != 3 && long_window != 5) return {};
  if (short_window == 1) return "winograd_1d";
  return short_window != long_window ? "" : long_window == 3 ? "winograd_3x3" : "winograd_5x5";
}

}  // namespace

void add_winograd_candidates(const Conv& conv, CandidateList& candidates) {
  const Target& target = candidates.target;
  const std::string_view variant = select_variant(conv);
  if (variant.empty()) return;
  // Eight points save the most products. Six waste less of a small image, and have fewer weights.
  for (const int size : {8, 6}) {
    const Winograd winograd(conv, size);
    if (winograd.count_image_elements() > target.index_limit) continue;
    // A sub-batch keeps each workspace within 1 GB, unless it is one image.
    const int64_t limit =
        std::clamp<int64_t>(1 << 28, winograd.count_image_elements(), target.index_limit);
    const std::vector<Batch> batches =
        partition_batch(conv.batch, winograd.count_image_elements(), limit);
    const std::vector<Tiling> tilings =
        list_gemm_tilings(winograd.make_product_geometry(conv.batch), 1, F32, false, target);
    for (const Tiling& tiling : std::span(tilings).first(std::min<size_t>(tilings.size(), 2))) {
      candidates.add(variant, concat(winograd.format_name(), "_", tiling.format_name()),
                     tiling.cycles + winograd.estimate_transform_cycles(target),
                     [=](LaunchPlan& plan) { winograd.add_launches(plan, tiling, batches); });
    }
  }
}

}  // namespace kernelgold::gpu
