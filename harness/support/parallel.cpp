#include "support/parallel.hpp"

#include <algorithm>
#include <future>
#include <vector>

namespace kernelgold {

void run_jobs(size_t count, size_t threads, const std::function<void(JobQueue&)>& work) {
  JobQueue queue(count);
  const auto run_thread = [&] {
    try {
      work(queue);
    } catch (...) {
      queue.close();
      throw;
    }
  };
  std::vector<std::future<void>> futures(std::min(threads, count));
  for (auto& thread : futures) thread = std::async(std::launch::async, run_thread);
  for (auto& thread : futures) thread.get();
}

}  // namespace kernelgold
