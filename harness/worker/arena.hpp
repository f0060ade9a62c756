// The memory that the harness shares with its workers. It is reused from case to case, since fresh
// pages cost more than most kernels.
#pragma once

#include <map>

#include "support/files.hpp"
#include "worker/protocol.hpp"

namespace kernelgold {

class Arena {
 public:
  Arena();

  int descriptor() const { return file_.get(); }
  // Returns the slot `id` with a capacity of at least `bytes`. Growing it discards its contents.
  Slot reserve_slot(int id, size_t bytes, bool writable);
  std::byte* get_address(const BufferRef& buffer) const;
  // Returns all pages to the system.
  void clear();

 private:
  struct MappedSlot {
    Slot slot;
    MemoryMapping pages;
  };

  void discard_pages(const Slot& slot) const;

  FileDescriptor file_;
  size_t file_bytes_ = 0;
  std::map<int, MappedSlot> slots_;
};

}  // namespace kernelgold
