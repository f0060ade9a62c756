#include "timing/multiply_add.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "timing/multiply_add.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kernelgold::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Independent dependency chains. They are separate arguments because SVE has no vector arrays.
template <class Vector, class... Chains>
HWY_INLINE Vector run_chains(int64_t step_count, Vector factor, Vector term, Chains... chains) {
  for (int64_t step = 0; step < step_count; ++step)
    ((chains = hn::MulAdd(chains, factor, term)), ...);
  ((term = hn::Add(term, chains)), ...);
  return term;
}

double run_widest_multiply_adds(int64_t step_count) {
  const hn::ScalableTag<float> tag;
  volatile float opaque = 0.5F;
  const auto start = [&] { return hn::Set(tag, opaque); };
  // Twelve chains fill two units with a latency of up to six cycles, and fit in 16 registers.
  opaque = hn::GetLane(run_chains(step_count, start(), start(), start(), start(), start(), start(),
                                  start(), start(), start(), start(), start(), start(), start(),
                                  start()));
  return 2.0 * 12 * static_cast<double>(hn::Lanes(tag)) * static_cast<double>(step_count);
}

}  // namespace kernelgold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernelgold {

HWY_EXPORT(run_widest_multiply_adds);

double run_multiply_adds(int64_t step_count) {
  return HWY_DYNAMIC_DISPATCH(run_widest_multiply_adds)(step_count);
}

}  // namespace kernelgold
#endif
