// Ownership and errors for the HDF5 C library.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <string_view>

#include "kernelgold/dtype.hpp"

namespace kernelgold {

// Some builds of HDF5 are not thread-safe, so hold this lock around every call.
[[nodiscard]] std::unique_lock<std::mutex> lock_hdf5();

// Throws InputError with `context` and HDF5's message if `result` is negative.
void check_hdf5(int64_t result, std::string_view context);

class Hdf5Handle {
 public:
  Hdf5Handle(hid_t id, std::string_view context) : id_(id) { check_hdf5(id, context); }
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// f16 and bf16 are stored as 16-bit integers.
hid_t get_hdf5_type(DType type);

}  // namespace kernelgold
