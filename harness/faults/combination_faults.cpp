// Faults that need a combination of properties, which the covering suite provides.
#include <bit>

#include "fault.hpp"

namespace kernelgold::faults {
namespace {

bool is_depthwise(const Layer& layer) { return layer.groups > 1 && layer.group_channels() == 1; }

}  // namespace

std::vector<Fault> list_combination_faults() {
  // clang-format off
  return {
      {.info = {"strided-depthwise-without-relu", "combination of properties", "conv",
                "activation missing"},
       .edit_layer = [](Layer& layer) {
         const Axis& axis = layer.window.width();
         if (is_depthwise(layer) && axis.window == 3 && axis.stride > 1) layer.activation = {};
       }},
      {.info = {"tall-depthwise-loses-a-row", "combination of properties", "conv"},
       .edit_taps = [](const Layer& layer, Element& element) {
         const bool is_tall = layer.window.height().window > layer.window.width().window;
         if (is_depthwise(layer) && is_tall && element.taps[1].count > 1) --element.taps[1].count;
       }},
      {.info = {"8-bit-bias-wraps-at-128", "combination of properties", "conv"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (!is_quantized(layer.x.dtype) || layer.bias.empty()) return;
         element.bias = layer.bias[element.channel % 128];
       }},
      {.info = {"bf16-dilation-ignored", "combination of properties", "pool", "dilation ignored"},
       .edit_layer = [](Layer& layer) {
         if (layer.x.dtype == DType::bf16) layer.window.axes[2].dilation = 1;
       }},
      {.info = {"tap-index-in-16-bits", "combination of properties", "conv"},
       .edit_terms = [](const Layer&, Element& element) {
         std::erase_if(element.terms, [](const Term& term) { return term.tap >= 1 << 16; });
       }},
      {.info = {"part-table-of-256", "combination of properties", "split"},
       .edit_copies = [](const Split&, std::vector<PartCopy>& copies) {
         if (copies.size() > 256) copies.resize(256);
       }},
      {.info = {"streaming-copy-loses-its-tail", "combination of properties", "split",
                "never written"},
       .edit_copies = [](const Split& split, std::vector<PartCopy>& copies) {
         if (split.x.bytes() > 1 << 20) copies.back().bytes -= copies.back().bytes % 32;
       }},
      {.info = {"operands-of-20-bits", "TF32 or bf16 used silently", "conv", "bits of precision"},
       .edit_terms = [](const Layer& layer, Element& element) {
         const auto truncate = [](float value) {
           return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~uint32_t{15});
         };
         for (Term& term : element.terms) {
           if (layer.x.dtype == DType::f32) term = {truncate(term.x), truncate(term.weight)};
         }
       }},
  };
  // clang-format on
}

}  // namespace kernelgold::faults
