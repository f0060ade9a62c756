// The part of a plan that every device shares: transfers, memory checks and timing.
#pragma once

#include <optional>
#include <vector>

#include "device/guarded_buffer.hpp"
#include "kernelgold/engine.hpp"

namespace kernelgold::device {

// A derived plan takes its addresses in its constructor, and implements run() by queueing work on
// the device's stream. fetch() throws if that work wrote outside its buffers, or changed an input
// or a constant.
class DevicePlan : public Plan {
 public:
  DevicePlan(Device& device, const Problem& problem);

  void bind(const Buffers& bound) override;
  void sync() override { device_.synchronize(); }
  void fetch() override;
  std::optional<double> timed_run(bool cold) override;

  // The best time of a few runs on synthetic data, to choose between plans before bind().
  double measure_min_seconds();

 protected:
  // By index in the problem. Constants have no address until add_constant() gives them one.
  Address input(size_t index) { return inputs_.at(index).value().address(); }
  Address output(size_t index) { return outputs_.address(index); }
  GuardedBuffer& outputs() { return outputs_; }

  // Uploads weights or a table now.
  Address add_constant(std::string name, std::vector<std::byte> contents);
  // Memory that is poisoned at every bind(), and reported in the declaration. Null if empty.
  Address add_workspace(size_t bytes);

  // Set this if run() waits for the device, which a held stream would never let it finish.
  // With CUDA it is set automatically after a 1 s timeout.
  bool waits_inside_run = false;

 private:
  struct Constant {
    GuardedBuffer buffer;
    std::vector<std::byte> contents;
  };

  void check_unchanged(GuardedBuffer& buffer, const void* original);

  Device& device_;
  std::vector<std::optional<GuardedBuffer>> inputs_;
  GuardedBuffer outputs_;
  std::vector<Constant> constants_;
  std::vector<GuardedBuffer> workspaces_;
  bool loaded_ = false;
};

template <class Value>
std::vector<std::byte> bytes_of(const std::vector<Value>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

}  // namespace kernelgold::device
