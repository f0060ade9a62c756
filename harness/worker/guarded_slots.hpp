// A worker's mapping of the arena, with inaccessible guard regions around each slot.
#pragma once

#include <map>

#include "support/files.hpp"
#include "worker/protocol.hpp"

namespace kernelgold {

// A process may have only one, because it installs a SIGSEGV handler.
class GuardedSlots {
 public:
  explicit GuardedSlots(int arena);

  // Returns the buffer's address. A fault in its guard regions is reported with `name`.
  std::byte* map_buffer(const BufferRef& buffer, const std::string& name);

 private:
  struct MappedSlot {
    MemoryMapping pages;
    size_t file_offset = 0;
    std::span<const std::byte> buffer;
    std::string name;
  };

  void report_fault(const std::byte* address) const;

  int arena_;
  std::map<int, MappedSlot> slots_;
};

}  // namespace kernelgold
