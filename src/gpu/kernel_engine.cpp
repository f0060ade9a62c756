#include "gpu/kernel_engine.hpp"

#include "gpu/algorithms.hpp"
#include "gpu/narrow.hpp"

namespace kernelgold::gpu {
namespace {

std::vector<Variant> list_variants(const Backend& backend) {
  std::vector<Variant> variants{
      {"direct", "split, pooling of up to 2^20 taps, and convolution that is not depthwise"},
      {"copy", "a split into one part"},
      {"pool_team", "pooling"},
      {"pool_strip", "pooling of flat windows of up to 16 adjacent rows"},
      {"depthwise", "convolution with one channel per group"},
      {"gemm", "convolution"},
      {"winograd_3x3", "dense 3x3 float convolution with stride 1"},
      {"winograd_5x5", "dense 5x5 float convolution with stride 1"},
      {"winograd_1d", "dense float convolution with 3 or 5 taps along one axis, and stride 1"},
  };
  if (backend.get_target().tensor_cores) {
    variants.push_back({"tensor_core", concat("f16 and bf16 convolution with up to ",
                                              max_tensor_core_terms, " terms in a sum")});
  }
  variants.append_range(backend.list_native_variants());
  return variants;
}

// Whether `name` is `prefix`, or continues it after an underscore.
bool has_prefix(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && (name.size() == prefix.size() || name[prefix.size()] == '_');
}

}  // namespace

PlanCandidates list_candidates(const Problem& problem, Backend& backend, const Target& target) {
  CandidateList portable{problem, backend, target};
  if (problem.op == Split::name) {
    add_split_candidates(Split(problem), portable);
  } else if (problem.op == Pool::name) {
    add_pool_candidates(Pool(problem), portable);
  } else {
    const Conv conv(problem);
    require_32_bit_indices(conv.window, target);
    add_strip_candidate(conv, portable);
    add_gemm_candidates(conv, portable);
    add_winograd_candidates(conv, portable);
  }
  decline_unless(problem.op == Split::name ||
                     problem.inputs[0].channels_last() == problem.outputs[0].channels_last(),
                 "x and y differ in layout");
  decline_unless(!portable.items.empty(),
                 "the window size or the weight count exceeds the kernels' limits");
  // The native kernels come first, so the stable sort prefers them at equal cycles.
  PlanCandidates candidates = backend.list_native_candidates(problem);
  candidates.append_range(portable.items);
  std::ranges::stable_sort(candidates, {}, &PlanCandidate::cycles);
  return candidates;
}

KernelEngine::KernelEngine(std::unique_ptr<Backend> backend, std::string variant)
    : backend_(std::move(backend)),
      variant_(std::move(variant)),
      tuner_(concat(backend_->get_device().properties().description, backend_->get_library(),
                    variant_)) {
  if (variant_.empty()) return;
  const std::vector<Variant> variants = list_variants(*backend_);
  const auto found = std::ranges::find_if(
      variants, [&](const Variant& variant) { return has_prefix(variant_, variant.name); });
  invalid_unless(found != variants.end(), "no variant '", variant_, "'");
  family_ = *found;
}

EngineInfo KernelEngine::info() const {
  EngineInfo info{.device = backend_->get_device().properties().description,
                  .library = backend_->get_library(),
                  .offloads = true};
  for (const Variant& variant : list_variants(*backend_)) info.variants.emplace_back(variant.name);
  return info;
}

std::unique_ptr<Plan> KernelEngine::prepare(const Problem& problem) {
  PlanCandidates candidates = list_candidates(problem, *backend_, backend_->get_target());
  if (!variant_.empty()) {
    std::erase_if(candidates, [&](const PlanCandidate& candidate) {
      return candidate.variant != variant_ &&
             (variant_ == family_.name || !has_prefix(candidate.algorithm, variant_));
    });
    decline_unless(!candidates.empty(), variant_,
                   variant_ == family_.name ? concat(" is for ", family_.scope)
                                            : " names no algorithm that fits this problem");
  }
  // The assumed maximum error of an estimate, as a ratio.
  constexpr double max_estimate_ratio = 2.5;
  std::vector<device::Tuner::Candidate> shortlist;
  for (const PlanCandidate& candidate : candidates) {
    if (candidate.cycles > max_estimate_ratio * candidates.front().cycles) break;
    shortlist.emplace_back([&] {
      auto plan = candidate.make_plan();
      plan->declaration.algorithm = candidate.algorithm;
      return plan;
    });
  }
  // A CPU device is only for tests, and timing would build kernels that it does not need.
  const bool is_tuned =
      backend_->get_device().properties().is_gpu && device::Tuner::worth_tuning(problem);
  return tuner_.choose(problem, shortlist, is_tuned ? static_cast<int>(shortlist.size()) : 1);
}

}  // namespace kernelgold::gpu
