// The records of one case, in one layout, on one target (docs/results.md).
#pragma once

#include "diagnosis/diagnosis.hpp"
#include "targets/targets.hpp"
#include "verification/verify.hpp"

namespace kernelgold {

enum class Status { pass, fail, crash, timeout, unsupported, known_failure };

template <>
struct EnumNames<Status> {
  static constexpr auto kind = "status";
  static constexpr std::array all{"pass",    "fail",        "crash",
                                  "timeout", "unsupported", "known_failure"};
};

struct Configuration {
  Case test_case;
  Target target;
  Layout layout = Layout::channels_first;
  size_t chain_index = 0;            // Of the engine that accepted the case.
  std::vector<Case> sequence_cases;  // If a call sequence failed, all the cases that define it.

  const EngineSpec& engine() const { return *target.chain[chain_index]; }
};

struct Failure {
  std::string check;
  Verification verification;
  Diagnosis diagnosis;
  std::string engine_output;
  // Channels first, and kept only until they are diagnosed and saved.
  std::vector<std::vector<std::byte>> outputs;
  std::string actual_file;  // Relative to the output directory.

  std::vector<const std::byte*> list_output_pointers() const {
    std::vector<const std::byte*> pointers;
    for (const auto& output : outputs) pointers.push_back(output.data());
    return pointers;
  }
};

// The result of a sequence of calls to one engine.
struct Outcome {
  Status status = Status::pass;
  std::string message;
  bool verified = false;  // False if the engine reported the case as unsupported.
  std::optional<Declaration> plan;
  std::optional<Accuracy> accuracy;
  std::optional<Failure> failure;

  bool failed() const {
    return status == Status::fail || status == Status::crash || status == Status::timeout;
  }
};

struct Rejection {
  std::string engine;
  std::string reason;
};

struct CheckResult : Configuration, Outcome {
  std::vector<Rejection> rejections;  // By the earlier engines of the chain.
  bool is_invalid_problem = false;
  double operations = 0;
  double bytes = 0;
  std::string reproduce_command;
};

// Times are in nanoseconds.
struct Timing {
  double median;
  double low;
  double high;
  std::vector<double> samples;
  double prepare;
  double first_run;
  double transfer;
  bool cold;
  bool device_clock;
  std::optional<double> roofline_fraction;
};

struct TimingResult {
  Outcome outcome;               // Of the last process.
  std::optional<Timing> timing;  // Absent if the case failed.
};

// A CheckResult joined with its TimingResult.
struct Result : CheckResult {
  std::optional<Timing> timing;
};

}  // namespace kernelgold
