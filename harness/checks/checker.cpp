#include "checks/checker.hpp"

#include <mutex>
#include <shared_mutex>

#include "checks/apply_expectations.hpp"
#include "checks/monitor_hangs.hpp"
#include "support/machine.hpp"
#include "support/parallel.hpp"

namespace kernelgold {
namespace {

// Cases up to this cost share call sequences. It counts operations and bytes.
constexpr double max_sequence_cost = 4e6;
constexpr size_t cases_per_sequence = 8;
// Each tensor of each live plan takes three of a worker's 65,530 memory mappings.
constexpr size_t max_sequence_outputs = 256;
constexpr int max_shrunk_sequences = 2;
// While one job's engine runs, the others read and verify. More jobs only use more memory.
constexpr int max_default_jobs = 4;
// A case with a larger golden is checked while no other job runs.
constexpr uintmax_t max_concurrent_golden_bytes = uintmax_t{1} << 29;

// Groups adjacent small cases of one operator, since similar problems share most state. The largest
// cases go first, so that the jobs finish together and buffers rarely grow.
std::vector<std::vector<const Case*>> group_cases(std::span<const Case> cases) {
  std::multimap<std::pair<double, std::string>, const Case*> order;
  for (const Case& test_case : cases) {
    order.emplace(std::pair(-std::max(test_case.cost, max_sequence_cost), test_case.op),
                  &test_case);
  }
  std::vector<std::vector<const Case*>> groups;
  for (const auto& [key, test_case] : order) {
    const Case* previous = groups.empty() ? nullptr : groups.back().back();
    if (previous == nullptr || previous->cost > max_sequence_cost ||
        previous->op != test_case->op || groups.back().size() == cases_per_sequence) {
      groups.emplace_back();
    }
    groups.back().push_back(test_case);
  }
  return groups;
}

}  // namespace

Worker& Checker::get_worker(const EngineSpec& engine, int threads) {
  OpenRequest request = engine.make_open_request(threads);
  request.poisons_heap = !engine.info.offloads;
  return workers_.try_emplace({engine.text, threads}, request, settings_.worker, arena_)
      .first->second;
}

CheckResult Checker::check_case(const Configuration& configuration, const Golden& golden) {
  const Description& description = golden.description;
  CheckResult result{configuration};
  result.is_invalid_problem = golden.violated_rule.has_value();
  result.operations = description.operations;
  result.bytes = description.bytes;
  result.reproduce_command = format_reproduce_command_(configuration);
  std::vector<Rejection> rejections;
  for (const auto& engine : configuration.target.chain) {
    if (engine->unavailable_reason) {
      rejections.push_back({engine->text, "unavailable: " + *engine->unavailable_reason});
      continue;
    }
    const int threads = configuration.target.threads;
    std::optional<ThreadCheck> thread_check;
    if (const auto count = settings_.extra_thread_count; count && !engine->info.offloads) {
      thread_check.emplace(get_worker(*engine, *count), *count);
    }
    static_cast<Outcome&>(result) = run_case_checks(
        {get_worker(*engine, threads), arena_, scratch_, result.layout, restart_budget_}, golden,
        thread_check ? &*thread_check : nullptr);
    if (thread_check && thread_check->failed) {
      Configuration threaded = configuration;
      threaded.target.threads = thread_check->threads;
      result.reproduce_command = format_reproduce_command_(threaded);
    }
    result.chain_index = rejections.size();
    result.rejections = rejections;
    if (result.verified) break;
    rejections.push_back({engine->text, result.message});
  }
  finish_result(result, golden);
  return result;
}

std::vector<CheckResult> Checker::check_group(std::span<const LoadedCase> cases,
                                              const Target& target, Layout layout) {
  std::vector<CheckResult> results;
  std::map<size_t, std::vector<const LoadedCase*>> passed_by_chain_index;
  for (const LoadedCase& loaded : cases) {
    const auto& [test_case, golden] = loaded;
    const CheckResult& result =
        results.emplace_back(check_case({test_case, target, layout}, golden));
    if (result.status == Status::pass && !golden.violated_rule &&
        test_case.cost <= max_sequence_cost && golden.expected.size() <= max_sequence_outputs) {
      passed_by_chain_index[result.chain_index].push_back(&loaded);
    }
  }
  for (const auto& [chain_index, passed] : passed_by_chain_index) {
    Worker& worker = get_worker(*target.chain[chain_index], target.threads);
    auto failure = run_call_sequence({worker, arena_, scratch_, layout, restart_budget_}, passed,
                                     sequence_failure_count_ < max_shrunk_sequences);
    if (!failure) continue;
    ++sequence_failure_count_;
    const LoadedCase* failed = passed[failure->case_index];
    CheckResult& result = results[failed - cases.data()];
    static_cast<Outcome&>(result) = std::move(failure->outcome);
    for (const LoadedCase* member : passed) result.sequence_cases.push_back(member->test_case);
    result.reproduce_command = format_reproduce_command_(result);
    finish_result(result, failed->golden);
  }
  return results;
}

void Checker::finish_result(CheckResult& result, const Golden& golden) {
  diagnose_failure(result, golden, result.layout);
  apply_expectations(result);
  monitor_hangs(result, settings_.worker);
  if (!result.failure || result.failure->outputs.empty()) return;
  if (saver_ != nullptr && result.failed()) {
    result.failure->actual_file =
        saver_->save_outputs(result, golden.problem, result.failure->list_output_pointers());
  }
  result.failure->outputs.clear();
}

void Checker::release_memory() {
  workers_.clear();
  arena_.clear();
  scratch_ = std::vector<std::byte>();
}

void check_cases(std::span<const Case> cases, std::span<const Target> targets,
                 const CheckSettings& settings, const ReproduceFormatter& formatter,
                 const std::function<void(CheckResult)>& on_result) {
  const auto groups = group_cases(cases);
  OutputSaver saver(settings.output_directory);
  std::mutex result_mutex;
  std::shared_mutex memory_mutex;
  const auto run_job = [&](JobQueue& queue, std::span<const Target> job_targets) {
    Checker checker(settings, formatter, &saver);
    while (const auto index = queue.pop()) {
      const std::vector<const Case*>& group = groups[*index];
      std::error_code ignored;  // read_golden reports a missing file.
      const bool is_huge = fs::file_size(group[0]->file, ignored) > max_concurrent_golden_bytes;
      std::unique_lock exclusive(memory_mutex, std::defer_lock);
      std::shared_lock shared(memory_mutex, std::defer_lock);
      is_huge ? exclusive.lock() : shared.lock();
      std::vector<LoadedCase> loaded;
      for (const Case* test_case : group) loaded.push_back({*test_case, read_golden(*test_case)});
      for (const Target& target : job_targets) {
        for (const Layout layout : settings.layouts) {
          std::vector<CheckResult> results = checker.check_group(loaded, target, layout);
          const std::scoped_lock lock(result_mutex);
          for (CheckResult& result : results) on_result(std::move(result));
        }
      }
      if (is_huge) checker.release_memory();
    }
  };

  // Host targets share one read of each golden. A device target runs alone.
  std::vector<Target> host_targets;
  std::ranges::remove_copy_if(targets, std::back_inserter(host_targets), &Target::uses_device);
  if (!host_targets.empty()) {
    const int jobs = settings.jobs.value_or(std::min(get_core_count(), max_default_jobs));
    run_jobs(groups.size(), jobs, [&](JobQueue& queue) { run_job(queue, host_targets); });
  }
  for (const Target& target : targets) {
    if (!target.uses_device()) continue;
    run_jobs(groups.size(), settings.jobs.value_or(1),
             [&](JobQueue& queue) { run_job(queue, {&target, 1}); });
  }
}

}  // namespace kernelgold
