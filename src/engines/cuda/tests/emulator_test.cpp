// The emulator must expose a faulty kernel, or passing in it would prove nothing.
#include <gtest/gtest.h>

#include <ptx.cuh>

namespace kernelgold::cuda {
namespace {

template <auto kernel>
void launch_test_kernel(float* buffer, int cluster_size = 1) {
  const void* arguments[] = {&buffer};
  emulation::run_grid({.kernel = get_kernel_handle<kernel>(),
                       .cluster_count = 1,
                       .cluster_size = cluster_size,
                       .thread_count = 64,
                       .shared_bytes = 64 * sizeof(float)},
                      arguments);
}

float* get_shared_floats() { return reinterpret_cast<float*>(get_shared_memory()); }

class Emulator : public testing::Test {
 protected:
  static constexpr size_t buffer_bytes = 64 * sizeof(float);
  std::unique_ptr<device::Memory> memory = emulation::HostDevice().allocate(2 * buffer_bytes);
  float* buffer = static_cast<float*>(memory->get_subbuffer(0, buffer_bytes));
};

template <bool synchronizes>
void read_first_threads_value(float* output) {
  get_shared_floats()[threadIdx.x] = 1;
  if (synchronizes) __syncthreads();
  output[threadIdx.x] = get_shared_floats()[0];
}

TEST_F(Emulator, AMissingBarrierShowsInOneOfTwoLaunches) {
  const auto count_correct_launches = [&]<bool synchronizes>() {
    int count = 0;
    for (int launch = 0; launch < 2; ++launch) {
      launch_test_kernel<read_first_threads_value<synchronizes>>(buffer);
      count += static_cast<int>(std::count(buffer, buffer + 64, 1.0F) == 64);
    }
    return count;
  };
  EXPECT_EQ(count_correct_launches.operator()<true>(), 2);
  EXPECT_EQ(count_correct_launches.operator()<false>(), 1);
}

void read_copy_before_and_after_waiting(float* values) {
  if (threadIdx.x > 0) return;
  get_shared_floats()[0] = 0;
  copy_async(get_shared_floats(), values, 16);
  values[4] = get_shared_floats()[0];
  wait_for_copies();
  values[5] = get_shared_floats()[0];
}

TEST_F(Emulator, AnAsynchronousCopyEndsOnlyWhenItIsAwaited) {
  buffer[0] = 7;
  launch_test_kernel<read_copy_before_and_after_waiting>(buffer);
  EXPECT_TRUE(std::isnan(buffer[4]));
  EXPECT_EQ(buffer[5], 7);
}

void read_other_block_without_final_sync(float* output) {
  get_shared_floats()[threadIdx.x] = 1;
  sync_cluster();
  output[blockIdx.z] = *map_to_block(get_shared_floats(), static_cast<int>(1 - blockIdx.z));
}

TEST_F(Emulator, TheSharedMemoryOfAReturnedBlockIsPoisoned) {
  bool has_read_poison = false;
  for (int launch = 0; launch < 2; ++launch) {
    launch_test_kernel<read_other_block_without_final_sync>(buffer, 2);
    has_read_poison |= std::isnan(buffer[0] + buffer[1]);
  }
  EXPECT_TRUE(has_read_poison);
}

void read_past_buffer(float* values) { values[threadIdx.x] = __ldg(values + threadIdx.x + 1); }
void write_past_shared_memory(float* /*values*/) { get_shared_floats()[threadIdx.x + 1] = 0; }
void wait_for_missing_arrival(float* /*values*/) {
  auto* barrier = reinterpret_cast<Barrier*>(get_shared_memory());
  if (threadIdx.x == 0) init_barrier(barrier, 65);
  __syncthreads();
  arrive_at_barrier(barrier);
  wait_for_barrier(barrier, 0);
}

TEST_F(Emulator, ReportsOutOfBoundsAccessesAndDeadlocks) {
  EXPECT_THROW(launch_test_kernel<read_past_buffer>(buffer), std::runtime_error);
  EXPECT_THROW(launch_test_kernel<write_past_shared_memory>(buffer), std::runtime_error);
  EXPECT_THROW(launch_test_kernel<wait_for_missing_arrival>(buffer), std::runtime_error);
}

}  // namespace
}  // namespace kernelgold::cuda
