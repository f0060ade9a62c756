// A lock entry: the metadata of a case that is available without opening its golden.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/names.hpp"

namespace kernelgold {

// Each tier includes the previous one. The bundled defaults never select `optional`.
enum class Tier { smoke, precommit, nightly, optional };

template <>
struct EnumNames<Tier> {
  static constexpr auto kind = "tier";
  static constexpr std::array all{"smoke", "precommit", "nightly", "optional"};
};

struct Suite {
  std::string name;
  std::string argument;  // The command-line argument that selects it.
  fs::path file;
  bool bundled = false;

  fs::path get_lock_path() const { return fs::path(file).replace_extension(".lock"); }
};

struct Case {
  std::shared_ptr<const Suite> suite;
  std::string name;
  std::string op;
  DType dtype = DType::f32;
  Tier tier = Tier::precommit;
  double cost = 0;
  int64_t count = 1;
  bool timed = true;
  std::string hash;
  fs::path file;     // The file name in a lock, and the golden's path after selection.
  size_t index = 0;  // In the selection.

  std::string full_name() const { return suite->name + "/" + name; }
};

}  // namespace kernelgold
