#include "engines/cudnn/plan_config.hpp"

#include <map>

namespace kernelgold::cudnn {

int shortlist_configs(std::span<PlanConfig> configs, bool timed) {
  const auto get_sort_key = [](const PlanConfig& config) {
    return std::pair(config.notes.compiles_at_run_time, config.declaration.algorithm_class);
  };
  if (!timed) {
    std::ranges::stable_sort(configs, {}, get_sort_key);
    return 1;
  }
  std::map<const Graph*, int> compiled_counts;
  std::vector<PlanConfig> selected;
  std::vector<PlanConfig> fallbacks;
  for (const PlanConfig& config : configs) {
    // Compiling one takes far longer than timing all the others.
    constexpr int max_compiled_count = 3;
    const bool is_timed = !config.notes.compiles_at_run_time ||
                          ++compiled_counts[config.graph.get()] <= max_compiled_count;
    (is_timed ? selected : fallbacks).push_back(config);
  }
  std::ranges::copy(fallbacks, std::ranges::copy(selected, configs.begin()).out);
  return static_cast<int>(selected.size());
}

}  // namespace kernelgold::cudnn
