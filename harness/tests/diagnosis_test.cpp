// `selftest` covers the diagnoses of real faults. These tests cover outputs that must get no
// diagnosis, and hypotheses that no injected fault triggers.
#include <gtest/gtest.h>

#include "diagnosis/diagnosis.hpp"
#include "simulated_kernels.hpp"

namespace kernelgold::simulated {
namespace {

Diagnosis diagnose_conv(const Convolution& conv, const Values& y) {
  Diagnosis diagnosis;
  visit_golden(conv.make_problem(), {conv.x, conv.weights, conv.bias}, conv.bound, y,
               [&](const Golden& golden, const std::byte* actual) {
                 diagnosis =
                     diagnose_outputs(golden, {}, Layout::channels_first, std::array{actual});
               });
  return diagnosis;
}

TEST(Diagnosis, IsEmptyForErrorsAtRandomIndices) {
  int diagnosis_count = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    const Convolution conv(
        {.channels = 2, .filters = 1 + seed % 19, .side = 2 + seed % 11, .pad = 1, .seed = seed});
    Values y = run_direct(conv);
    const Values indices = make_uniform_values(1 << (seed % 9), 0, float(y.size()), seed + 1000);
    const Values errors = make_uniform_values(std::ssize(y), -1, 1, seed + 2000);
    for (const float index : indices) y[size_t(index)] += errors[size_t(index)];
    const Diagnosis diagnosis = diagnose_conv(conv, y);
    ASSERT_FALSE(diagnosis.heat_map.values.empty()) << seed;
    diagnosis_count += int{!diagnosis.pattern.empty() || !diagnosis.hypothesis.empty()};
  }
  EXPECT_EQ(diagnosis_count, 0);
}

TEST(Diagnosis, NamesAHypothesisOnlyIfTheEntireOutputMatchesIt) {
  const Convolution conv({});
  Convolution transposed = conv;
  for (size_t first = 0; first < conv.weights.size(); first += 9) {
    for (size_t tap = 0; tap < 9; ++tap) {
      transposed.weights[first + tap] = conv.weights[first + tap % 3 * 3 + tap / 3];
    }
  }
  Values y = run_direct(transposed);
  EXPECT_EQ(diagnose_conv(conv, y).hypothesis, "filter transposed");
  std::copy_n(run_direct(conv).begin(), 100, y.begin());
  EXPECT_EQ(diagnose_conv(conv, y).hypothesis, "");
}

TEST(Diagnosis, DrawsTheAxesThatConfineTheErrorsInAtMost64Bins) {
  const Convolution conv({.channels = 1, .filters = 128, .side = 5, .window = 1});
  Values y = run_direct(conv);
  for (int row = 0; row < 5; ++row) y[127 * 25 + row * 5 + 2] = 1e30F;
  const HeatMap map = diagnose_conv(conv, y).heat_map;
  EXPECT_EQ(map.rows + " x " + map.columns, "channel x width");
  ASSERT_EQ(map.values.size(), 64U);
  EXPECT_GT(map.values[63].at(2), 1);
  EXPECT_LT(std::max(map.values[62][2], map.values[63][1]), 1);
}

}  // namespace
}  // namespace kernelgold::simulated
