#include "diagnosis/regions.hpp"

#include <bit>
#include <format>
#include <numeric>

namespace kernelgold {
namespace {

// For each index of an axis, the number of mismatches and of elements that could be one.
struct AxisHistogram {
  std::vector<int64_t> mismatch_counts;
  std::vector<int64_t> candidate_counts;

  int64_t extent() const { return std::ssize(mismatch_counts); }

  Shape list_mismatch_indices() const {
    Shape indices;
    for (int64_t index = 0; index < extent(); ++index) {
      if (mismatch_counts[index] > 0) indices.push_back(index);
    }
    return indices;
  }

  // Whether all mismatches are in the region, cover `min_coverage` of it, and are significant.
  bool is_confined_to(const std::function<bool(int64_t)>& is_inside,
                      double min_coverage = 0.5) const {
    int64_t mismatch_count = 0;
    double candidates = 0;
    double candidates_inside = 0;
    double region_size = 0;
    double covered_size = 0;
    for (int64_t index = 0; index < extent(); ++index) {
      candidates += static_cast<double>(candidate_counts[index]);
      if (!is_inside(index)) {
        if (mismatch_counts[index] > 0) return false;
        continue;
      }
      mismatch_count += mismatch_counts[index];
      candidates_inside += static_cast<double>(candidate_counts[index]);
      region_size += candidate_counts[index] > 0 ? 1 : 0;
      covered_size += mismatch_counts[index] > 0 ? 1 : 0;
    }
    return covered_size >= min_coverage * region_size &&
           is_significant(candidates_inside / candidates, mismatch_count);
  }
};

// The axis has `extent` indices, which are `stride` elements apart.
AxisHistogram make_histogram(const OutputDiff& diff, const ErrorPattern& pattern, int64_t extent,
                             int64_t stride) {
  AxisHistogram histogram{Shape(extent), Shape(extent)};
  for (int64_t element = 0; element < diff.size();) {
    for (int64_t index = 0; index < extent; ++index) {
      for (const int64_t end = element + stride; element < end; ++element) {
        const bool is_mismatch = diff.is_mismatch(element);
        histogram.mismatch_counts[index] += int{is_mismatch};
        histogram.candidate_counts[index] += int{is_mismatch || !pattern.can_occur_at ||
                                                 pattern.can_occur_at(diff.load_expected(element))};
      }
    }
  }
  return histogram;
}

AxisSpec get_axis_spec(const OutputDiff& diff, int axis) {
  const std::vector<AxisSpec>& axes = diff.golden.description.outputs[diff.output_index].axes;
  if (!axes.empty()) return axes[axis];
  return {std::format("axis {}", axis), std::format("indices of axis {}", axis)};
}

// The axes from `first_axis` on have borders.
std::string find_border(const OutputDiff& diff, const ErrorPattern& pattern, int first_axis) {
  const Tensor& y = diff.tensor();
  const Shape strides = y.strides();
  const auto positions =
      make_histogram(diff, pattern, y.shape[first_axis] * strides[first_axis], 1);
  std::vector<std::function<bool(int64_t)>> borders;
  for (int axis = first_axis; axis < y.rank(); ++axis) {
    const BorderRanges ranges = *get_axis_spec(diff, axis).borders;
    for (const bool is_trailing : {false, true}) {
      borders.emplace_back([&, axis, ranges, is_trailing](int64_t position) {
        const int64_t index = position / strides[axis] % y.shape[axis];
        return is_trailing ? index >= ranges.trailing_begin : index < ranges.leading_end;
      });
      if (!positions.is_confined_to(borders.back())) continue;
      return std::format("at the {} border", ranges.names[is_trailing]);
    }
  }
  const auto is_on_any_border = [&](int64_t position) {
    return std::ranges::any_of(borders, [&](const auto& contains) { return contains(position); });
  };
  return positions.is_confined_to(is_on_any_border, 0.25) ? "at the border" : "";
}

std::string format_range(int64_t first, int64_t last) {
  return first == last ? std::to_string(first) : std::format("{} to {}", first, last);
}

// Describes the indices from `first` on by their most likely cause.
std::string describe_suffix(const AxisSpec& spec, int64_t extent, int64_t first) {
  if (first > 0 && first == spec.group_size)
    return std::format("in {} after the first", spec.group_name);
  // A tail is shorter than the blocks that precede it. No vector has fewer than four lanes.
  const int64_t block = std::min<int64_t>(first & -first, 64);
  if (block >= 4 && extent - first < block) {
    return std::format("in the {} tail ({})", spec.name, format_range(first, extent - 1));
  }
  // A single correct index means little: it may be all padding, or contain no special value.
  return first > 1 ? std::format("in {} from {} on", spec.index_name, first) : "";
}

std::string find_axis_region(const AxisSpec& spec, const AxisHistogram& histogram) {
  const Shape indices = histogram.list_mismatch_indices();
  const int64_t first = indices.front();
  const int64_t last = indices.back();
  int64_t period = 0;
  for (const int64_t index : indices) period = std::gcd(period, index - first);
  // Any two indices have a period, so for two it must be a power of two, as vector widths are.
  const bool periodic = period > 1 && (indices.size() > 2 || std::has_single_bit(size_t(period)));
  if (periodic && histogram.is_confined_to(
                      [&](int64_t index) { return (index - first) % period == 0; }, 0.75)) {
    return std::format("in one in {} {} ({}, {}, ...)", period, spec.index_name, first, indices[1]);
  }
  // A data-dependent fault may leave the last few indices correct.
  const bool reaches_end = histogram.extent() - 1 - last <= (last - first) / 16;
  if (reaches_end && histogram.is_confined_to([&](int64_t index) { return index >= first; })) {
    return describe_suffix(spec, histogram.extent(), first);
  }
  // A range has two free parameters, so it must be at most half of the axis.
  if (2 * (last - first + 1) <= histogram.extent() &&
      histogram.is_confined_to([&](int64_t index) { return index >= first && index <= last; }, 1)) {
    return std::format("at {} index {}", spec.name, format_range(first, last));
  }
  return "";
}

}  // namespace

std::vector<std::string> find_regions(const OutputDiff& diff, const ErrorPattern& pattern) {
  const Tensor& y = diff.tensor();
  int spatial_begin = y.rank();
  while (spatial_begin > 0 && get_axis_spec(diff, spatial_begin - 1).borders) --spatial_begin;
  const auto border = spatial_begin < y.rank() ? find_border(diff, pattern, spatial_begin) : "";
  std::vector<std::string> regions;
  for (int axis = 0; axis < (border.empty() ? y.rank() : spatial_begin); ++axis) {
    if (y.shape[axis] == 1) continue;
    const AxisHistogram histogram = make_histogram(diff, pattern, y.shape[axis], y.strides()[axis]);
    regions.push_back(find_axis_region(get_axis_spec(diff, axis), histogram));
  }
  regions.push_back(border);
  std::erase(regions, "");
  return regions;
}

HeatMap make_heat_map(const OutputDiff& diff) {
  constexpr int64_t max_bin_count = 64;
  constexpr float max_ratio = 1e9;  // JSON has no infinity.
  const Tensor& y = diff.tensor();
  const Shape strides = y.strides();
  // Axes are ranked by the fraction of indices with a mismatch. Later axes win ties.
  std::vector<std::pair<double, int>> ranked;
  for (int axis = 0; axis < y.rank(); ++axis) {
    const auto extent = static_cast<double>(y.shape[axis]);
    const Shape indices =
        make_histogram(diff, {}, y.shape[axis], strides[axis]).list_mismatch_indices();
    ranked.emplace_back(extent > 1 ? static_cast<double>(indices.size()) / extent : 2, -axis);
  }
  std::ranges::sort(ranked);
  const int first_axis = -ranked[0].second;
  const int second_axis = -ranked[std::min(y.rank() - 1, 1)].second;
  const int row_axis = std::min(first_axis, second_axis);
  const int column_axis = std::max(first_axis, second_axis);
  const int64_t rows = row_axis == column_axis ? 1 : std::min(y.shape[row_axis], max_bin_count);
  const int64_t columns = std::min(y.shape[column_axis], max_bin_count);

  HeatMap map{row_axis == column_axis ? "" : get_axis_spec(diff, row_axis).name,
              get_axis_spec(diff, column_axis).name,
              std::vector(rows, std::vector<float>(columns))};
  for (int64_t element = 0; element < diff.size(); ++element) {
    if (diff.error_ratios[element] == 0) continue;
    const auto get_bin = [&](int axis, int64_t bins) {
      return element / strides[axis] % y.shape[axis] * bins / y.shape[axis];
    };
    float& bin_value = map.values[get_bin(row_axis, rows)][get_bin(column_axis, columns)];
    bin_value = std::max(bin_value, std::min(diff.error_ratios[element], max_ratio));
  }
  return map;
}

}  // namespace kernelgold
