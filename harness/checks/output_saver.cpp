#include "checks/output_saver.hpp"

#include <format>
#include <map>
#include <print>

#include "cases/hdf5.hpp"
#include "support/hash.hpp"

namespace kernelgold {
namespace {

constexpr int max_file_count = 50;
constexpr size_t name_digits = 12;
constexpr size_t max_saved_bytes = size_t{1} << 28;

void write_string_attribute(hid_t file, const char* name, const std::string& text,
                            std::string_view context) {
  const Hdf5Handle type(H5Tcopy(H5T_C_S1), context);
  check_hdf5(H5Tset_size(type, H5T_VARIABLE), context);
  check_hdf5(H5Tset_cset(type, H5T_CSET_UTF8), context);
  const Hdf5Handle scalar(H5Screate(H5S_SCALAR), context);
  const Hdf5Handle attribute(H5Acreate2(file, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT),
                             context);
  const char* characters = text.c_str();
  check_hdf5(H5Awrite(attribute, type, &characters), context);
}

void write_tensor(hid_t group, const Tensor& tensor, const std::byte* data,
                  std::string_view context) {
  const std::vector<hsize_t> shape(tensor.shape.begin(), tensor.shape.end());
  const Hdf5Handle space(H5Screate_simple(tensor.rank(), shape.data(), nullptr), context);
  const hid_t type = get_hdf5_type(tensor.dtype);
  const Hdf5Handle dataset(
      H5Dcreate2(group, tensor.name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
      context);
  if (tensor.elements() == 0) return;
  check_hdf5(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), context);
}

// Keeps the newest `max_file_count` files, which the previous report may still link to.
void remove_old_files(const fs::path& directory) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code ignored;
  for (const std::string& stem : list_file_stems(directory, ".h5")) {
    if (stem.size() != name_digits || stem.find_first_not_of("0123456789abcdef") != stem.npos)
      continue;
    const fs::path file = directory / (stem + ".h5");
    newest_first.emplace(fs::last_write_time(file, ignored), file);
  }
  for (int count = 0; const auto& [time, file] : newest_first) {
    if (++count > max_file_count) fs::remove(file, ignored);
  }
}

// Built in memory, because HDF5 crashes if it cannot flush a file, as on a full disk.
std::string make_file_image(const CheckResult& result, const Problem& problem,
                            std::span<const std::byte* const> outputs) {
  constexpr std::string_view context = "cannot make the file of an output";
  constexpr size_t growth = 1 << 20;
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS), context);
  check_hdf5(H5Pset_fapl_core(access, growth, /*backing_store=*/false), context);
  const Hdf5Handle file(H5Fcreate("actual output", H5F_ACC_TRUNC, H5P_DEFAULT, access), context);
  write_string_attribute(file, "golden", fs::absolute(result.test_case.file), context);
  write_string_attribute(file, "reproduce", result.reproduce_command, context);
  const Hdf5Handle group(H5Gcreate2(file, "actual", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                         context);
  for (size_t index = 0; index < outputs.size(); ++index) {
    write_tensor(group, problem.outputs[index], outputs[index], context);
  }
  check_hdf5(H5Fflush(file, H5F_SCOPE_LOCAL), context);
  const ssize_t size = H5Fget_file_image(file, nullptr, 0);
  check_hdf5(size, context);
  std::string image(size, '\0');
  check_hdf5(H5Fget_file_image(file, image.data(), image.size()), context);
  return image;
}

}  // namespace

std::string OutputSaver::save_outputs(const CheckResult& result, const Problem& problem,
                                      std::span<const std::byte* const> outputs) {
  size_t bytes = 0;
  for (const Tensor& tensor : problem.outputs) bytes += tensor.bytes();
  const auto lock = lock_hdf5();
  if (file_count_ == max_file_count || total_bytes_ + bytes > max_saved_bytes) return "";
  total_bytes_ += bytes;
  if (file_count_++ == 0) remove_old_files(directory_ / "actual");
  // The name is a hash, so that reproducing one failure does not overwrite another's file.
  const std::string identity =
      std::format("{} {} {} {}", result.test_case.full_name(), result.target.text,
                  kernelgold::name(result.layout), result.target.threads);
  std::string name = std::format("actual/{}.h5", Hash().add(identity).hex().substr(0, name_digits));
  try {
    write_file(directory_ / name, make_file_image(result, problem, outputs));
    return name;
  } catch (const InputError& error) {
    // The result files matter more, and may still fit on the disk.
    std::println(stderr, "kernelgold: no more outputs are saved: {}", error.what());
    file_count_ = max_file_count;
    return "";
  }
}

}  // namespace kernelgold
