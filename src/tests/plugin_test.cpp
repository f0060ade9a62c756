// The C boundary: a C++ engine is exported, and loaded back, within this process.
#include <gtest/gtest.h>

#include <cstddef>

#include "kernelgold/load_engine.hpp"

namespace kernelgold {
namespace {

// The arguments that the plugin received, and the declaration that it returns.
struct PluginState {
  Options options;
  Problem problem;
  Buffers buffers;
  std::string calls;
  Declaration declaration;
} plugin_state;

class RecordingPlan final : public Plan {
 public:
  RecordingPlan() { declaration = plugin_state.declaration; }
  ~RecordingPlan() override { plugin_state.calls += "release"; }
  void bind(const Buffers& bound) override { plugin_state.buffers = bound; }
  void run() override { plugin_state.calls += "run "; }
  void sync() override { plugin_state.calls += "sync "; }
  void fetch() override { plugin_state.calls += "fetch "; }
  std::optional<double> timed_run(bool cold) override {
    return cold ? std::optional(0.25) : std::nullopt;
  }
};

class RecordingEngine final : public Engine {
 public:
  explicit RecordingEngine(const Options& options) { plugin_state.options = options; }
  EngineInfo info() const override { return {"device", "library", {"one", "two"}, true}; }
  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    decline_unless(problem.op != "unsupported", "not implemented");
    invalid_unless(problem.op != "invalid", "always invalid");
    if (problem.op == "broken") throw std::logic_error("a bug");
    plugin_state.problem = problem;
    return std::make_unique<RecordingPlan>();
  }
};

class PluginBoundary : public testing::Test {
 protected:
  void SetUp() override {
    plugin_state = {};
    engine = open_engine(plugin, {.threads = 3, .device = 2, .variant = "two"});
  }

  const kg_plugin& plugin =
      *export_engine("recording", [](const Options& options) -> std::unique_ptr<Engine> {
        return std::make_unique<RecordingEngine>(options);
      });
  std::unique_ptr<Engine> engine;
};

auto tie_fields(const Tensor& tensor) {
  return std::tie(tensor.name, tensor.dtype, tensor.shape, tensor.layout, tensor.channel_axis,
                  tensor.scales, tensor.zero_points, tensor.constant, tensor.data);
}

TEST_F(PluginBoundary, PassesOptionsAndInformation) {
  const Options& options = plugin_state.options;
  EXPECT_EQ(concat(options.threads, options.device, options.variant), "32two");
  const EngineInfo info = engine->info();
  EXPECT_EQ(concat(info.device, info.library, info.variants.at(1), info.offloads),
            "devicelibrarytwo1");
}

TEST_F(PluginBoundary, PassesAProblemItsBuffersAndItsCalls) {
  std::array<char, 5> memory{};
  const Problem problem{
      "any",
      {{"x", DType::u8, {2, 3, 4}, Layout::channels_last, 1, {0.5F}, {7}},
       {"w", DType::s8, {2}, Layout::channels_first, -1, {1, 2}, {3, 4}, true, &memory[1]},
       {"scalar"}},
      {{"y", DType::s32, {0}}},
      {{"list", Integers{1, -2}}, {"none", Integers{}}, {"reals", Reals{0.5}}, {"text", ""}}};
  auto plan = engine->prepare(problem);
  EXPECT_EQ(plugin_state.problem.op, "any");
  EXPECT_TRUE(plugin_state.problem.attributes == problem.attributes);
  for (size_t index = 0; index < 3; ++index) {
    EXPECT_TRUE(tie_fields(plugin_state.problem.inputs.at(index)) ==
                tie_fields(problem.inputs[index]));
  }
  EXPECT_TRUE(tie_fields(plugin_state.problem.outputs.at(0)) == tie_fields(problem.outputs[0]));

  const Buffers buffers{{&memory[0], &memory[1], &memory[2]}, {&memory[3]}, &memory[4]};
  plan->bind(buffers);
  EXPECT_TRUE(plugin_state.buffers.inputs == buffers.inputs);
  EXPECT_TRUE(plugin_state.buffers.outputs == buffers.outputs);
  EXPECT_TRUE(plugin_state.buffers.workspace == buffers.workspace);
  plan->run();
  plan->sync();
  plan->fetch();
  EXPECT_TRUE(plan->timed_run(true) == 0.25);
  EXPECT_FALSE(plan->timed_run(false).has_value());
  plan.reset();
  EXPECT_EQ(plugin_state.calls, "run sync fetch release");
}

TEST_F(PluginBoundary, PassesEachFieldOfADeclarationIndependently) {
  for (bool Declaration::* flag :
       {&Declaration::owns_workspace, &Declaration::drops_nan, &Declaration::truncates_output,
        &Declaration::rounds_before_bias, &Declaration::flushes_subnormals,
        &Declaration::nondeterministic, &Declaration::modifies_input}) {
    plugin_state.declaration = {"name",
                                AlgorithmClass::winograd,
                                {1, 2, 6},
                                Arithmetic::f16,
                                IntegerRounding::ties_up,
                                100,
                                32,
                                12};
    plugin_state.declaration.*flag = true;
    EXPECT_TRUE(engine->prepare({})->declaration == plugin_state.declaration);
  }
}

TEST_F(PluginBoundary, RejectsADeclarationThatWouldWeakenTheChecks) {
  for (const Declaration& invalid : {Declaration{.tile = {1, 1, 17}}, Declaration{.alignment = 24},
                                     Declaration{.overread_bytes = 5000}}) {
    plugin_state.declaration = invalid;
    plugin_state.calls.clear();
    EXPECT_THROW(engine->prepare({}), std::runtime_error);
    EXPECT_EQ(plugin_state.calls, "release");
  }
}

TEST_F(PluginBoundary, DistinguishesTheThreeErrorStatuses) {
  EXPECT_THROW(engine->prepare({"unsupported"}), Unsupported);
  EXPECT_THROW(engine->prepare({"invalid"}), Invalid);
  EXPECT_STREQ(plugin.message(), "always invalid");
  EXPECT_THROW(engine->prepare({"broken"}), std::runtime_error);
  EXPECT_STREQ(plugin.message(), "a bug");
}

TEST_F(PluginBoundary, WritesNothingBeyondAnOlderCallersStruct) {
  const kg_options options{sizeof(kg_options), 1, 0, ""};
  kg_info info{.size = offsetof(kg_info, variant_count), .variant_count = 99};
  kg_engine* opened = nullptr;
  ASSERT_EQ(plugin.open(&options, &opened, &info), KG_OK);
  EXPECT_STREQ(info.library, "library");
  EXPECT_EQ(info.variant_count, 99U);
  plugin.close(opened);
}

TEST(LoadPlugin, RejectsAFileThatIsNotAPlugin) {
  EXPECT_THROW(load_plugin("./no-such-plugin.so"), Unsupported);
  EXPECT_THROW(load_plugin("libm.so.6"), Unsupported);
}

}  // namespace
}  // namespace kernelgold
