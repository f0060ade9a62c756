#include "cases/hdf5.hpp"

#include <string>

#include "support/input_error.hpp"

namespace kernelgold {

std::unique_lock<std::mutex> lock_hdf5() {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // This setting is per thread.
  H5PLset_loading_state(0);
  return lock;
}

void check_hdf5(int64_t result, std::string_view context) {
  if (result >= 0) return;
  std::string message(context);
  const auto add_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc)
      static_cast<std::string*>(text)->append(": ").append(error->desc);
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, add_innermost, &message);
  throw InputError(message);
}

hid_t get_hdf5_type(DType type) {
  switch (type) {
    case DType::f32:
      return H5T_IEEE_F32LE;
    case DType::u8:
      return H5T_STD_U8LE;
    case DType::s8:
      return H5T_STD_I8LE;
    case DType::s32:
      return H5T_STD_I32LE;
    default:
      return H5T_STD_U16LE;
  }
}

}  // namespace kernelgold
