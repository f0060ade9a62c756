// Faults that show only on certain shapes and attributes, or only at scale.
#include <cmath>

#include "fault.hpp"

namespace kernelgold::faults {
namespace {

Axis& get_height_axis(Layer& layer) { return layer.window.axes[1]; }
Axis& get_width_axis(Layer& layer) { return layer.window.axes[2]; }

void drop_last_term(Element& element) {
  if (element.terms.size() > 1) element.terms.pop_back();
}

// Whether `index` lies in the remainder that follows the full blocks of an axis.
bool is_in_tail(int64_t index, int64_t extent, int64_t block) {
  return extent > block && index >= extent / block * block;
}

// Every term reads from `distance` elements further on.
void shift_terms(const Layer& layer, Element& element, int64_t distance) {
  for (Term& term : element.terms) term.x = layer.load_x(term.offset + distance);
}

}  // namespace

std::vector<Fault> list_shape_faults() {
  // clang-format off
  return {
      {.info = {"index-in-32-bits", "32-bit or float index", "pool", "from", Trigger::huge_case},
       .edit_terms = [](const Layer& layer, Element& element) {
         for (Term& term : element.terms) term.x = layer.load_x(term.offset & INT32_MAX);
       }},
      {.info = {"index-in-float", "32-bit or float index", "pool", "from", Trigger::huge_case},
       .edit_taps = [](const Layer& layer, Element& element) {
         Taps& taps = element.taps[2];
         taps.first_input = std::min(int64_t(float(taps.first_input)),
                                     layer.window.width().input - taps.count);
       }},
      {.info = {"grid-holds-65535-images", "grid limit", "pool", "never written"},
       .edit_terms = [](const Layer&,
                        Element& element) { element.written = element.image < 65535; }},
      {.info = {"grid-holds-65535-filters", "grid limit", "conv", "never written"},
       .edit_terms = [](const Layer&,
                        Element& element) { element.written = element.channel < 65535; }},
      {.info = {"second-block-adds-bias-again", "path taken only when large", "conv",
                "bias added twice"},
       .edit_terms = [](const Layer&, Element& element) {
         if (element.terms.size() > 4096) element.bias *= 2;
       }},
      {.info = {"strips-lose-their-halo", "path taken only when large", "conv", "one in 64"},
       // Above 256 KiB, the image is cut into strips of 64 rows, each padded independently.
       .edit_taps = [](const Layer& layer, Element& element) {
         if (layer.x.bytes() <= 256 << 10 || element.position[1] % 64 != 63) return;
         if (element.taps[1].count > 1) --element.taps[1].count;
       }},

      {.info = {"one-channel-batch-stride", "layout and strides", "pool", "images after the first"},
       // With one channel, both layouts have the same strides but for the channel's own.
       .edit_layer = [](Layer& layer) {
         if (layer.x.channels_last() && layer.channels() == 1) layer.x_strides[0] = 1;
       }},
      {.info = {"pointwise-ignores-layout", "layout and strides", "conv", "other layout"},
       .edit_layer = [](Layer& layer) {
         if (layer.window.taps() != 1 || layer.window.rank != 2) return;
         layer.x_strides = {layer.x_strides[0], layer.window.inputs(), 0, get_width_axis(layer).input,
                            1};
       }},
      {.info = {"divisor-counts-overhang", "average's divisor", "pool", "overhang counted"},
       .edit_terms = [](const Layer& layer, Element& element) {
         const bool regular = std::ranges::none_of(layer.window.axes, &Axis::adaptive);
         if (layer.count_padding && regular) element.divisor = double(layer.window.taps());
       }},
      {.info = {"divisor-always-counts-padding", "average's divisor", "pool", "padding counted"},
       .edit_layer = [](Layer& layer) { layer.count_padding |= layer.x.channels_last(); }},
      {.info = {"divisor-assumes-even-padding", "average's divisor", "pool", "border"},
       .edit_layer = [](Layer& layer) { get_width_axis(layer).pad_end = get_width_axis(layer).pad_begin; }},
      {.info = {"same-lower-pads-like-upper", "uneven or SAME padding", "conv", "padding swapped"},
       .edit_problem = [](Problem& problem) {
         if (problem.attributes.contains("auto_pad")) {
           problem.attributes["auto_pad"].emplace<std::string>("same_upper");
         }
       }},
      {.info = {"trailing-padding-leads", "uneven or SAME padding", "pool", "padding swapped"},
       .edit_layer = [](Layer& layer) {
         for (Axis& axis : layer.window.axes) std::swap(axis.pad_begin, axis.pad_end);
       }},
      {.info = {"same-padding-goes-negative", "uneven or SAME padding", "conv", "shifted"},
       .edit_layer = [](Layer& layer) {
         Axis& axis = get_width_axis(layer);
         const bool is_same_padding = axis.output == ceil_div(axis.input, axis.stride);
         if (is_same_padding && axis.overhang() < 0 && axis.pad_begin + axis.pad_end == 0) {
           axis.pad_begin = axis.overhang() / 2;
         }
       }},
      {.info = {"dilations-swapped", "height and width swapped", "conv",
                "height and width swapped"},
       .edit_layer = [](Layer& layer) {
         if (layer.window.rank > 1) std::swap(get_height_axis(layer).dilation, get_width_axis(layer).dilation);
       }},
      {.info = {"grid-transposed", "height and width swapped", "pool", "never written"},
       // Blocks of 16 x 16, with as many across as the height needs.
       .edit_terms = [](const Layer& layer, Element& element) {
         const int64_t covered_width = ceil_div(layer.window.height().output, 16) * 16;
         element.written = layer.window.rank == 1 || element.position[2] < covered_width;
       }},
      {.info = {"pointwise-ignores-stride", "fast path misapplied", "conv", "stride ignored"},
       .edit_layer = [](Layer& layer) {
         if (layer.window.taps() != 1) return;
         for (Axis& axis : layer.window.axes) axis.stride = 1;
       }},
      {.info = {"activation-needs-bias", "fast path misapplied", "conv", "activation missing"},
       .edit_layer = [](Layer& layer) {
         if (layer.bias.empty()) layer.activation = {};
       }},
      {.info = {"depthwise-forgets-bias", "fast path misapplied", "conv", "bias missing"},
       .edit_layer = [](Layer& layer) {
         if (layer.groups > 1 && layer.group_channels() == 1) layer.bias.clear();
       }},
      {.info = {"long-filter-flipped", "fast path misapplied", "conv", "filter flipped"},
       // An FFT implementation computes a convolution, not a cross-correlation.
       .edit_layer = [](Layer& layer) {
         const int64_t taps = layer.window.taps();
         if (get_width_axis(layer).window < 7) return;
         for (auto first = layer.weights.begin(); first != layer.weights.end(); first += taps) {
           std::reverse(first, first + taps);
         }
       }},
      {.info = {"left-padding-wraps", "vector border", "conv", "border"},
       // In rows of at least one vector, the first lane reads the end of the row above.
       .edit_terms = [](const Layer& layer, Element& element) {
         const bool wraps = layer.window.width().output >= 16 &&
                            element.taps[2].first_tap == 1 && element.taps[1].first_input > 0 &&
                            !element.terms.empty();
         if (!wraps) return;
         const Term& first = element.terms[0];
         const size_t filter = element.channel * layer.weights.size() / layer.filters();
         element.bias += layer.load_x(first.offset - layer.x_strides[4]) *
                         layer.weights[filter + first.tap - 1];
       }},
      {.info = {"channel-tail", "vector or tile tail", "conv", "channel tail"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (is_in_tail(element.channel, layer.filters(), 16)) drop_last_term(element);
       }},
      {.info = {"channel-tail-of-one", "vector or tile tail", "pool", "channel tail"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.filters() % 32 == 1 && is_in_tail(element.channel, layer.filters(), 32)) {
           shift_terms(layer, element, -layer.x_strides[1]);
         }
       }},
      {.info = {"width-tail-of-seven", "vector or tile tail", "conv", "width tail"},
       .edit_terms = [](const Layer& layer, Element& element) {
         const int64_t columns = layer.window.width().output;
         if (columns % 8 == 7 && is_in_tail(element.position[2], columns, 8))
           drop_last_term(element);
       }},
      {.info = {"input-channel-tail", "vector or tile tail", "conv", "last input channel missing"},
       .edit_terms = [](const Layer& layer, Element& element) {
         const int64_t channels = layer.group_channels();
         if (channels > 16 && channels % 4 == 1) {
           element.terms.resize(element.terms.size() / channels * (channels - 1));
         }
       }},
      {.info = {"one-lane", "vector or tile tail", "conv", "one in 8"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.filters() >= 32 && element.channel % 8 == 5) drop_last_term(element);
       }},
      {.info = {"groups-share-bias", "group offset", "conv", "groups after the first"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.bias.empty() || layer.group_channels() == 1) return;
         element.bias = layer.bias[element.channel % layer.group_filters()];
       }},
      {.info = {"group-offset-counts-inputs", "group offset", "conv", "groups after the first"},
       .edit_terms = [](const Layer& layer, Element& element) {
         const int64_t extra_filter_count = layer.group_filters() - layer.group_channels();
         if (extra_filter_count <= 0) return;
         const int64_t filter =
             element.channel - element.channel / layer.group_filters() * extra_filter_count;
         const size_t first = filter * layer.weights.size() / layer.filters();
         for (Term& term : element.terms) term.weight = layer.weights[first + term.tap];
       }},
      {.info = {"last-window-slides-back", "ceil mode's last window", "pool", "border"},
       .edit_taps = [](const Layer& layer, Element& element) {
         const Axis& axis = layer.window.width();
         if (axis.adaptive || axis.overhang() <= 0 || axis.span() > axis.input) return;
         if (element.position[2] + 1 < axis.output) return;
         element.taps[2] = {axis.input - axis.span(), 0, axis.window, axis.window};
       }},
      {.info = {"ceil-keeps-last-window", "ceil mode's last window", "pool", "called invalid"},
       .edit_problem = [](Problem& problem) {
         const auto found = problem.attributes.find("rounding");
         if (found != problem.attributes.end() && found->second == Attribute("ceil")) {
           found->second.emplace<std::string>("ceil_keep");
         }
       }},
      {.info = {"border-ignores-dilation", "dilation with padding", "pool", "border"},
       // A window that starts in the padding is moved to the first input element.
       .edit_taps = [](const Layer&, Element& element) {
         if (element.taps[2].first_tap > 0) element.taps[2].first_input = 0;
       }},
      {.info = {"both-borders-at-once", "input smaller than the padding", "conv"},
       // The left-border code assumes that the window does not reach the right border.
       .edit_terms = [](const Layer& layer, Element& element) {
         const Taps& taps = element.taps[2];
         const bool touches_both_borders =
             taps.first_tap > 0 && taps.first_tap + taps.count < layer.window.width().window;
         if (touches_both_borders && !element.terms.empty()) element.terms.push_back(element.terms.back());
       }},
      {.info = {"batch-index-lost", "batch index", "conv", "images after the first"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (element.channel > 0)
           shift_terms(layer, element, -element.image * layer.x_strides[0]);
       }},
      {.info = {"adaptive-bins-round-down", "adaptive bins", "pool"},
       .edit_taps = [](const Layer& layer, Element& element) {
         const Axis& axis = layer.window.width();
         if (!axis.adaptive || axis.output > axis.input) return;
         Taps& taps = element.taps[2];
         taps.count = (element.position[2] + 1) * axis.input / axis.output - taps.first_input;
         taps.padded_count = taps.count;
       }},
      {.info = {"wide-bins-stop-at-256", "adaptive bins", "pool"},
       .edit_taps = [](const Layer& layer, Element& element) {
         if (!layer.window.width().adaptive) return;
         element.taps[2].count = std::min<int64_t>(element.taps[2].count, 256);
       }},

      {.info = {"last-part-placed-by-own-size", "uneven split", "split", "only in y"},
       .edit_copies = [](const Split& split, std::vector<PartCopy>& copies) {
         PartCopy& last = copies.back();
         if (std::ranges::count(split.sizes, split.sizes[0]) + 1 == std::ssize(split.sizes)) {
           last.source = std::min(last.source, last.bytes * (copies.size() - 1));
         }
       }},
      {.info = {"empty-part-ends-split", "empty split part", "split", "never written"},
       .edit_copies = [](const Split&, std::vector<PartCopy>& copies) {
         copies.erase(std::ranges::find(copies, size_t{0}, &PartCopy::bytes), copies.end());
       }},
      {.info = {"negative-axis-counts-in-memory", "negative axis", "split", "other layout"},
       .edit_problem = [](Problem& problem) {
         if (AttributeReader(problem).read_integer("axis") >= 0) return;
         if (!problem.attributes.contains("axis")) return;
         for (Tensor& tensor : problem.inputs) tensor.layout = Layout::channels_first;
       }},
      {.info = {"trusts-output-type", "invalid problem accepted", "pool",
                "invalid problem was accepted"},
       .edit_problem = [](Problem& problem) {
         for (Tensor& y : problem.outputs) y.dtype = problem.inputs.at(0).dtype;
       }},
  };
  // clang-format on
}

}  // namespace kernelgold::faults
