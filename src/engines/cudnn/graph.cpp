#include "engines/cudnn/graph.hpp"

// The cuDNN at run time may be newer than these headers. The frontend discards a note that the
// headers lack, so this one gets its value from cuDNN 9.29's cudnn_graph.h.
#ifndef CUDNN_HAS_FULL_PRECISION_MATH_NUMERICAL_NOTE
#define CUDNN_HAS_FULL_PRECISION_MATH_NUMERICAL_NOTE 1
#define CUDNN_NUMERICAL_NOTE_FULL_PRECISION_MATH cudnnBackendNumericalNote_t(10)
#define CUDNN_NUMERICAL_NOTE_TYPE_COUNT cudnnBackendNumericalNote_t(11)
#endif
#include <cudnn_frontend.h>

#include <cmath>

namespace kernelgold::cudnn {
namespace {

namespace frontend = cudnn_frontend;
using frontend::DataType_t;
using Value = std::shared_ptr<frontend::graph::Tensor_attributes>;

enum Uid : int64_t { x_uid = 1, weights_uid, bias_uid, scales_uid, y_uid };

void throw_unsupported_on_error(frontend::error_t status, std::string_view step) {
  if (status.is_bad()) throw Unsupported(concat("cuDNN cannot ", step, ": ", status.get_message()));
}

DataType_t get_data_type(DType type) {
  constexpr std::array types{DataType_t::FLOAT, DataType_t::HALF, DataType_t::BFLOAT16,
                             DataType_t::UINT8, DataType_t::INT8, DataType_t::INT32};
  return types.at(static_cast<size_t>(type));
}

void set_tensor_attributes(frontend::graph::Tensor_attributes& attributes, const Tensor& tensor,
                           Uid uid) {
  attributes.set_name(tensor.name)
      .set_uid(uid)
      .set_data_type(get_data_type(tensor.dtype))
      .set_dim(tensor.shape)
      .set_stride(tensor.strides());
}

}  // namespace

// Derived, because the frontend can filter by numerical notes but keeps the notes protected.
class Graph::Frontend : public frontend::graph::Graph {
 public:
  explicit Frontend(const Layer& layer) {
    set_io_data_type(get_data_type(layer.x.dtype))
        .set_intermediate_data_type(DataType_t::FLOAT)
        .set_compute_data_type(DataType_t::FLOAT);
    const DataType_t sum_type = is_float(layer.x.dtype) ? DataType_t::FLOAT : DataType_t::INT32;
    Value value = add_input_tensor(layer.x, x_uid);
    value = layer.main_operation == MainOperation::convolution
                ? add_convolution(value, layer, sum_type)
                : add_pooling(value, layer);
    // Set explicitly, because the frontend defaults to channels last.
    value->set_dim(layer.y.shape).set_stride(layer.y.strides());
    if (layer.bias) {
      value =
          pointwise(value, add_input_tensor(*layer.bias, bias_uid),
                    make_operation(frontend::PointwiseMode_t::ADD).set_compute_data_type(sum_type));
      value->set_data_type(sum_type);
    }
    if (layer.scales) {
      value = pointwise(value, add_input_tensor(*layer.scales, scales_uid),
                        make_operation(frontend::PointwiseMode_t::MUL));
    }
    if (layer.activation.present()) value = add_activation(value, layer.activation);
    set_tensor_attributes(value->set_output(true), layer.y, y_uid);
  }

  std::vector<Notes> list_notes() const {
    std::vector<Notes> notes;
    for (size_t index = 0; index < plans.numeric_notes.size(); ++index) {
      using Note = frontend::NumericalNote_t;
      const auto has_note = [&](Note note) {
        return std::ranges::contains(plans.numeric_notes[index], note);
      };
      const int tile = has_note(Note::WINOGRAD_TILE_13x13) ? 13
                       : has_note(Note::WINOGRAD_TILE_6x6) ? 6
                       : has_note(Note::WINOGRAD_TILE_4x4) ? 4
                                                           : 0;
      notes.push_back(
          {.tensor_core = has_note(Note::TENSOR_CORE),
           .full_precision_math = has_note(Note::FULL_PRECISION_MATH),
           .converts_inputs_down = has_note(Note::DOWN_CONVERT_INPUTS),
           .reduced_precision_sums = has_note(Note::REDUCED_PRECISION_REDUCTION),
           .fft = has_note(Note::FFT),
           .winograd = has_note(Note::WINOGRAD) || tile > 0,
           .winograd_inputs = tile,
           .nondeterministic = has_note(Note::NONDETERMINISTIC),
           .strict_nan = has_note(Note::STRICT_NAN_PROP),
           .compiles_at_run_time = std::ranges::contains(
               plans.behavior_notes[index], frontend::BehaviorNote_t::RUNTIME_COMPILATION)});
    }
    return notes;
  }

