// Launches row_split.cu.
#include <numeric>

#include "engines/cuda/native/candidates.hpp"
#include "engines/cuda/native/row_split.hpp"
#include "gpu/narrow.hpp"

namespace kernelgold::cuda {

PlanCandidates list_row_split_candidates(const Problem& problem, const Split& split,
                                         CudaBackend& backend) {
  constexpr int64_t block_bytes = 16 << 10;
  constexpr int64_t max_row_bytes = 2 << 10;  // 16 rows then fit the default 48 KiB of a block.
  const auto inner_bytes = static_cast<int64_t>(split.inner() * size_of(split.x.dtype));
  const int64_t row_bytes = split.length() * inner_bytes;
  int64_t unit_bytes = 16;
  for (const int64_t size : split.sizes) unit_bytes = std::gcd(unit_bytes, size * inner_bytes);
  const auto get_part_bytes = [=](size_t part) {
    return split.outer() * split.sizes[part] * inner_bytes;
  };
  if (unit_bytes == 16 || row_bytes > max_row_bytes || split.sizes.size() > max_row_split_parts ||
      (split.stacked && get_part_bytes(0) % 16 != 0)) {
    return {};
  }

  const int64_t block_rows = std::max<int64_t>(block_bytes / row_bytes / 16, 1) * 16;
  const KernelLaunch launch{.kernel = find_row_split_kernel(static_cast<int>(unit_bytes)),
                            .cluster_count = ceil_div(split.outer(), block_rows),
                            .thread_count = block_threads,
                            .shared_bytes = static_cast<int>(block_rows * row_bytes)};
  const auto make_plan = [=, &problem, &backend] {
    auto plan = std::make_unique<NativePlan<RowSplitParams>>(backend, problem, launch);
    RowSplitParams& params = plan->params;
    params.x = plan->input(0);
    params.row_count = static_cast<int>(split.outer());
    params.block_rows = static_cast<int>(block_rows);
    for (size_t part = 0; part < split.sizes.size(); ++part) {
      const int64_t length = split.sizes[part] * inner_bytes / unit_bytes;
      if (length == 0) continue;
      void* output = split.stacked
                         ? static_cast<std::byte*>(plan->output(0)) + part * get_part_bytes(0)
                         : plan->output(part);
      params.parts[params.part_count++] = {output, gpu::make_divisor(length), params.row_length};
      params.row_length += static_cast<int>(length);
    }
    return plan;
  };
  // The portable kernel would move one unit per instruction.
  return {{"row_split", "row_split", 0, make_plan}};
}

}  // namespace kernelgold::cuda
