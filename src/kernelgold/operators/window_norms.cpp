#include "kernelgold/operators/window_norms.hpp"

#include <cmath>
#include <numeric>

namespace kernelgold {
namespace {

// Returns one filter's norm and bias, scaled so that sums are in the output's stored units.
OperandBlock measure_filter(const WindowOperands& operands, int64_t filter) {
  double scale = double{operands.x.scale()} / operands.y.scale();
  if (!operands.weights) return {scale, 0};
  const Tensor& weights = *operands.weights;
  const int64_t length = weights.elements() / weights.shape[0];
  const double zero_point = weights.zero_point(filter);
  scale *= weights.scale(filter);
  const double square_sum = with_reader(weights.dtype, weights.data, [&](auto read) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t index = filter * length; index < (filter + 1) * length; ++index) {
      sum += (read(index) - zero_point) * (read(index) - zero_point);
    }
    return sum;
  });
  const double bias = operands.bias ? load(operands.bias->dtype, operands.bias->data, filter) : 0;
  const auto keep_finite = [](double value) { return std::isfinite(value) ? value : 0; };
  return {keep_finite(std::sqrt(square_sum) * scale), keep_finite(std::abs(bias) * scale)};
}

class WindowNorms final : public OperandNorms {
 public:
  WindowNorms(WindowOperands operands, AlgorithmClass algorithm, const TileShape& tile)
      : operands_(std::move(operands)), algorithm_(algorithm) {
    for (int64_t filter = 0; filter < operands_.y.shape[1]; ++filter) {
      filters_.push_back(measure_filter(operands_, filter));
    }
    for (size_t index = 0; index < ranges_.size(); ++index) {
      Axis& axis = operands_.window.axes[index];
      if (algorithm == AlgorithmClass::winograd && tile[index] > 1) {
        // A strided filter is split into phases that are padded to one length, adding one output.
        const int64_t outputs = axis.stride == 1 ? tile[index] - 1 : tile[index];
        const int64_t halo = outputs * axis.stride * axis.dilation;
        axis.window = axis.span() + 2 * halo;
        axis.pad_begin += halo;
        axis.dilation = 1;
      }
      for (int64_t position = 0; position < axis.output; ++position) {
        const Taps taps = axis.taps(position);
        ranges_[index].push_back({taps.first_input, taps.count});
      }
    }
    if (operands_.weights) return;
    for (const TapRange& planes : ranges_[0]) {
      for (const TapRange& rows : ranges_[1]) {
        for (const TapRange& columns : ranges_[2]) {
          const int64_t tap_count = planes.count * rows.count * columns.count;
          reciprocal_sizes_.push_back(1.0 / static_cast<double>(std::max<int64_t>(tap_count, 1)));
        }
      }
    }
  }

  OperandBlock compute_next_block() override {
    const int64_t group_size = std::ssize(filters_) / operands_.groups;
    if (block_index_ % group_size == 0) compute_norms(block_index_ / group_size);
    OperandBlock block = filters_[block_index_++ % filters_.size()];
    block.data_norms = values_;
    return block;
  }

 private:
  struct TapRange {
    int64_t first;
    int64_t count;
  };

  // Sums x^2 over the channels of `group` into `scratch_`, at `count` positions from `first`.
  void sum_squares(int64_t group, int64_t first, int64_t count) {
    const Tensor& x = operands_.x;
    const int64_t plane_size = operands_.window.inputs();
    const int64_t channels = x.shape[1] / operands_.groups;
    const double zero_point = x.zero_point();
    scratch_.assign(count, 0.0);
    with_reader(x.dtype, x.data, [&, sums = scratch_.data()](auto read) {
      for (int64_t channel = group * channels; channel < (group + 1) * channels; ++channel) {
        for (int64_t index = 0; index < count; ++index) {
          const double value = read(channel * plane_size + first + index) - zero_point;
          sums[index] += value * value;
        }
      }
    });
  }

  // Appends the window sums of `scratch_` along `axis` to `values_`. Prefix sums would be faster,
  // but would propagate a NaN beyond its windows.
  void sum_along_axis(size_t axis, int64_t inner_size) {
    const int64_t length = operands_.window.axes[axis].input;
    const int64_t dilation = operands_.window.axes[axis].dilation;
    const int64_t outer_size = std::ssize(scratch_) / (length * inner_size);
    const size_t old_size = values_.size();
    values_.resize(old_size + outer_size * ranges_[axis].size() * inner_size);
    double* sums = values_.data() + old_size;
    for (int64_t slice = 0; slice < outer_size; ++slice) {
      for (const auto& [first, count] : ranges_[axis]) {
        for (int64_t tap = 0; tap < count; ++tap) {
          const double* line = &scratch_[(slice * length + first + tap * dilation) * inner_size];
          if (inner_size == 1) {
            *sums += *line;
          } else {
            for (int64_t index = 0; index < inner_size; ++index) sums[index] += line[index];
          }
        }
        sums += inner_size;
      }
    }
  }

  // `group` counts the groups of all images.
  void compute_norms(int64_t group) {
    // One band of rows at a time: the squares of an image can be many times the golden's size.
    const int64_t plane_size = operands_.window.inputs();
    const int64_t width = operands_.window.width().input;
    const int64_t band_size = ceil_div(1 << 16, width) * width;
    values_.clear();
    double image_square_sum = 0;
    for (int64_t first = 0; first < plane_size; first += band_size) {
      sum_squares(group, first, std::min(band_size, plane_size - first));
      if (algorithm_ == AlgorithmClass::fft) {
        image_square_sum += std::reduce(scratch_.begin(), scratch_.end());
      }
      sum_along_axis(2, 1);
    }
    int64_t inner_size = 1;
    for (const size_t axis : {1, 0}) {
      inner_size *= std::ssize(ranges_[axis + 1]);
      values_.swap(scratch_);
      values_.clear();
      sum_along_axis(axis, inner_size);
    }
    for (size_t position = 0; position < reciprocal_sizes_.size(); ++position) {
      values_[position] *= reciprocal_sizes_[position];
    }
    // An FFT also mixes in the elements that a stride skips.
    double min_value = image_square_sum;
    for (const Axis& axis : operands_.window.axes) {
      min_value *= double(std::min(axis.window, axis.input)) / double(axis.input);
    }
    // A direct plan must be correct on a window with NaN or infinity. A transform is exempt.
    const double non_finite_norm = algorithm_ == AlgorithmClass::direct ? 0.0 : INFINITY;
    for (double& value : values_) {
      value = std::isfinite(value + min_value) ? std::sqrt(std::max(value, min_value))
                                               : non_finite_norm;
    }
  }

  WindowOperands operands_;
  AlgorithmClass algorithm_;
  std::vector<OperandBlock> filters_;
  std::array<std::vector<TapRange>, 3> ranges_;  // For each axis, one range per output position.
  std::vector<double> reciprocal_sizes_;  // For pooling: the squared norm of an averaging filter.
  std::vector<double> values_;
  std::vector<double> scratch_;
  int64_t block_index_ = 0;
};

}  // namespace

std::unique_ptr<OperandNorms> make_window_norms(WindowOperands operands, AlgorithmClass algorithm,
                                                const TileShape& tile) {
  return std::make_unique<WindowNorms>(std::move(operands), algorithm, tile);
}

}  // namespace kernelgold
