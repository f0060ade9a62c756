#include "support/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "support/input_error.hpp"

namespace kernelgold {

void throw_system_error(std::string_view context) {
  throw std::system_error(errno, std::generic_category(), std::string(context));
}

FileDescriptor::FileDescriptor(int result, std::string_view context) : number_(result) {
  if (result < 0) throw_system_error(context);
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

MemoryMapping::MemoryMapping(size_t bytes, int protection, int flags, int descriptor,
                             size_t offset) {
  void* address = mmap(nullptr, bytes, protection, flags, descriptor, static_cast<off_t>(offset));
  if (address == MAP_FAILED) throw_system_error("mapping " + std::to_string(bytes) + " bytes");
  bytes_ = {static_cast<std::byte*>(address), bytes};
}

MemoryMapping::~MemoryMapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

std::pair<FileDescriptor, FileDescriptor> make_socket_pair() {
  int ends[2] = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
  return {FileDescriptor(ends[0], "socketpair"), FileDescriptor(ends[1], "socketpair")};
}

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(path, std::strerror(errno));
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

void make_directory(const fs::path& directory) {
  std::error_code error;
  if (!directory.empty()) fs::create_directories(directory, error);
  if (error) throw InputError(directory, error.message());
}

void write_file(const fs::path& path, std::string_view contents) {
  make_directory(path.parent_path());
  const fs::path partial = path.string() + "." + std::to_string(getpid()) + ".partial";
  std::ofstream file(partial, std::ios::binary);
  file << contents;
  file.close();
  if (!file || std::rename(partial.c_str(), path.c_str()) != 0) {
    const std::string cause = std::strerror(errno);
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw InputError(path, cause);
  }
}

void remove_partial_files(const fs::path& directory) {
  std::error_code ignored;
  for (const std::string& stem : list_file_stems(directory, ".partial")) {
    const std::string process_id = stem.substr(stem.rfind('.') + 1);
    if (process_id.find_first_not_of("0123456789") != std::string::npos) continue;
    if (!fs::exists("/proc/" + process_id, ignored))
      fs::remove(directory / (stem + ".partial"), ignored);
  }
}

std::vector<std::string> list_file_stems(const fs::path& directory, std::string_view extension) {
  std::vector<std::string> stems;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
    if (entry.path().extension() == extension) stems.push_back(entry.path().stem());
  }
  std::ranges::sort(stems);
  return stems;
}

Installation& get_installation() {
  static Installation installation{fs::read_symlink("/proc/self/exe").parent_path().parent_path()};
  return installation;
}

}  // namespace kernelgold
