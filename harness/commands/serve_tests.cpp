// The server process of a GoogleTest program (gtest/channel.hpp).
#include <fcntl.h>

#include <format>
#include <set>

#include "commands/options.hpp"
#include "commands/python.hpp"
#include "commands/session.hpp"
#include "gtest/channel.hpp"

namespace kernelgold {
namespace {

// GoogleTest's filters reserve '-', ':', '*' and '?'.
std::string make_identifier(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char character) { return std::isalnum(character) == 0; }, '_');
  return text;
}

std::string encode_response(TestOutcome outcome, std::string text = "") {
  std::erase(text, '\0');  // An engine may have printed one.
  return static_cast<char>(outcome) + text;
}

// Listing the tests must be fast, so goldens and workers are set up by the first test that runs.
class CaseTests {
 public:
  explicit CaseTests(const Settings& settings)
      : settings_(settings),
        layouts_(settings.check.layouts),
        listed_cases_(select_cases(settings.selection, index_with_python)),
        checker_(settings.check, make_reproduce_formatter(settings)) {}

  void send_test_names(const std::string& title, const TestChannel& channel) const {
    std::set<std::pair<std::string, std::string>> used_names;
    for (const Case& test_case : listed_cases_) {
      const std::string suite = title + "/" + make_identifier(test_case.suite->name);
      std::string test = make_identifier(test_case.name);
      while (!used_names.emplace(suite, test).second) test += '_';
      for (const Layout layout : layouts_) {
        channel.send(suite);
        channel.send(std::format("{}/{}", test, name(layout)));
      }
    }
  }

  std::string run_test(size_t test_index) {
    if (!session_) start_session();
    const Case& test_case = session_->cases.at(test_index / layouts_.size());
    const Golden golden = read_current_golden(test_case);
    std::string failures;
    std::string skip_reason;
    bool passed = false;
    for (const Target& target : session_->targets) {
      const Result& result = session_->results.emplace_back(
          checker_.check_case({test_case, target, layouts_[test_index % layouts_.size()]}, golden));
      if (result.failed()) {
        failures +=
            std::format("{} on {}\n{}", test_case.full_name(), target.text, format_failure(result));
      }
      passed = passed || result.status == Status::pass;
      if (skip_reason.empty()) skip_reason = result.message;
    }
    if (!failures.empty()) return encode_response(TestOutcome::failed, failures);
    return passed ? encode_response(TestOutcome::passed)
                  : encode_response(TestOutcome::skipped, skip_reason);
  }

  // Only a run of all tests gets a summary.
  std::string finalize_run() {
    if (!session_) return encode_response(TestOutcome::passed);
    const std::vector<Result> results = std::exchange(session_->results, {});
    if (results.size() < listed_cases_.size() * layouts_.size() * session_->targets.size()) {
      return encode_response(TestOutcome::passed);
    }
    print_summary(results, session_->targets);
    std::fflush(stdout);
    const std::vector<std::string> errors = find_verification_errors(results, {});
    return errors.empty() ? encode_response(TestOutcome::passed)
                          : encode_response(TestOutcome::failed, errors.front());
  }

 private:
  void generate_goldens() const {
    if (run_generate(settings_) != exit_success) throw PythonFailed{exit_invalid_input};
  }

  void start_session() {
    const auto lacks_golden = [](const Case& test_case) {
      return test_case.hash.empty() || !fs::exists(test_case.file);
    };
    if (std::ranges::any_of(listed_cases_, lacks_golden)) generate_goldens();
    session_.emplace(settings_, select_cases(settings_.selection));
  }

  Golden read_current_golden(const Case& test_case) const {
    try {
      return read_golden(test_case);
    } catch (const InputError&) {
      generate_goldens();  // The suite may have changed since the golden was generated.
      return read_golden(test_case);
    }
  }

  const Settings& settings_;
  const std::vector<Layout>& layouts_;
  const std::vector<Case> listed_cases_;
  std::optional<Session> session_;
  Checker checker_;
};

}  // namespace

int serve_tests(const Settings& settings) {
  if (settings.engines.size() != 1 ||
      fcntl(TestChannel::server_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    throw InputError("serve-tests is started by a test program, for one engine");
  }
  TestChannel channel(TestChannel::server_descriptor);
  const std::string engine = settings.engines[0].substr(0, settings.engines[0].rfind(":*"));
  const std::string title = make_identifier(fs::path(engine).stem());

  if (settings.engine_is_optional) {
    const EngineSpec spec = inspect_engine(engine, settings.check.worker);
    if (spec.unavailable_reason && !spec.crashed) {
      for (const char* text : {title.c_str(), "available", ""}) channel.send(text);
      const std::string reason = engine + " is unavailable: " + *spec.unavailable_reason;
      while (const auto request = channel.receive()) {
        channel.send(request->empty() ? encode_response(TestOutcome::passed)
                                      : encode_response(TestOutcome::skipped, reason));
      }
      return exit_success;
    }
  }

  CaseTests tests(settings);
  tests.send_test_names(title, channel);
  channel.send("");
  while (const auto request = channel.receive()) {
    channel.send(request->empty() ? tests.finalize_run() : tests.run_test(std::stoul(*request)));
  }
  return exit_success;
}

}  // namespace kernelgold
