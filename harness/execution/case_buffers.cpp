#include "execution/case_buffers.hpp"

#include <cstring>
#include <format>

#include "support/hash.hpp"
#include "support/relayout.hpp"

namespace kernelgold {
namespace {

// The size of the canary on each side of a buffer, unless a guard page is closer. It also provides
// space for the maximum alignment and over-read.
constexpr size_t canary_bytes = max_margin_bytes;
// The input canary is NaN, so that it propagates to a result. The output canary must differ from
// it.
constexpr int input_canary = 0xff;
constexpr int output_canary = 0xa5;
constexpr size_t cache_line = 64;
// An invalid problem has no data, and may claim any size.
constexpr size_t max_invalid_constant_bytes = size_t{1} << 24;

size_t get_leading_size(const BufferRef& buffer) { return std::min(buffer.offset, canary_bytes); }

size_t get_trailing_size(const BufferRef& buffer) {
  return std::min(buffer.slot.capacity - buffer.offset - buffer.bytes, canary_bytes);
}

size_t get_capped_size(const Tensor& tensor) {
  double bytes = static_cast<double>(size_of(tensor.dtype));
  for (const int64_t extent : tensor.shape) bytes *= std::max(static_cast<double>(extent), 0.0);
  return static_cast<size_t>(std::min(bytes, double{max_invalid_constant_bytes}));
}

// Large constants keep their first and last quarters, which a cache may take as their identity.
void permute_input(const Tensor& tensor, std::byte* data) {
  const size_t element_bytes = size_of(tensor.dtype);
  const bool keeps_ends = tensor.constant && tensor.elements() >= 256;
  const size_t margin = keeps_ends ? tensor.elements() / 4 * element_bytes : 0;
  swap_halves({data + margin, tensor.bytes() - 2 * margin}, element_bytes);
}

}  // namespace

CaseBuffers::CaseBuffers(Arena& arena, const Golden& golden, Layout layout,
                         std::vector<std::byte>& scratch, int plan_id)
    : arena_(arena),
      golden_(golden),
      layout_(layout),
      problem_(golden.problem),
      scratch_(scratch),
      plan_id_(plan_id) {
  for (auto* tensors : {&problem_.inputs, &problem_.outputs}) {
    for (Tensor& tensor : *tensors)
      tensor.layout = tensor.constant ? Layout::channels_first : layout;
  }
}

bool CaseBuffers::has_constants() const {
  return std::ranges::any_of(problem_.inputs, &Tensor::constant);
}

BufferRef CaseBuffers::allocate_buffer(Role role, size_t index, size_t bytes, Placement placement,
                                       size_t alignment, size_t overread_bytes) {
  const bool writable = role != Role::input;
  const int slot_id =
      (static_cast<int>(index) * int(Role::count) + int(role)) * max_plan_count + plan_id_;
  BufferRef buffer{arena_.reserve_slot(slot_id, bytes + 3 * canary_bytes, writable), 0, bytes};
  if (placement == Placement::at_end) {
    buffer.offset = (buffer.slot.capacity - overread_bytes - bytes) / alignment * alignment;
  } else if (placement == Placement::unaligned) {
    buffer.offset = alignment;
  }
  // Overwrite a previous input, to catch an engine that still reads its address.
  if (auto& contents = slot_contents_[slot_id]; contents && contents->first != buffer.offset) {
    std::memset(arena_.get_address({buffer.slot, contents->first}), input_canary, bytes);
    contents.reset();
  }
  std::byte* address = arena_.get_address(buffer);
  const int canary = writable ? output_canary : input_canary;
  std::memset(address - get_leading_size(buffer), canary, get_leading_size(buffer));
  std::memset(address + bytes, canary, get_trailing_size(buffer));
  return buffer;
}

void CaseBuffers::write_input(size_t index, const BufferRef& buffer, InputData data) {
  const Tensor& tensor = problem_.inputs[index];
  // A read-only slot still contains the data of the previous call.
  const auto previous = std::exchange(slot_contents_[buffer.slot.id], {{buffer.offset, data}});
  std::byte* target = arena_.get_address(buffer);
  if (previous && !buffer.slot.writable) {
    if (previous->second != data) permute_input(tensor, target);
    return;
  }
  if (golden_.violated_rule) {
    std::memset(target, 0, buffer.bytes);
    return;
  }
  copy_to_layout(tensor, golden_.inputs[index].data(), target);
  if (data == InputData::permuted) permute_input(tensor, target);
}

PrepareRequest CaseBuffers::write_constants(InputData data, size_t overread_bytes) {
  std::vector<BufferRef> buffers(problem_.inputs.size());
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Tensor& tensor = problem_.inputs[index];
    if (!tensor.constant) continue;
    buffers[index] = allocate_buffer(
        Role::input, index, golden_.violated_rule ? get_capped_size(tensor) : tensor.bytes(),
        Placement::at_end, cache_line, overread_bytes);
    write_input(index, buffers[index], data);
  }
  constants_ = buffers;
  return {plan_id_, problem_, std::move(buffers)};
}

