#include "case_tests.hpp"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <system_error>

#include "channel.hpp"

namespace kernelgold {
namespace {

class Server : public testing::Environment {
 public:
  explicit Server(std::vector<std::string> command) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
      throw std::system_error(errno, std::generic_category(), "socketpair");
    }
    channel_.emplace(sockets[0]);
    std::vector<char*> arguments;
    for (std::string& argument : command) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, sockets[1], TestChannel::server_descriptor);
    const int error = posix_spawn(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(sockets[1]);
    if (error != 0) std::fprintf(stderr, "%s: %s\n", arguments[0], std::strerror(error));
  }

  ~Server() override {
    channel_.reset();
    if (id_ > 0) waitpid(id_, nullptr, 0);
  }

  std::optional<std::string> receive() { return channel_->receive(); }

  // Reports the server's response as the current test's outcome.
  void run_request(const std::string& request) {
    if (stopped_) GTEST_SKIP() << "kernelgold has stopped";
    std::fflush(stdout);  // The server prints there too.
    channel_->send(request);
    const std::optional<std::string> response = receive();
    stopped_ = !response;
    if (stopped_) GTEST_FAIL() << "kernelgold has stopped; its message is above";
    const auto outcome = static_cast<TestOutcome>(response->front());
    if (outcome == TestOutcome::skipped) GTEST_SKIP() << response->substr(1);
    if (outcome == TestOutcome::failed) GTEST_FAIL() << response->substr(1);
  }

  void TearDown() override {
    if (!stopped_) run_request("");
  }

 private:
  std::optional<TestChannel> channel_;
  pid_t id_ = 0;
  bool stopped_ = false;
};

class BodyTest : public testing::Test {
 public:
  explicit BodyTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

// Prints only failures. The server's summary counts the skipped tests by reason.
class FailurePrinter : public testing::EmptyTestEventListener {
  void OnTestProgramStart(const testing::UnitTest& all) override {
    is_single_test_ = all.total_test_count() == 1;
  }
  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.failed() || is_single_test_) std::puts(part.message());
  }
  void OnTestProgramEnd(const testing::UnitTest& all) override {
    std::printf("%d passed, %d failed, %d skipped\n", all.successful_test_count(),
                all.failed_test_count(), all.skipped_test_count());
  }

  bool is_single_test_ = false;
};

}  // namespace

void register_case_tests(const std::vector<std::string>& command) {
  auto* server = new Server(command);
  testing::AddGlobalTestEnvironment(server);  // It takes ownership.
  const auto register_test = [server](const std::string& suite, const std::string& test,
                                      size_t test_index) {
    testing::RegisterTest(suite.c_str(), test.c_str(), nullptr, nullptr, __FILE__, __LINE__, [=] {
      return new BodyTest([=] { server->run_request(std::to_string(test_index)); });
    });
  };
  for (size_t test_index = 0;; ++test_index) {
    const std::optional<std::string> suite = server->receive();
    if (suite && suite->empty()) return;
    const std::optional<std::string> test = server->receive();
    // If the server failed to list its tests, register one test that fails.
    if (!test) return register_test("kernelgold", "starts", test_index);
    register_test(*suite, *test, test_index);
  }
}

int run_case_tests(const std::vector<std::string>& command, int count, char** arguments) {
  const bool brief = std::count(arguments, arguments + count, std::string("--gtest_brief=1")) > 0;
  testing::InitGoogleTest(&count, arguments);
  register_case_tests(command);
  if (brief) {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailurePrinter);
  }
  return RUN_ALL_TESTS();
}

}  // namespace kernelgold
