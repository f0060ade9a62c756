// Copies between a tensor's own layout and channels first, which goldens use.
#pragma once

#include "kernelgold/tensor.hpp"

namespace kernelgold {

void copy_to_layout(const Tensor& tensor, const std::byte* channels_first, std::byte* target);
void copy_to_channels_first(const Tensor& tensor, const std::byte* source,
                            std::byte* channels_first);

}  // namespace kernelgold
