#include "cases/golden.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <format>

#include "cases/hdf5.hpp"
#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/process.hpp"

namespace kernelgold {
namespace {

constexpr int64_t golden_format = 1;
// The limit on inputs, and on outputs. It equals the generators' limit on the parts of a split.
// Each tensor takes three of a worker's 65,530 memory mappings.
constexpr size_t max_argument_count = 4096;
constexpr int max_rank = H5S_MAX_RANK;

template <class... Parts>
void require(bool condition, const Parts&... cause) {
  if (!condition) throw InputError(concat(cause...));
}

void require_scalar(hid_t attribute, const std::string& context) {
  const Hdf5Handle space(H5Aget_space(attribute), context);
  require(H5Sget_simple_extent_npoints(space) == 1, context, ": it is not a scalar");
}

int64_t read_format(hid_t file) {
  const std::string context = "cannot read the attribute 'format'";
  const Hdf5Handle attribute(H5Aopen(file, "format", H5P_DEFAULT), context);
  require_scalar(attribute, context);
  int64_t format = 0;
  check_hdf5(H5Aread(attribute, H5T_NATIVE_INT64, &format), context);
  return format;
}

std::string read_case_text(hid_t file) {
  const std::string context = "cannot read the attribute 'case'";
  const Hdf5Handle attribute(H5Aopen(file, "case", H5P_DEFAULT), context);
  require_scalar(attribute, context);
  const Hdf5Handle type(H5Aget_type(attribute), context);
  // A variable-length string is stored in a heap without a checksum, where corruption can crash
  // HDF5.
  require(H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0, context,
          ": it is not a string of fixed length");
  std::string text(H5Aget_storage_size(attribute), '\0');
  check_hdf5(H5Aread(attribute, type, text.data()), context);
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

// HDF5 does not validate its metadata, and only the file format of 1.8 and later has checksums.
void require_checksums(const MemoryMapping& file) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  const std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  require(bytes.size() > signature.size() && bytes.starts_with(signature), "not an HDF5 file");
  const char superblock_version = bytes[signature.size()];
  require(superblock_version >= 2, "it is not in the file format of HDF5 1.8 or later");
}

void require_hard_link(hid_t file, const std::string& path) {
  H5L_info_t link;
  require(H5Lget_info(file, path.c_str(), &link, H5P_DEFAULT) >= 0, "it has no '", path, "'");
  require(link.type == H5L_TYPE_HARD, "'", path, "' is a link, and links are not supported");
}

void require_plain_storage(hid_t dataset, const std::string& path) {
  const Hdf5Handle creation(H5Dget_create_plist(dataset), path);
  require(H5Pget_layout(creation) != H5D_VIRTUAL, "'", path, "' is a virtual dataset");
  require(H5Pget_external_count(creation) == 0, "'", path, "' is stored in another file");
  require(H5Pget_nfilters(creation) == 0, "'", path, "' is compressed or filtered");
}

Shape read_shape(hid_t dataset, const std::string& path) {
  const Hdf5Handle space(H5Dget_space(dataset), path);
  std::array<hsize_t, max_rank> extents{};
  const int rank = H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  check_hdf5(rank, path);
  return {extents.begin(), extents.begin() + rank};
}

ExpectedOutput read_dataset(hid_t file, const std::string& group, const Tensor& tensor,
                            bool may_be_unrounded, std::vector<MemoryMapping>& storage) {
  const std::string path = group + "/" + tensor.name;
  require(!tensor.name.contains('/'), "the tensor name '", tensor.name, "' is a path");
  require_hard_link(file, group);
  require_hard_link(file, path);
  const Hdf5Handle dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT), "cannot open " + path);
  require_plain_storage(dataset, path);
  const Shape shape = read_shape(dataset, path);
  require(shape == tensor.shape, "'", path, "' has the shape ", to_string(shape), ", not ",
          to_string(tensor.shape));
  const Hdf5Handle type(H5Dget_type(dataset), path);
  const bool is_unrounded = may_be_unrounded && H5Tequal(type, H5T_IEEE_F64LE) > 0;
  require(is_unrounded || H5Tequal(type, get_hdf5_type(tensor.dtype)) > 0, "'", path,
          "' has an incorrect type for ", name(tensor.dtype));

