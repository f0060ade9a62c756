#include "engines/cpu/conv/tiling.hpp"

namespace kernelgold::cpu {
namespace {

// Returns the index in the window of a subfilter's `tap`.
int64_t get_window_tap(const TiledAxis& axis, int64_t subfilter, int64_t tap) {
  return subfilter * axis.subfilter_step + tap * axis.stride;
}

winograd::Matrices make_scaled_matrices(const TiledAxis& axis) {
  winograd::Matrices matrices = winograd::derive_matrices(axis.outputs, axis.taps);
  for (int point = 0; point < axis.size; ++point) {
    const double scale = get_point_scale(axis.size, point);
    for (double& factor : matrices.filter[point]) factor *= scale;
  }
  return matrices;
}

// dst[point] = sum over the taps of filter[point][tap] * src[tap], on rows of `width` values.
template <class Result>
void transform_taps(const winograd::Matrices& matrices, const double* src, int64_t width,
                    Result* dst, int64_t dst_stride, int64_t dst_step, double* sum) {
  for (int point = 0; point < matrices.size(); ++point, dst += dst_stride) {
    std::fill_n(sum, width, 0.0);
    for (int tap = 0; tap < matrices.taps; ++tap) {
      const double factor = matrices.filter[point][tap];
      for (int64_t index = 0; index < width; ++index) {
        sum[index] += factor * src[tap * width + index];
      }
    }
    for (int64_t index = 0; index < width; ++index) {
      dst[index * dst_step] = static_cast<Result>(sum[index]);
    }
  }
}

PackedBuffer transform_weights(const Conv& conv, const Tiling& tiling,
                               std::span<const Panel> panels, int threads) {
  const TiledAxis& height = tiling.height;
  const TiledAxis& width = tiling.width;
  const winograd::Matrices height_matrices = make_scaled_matrices(height);
  const winograd::Matrices width_matrices = make_scaled_matrices(width);
  const std::vector<float> weights = read_weights(conv);
  const int64_t channels = conv.group_channels();
  const int64_t column_floats = tiling.get_point_count() * tiling.terms;
  PackedBuffer packed(panels.back().get_end_column() * column_floats * word_bytes);

  run_in_parallel(threads, [&](int thread) {
    // Each buffer's layout is [row][column][filter].
    std::vector<double> taps(height.taps * width.taps * panels[0].width);
    std::vector<double> intermediate(height.size * width.taps * panels[0].width);
    std::vector<double> sum(width.taps * panels[0].width);
    const Range terms = get_partition(tiling.terms, threads, thread);
    for (const Panel& panel : panels) {
      const int64_t filters = panel.filters.size();
      const int64_t point_stride = tiling.terms * panel.width;
      for (int64_t term = terms.begin; term < terms.end; ++term) {
        const int64_t subfilter = term / channels;
        const int64_t slice = subfilter / width.subfilter_count / height.subfilter_count;
        const float* window =
            &weights[(panel.filters.begin * channels + term % channels) * conv.window.taps()];
        for (int64_t tap = 0; tap < height.taps * width.taps; ++tap) {
          const int64_t row = get_window_tap(
              height, subfilter / width.subfilter_count % height.subfilter_count, tap / width.taps);
          const int64_t column =
              get_window_tap(width, subfilter % width.subfilter_count, tap % width.taps);
          const bool in_window = row < height.window && column < width.window;
          const int64_t window_index = (slice * height.window + row) * width.window + column;
          for (int64_t filter = 0, stride = conv.terms(); filter < filters; ++filter) {
            taps[tap * filters + filter] = in_window ? window[filter * stride + window_index] : 0;
          }
        }
        const int64_t row_values = width.taps * filters;
        transform_taps(height_matrices, taps.data(), row_values, intermediate.data(), row_values, 1,
                       sum.data());
        float* dst =
            packed.data<float>() + panel.first_column * column_floats + panel.get_word_offset(term);
        for (int row = 0; row < height.size; ++row) {
          transform_taps(width_matrices, &intermediate[row * row_values], filters,
                         dst + row * width.size * point_stride, point_stride, panel.step,
                         sum.data());
        }
      }
    }
  });
  return packed;
}

}  // namespace

WinogradWeights::WinogradWeights(const Conv& conv, const Tiling& tiling,
                                 std::span<const Panel> panels)
    : point_count_(tiling.get_point_count()),
      term_count_(tiling.terms),
      matrices_(transform_weights(conv, tiling, panels, tiling.schedule.get_thread_count())),
      column_terms_(tiling.uses_fast_inner_product()
                        ? 2 * panels.back().get_end_column() * point_count_ * word_bytes
                        : 0) {
  if (!tiling.uses_fast_inner_product()) return;
  run_in_parallel(tiling.schedule.get_thread_count(), [&](int thread) {
    const Range thread_points =
        get_partition(point_count_, tiling.schedule.get_thread_count(), thread);
    for (const Panel& panel : panels) {
      for (int64_t point = thread_points.begin; point < thread_points.end; ++point) {
        normalize_columns(get_matrices(panel) + point * term_count_ * panel.width, term_count_,
                          panel.width, get_column_terms(panel) + 2 * point * panel.width);
      }
    }
  });
}

}  // namespace kernelgold::cpu
