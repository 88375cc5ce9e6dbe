#pragma once

#include <functional>

#include "cugna/types.hpp"

namespace gna {

/// The CPU threads in use: by default OMP_NUM_THREADS, else the process's CPU limit.
int thread_count();
void set_thread_count(int count);

/// Whether `parallel_for` may use more threads than the caller's.
bool can_use_threads();

/// While it lives, this thread's loops stay on it: for threads that share the work another way.
class SingleThreaded {
   public:
    SingleThreaded();
    ~SingleThreaded();
    SingleThreaded(const SingleThreaded&) = delete;
    SingleThreaded& operator=(const SingleThreaded&) = delete;

   private:
    bool outer_;
};

/// Calls `task(index, worker)` for each index below `count`, with `worker < thread_count()` unique
/// among the tasks running at once. Rethrows the first exception, starting no task after it.
/// A call from within a task, or while another thread has the workers, runs on the caller as
/// worker 0. The caller is always worker 0.
void parallel_for(Index count, const std::function<void(Index index, int worker)>& task);

}  // namespace gna