  const size_t element_bytes = H5Tget_size(type);
  const size_t bytes = tensor.elements() * element_bytes;
  if (bytes == 0) return {{}, is_unrounded};
  const std::span<const std::byte> file_bytes(storage[0].data(), storage[0].size());
  require(bytes <= file_bytes.size(), "'", path, "' is larger than the file");
  const haddr_t offset = H5Dget_offset(dataset);
  if (offset != HADDR_UNDEF && offset % element_bytes == 0) {
    require(offset <= file_bytes.size() - bytes, "'", path, "' is truncated");
    return {file_bytes.subspan(offset, bytes), is_unrounded};
  }
  const MemoryMapping& copy =
      storage.emplace_back(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  check_hdf5(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, copy.data()), path);
  return {{copy.data(), bytes}, is_unrounded};
}

// The generators and the operator descriptions validate independently, and must agree.
void read_case(const std::string& text, Golden& golden) {
  const Json json = parse_json(text);
  golden.problem = json.at("problem");
  require(
      std::max(golden.problem.inputs.size(), golden.problem.outputs.size()) <= max_argument_count,
      "it has more than ", max_argument_count, " inputs or outputs");
  if (json.contains("invalid")) golden.violated_rule = json.at("invalid");
  try {
    golden.description = describe(golden.problem);
  } catch (const std::runtime_error& error) {
    require(golden.violated_rule.has_value(), "its problem is invalid: ", error.what());
    return;
  }
  require(!golden.violated_rule, "its problem is marked invalid, but is valid");
  golden.bound = json.at("bound");
}

// Returns the `case` attribute, with which the hash begins.
std::string read_contents(const fs::path& path, Golden& golden) {
  const FileDescriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open it");
  struct stat status{};
  require(fstat(descriptor.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0,
          "it is empty, or not a file");
  golden.storage.emplace_back(status.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE,
                              descriptor.get());
  require_checksums(golden.storage[0]);

  const auto lock = lock_hdf5();
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS), "H5Pcreate");
  // Goldens are replaced, never rewritten, and locks fail on some network file systems.
  H5Pset_file_locking(access, false, true);
  const Hdf5Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), "not a complete HDF5 file");
  check_format_version(read_format(file), golden_format);
  std::string text = read_case_text(file);
  read_case(text, golden);
  if (golden.violated_rule) return text;

  for (const Tensor& input : golden.problem.inputs) {
    golden.inputs.push_back(read_dataset(file, "inputs", input, false, golden.storage).bytes);
  }
  for (const Tensor& output : golden.problem.outputs) {
    const ErrorModel& model = golden.description.outputs[golden.expected.size()].error_model;
    const bool rounds = !std::holds_alternative<BitExact>(model) && output.dtype != DType::s32;
    golden.expected.push_back(read_dataset(file, "expected", output, rounds, golden.storage));
  }
  return text;
}

}  // namespace

std::vector<const void*> Golden::list_input_pointers() const {
  std::vector<const void*> pointers;
  for (const auto& input : inputs) pointers.push_back(input.data());
  return pointers;
}

Golden read_golden(const Case& test_case, HashCheck hash_check) {
  try {
    Golden golden;
    const std::string text = read_contents(test_case.file, golden);
    if (hash_check == HashCheck::verify) {
      Hash hash;
      hash.add(text);
      for (const auto& input : golden.inputs) hash.add(input);
      for (const ExpectedOutput& output : golden.expected) hash.add(output.bytes);
      require(hash.hex() == test_case.hash, "its contents differ from ",
              test_case.suite->get_lock_path().string());
    }
    return golden;
  } catch (const std::exception& error) {
    throw InputError(test_case.file,
                     std::format("{}; delete it and run `kernelgold generate {}`", error.what(),
                                 quote_for_shell(test_case.suite->argument)));
  }
}

}  // namespace kernelgold
