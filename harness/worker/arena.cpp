#include "worker/arena.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/machine.hpp"

namespace kernelgold {

Arena::Arena() : file_(memfd_create("kernelgold", MFD_CLOEXEC), "memfd_create") {}

Slot Arena::reserve_slot(int id, size_t bytes, bool writable) {
  MappedSlot& mapped = slots_[id];
  if (mapped.slot.capacity >= std::max<size_t>(bytes, 1)) return mapped.slot;
  discard_pages(mapped.slot);
  // Untouched pages use no memory, so the capacity can grow geometrically.
  const size_t requested = std::max({bytes, 2 * mapped.slot.capacity, size_t{1} << 16});
  const size_t capacity = (requested + get_page_bytes() - 1) / get_page_bytes() * get_page_bytes();
  const size_t offset = std::exchange(file_bytes_, file_bytes_ + capacity);
  if (ftruncate(file_.get(), static_cast<off_t>(file_bytes_)) != 0) {
    throw_system_error("growing the memory shared with a worker");
  }
  mapped = {{id, offset, capacity, writable},
            MemoryMapping(capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), offset)};
  return mapped.slot;
}

std::byte* Arena::get_address(const BufferRef& buffer) const {
  return slots_.at(buffer.slot.id).pages.data() + buffer.offset;
}

void Arena::clear() {
  for (const auto& [id, mapped] : slots_) discard_pages(mapped.slot);
  slots_.clear();
}

void Arena::discard_pages(const Slot& slot) const {
  if (slot.capacity == 0) return;
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(slot.file_offset), static_cast<off_t>(slot.capacity));
}

}  // namespace kernelgold
