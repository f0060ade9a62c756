#include "device/tuner.hpp"

#include <cstdlib>
#include <fstream>
#include <limits>

#include "kernelgold/operators/description.hpp"

namespace kernelgold::device {
namespace {

// All of a problem but its data and its quantization.
std::string make_signature(const Problem& problem) {
  std::ostringstream text;
  text << problem.op;
  for (const auto* tensors : {&problem.inputs, &problem.outputs}) {
    for (const Tensor& tensor : *tensors) {
      text << ' ' << name(tensor.dtype) << ':' << to_string(tensor.shape) << ':'
           << tensor.channels_last();
    }
  }
  for (const auto& [key, attribute] : problem.attributes) {
    text << ' ' << key << '=';
    std::visit(
        [&](const auto& values) {
          for (const auto value : values) text << value << ',';
        },
        attribute);
  }
  return text.str();
}

// Empty, which no stream opens, unless KERNELGOLD_TUNING_DIR is set.
std::string get_choice_path(const std::string& key) {
  const char* directory = std::getenv("KERNELGOLD_TUNING_DIR");
  return directory == nullptr ? ""
                              : concat(directory, "/", std::hex, std::hash<std::string>()(key));
}

}  // namespace

std::optional<size_t> Tuner::load_choice(const std::string& key) const {
  if (const auto stored_choice = choices_.find(key); stored_choice != choices_.end())
    return stored_choice->second;
  size_t choice = 0;
  if (std::ifstream(get_choice_path(scope_ + key)) >> choice) return choice;
  return std::nullopt;
}

void Tuner::store_choice(const std::string& key, size_t choice, const std::string& timings) {
  choices_[key] = choice;
  std::ofstream(get_choice_path(scope_ + key)) << choice << '\n'
                                               << scope_ << '\n'
                                               << key << '\n'
                                               << timings;
}

bool Tuner::worth_tuning(const Problem& problem) {
  // A third of a microsecond at an H100's limits of 3 TB/s and 60 TFLOP/s.
  const Description description = describe(problem);
  return description.bytes > 1e6 || description.operations > 2e7;
}

std::unique_ptr<DevicePlan> Tuner::choose(const Problem& problem,
                                          std::span<const Candidate> candidates, int limit) {
  const std::string key = make_signature(problem);
  if (const auto stored_choice = load_choice(key);
      stored_choice && *stored_choice < candidates.size()) {
    return candidates[*stored_choice]();
  }

  std::unique_ptr<DevicePlan> best;
  size_t best_index = 0;
  double best_seconds = std::numeric_limits<double>::infinity();
  std::optional<std::string> first_rejection;
  int timed_count = 0;
  std::string timings;
  for (size_t index = 0; index < candidates.size() && timed_count < limit; ++index) {
    try {
      std::unique_ptr<DevicePlan> plan = candidates[index]();
      if (limit == 1 || candidates.size() == 1) return plan;
      const double seconds = plan->measure_min_seconds();
      ++timed_count;
      timings += concat(plan->declaration.algorithm, '\t', seconds * 1e9, '\n');
      if (seconds >= best_seconds) continue;
      best = std::move(plan);
      best_seconds = seconds;
      best_index = index;
    } catch (const Unsupported& error) {
      if (!first_rejection) first_rejection = error.what();
    }
  }
  decline_unless(best != nullptr, first_rejection.value_or("no algorithm fits this problem"));
  store_choice(key, best_index, timings);
  return best;
}

}  // namespace kernelgold::device
