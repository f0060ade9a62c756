// One case's buffers in the arena: adjacent to guard pages, surrounded by canaries, and poisoned.
#pragma once

#include "cases/golden.hpp"
#include "support/permutation.hpp"
#include "support/poison.hpp"
#include "worker/arena.hpp"

namespace kernelgold {

// A buffer can be adjacent to a guard page at only one end.
enum class Placement { at_end, at_start, unaligned };

// The number of plans that can have buffers in one arena.
inline constexpr int max_plan_count = 4;

class CaseBuffers {
 public:
  // The caller reuses `scratch` across cases, because page faults are slow.
  CaseBuffers(Arena& arena, const Golden& golden, Layout layout, std::vector<std::byte>& scratch,
              int plan_id = 0);

  const Golden& golden() const { return golden_; }
  Layout layout() const { return layout_; }
  int plan_id() const { return plan_id_; }
  bool has_constants() const;
  PrepareRequest write_constants(InputData data, size_t overread_bytes);
  // Writes the other inputs, and poisons the outputs and the workspace. The buffer with the
  // index `moved_buffer`, modulo their count, gets another placement than the others.
  Binding make_binding(const Declaration& plan, Placement placement, InputData data, Poison poison,
                       int moved_buffer = -1);

  // Returns an error message if a canary was overwritten.
  std::optional<std::string> find_out_of_bounds_write() const;
  // Returns the outputs, channels first. They are valid until the next call.
  std::vector<const std::byte*> read_outputs();
  // For comparison with another run.
  std::string hash_outputs() const;

 private:
  enum class Role { input, output, writable_input, workspace, count };
  struct NamedBuffer {
    BufferRef buffer;
    std::string name;
  };

  BufferRef allocate_buffer(Role role, size_t index, size_t bytes, Placement placement,
                            size_t alignment, size_t overread_bytes);
  void write_input(size_t index, const BufferRef& buffer, InputData data);

  Arena& arena_;
  const Golden& golden_;
  Layout layout_;
  Problem problem_;  // In the layout under test.
  std::vector<std::byte>& scratch_;
  int plan_id_;
  std::vector<BufferRef> constants_;
  std::vector<BufferRef> outputs_;
  std::vector<NamedBuffer> writable_;
  std::map<int, std::optional<std::pair<size_t, InputData>>> slot_contents_;  // Offset and data.
};

}  // namespace kernelgold
