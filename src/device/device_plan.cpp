#include "device/device_plan.hpp"

#include <algorithm>
#include <cstring>

namespace kernelgold::device {
namespace {

std::vector<GuardedBuffer::Region> make_regions(std::span<const Tensor> tensors) {
  std::vector<GuardedBuffer::Region> regions;
  for (const Tensor& tensor : tensors) regions.push_back({tensor.name, tensor.bytes()});
  return regions;
}

}  // namespace

DevicePlan::DevicePlan(Device& device, const Problem& problem)
    : device_(device), outputs_(device, make_regions(problem.outputs)) {
  declaration.owns_workspace = true;
  for (const Tensor& tensor : problem.inputs) {
    inputs_.emplace_back();
    if (!tensor.constant) inputs_.back().emplace(device, make_regions({&tensor, 1}));
  }
}

Address DevicePlan::add_constant(std::string name, std::vector<std::byte> contents) {
  constants_.push_back(
      {GuardedBuffer(device_, {{std::move(name), contents.size()}}), std::move(contents)});
  Constant& constant = constants_.back();
  constant.buffer.write(constant.contents.data());
  device_.synchronize();
  return constant.buffer.address();
}

Address DevicePlan::add_workspace(size_t bytes) {
  if (bytes == 0) return nullptr;
  declaration.workspace_bytes += bytes;
  workspaces_.push_back(GuardedBuffer(device_, {{"the workspace", bytes}}));
  return workspaces_.back().address();
}

void DevicePlan::bind(const Buffers& bound) {
  buffers = bound;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (inputs_[index]) inputs_[index]->write(bound.inputs[index]);
  }
  // The harness chose the outputs' poison, and looks for it afterwards.
  for (size_t index = 0; index < bound.outputs.size(); ++index) {
    outputs_.write(bound.outputs[index], index);
  }
  for (GuardedBuffer& workspace : workspaces_) workspace.fill_with_poison();
  device_.synchronize();
}

void DevicePlan::fetch() {
  for (size_t index = 0; index < buffers.outputs.size(); ++index) {
    outputs_.read(buffers.outputs[index], index);
  }
  outputs_.check_bands();
  for (GuardedBuffer& workspace : workspaces_) workspace.check_bands();
  for (Constant& constant : constants_) check_unchanged(constant.buffer, constant.contents.data());
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (!inputs_[index]) continue;
    if (declaration.modifies_input) {
      inputs_[index]->check_bands();
    } else {
      check_unchanged(*inputs_[index], buffers.inputs[index]);
    }
  }
}

void DevicePlan::check_unchanged(GuardedBuffer& buffer, const void* original) {
  const auto& [name, bytes] = buffer.region();
  const auto current = std::make_unique_for_overwrite<std::byte[]>(bytes);
  buffer.read(current.get());
  buffer.check_bands();
  if (bytes > 0 && std::memcmp(current.get(), original, bytes) != 0) {
    throw std::runtime_error(concat("changed its input ", name, " on the device"));
  }
}

std::optional<double> DevicePlan::timed_run(bool cold) {
  // A first launch may load or compile its kernel, and wait for the device to do so.
  if (!loaded_) {
    run();
    sync();
    loaded_ = true;
  }
  const auto measure_seconds = [&] {
    return device_.measure_seconds([this] { run(); }, {.cold = cold, .hold = !waits_inside_run});
  };
  try {
    return measure_seconds();
  } catch (const HoldTimedOut&) {
    waits_inside_run = true;
    return measure_seconds();
  }
}

double DevicePlan::measure_min_seconds() {
  // Bytes of 0x3c make an ordinary number of every type: 0.0115 in f32 and bf16, 1.06 in f16.
  for (auto& input : inputs_) {
    if (input) input->fill(std::byte{0x3c});
  }
  constexpr int repetition_count = 3;
  double best = timed_run(false).value();
  for (int repetition = 1; repetition < repetition_count; ++repetition)
    best = std::min(best, timed_run(false).value());
  return best;
}

}  // namespace kernelgold::device
