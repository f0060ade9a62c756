// Properties of the host.
#pragma once

#include <cstddef>
#include <string>

namespace kernelgold {

// The cores and memory are those available to this process, within its container's limits.
int get_core_count();
size_t get_memory_bytes();
size_t get_page_bytes();
std::string get_cpu_name();

}  // namespace kernelgold
