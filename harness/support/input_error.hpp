// An error in the command line or an input file. The program exits with status 2.
#pragma once

#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kernelgold {

struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
  InputError(const std::filesystem::path& file, std::string_view cause)
      : std::runtime_error(file.string().append(": ").append(cause)) {}
};

// "there is no suite 'covn'; did you mean 'conv'?", or a list of `known` if none is similar.
InputError make_unknown_name_error(std::string_view kind, std::string_view name,
                                   std::span<const std::string> known);

}  // namespace kernelgold