Binding CaseBuffers::make_binding(const Declaration& plan, Placement placement, InputData data,
                                  Poison poison, int moved_buffer) {
  const bool has_workspace = plan.workspace_bytes > 0 && !plan.owns_workspace;
  if (moved_buffer >= 0) {
    moved_buffer %= std::ranges::count(problem_.inputs, false, &Tensor::constant) +
                    std::ssize(problem_.outputs) + int{has_workspace};
  }
  const auto get_next_placement = [&] {
    if (moved_buffer-- != 0) return placement;
    return placement == Placement::at_end ? Placement::at_start : Placement::at_end;
  };
  const auto get_alignment = [&](const Tensor& tensor) {
    return std::max(plan.alignment, size_of(tensor.dtype));
  };
  const auto fill_with_poison = [&](const BufferRef& buffer, const std::string& name) {
    std::memset(arena_.get_address(buffer), static_cast<int>(poison), buffer.bytes);
    writable_.push_back({buffer, name});
    return buffer;
  };
  writable_.clear();
  Binding binding{.inputs = constants_};
  for (size_t index = 0; index < problem_.inputs.size(); ++index) {
    const Tensor& tensor = problem_.inputs[index];
    if (tensor.constant) continue;
    binding.inputs[index] = allocate_buffer(
        plan.modifies_input ? Role::writable_input : Role::input, index, tensor.bytes(),
        get_next_placement(), get_alignment(tensor), plan.overread_bytes);
    write_input(index, binding.inputs[index], data);
    if (plan.modifies_input) writable_.push_back({binding.inputs[index], tensor.name});
  }
  for (const Tensor& tensor : problem_.outputs) {
    binding.outputs.push_back(fill_with_poison(
        allocate_buffer(Role::output, binding.outputs.size(), tensor.bytes(), get_next_placement(),
                        get_alignment(tensor), plan.overread_bytes),
        tensor.name));
  }
  if (has_workspace) {
    binding.workspace = fill_with_poison(
        allocate_buffer(Role::workspace, 0, plan.workspace_bytes, get_next_placement(),
                        std::max(plan.alignment, cache_line), 0),
        "the workspace");
  }
  outputs_ = binding.outputs;
  return binding;
}

std::optional<std::string> CaseBuffers::find_out_of_bounds_write() const {
  static const std::vector intact(canary_bytes, std::byte{output_canary});
  for (const auto& [buffer, name] : writable_) {
    const std::byte* address = arena_.get_address(buffer);
    for (const std::span canary :
         {std::span(address - get_leading_size(buffer), get_leading_size(buffer)),
          std::span(address + buffer.bytes, get_trailing_size(buffer))}) {
      if (std::memcmp(canary.data(), intact.data(), canary.size()) == 0) continue;
      const std::byte* changed = &*std::ranges::mismatch(canary, intact).in1;
      return std::format("the engine wrote to byte {} of {}, which has {} bytes", changed - address,
                         name, buffer.bytes);
    }
  }
  return std::nullopt;
}

std::vector<const std::byte*> CaseBuffers::read_outputs() {
  size_t scratch_bytes = 0;
  for (const Tensor& tensor : problem_.outputs)
    scratch_bytes += tensor.channels_last() ? tensor.bytes() : 0;
  if (scratch_.size() < scratch_bytes) scratch_.resize(scratch_bytes);
  std::byte* next = scratch_.data();
  std::vector<const std::byte*> outputs;
  for (const Tensor& tensor : problem_.outputs) {
    const std::byte* written = arena_.get_address(outputs_[outputs.size()]);
    outputs.push_back(tensor.channels_last() ? next : written);
    if (!tensor.channels_last()) continue;
    copy_to_channels_first(tensor, written, next);
    next += tensor.bytes();
  }
  return outputs;
}

std::string CaseBuffers::hash_outputs() const {
  Hash hash;
  for (const BufferRef& buffer : outputs_) hash.add({arena_.get_address(buffer), buffer.bytes});
  return hash.hex();
}

}  // namespace kernelgold
