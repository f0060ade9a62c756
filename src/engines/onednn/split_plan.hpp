// Split, as one reorder of a block of columns for each part.
#pragma once

#include "kernelgold/operators/split.hpp"
#include "primitive_plan.hpp"

namespace kernelgold::onednn {

class SplitPlan final : public PrimitivePlan {
 public:
  SplitPlan(const dnnl::engine& engine, const Split& split) : PrimitivePlan(engine) {
    // A reorder of 16-bit floats may convert through f32 and alter a NaN, so they are copied as
    // bytes.
    const size_t element_bytes = size_of(split.x.dtype);
    const DType copy_type = element_bytes == 4 ? DType::f32 : DType::u8;
    const auto columns_per_index =
        static_cast<int64_t>(split.inner() * element_bytes / size_of(copy_type));
    const int64_t rows = split.outer();
    int64_t first_column = 0;
    declaration.algorithm = "reorder";
    for (size_t part = 0; part < split.sizes.size(); ++part) {
      const int64_t columns = split.sizes[part] * columns_per_index;
      if (rows * columns == 0) continue;
      const MemoryDesc source({rows, columns}, to_dnnl_type(copy_type),
                              Shape{split.length() * columns_per_index, 1});
      const MemoryDesc target({rows, columns}, to_dnnl_type(copy_type), Shape{columns, 1});
      add_primitive(dnnl::reorder::primitive_desc(engine, source, engine, target,
                                                  make_user_scratchpad_attributes(),
                                                  /*allow_empty=*/true));
      const size_t offset = first_column * size_of(copy_type);
      add_buffer_argument(DNNL_ARG_FROM, source, BufferKind::input, 0, offset);
      add_buffer_argument(DNNL_ARG_TO, target, BufferKind::output, split.stacked ? 0 : part,
                          split.stacked ? rows * offset : 0);
      first_column += columns;
    }
  }
};

}  // namespace kernelgold::onednn
