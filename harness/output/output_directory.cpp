#include "output/output_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <chrono>
#include <format>
#include <print>
#include <ranges>
#include <thread>

#include "support/interrupt.hpp"

namespace kernelgold {
namespace {

// About ten runs of the default selection, or many single cases.
constexpr uintmax_t max_archive_bytes = uintmax_t{64} << 20;
constexpr size_t max_archive_file_count = 200;

FileDescriptor open_directory(const fs::path& directory) {
  return {open(directory.c_str(), O_RDONLY | O_CLOEXEC), directory.string()};
}

// A file system without locks returns another error, and the job continues without the lock.
bool try_lock_directory(const FileDescriptor& directory) {
  return flock(directory.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

// The names sort by time. The newest file is kept whatever its size.
void prune_archive(const fs::path& archive) {
  uintmax_t total_bytes = 0;
  size_t count = 0;
  for (const std::string& stem : list_file_stems(archive, ".json") | std::views::reverse) {
    if (!stem.starts_with("results-")) continue;
    const fs::path file = archive / (stem + ".json");
    total_bytes += fs::file_size(file);
    ++count;
    if (count > max_archive_file_count || (count > 1 && total_bytes > max_archive_bytes)) {
      fs::remove(file);
    }
  }
}

void archive_timed_results(const fs::path& file) {
  if (!fs::is_regular_file(file) || !read_file(file).contains("\"time_ns\":")) return;
  const fs::path archive = file.parent_path() / "timed";
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  const fs::path target = archive / std::format("results-{:%Y%m%dT%H%M%S}.json", now);
  make_directory(archive);
  fs::rename(file, target);
  prune_archive(archive);
  std::println(stderr, "The previous run's timed results are now in {}", target.string());
}

void remove_earlier_files(const fs::path& directory, OutputFiles files) {
  std::vector<const char*> names{"compare.json", "compare.md"};
  if (files != OutputFiles::comparison) {
    archive_timed_results(directory / "results.json");
    names = {"results.json", "junit.xml"};
  }
  if (files == OutputFiles::results_and_report) {
    names.insert(names.end(), {"report/index.html", "report/summary.md", "report/changes.json"});
  }
  for (const char* name : names) {
    if (fs::is_regular_file(directory / name)) fs::remove(directory / name);
  }
  remove_partial_files(directory);
  remove_partial_files(directory / "actual");
}

}  // namespace

void clear_output_directory(const fs::path& directory, OutputFiles files) {
  if (files == OutputFiles::none || !fs::is_directory(directory)) return;
  const FileDescriptor descriptor = open_directory(directory);
  if (try_lock_directory(descriptor)) remove_earlier_files(directory, files);
}

void claim_output_directory(const fs::path& directory, OutputFiles files) {
  make_directory(directory);
  static FileDescriptor descriptor;
  descriptor = open_directory(directory);
  if (!try_lock_directory(descriptor)) {
    std::println(stderr, "Waiting for another kernelgold that writes to {}; --out avoids that",
                 directory.string());
  }
  while (!try_lock_directory(descriptor)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    throw_if_interrupted();
  }
  remove_earlier_files(directory, files);
}

}  // namespace kernelgold
