#include "worker/guarded_slots.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <format>

namespace kernelgold {
namespace {

// Address space is free, and a wide guard also catches an access that is off by a row or a plane.
constexpr size_t guard_bytes = size_t{1} << 20;

}  // namespace

GuardedSlots::GuardedSlots(int arena) : arena_(arena) {
  static const GuardedSlots* instance;
  static struct sigaction previous_action;
  instance = this;
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* fault, void*) {
    // On return the access is retried, and kills the process or reaches a sanitizer's handler.
    sigaction(number, &previous_action, nullptr);
    if (fault->si_code <= 0) raise(number);  // Sent by kill(), so no access is retried.
    instance->report_fault(static_cast<const std::byte*>(fault->si_addr));
  };
  sigaction(SIGSEGV, &action, &previous_action);
}

std::byte* GuardedSlots::map_buffer(const BufferRef& buffer, const std::string& name) {
  const Slot& slot = buffer.slot;
  if (slot.id < 0) return nullptr;
  MappedSlot& mapped = slots_[slot.id];
  if (mapped.pages.data() == nullptr || mapped.file_offset != slot.file_offset) {
    mapped.pages =
        MemoryMapping(slot.capacity + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);
    mapped.file_offset = slot.file_offset;
    if (mmap(mapped.pages.data() + guard_bytes, slot.capacity,
             PROT_READ | (slot.writable ? PROT_WRITE : 0), MAP_SHARED | MAP_FIXED, arena_,
             static_cast<off_t>(slot.file_offset)) == MAP_FAILED) {
      throw_system_error("mapping " + name);
    }
  }
  std::byte* address = mapped.pages.data() + guard_bytes + buffer.offset;
  mapped.buffer = {address, buffer.bytes};
  mapped.name = name;
  return address;
}

// Called from the signal handler, so it allocates nothing.
void GuardedSlots::report_fault(const std::byte* address) const {
  for (const auto& [id, mapped] : slots_) {
    const std::byte* pages = mapped.pages.data();
    if (address < pages || address >= pages + mapped.pages.size()) continue;
    const ptrdiff_t offset = address - mapped.buffer.data();
    const ptrdiff_t size = std::ssize(mapped.buffer);
    const char* verb = offset >= 0 && offset < size ? "wrote to" : "touched";
    std::array<char, 200> line;
    const auto written =
        std::format_to_n(line.data(), line.size(), "\n{}{} byte {} of {}, which has {} bytes\n",
                         crash_note_prefix, verb, offset, mapped.name, size);
    std::ignore = write(STDERR_FILENO, line.data(), written.out - line.data());
  }
}

}  // namespace kernelgold