  // cuDNN rejects an address for a tensor that the graph lacks.
  bool has_tensor(Uid uid) const { return variant_pack_uids.contains(uid); }

 private:
  static frontend::graph::Pointwise_attributes make_operation(frontend::PointwiseMode_t mode) {
    return frontend::graph::Pointwise_attributes().set_mode(mode);
  }

  Value add_input_tensor(const Tensor& source, Uid uid) {
    frontend::graph::Tensor_attributes attributes;
    set_tensor_attributes(attributes, source, uid);
    return tensor(attributes);
  }

  // cuDNN takes the number of groups from the shapes.
  Value add_convolution(const Value& x, const Layer& layer, DataType_t sum_type) {
    Value sums =
        conv_fprop(x, add_input_tensor(layer.weights.value(), weights_uid),
                   frontend::graph::Conv_fprop_attributes()
                       .set_convolution_mode(frontend::ConvolutionMode_t::CROSS_CORRELATION)
                       .set_pre_padding(layer.pads_begin)
                       .set_post_padding(layer.pads_end)
                       .set_stride(layer.strides)
                       .set_dilation(layer.dilations)
                       .set_compute_data_type(sum_type));
    sums->set_data_type(sum_type);
    return sums;
  }

  // The frontend enables NaN propagation. cuDNN would also accept ZERO_PAD for max pooling.
  Value add_pooling(const Value& x, const Layer& layer) {
    using Mode = frontend::ResampleMode_t;
    const bool maximum = layer.main_operation == MainOperation::max;
    const Mode mode = maximum ? Mode::MAXPOOL
                      : layer.main_operation == MainOperation::average_with_padding
                          ? Mode::AVGPOOL_INCLUDE_PADDING
                          : Mode::AVGPOOL_EXCLUDE_PADDING;
    return resample(x, frontend::graph::Resample_attributes()
                           .set_generate_index(false)
                           .set_resampling_mode(mode)
                           .set_padding_mode(maximum ? frontend::PaddingMode_t::NEG_INF_PAD
                                                     : frontend::PaddingMode_t::ZERO_PAD)
                           .set_window(layer.window)
                           .set_stride(layer.strides)
                           .set_pre_padding(layer.pads_begin)
                           .set_post_padding(layer.pads_end))[0];
  }

  Value add_activation(const Value& value, const Activation& activation) {
    auto relu = make_operation(frontend::PointwiseMode_t::RELU_FWD);
    relu.set_relu_lower_clip(std::max(activation.low, std::numeric_limits<float>::lowest()));
    if (std::isfinite(activation.high)) relu.set_relu_upper_clip(activation.high);
    return pointwise(value, relu);
  }
};

Graph::Graph(const Layer& layer, cudnnHandle_t handle)
    : frontend_(std::make_unique<Frontend>(layer)), handle_(handle) {
  throw_unsupported_on_error(frontend_->validate(), "accept the graph");
  throw_unsupported_on_error(frontend_->build_operation_graph(handle), "finalize the graph");
}

Graph::~Graph() = default;

std::vector<Notes> Graph::list_configurations() {
  // Mode A may return no full-precision configuration. The fallback list is meant to always work.
  throw_unsupported_on_error(
      frontend_->create_execution_plans({frontend::HeurMode_t::A, frontend::HeurMode_t::FALLBACK}),
      "find an engine");
  // Keeps the FFT engines from exhausting device memory during tuning.
  frontend_->deselect_workspace_greater_than(int64_t{4} << 30);
  return frontend_->list_notes();
}

std::string Graph::get_plan_name(size_t configuration) const {
  std::string text;
  throw_unsupported_on_error(frontend_->get_plan_name_at_index(configuration, text),
                             "name the plan");
  return text;
}

size_t Graph::build(size_t configuration) {
  throw_unsupported_on_error(frontend_->build_plan_at_index(configuration), "build the plan");
  int64_t bytes = 0;
  throw_unsupported_on_error(frontend_->get_workspace_size_plan_at_index(configuration, bytes),
                             "size the workspace");
  return bytes;
}

void Graph::execute(size_t configuration, const Addresses& addresses) const {
  std::unordered_map<int64_t, void*> by_uid;
  for (const auto& [uid, address] : {std::pair{x_uid, addresses.x},
                                     {weights_uid, addresses.weights},
                                     {bias_uid, addresses.bias},
                                     {scales_uid, addresses.scales},
                                     {y_uid, addresses.y}}) {
    if (frontend_->has_tensor(uid)) by_uid[uid] = address;
  }
  frontend::error_t status =
      frontend_->execute_plan_at_index(handle_, by_uid, addresses.workspace, configuration);
  if (status.is_bad()) throw std::runtime_error("cuDNN: " + status.get_message());
}

}  // namespace kernelgold::cudnn
