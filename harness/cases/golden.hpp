// A case's problem, inputs and expected outputs (docs/golden-format.md).
#pragma once

#include <optional>
#include <span>

#include "cases/case.hpp"
#include "kernelgold/operators/description.hpp"

namespace kernelgold {

enum class Bound { statistical, worst_case, exact };

template <>
struct EnumNames<Bound> {
  static constexpr auto kind = "bound";
  static constexpr std::array all{"statistical", "worst_case", "exact"};
};

struct ExpectedOutput {
  std::span<const std::byte> bytes;
  bool is_unrounded = false;  // Stored as float64, not in the output's type.
};

// All tensors are channels first.
struct Golden {
  Problem problem;
  std::optional<std::string> violated_rule;  // Set for an invalid problem, with no fields below.
  Description description;
  Bound bound = Bound::statistical;
  std::vector<std::span<const std::byte>> inputs;
  std::vector<ExpectedOutput> expected;
  std::vector<MemoryMapping> storage;

  double load_expected(size_t output_index, int64_t index) const {
    const auto& [bytes, is_unrounded] = expected[output_index];
    return is_unrounded ? reinterpret_cast<const double*>(bytes.data())[index]
                        : load(problem.outputs[output_index].dtype, bytes.data(), index);
  }
  // Returns null if the output is compared exactly, as is any that is stored in its own type.
  const SumBound* find_sum_bound(size_t output_index) const {
    const auto* sum = std::get_if<SumBound>(&description.outputs[output_index].error_model);
    return expected[output_index].is_unrounded ? sum : nullptr;
  }
  std::vector<const void*> list_input_pointers() const;
};

enum class HashCheck { verify, skip };

// Maps the file. Throws InputError if it is missing or malformed, or differs from the lock.
Golden read_golden(const Case& test_case, HashCheck hash_check = HashCheck::verify);

}  // namespace kernelgold
