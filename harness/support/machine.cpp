#include "support/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace kernelgold {

int get_core_count() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  // A container sees all cores of its host regardless of its quota. "max" means no quota.
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) return cores;
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, cores));
}

size_t get_page_bytes() { return sysconf(_SC_PAGESIZE); }

size_t get_memory_bytes() {
  static const size_t bytes = [] {
    const size_t installed = sysconf(_SC_PHYS_PAGES) * get_page_bytes();
    size_t limit = 0;
    return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(limit, installed)
                                                               : installed;
  }();
  return bytes;
}

// Cloud providers use one model name for several generations, so the family and model numbers are
// appended. The first three keys are x86's, and the others are Arm's.
std::string get_cpu_name() {
  std::ifstream file("/proc/cpuinfo");
  std::string name;
  std::string numbers;
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::string key = line.substr(0, line.find_first_of("\t:"));
    const std::string value = line.substr(std::min(line.find(':') + 2, line.size()));
    if (key == "model name") name = value + " ";
    if (key == "cpu family" || key == "model" || key == "CPU implementer" || key == "CPU part") {
      numbers += (numbers.empty() ? "" : "/") + value;
    }
  }
  return name + "(" + numbers + ")";
}

}  // namespace kernelgold
