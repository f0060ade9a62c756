#include "device/guarded_buffer.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "kernelgold/errors.hpp"

namespace kernelgold::device {
namespace {

size_t read_band_bytes() {
  const char* setting = std::getenv("KERNELGOLD_GUARDS");
  return setting != nullptr && std::string_view(setting) == "off" ? 0 : Memory::alignment;
}

size_t align_offset(size_t offset) {
  return (offset + Memory::alignment - 1) / Memory::alignment * Memory::alignment;
}

}  // namespace

GuardedBuffer::GuardedBuffer(Device& device, std::vector<Region> regions)
    : device_(&device),
      regions_(std::move(regions)),
      band_bytes_(read_band_bytes()),
      addresses_(regions_.size()) {
  size_t end = 0;
  for (const Region& region : regions_) {
    offsets_.push_back(align_offset(end) + band_bytes_);
    end = offsets_.back() + region.bytes + band_bytes_;
  }
  memory_ = device.allocate(std::max<size_t>(end, 1));
  if (band_bytes_ > 0) memory_->fill(0, end, poison);
}

Address GuardedBuffer::address(size_t index) {
  if (addresses_[index] == nullptr && regions_[index].bytes > 0) {
    addresses_[index] = memory_->get_subbuffer(offsets_[index], regions_[index].bytes);
  }
  return addresses_[index];
}

Address GuardedBuffer::get_base_address() {
  const size_t bytes = offset(regions_.size() - 1) + regions_.back().bytes;
  if (base_address_ == nullptr && bytes > 0)
    base_address_ = memory_->get_subbuffer(offsets_.front(), bytes);
  return base_address_;
}

void GuardedBuffer::write(const void* from, size_t index) {
  const size_t bytes = regions_[index].bytes;
  if (bytes > 0) memory_->write(offsets_[index], {static_cast<const std::byte*>(from), bytes});
}

void GuardedBuffer::read(void* to, size_t index) {
  const size_t bytes = regions_[index].bytes;
  if (bytes > 0) memory_->read(offsets_[index], {static_cast<std::byte*>(to), bytes});
}

void GuardedBuffer::fill(std::byte value) {
  for (size_t index = 0; index < regions_.size(); ++index) {
    if (regions_[index].bytes > 0) memory_->fill(offsets_[index], regions_[index].bytes, value);
  }
}

void GuardedBuffer::fill_with_poison() {
  if (band_bytes_ > 0) fill(poison);
}

void GuardedBuffer::check_bands() {
  std::vector<std::byte> bands(2 * regions_.size() * band_bytes_);
  for (size_t band = 0; band * band_bytes_ < bands.size(); ++band) {
    const size_t start = offsets_[band / 2];
    memory_->read(band % 2 == 0 ? start - band_bytes_ : start + regions_[band / 2].bytes,
                  std::span(bands).subspan(band * band_bytes_, band_bytes_));
  }
  device_->synchronize();

  const auto written = std::ranges::find_if(bands, [](std::byte value) { return value != poison; });
  if (written == bands.end()) return;
  const size_t band = (written - bands.begin()) / band_bytes_;
  const size_t band_offset = (written - bands.begin()) % band_bytes_;
  const std::string& name = regions_[band / 2].name;
  throw std::runtime_error(
      band % 2 == 0
          ? concat("wrote ", band_bytes_ - band_offset, " bytes before ", name, " on the device")
          : concat("wrote past the end of ", name, " on the device, from byte ", band_offset,
                   " on"));
}

}  // namespace kernelgold::device
