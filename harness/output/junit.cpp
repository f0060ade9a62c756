#include <pugixml.hpp>

#include <format>
#include <map>
#include <sstream>

#include "output/terminal.hpp"
#include "output/writers.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

// XML 1.0 cannot hold most control characters even when escaped, nor bytes that are not UTF-8.
std::string sanitize_xml_text(const std::string& text) {
  std::wstring wide = pugi::as_wide(text);
  std::erase_if(wide, [](wchar_t character) {
    const bool allowed =
        character == '\n' || character == '\t' || (character >= 0x20 && character < 0xd800) ||
        (character >= 0xe000 && character < 0xfffe) || (character > 0xffff && character < 0x110000);
    return !allowed;
  });
  return pugi::as_utf8(wide);
}

void set_attribute(pugi::xml_node node, const char* key, const std::string& text) {
  node.append_attribute(key) = sanitize_xml_text(text).c_str();
}

void increment_counter(pugi::xml_node suite, const char* key) {
  for (const pugi::xml_node node : {suite, suite.parent()}) {
    node.attribute(key) = node.attribute(key).as_int() + 1;
  }
}

pugi::xml_node add_group(pugi::xml_node parent, const char* tag, const std::string& title) {
  pugi::xml_node node = parent.append_child(tag);
  set_attribute(node, "name", title);
  for (const char* key : {"tests", "failures", "errors", "skipped"}) node.append_attribute(key) = 0;
  return node;
}

void add_result(pugi::xml_node suite, const Result& result) {
  pugi::xml_node test = suite.append_child("testcase");
  // CI services merge tests of equal names, so the name includes every parameter.
  set_attribute(test, "classname", result.test_case.suite->name);
  set_attribute(test, "name",
                std::format("{} [{}, {}, {} threads]", result.test_case.name, result.target.text,
                            name(result.layout), result.target.threads));
  increment_counter(suite, "tests");
  if (result.status == Status::pass) return;
  const bool skipped = !result.failed();
  const bool is_failure = result.status == Status::fail;
  pugi::xml_node detail = test.append_child(skipped ? "skipped" : is_failure ? "failure" : "error");
  increment_counter(suite, skipped ? "skipped" : is_failure ? "failures" : "errors");
  set_attribute(detail, "message", std::format("{}: {}", name(result.status), result.message));
  if (!skipped) detail.text() = sanitize_xml_text(format_failure(result)).c_str();
}

// CI services read only test cases, so an error of the entire run becomes one.
void add_run_error(pugi::xml_node root, const std::string& message) {
  pugi::xml_node suite = add_group(root, "testsuite", "kernelgold");
  pugi::xml_node test = suite.append_child("testcase");
  set_attribute(test, "classname", "kernelgold");
  set_attribute(test, "name", "the run is complete");
  set_attribute(test.append_child("error"), "message", message);
  for (const char* key : {"tests", "errors"}) increment_counter(suite, key);
}

}  // namespace

std::string format_junit_xml(const Context& context, std::span<const Result> results) {
  pugi::xml_document document;
  pugi::xml_node root = add_group(document, "testsuites", "kernelgold");
  set_attribute(root, "timestamp", context.time);
  if (context.interrupted) add_run_error(root, "the run did not finish");
  if (!context.errors.empty()) add_run_error(root, join(context.errors, "; "));
  std::map<std::string, pugi::xml_node> suites;
  for (const Result& result : results) {
    pugi::xml_node& suite = suites[result.test_case.suite->name];
    if (!suite) suite = add_group(root, "testsuite", result.test_case.suite->name);
    add_result(suite, result);
  }
  std::ostringstream text;
  document.save(text, " ");
  return std::move(text).str();
}

}  // namespace kernelgold
