// The properties that a plan declares. docs/engines.md describes each field.
#pragma once

#include <array>
#include <string>

#include "kernelgold/plugin.h"

namespace kernelgold {

enum class AlgorithmClass { direct = KG_DIRECT, winograd, fft };

// The minimum precision that a case allows, or the precision that a plan uses.
enum class Arithmetic { f32 = KG_ARITHMETIC_F32, tf32, f16 };

enum class IntegerRounding {
  ties_to_even = KG_TIES_TO_EVEN,  // round(value) + zero point
  ties_to_even_with_offset,        // round(value + zero point)
  ties_away,
  ties_up,
  fixed_point,  // The result may be off by one, but must be unbiased.
};

// Winograd's outputs per tile along depth, height and width.
using TileShape = std::array<int32_t, 3>;

inline constexpr int32_t max_tile_extent = 16;
inline constexpr size_t max_margin_bytes = 4096;  // The limit of `alignment` and `overread_bytes`.

// FIELD(type, name, default...). This list defines Declaration and its conversions to C and JSON.
// A new field goes at the end, here and in kg_declaration.
#define KERNELGOLD_DECLARATION_FIELDS(FIELD)                                                  \
  FIELD(std::string, algorithm, "")                                                           \
  FIELD(AlgorithmClass, algorithm_class, AlgorithmClass::direct)                              \
  FIELD(TileShape, tile, 1, 1, 1)                /* Errors and NaN may spread over a tile. */ \
  FIELD(Arithmetic, arithmetic, Arithmetic::f32) /* Integer and wider sums count as f32. */   \
  FIELD(IntegerRounding, integer_rounding, IntegerRounding::ties_to_even)                     \
  FIELD(size_t, workspace_bytes, 0)                                                           \
  FIELD(size_t, alignment, 0)            /* Of inputs and outputs; 0 means one element. */    \
  FIELD(size_t, overread_bytes, 0)       /* Readable bytes past the end of a buffer. */       \
  FIELD(bool, owns_workspace, false)     /* The plan allocates the workspace itself. */       \
  FIELD(bool, drops_nan, false)          /* An expected NaN may be any value. */              \
  FIELD(bool, truncates_output, false)   /* f16 and bf16 outputs round towards zero. */       \
  FIELD(bool, rounds_before_bias, false) /* The sum is rounded to y's type, then biased. */   \
  FIELD(bool, flushes_subnormals, false)                                                      \
  FIELD(bool, nondeterministic, false) /* Two runs may differ bitwise. */                     \
  FIELD(bool, modifies_input, false)

// The defaults are the strictest, and each field relaxes one check.
struct Declaration {
#define KERNELGOLD_DEFINE_FIELD(Type, name, ...) Type name{__VA_ARGS__};
  KERNELGOLD_DECLARATION_FIELDS(KERNELGOLD_DEFINE_FIELD)
#undef KERNELGOLD_DEFINE_FIELD

  bool operator==(const Declaration&) const = default;
};

// Calls visit(name, declaration.name, others.name...) for each field. The structs may be any mix
// of Declaration and kg_declaration.
template <class Visitor, class... Declarations>
void visit_declaration_fields(Visitor visit, Declarations&... declarations) {
#define KERNELGOLD_VISIT_FIELD(Type, name, ...) visit(#name, declarations.name...);
  KERNELGOLD_DECLARATION_FIELDS(KERNELGOLD_VISIT_FIELD)
#undef KERNELGOLD_VISIT_FIELD
}

}  // namespace kernelgold
