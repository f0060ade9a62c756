// Device memory that detects out-of-bounds writes, and poisons out-of-bounds reads.
#pragma once

#include <vector>

#include "device/device.hpp"

namespace kernelgold::device {

// NaN in every float type.
inline constexpr std::byte poison{0xff};

// One or more regions in one allocation, with a band of poison before and after each.
//
// KERNELGOLD_GUARDS=off leaves out the bands and the poison. That is for compute-sanitizer and
// Oclgrind, to which a band is valid memory and poison is initialised data.
class GuardedBuffer {
 public:
  struct Region {
    std::string name;
    size_t bytes = 0;
  };

  GuardedBuffer(Device& device, std::vector<Region> regions);

  const Region& region(size_t index = 0) const { return regions_[index]; }
  // Null for an empty region.
  Address address(size_t index = 0);
  // All regions as one buffer, and where each lies in it, for kernels with many outputs.
  Address get_base_address();
  size_t offset(size_t index) const { return offsets_[index] - offsets_.front(); }

  // These are queued, as Memory's transfers are.
  void write(const void* from, size_t index = 0);
  void read(void* to, size_t index = 0);
  void fill(std::byte value);
  // As fill(poison), unless guards are off.
  void fill_with_poison();

  // Waits for the device. Throws, with the region and the distance, if a band was written.
  void check_bands();

 private:
  Device* device_;
  std::vector<Region> regions_;
  size_t band_bytes_;
  std::vector<size_t> offsets_;
  std::vector<Address> addresses_;
  Address base_address_ = nullptr;
  std::unique_ptr<Memory> memory_;
};

}  // namespace kernelgold::device
