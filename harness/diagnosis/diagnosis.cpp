#include "diagnosis/diagnosis.hpp"

#include <format>
#include <set>

#include "diagnosis/missing_declaration.hpp"
#include "diagnosis/regions.hpp"
#include "kernelgold/operators/registry.hpp"
#include "support/relayout.hpp"
#include "support/text.hpp"
#include "verification/verify.hpp"

namespace kernelgold {
namespace {

// Returns about 128 mismatching elements, then as many correct ones, evenly spaced. A false
// hypothesis fails on one of the first, so the search is cheap at any size.
Shape sample_elements(const OutputDiff& diff) {
  constexpr int64_t max_count = 128;
  Shape sample;
  for (const bool is_mismatch : {true, false}) {
    int64_t count = 0;
    for (int64_t index = 0; index < diff.size(); ++index) {
      count += int{diff.is_mismatch(index) == is_mismatch};
    }
    // Odd, so that it visits every lane.
    const int64_t step = (count / max_count) | 1;
    for (int64_t index = 0, seen = 0; index < diff.size(); ++index) {
      if (diff.is_mismatch(index) == is_mismatch && seen++ % step == 0) sample.push_back(index);
    }
  }
  return sample;
}

// Much looser than verification, because it only has to distinguish hypotheses.
class LooseComparator {
 public:
  LooseComparator(const OutputDiff& diff, const Shape& sample) : type_(diff.tensor().dtype) {
    if (!is_float(type_)) return;
    double largest = 0;
    for (const int64_t index : sample) {
      const double size = std::abs(diff.load_expected(index));
      if (std::isfinite(size)) largest = std::max(largest, size);
    }
    absolute_ = largest * (diff.plan.arithmetic == Arithmetic::f32 ? 0x1p-14 : 0x1p-8);
    relative_ = std::ldexp(1.0, 1 - traits(type_).precision);
  }

  bool operator()(double first, double second, double tolerance_factor = 1) const {
    first = round_to(type_, first);
    second = round_to(type_, second);
    if (!std::isfinite(first) || !std::isfinite(second)) {
      return first == second || (std::isnan(first) && std::isnan(second));
    }
    return std::abs(first - second) <=
           tolerance_factor * (absolute_ + relative_ * std::abs(second));
  }

 private:
  DType type_;
  double absolute_ = 1;
  double relative_ = 0;
};

std::string match_hypothesis(const OutputDiff& diff, Layout layout) {
  // Fewer distinct values could match a hypothesis by coincidence or by saturation.
  constexpr size_t min_distinct_values = 4;
  const Golden& golden = diff.golden;
  const auto list_hypotheses = find_operator(golden.problem.op).list_hypotheses;
  if (list_hypotheses == nullptr) return "";
  Problem problem = golden.problem;
  std::vector<const void*> inputs = golden.list_input_pointers();
  std::vector<std::vector<std::byte>> copies(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    Tensor& input = problem.inputs[index];
    input.data = inputs[index];
    if (!input.constant) input.layout = layout;
    if (!input.channels_last()) continue;
    copies[index].resize(input.bytes());
    copy_to_layout(input, golden.inputs[index].data(), copies[index].data());
    inputs[index] = copies[index].data();
  }

  const Shape sample = sample_elements(diff);
  const LooseComparator is_close(diff, sample);
  for (const FaultHypothesis& hypothesis : list_hypotheses(problem, inputs, diff.output_index)) {
    std::set<double> differences;
    const bool matches = std::ranges::all_of(sample, [&](int64_t index) {
      const double value = hypothesis.value(index);
      const double actual = diff.load_actual(index);
      if (std::isfinite(actual) && !is_close(value, diff.load_expected(index), 4))
        differences.insert(actual);
      return is_close(actual, value);
    });
    if (matches && differences.size() >= min_distinct_values) return hypothesis.name;
  }
  return "";
}

// Returns "in y1, y2" if other outputs are correct.
std::string describe_failed_outputs(const Golden& golden, const ErrorRatios& error_ratios) {
  constexpr size_t max_name_count = 4;
  std::vector<std::string> names;
  bool has_correct_output = false;
  for (size_t output = 0; output < error_ratios.size(); ++output) {
    if (error_ratios[output].empty()) continue;
    if (std::ranges::max(error_ratios[output]) > 1) {
      names.push_back(golden.problem.outputs[output].name);
    } else {
      has_correct_output = true;
    }
  }
  if (!has_correct_output || names.empty() || names.size() > max_name_count) return "";
  return std::format("in {}", join(names, ", "));
}

}  // namespace

Diagnosis diagnose_outputs(const Golden& golden, const Declaration& plan, Layout layout,
                           std::span<const std::byte* const> outputs) {
  // Above this size, the error ratios alone take 1 GiB. `shrink` makes a smaller case to diagnose.
  constexpr int64_t max_element_count = int64_t{1} << 28;
  const auto is_too_large = [](const Tensor& tensor) {
    return tensor.elements() > max_element_count;
  };
  if (std::ranges::any_of(golden.problem.outputs, is_too_large)) return {};
  ErrorRatios error_ratios;
  const Verification verification = verify_outputs(golden, plan, outputs, &error_ratios);
  if (!verification.worst) return {};
  const size_t output = verification.worst->output_index;
  // If only the root mean square failed, count the elements that exceed its limit.
  const bool has_mismatches = verification.mismatch_count > 0 || !verification.accuracy;
  const double threshold =
      has_mismatches ? 1 : verification.accuracy->rms_limit / verification.accuracy->max_limit;
  const OutputDiff diff{
      golden, plan, output, outputs[output], error_ratios[output], static_cast<float>(threshold)};
  Diagnosis diagnosis{.declaration = find_missing_declaration(golden, plan, outputs, output),
                      .heat_map = make_heat_map(diff)};
  if (std::ranges::max(diff.error_ratios) <= diff.threshold) return diagnosis;

  diagnosis.hypothesis = match_hypothesis(diff, layout);
  ErrorPattern pattern = find_error_pattern(diff);
  std::vector<std::string> regions = find_regions(diff, pattern);
  if (pattern.text.empty() && diagnosis.hypothesis.empty()) {
    pattern.text = find_lost_precision(diff);
    // The positions at which small errors exceed the limit are random.
    if (!pattern.text.empty()) regions.clear();
  }
  const std::string failed_outputs = describe_failed_outputs(golden, error_ratios);
  // The regions describe one output, so they are invalid if others have mismatches too.
  if (verification.mismatch_count >
      std::ranges::count_if(diff.error_ratios, [](float ratio) { return ratio > 1; })) {
    regions.clear();
  }
  if (!failed_outputs.empty()) regions.insert(regions.begin(), failed_outputs);
  diagnosis.pattern = pattern.text;
  if (!regions.empty()) {
    diagnosis.pattern +=
        std::format("{}only {}", pattern.text.empty() ? "" : "; ", join(regions, " and "));
  }
  return diagnosis;
}

}  // namespace kernelgold
