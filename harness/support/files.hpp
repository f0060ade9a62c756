// File utilities, and the directories of this installation.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kernelgold {

namespace fs = std::filesystem;

class FileDescriptor {
 public:
  FileDescriptor() = default;
  // Takes the return value of a system call. If it is negative, throws errno's error with
  // `context`.
  FileDescriptor(int result, std::string_view context);
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return number_; }

 private:
  int number_ = -1;
};

class MemoryMapping {
 public:
  MemoryMapping() = default;
  // The arguments of mmap.
  MemoryMapping(size_t bytes, int protection, int flags, int descriptor = -1, size_t offset = 0);
  MemoryMapping(MemoryMapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MemoryMapping& operator=(MemoryMapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryMapping();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

 private:
  std::span<std::byte> bytes_;
};

// Returns the two ends of a stream socket, both close-on-exec.
std::pair<FileDescriptor, FileDescriptor> make_socket_pair();

[[noreturn]] void throw_system_error(std::string_view context);

std::string read_file(const fs::path& path);

// Creates the parents too. An empty path means the working directory. Throws InputError.
void make_directory(const fs::path& directory);
// Creates the parent directory, and replaces the file atomically.
void write_file(const fs::path& path, std::string_view contents);
// Removes the temporary files of write_file that a killed process left in `directory`.
void remove_partial_files(const fs::path& directory);
// Returns the sorted stems of the files in `directory` that have `extension`.
std::vector<std::string> list_file_stems(const fs::path& directory, std::string_view extension);

struct Installation {
  fs::path prefix;

  fs::path suite_directory() const { return prefix / "share/kernelgold/golden"; }
  fs::path library_directory() const { return prefix / "lib/kernelgold"; }
  fs::path engine_directory() const { return library_directory() / "engines"; }
};

// Returns the installation of the running program. A test program may assign another prefix.
Installation& get_installation();

}  // namespace kernelgold
