// Device support is tested through OpenCL, with a plan that supports fault injection.
#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <thread>

#include "device/opencl_device.hpp"
#include "device/tuner.hpp"

namespace kernelgold::device {
namespace {

constexpr int length = 16;

OpenClDevice& get_device() {
  static auto* const device = new OpenClDevice(0);
  return *device;
}

const Problem& get_copy_problem() {
  static const Problem problem{"split",
                               {{.name = "x", .shape = {length}}},
                               {{.name = "y0", .shape = {length}}},
                               {{"parts", Integers{1}}}};
  return problem;
}

enum Buffer { x, y, constant, workspace };

// Copies x to y. Then it sets one element of one buffer, to the first of another plus one.
struct FaultConfig {
  Buffer written = workspace;
  int index = 0;
  Buffer read = x;
  int rounds = 1;
  std::chrono::milliseconds launch_delay{0};
};

class TestPlan : public DevicePlan {
 public:
  explicit TestPlan(FaultConfig fault = {})
      : DevicePlan(get_device(), get_copy_problem()), fault_(fault) {
    static const auto* const program = new cl::Program(get_device().build(R"(
      kernel void copy_and_write(global float* x, global float* y, global volatile float* written, int index,
                      global volatile float* read, int rounds) {
        for (int i = 0; i < 16; ++i) y[i] = x[i];
        for (int round = 0; round < rounds; ++round) written[index] = read[0] + 1;
      })",
                                                                          ""));
    const std::array buffers{input(0), output(0),
                             add_constant("weights", bytes_of(std::vector<float>(length))),
                             add_workspace(length * sizeof(float))};
    kernel_ = cl::Kernel(*program, "copy_and_write");
    for (const auto& [argument_index, buffer] :
         {std::pair{0, x}, {1, y}, {2, fault.written}, {4, fault.read}}) {
      kernel_.setArg(argument_index, sizeof(Address), &buffers[buffer]);
    }
    kernel_.setArg(3, fault.index);
    kernel_.setArg(5, fault.rounds);
    declaration.algorithm = std::to_string(fault.rounds);
  }

  void run() override {
    std::this_thread::sleep_for(fault_.launch_delay);
    check_opencl(get_device().queue().enqueueNDRangeKernel(kernel_, cl::NullRange, 1), "launch");
  }

  // What fetch() throws, or nothing.
  std::string run_and_get_error() {
    std::iota(source.begin(), source.end(), 1.0F);
    bind({{source.data()}, {result.data()}});
    run();
    try {
      fetch();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  }

  std::array<float, length> source{};
  std::array<float, length> result{};

 private:
  FaultConfig fault_;
  cl::Kernel kernel_;
};

TEST(DevicePlan, MovesDataAndReportsItsWorkspace) {
  TestPlan plan;
  EXPECT_EQ(plan.run_and_get_error(), "");
  EXPECT_EQ(plan.result, plan.source);
  EXPECT_EQ(plan.declaration.workspace_bytes, length * sizeof(float));
  EXPECT_TRUE(plan.declaration.owns_workspace);
}

TEST(DevicePlan, NamesTheBufferOfAnOutOfBoundsWrite) {
  EXPECT_EQ(TestPlan({y, length}).run_and_get_error(),
            "wrote past the end of y0 on the device, from byte 0 on");
  EXPECT_EQ(TestPlan({y, -2}).run_and_get_error(), "wrote 8 bytes before y0 on the device");
  EXPECT_EQ(TestPlan({workspace, length + 1}).run_and_get_error(),
            "wrote past the end of the workspace on the device, from byte 4 on");
  EXPECT_EQ(TestPlan({x, -1}).run_and_get_error(), "wrote 4 bytes before x on the device");
}

TEST(DevicePlan, DetectsAModifiedInputUnlessItIsDeclared) {
  EXPECT_EQ(TestPlan({x, 3}).run_and_get_error(), "changed its input x on the device");
  EXPECT_EQ(TestPlan({constant, 3}).run_and_get_error(), "changed its input weights on the device");
  TestPlan declared({x, 3});
  declared.declaration.modifies_input = true;
  EXPECT_EQ(declared.run_and_get_error(), "");
}

TEST(DevicePlan, PoisonsTheWorkspace) {
  TestPlan plan({y, 5, workspace});
  EXPECT_EQ(plan.run_and_get_error(), "");
  EXPECT_TRUE(std::isnan(plan.result[5]));
}

// The delay is many times a busy machine's noise, so this is no test of speed.
TEST(DevicePlan, KeepsTheCostOfLaunchingOutOfItsTime) {
  TestPlan plan({.launch_delay = std::chrono::milliseconds(200)});
  const double seconds = plan.measure_min_seconds();
  EXPECT_GT(seconds, 0);
  EXPECT_LT(seconds, 0.1);
}

TEST(DevicePlan, FlushingTheCacheLeavesTheResult) {
  TestPlan plan;
  EXPECT_EQ(plan.run_and_get_error(), "");
  EXPECT_GT(plan.timed_run(true).value(), 0);
  plan.fetch();
  EXPECT_EQ(plan.result, plan.source);
}

TEST(OpenClDevice, RejectsAMissingDeviceAndAnOversizedBuffer) {
  EXPECT_THROW(OpenClDevice(1000), Unsupported);
  EXPECT_THROW(get_device().allocate(size_t{1} << 50), Unsupported);
}

Tuner::Candidate make_candidate(int rounds) {
  return [rounds] { return std::make_unique<TestPlan>(FaultConfig{.rounds = rounds}); };
}

std::unique_ptr<DevicePlan> reject_problem() { throw Unsupported("not this one"); }

TEST(Tuner, SelectsAndCachesTheFastestSupportedCandidate) {
  constexpr int slow_round_count = 200'000'000;
  Tuner tuner("test");
  const std::vector<Tuner::Candidate> candidates{reject_problem, make_candidate(slow_round_count),
                                                 make_candidate(1)};
  EXPECT_EQ(Tuner("test").choose(get_copy_problem(), candidates, 1)->declaration.algorithm,
            std::to_string(slow_round_count));
  EXPECT_EQ(tuner.choose(get_copy_problem(), candidates, 2)->declaration.algorithm, "1");
  const std::vector<Tuner::Candidate> second_candidates{make_candidate(1), make_candidate(1),
                                                        make_candidate(7)};
  EXPECT_EQ(tuner.choose(get_copy_problem(), second_candidates, 3)->declaration.algorithm, "7");
}

TEST(Tuner, SharesItsChoiceThroughADirectoryWithinOneScope) {
  std::string directory = testing::TempDir() + "tuning-XXXXXX";
  setenv("KERNELGOLD_TUNING_DIR", mkdtemp(directory.data()), 1);
  const std::vector<Tuner::Candidate> first{reject_problem, make_candidate(1)};
  const std::vector<Tuner::Candidate> second{make_candidate(2), make_candidate(3)};
  Tuner("one").choose(get_copy_problem(), first, 2);
  EXPECT_EQ(Tuner("one").choose(get_copy_problem(), second, 1)->declaration.algorithm, "3");
  EXPECT_EQ(Tuner("another").choose(get_copy_problem(), second, 1)->declaration.algorithm, "2");
  unsetenv("KERNELGOLD_TUNING_DIR");
  std::filesystem::remove_all(directory);
}

TEST(Tuner, ThrowsUnsupportedIfNoCandidateIsSupported) {
  const std::vector<Tuner::Candidate> candidates{reject_problem, reject_problem};
  EXPECT_THROW(Tuner("test").choose(get_copy_problem(), candidates, 2), Unsupported);
}

}  // namespace
}  // namespace kernelgold::device
