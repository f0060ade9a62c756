// The cpu engine: its list of variants, and the dispatch from an operator to its plan.
#include <hwy/highway.h>

#include "engines/cpu/plans.hpp"

namespace kernelgold::cpu {
namespace {

struct Variant {
  std::string name;
  const KernelTable* kernels;
  AlgorithmConstraint constraint;
};

// The default variant is first and has an empty name. Variants for the widest instruction set have
// no "@isa" suffix.
std::vector<Variant> list_variants() {
  const std::pair<std::string, AlgorithmConstraint> algorithms[] = {
      {"direct", {Algorithm::direct}},
      {"crossed", {Algorithm::fast_inner_product}},
      {"planar", {Algorithm::planar}},
      {"depthwise", {Algorithm::depthwise}},
      {"winograd", {Algorithm::winograd}},
      {"winograd8", {Algorithm::winograd, 8}},
      {"winograd10", {Algorithm::winograd, 10}},
      {"crossed-winograd", {Algorithm::winograd_fast_inner_product}},
      {"fused-winograd", {Algorithm::fused_winograd}}};
  std::vector<Variant> variants;
  for (const KernelTable& kernels : get_available_kernels()) {
    const bool is_default_isa = variants.empty();
    variants.push_back({is_default_isa ? "" : kernels.name, &kernels, {}});
    for (const auto& [name, constraint] : algorithms) {
      if (uses_fast_inner_product(constraint.algorithm) &&
          kernels.fast_inner_product_gemm == nullptr) {
        continue;
      }
      variants.push_back({is_default_isa ? name : name + "@" + kernels.name, &kernels, constraint});
    }
  }
  return variants;
}

Variant find_variant(const std::string& name) {
  const std::vector<Variant> variants = list_variants();
  decline_unless(!variants.empty(),
                 "it was built with KERNELGOLD_NATIVE for an instruction set that this CPU lacks");
  const auto found = std::ranges::find(variants, name, &Variant::name);
  invalid_unless(found != variants.end(), "it has no variant '", name, "' on this machine");
  return *found;
}

class CpuEngine : public Engine {
 public:
  explicit CpuEngine(const Options& options)
      : variant_(find_variant(options.variant)), machine_(*variant_.kernels, options.threads) {}

  EngineInfo info() const override {
    EngineInfo info{.library = concat("Highway ", HWY_MAJOR, ".", HWY_MINOR, ".", HWY_PATCH, ", ",
                                      machine_.kernels.name)};
    for (const Variant& variant : list_variants()) {
      if (!variant.name.empty()) info.variants.push_back(variant.name);
    }
    return info;
  }

  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    if (problem.op == Conv::name) {
      return make_conv_plan(machine_, Conv(problem), variant_.constraint);
    }
    if (variant_.constraint.algorithm != Algorithm::automatic) {
      describe(problem);  // Throws Invalid, which takes precedence over Unsupported.
      throw Unsupported("this variant supports only convolution");
    }
    if (problem.op == Pool::name) return make_pool_plan(machine_, Pool(problem));
    if (problem.op == Split::name) return make_split_plan(machine_, Split(problem));
    throw Unsupported(concat("no operator '", problem.op, "'"));
  }

 private:
  Variant variant_;
  Machine machine_;
};

}  // namespace
}  // namespace kernelgold::cpu

KERNELGOLD_ENGINE("cpu", kernelgold::cpu::CpuEngine)
