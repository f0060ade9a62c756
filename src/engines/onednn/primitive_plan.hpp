// The base class of the oneDNN plans, which executes primitives on the harness's buffers.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include <cstring>

#include "kernelgold/engine.hpp"

namespace kernelgold::onednn {

using MemoryDesc = dnnl::memory::desc;

inline dnnl::memory::data_type to_dnnl_type(DType type) {
  using enum dnnl::memory::data_type;
  return std::array{f32, f16, bf16, u8, s8, s32}[static_cast<size_t>(type)];
}

// Describes `tensor` in its own layout.
inline MemoryDesc describe_image(const Tensor& tensor) {
  using Tag = dnnl::memory::format_tag;
  const auto tags = tensor.channels_last() ? std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}
                                           : std::array{Tag::ncw, Tag::nchw, Tag::ncdhw};
  return {tensor.shape, to_dnnl_type(tensor.dtype), tags[tensor.rank() - 3]};
}

// A window in oneDNN's convention: a dilation of 0 is dense, and the output extent is rounded down,
// so pads_end must cover the last window.
struct WindowParams {
  explicit WindowParams(const Window& window)
      : strides(window.list(&Axis::stride)), pads_begin(window.list(&Axis::pad_begin)) {
    for (int index = 3 - window.rank; index < 3; ++index) {
      const Axis& axis = window.axes[index];
      dilations.push_back(axis.dilation - 1);
      pads_end.push_back(std::max<int64_t>(axis.pad_end + axis.overhang(), 0));
    }
  }

  Shape strides;
  Shape dilations;
  Shape pads_begin;
  Shape pads_end;
};

// ReLU is also a clip, because oneDNN's reference ReLU multiplies minus infinity by zero.
inline void append_activation(dnnl::post_ops& post_ops, const Activation& activation) {
  if (!activation.present()) return;
  post_ops.append_eltwise(dnnl::algorithm::eltwise_clip, activation.low, activation.high);
}

class PrimitivePlan : public Plan {
 public:
  void bind(const Buffers& bound) override {
    for (const Binding& binding : bindings_) {
      const void* base = binding.kind == BufferKind::input    ? bound.inputs[binding.index]
                         : binding.kind == BufferKind::output ? bound.outputs[binding.index]
                                                              : bound.workspace;
      binding.memory.set_data_handle(static_cast<char*>(const_cast<void*>(base)) + binding.offset);
    }
  }

  // Uses the C API, because the C++ API rebuilds the argument list on every call.
  void run() override {
    for (const PrimitiveCall& call : calls_) {
      dnnl::error::wrap_c_api(
          dnnl_primitive_execute(call.primitive.get(), stream_.get(),
                                 static_cast<int>(call.arguments.size()), call.arguments.data()),
          "could not execute a primitive");
    }
  }

  void sync() override { stream_.wait(); }

 protected:
  enum class BufferKind { input, output, workspace };

  explicit PrimitivePlan(const dnnl::engine& engine) : stream_(engine) {}

  // The harness owns the scratchpad, so that it is guarded, poisoned and reported.
  static dnnl::primitive_attr make_user_scratchpad_attributes() {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
  }

  // Adds a primitive. The add_*_argument functions apply to the most recently added one.
  void add_primitive(const dnnl::primitive_desc_base& primitive_desc) {
    decline_unless(static_cast<bool>(primitive_desc),
                   "oneDNN has no implementation of this problem on this processor");
    calls_.push_back({dnnl::primitive(primitive_desc.get())});
    declaration.algorithm = primitive_desc.impl_info_str();
    const MemoryDesc scratchpad = primitive_desc.scratchpad_desc();
    declaration.workspace_bytes = std::max(declaration.workspace_bytes, scratchpad.get_size());
    if (scratchpad.get_size() > 0) {
      add_buffer_argument(DNNL_ARG_SCRATCHPAD, scratchpad, BufferKind::workspace);
    }
  }

  void add_buffer_argument(int argument, const MemoryDesc& layout, BufferKind kind,
                           size_t index = 0, size_t offset = 0) {
    bindings_.push_back({add_argument(argument, layout, DNNL_MEMORY_NONE), kind, index, offset});
  }

  template <class Value>
  void add_constant_argument(int argument, const MemoryDesc& layout,
                             const std::vector<Value>& values) {
    std::memcpy(add_argument(argument, layout, DNNL_MEMORY_ALLOCATE).get_data_handle(),
                values.data(), values.size() * sizeof(Value));
  }

  void add_reordered_argument(int argument, const MemoryDesc& layout,
                              const MemoryDesc& source_layout, const void* data) {
    dnnl::memory source(source_layout, stream_.get_engine(), const_cast<void*>(data));
    dnnl::memory target = add_argument(argument, layout, DNNL_MEMORY_ALLOCATE);
    dnnl::reorder(source, target).execute(stream_, source, target);
    stream_.wait();
  }

 private:
  struct PrimitiveCall {
    dnnl::primitive primitive;
    std::vector<dnnl_exec_arg_t> arguments;
    std::vector<dnnl::memory> memories;  // Owns the memory objects that `arguments` refers to.
  };
  struct Binding {
    dnnl::memory memory;
    BufferKind kind;
    size_t index;
    size_t offset;
  };

  dnnl::memory add_argument(int argument, const MemoryDesc& layout, void* handle) {
    PrimitiveCall& call = calls_.back();
    call.memories.emplace_back(layout, stream_.get_engine(), handle);
    call.arguments.push_back({argument, call.memories.back().get()});
    return call.memories.back();
  }

  dnnl::stream stream_;
  std::vector<PrimitiveCall> calls_;
  std::vector<Binding> bindings_;
};

}  // namespace kernelgold::onednn
