// Distributes indexed jobs among threads.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

namespace kernelgold {

class JobQueue {
 public:
  explicit JobQueue(size_t count) : count_(count) {}

  std::optional<size_t> pop() {
    const size_t index = next_++;
    return index < count_ ? std::optional(index) : std::nullopt;
  }

  void close() { next_ = count_; }

 private:
  size_t count_;
  std::atomic<size_t> next_ = 0;
};

// Runs `work` on up to `threads` threads, which pop the jobs in order. An exception closes the
// queue, and is rethrown after the other threads finish.
void run_jobs(size_t count, size_t threads, const std::function<void(JobQueue&)>& work);

}  // namespace kernelgold
