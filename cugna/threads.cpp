#include "cugna/threads.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "cugna/resource_limits.hpp"

namespace gna {
namespace {

using Task = std::function<void(Index, int)>;

thread_local bool within_task = false;

/// Waits for a condition on atomics. It spins first: loops tend to follow each other more closely
/// than a sleeping thread wakes.
class Signal {
   public:
    static constexpr std::chrono::microseconds spin_time{100};

    template <class Condition>
    void wait(Condition holds) {
        const auto deadline = std::chrono::steady_clock::now() + spin_time;
        while (!holds()) {
            if (std::chrono::steady_clock::now() < deadline) continue;
            std::unique_lock lock(mutex_);
            ++sleepers_;
            wake_.wait(lock, holds);
            --sleepers_;
            return;
        }
    }

    void notify() {
        if (sleepers_ == 0) return;
        const std::lock_guard lock(mutex_);
        wake_.notify_all();
    }

   private:
    std::mutex mutex_;
    std::condition_variable wake_;
    std::atomic<int> sleepers_{0};
};

/// Threads that help the caller with one loop at a time. The caller waits only for those that
/// joined in, so one that is slow to wake delays nothing.
class Team {
   public:
    explicit Team(int size) : size_(size) {
        try {
            for (int worker = 1; worker < size; ++worker) {
                threads_.emplace_back([this, worker] { serve(worker); });
            }
        } catch (const std::system_error& error) {
            stop();
            throw Error("Cannot start " + std::to_string(size) + " threads (" + error.what() +
                        "). Ask for fewer, for example with OMP_NUM_THREADS.");
        }
    }
    ~Team() { stop(); }

    int size() const { return size_; }

    void run(Index count, const Task& task) {
        task_ = &task;
        count_ = count;
        next_ = 0;
        open_ = true;
        ++loops_;
        started_.notify();
        take_tasks(0);
        open_ = false;
        finished_.wait([&] { return helping_ == 0; });
        if (failed_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
    }

   private:
    void serve(int worker) {
        within_task = true;
        for (Index seen = 0;;) {
            started_.wait([&] { return loops_ != seen; });
            seen = loops_;
            if (stopping_) return;
            // Announced before looking, so the caller either sees us or has already closed.
            ++helping_;
            if (open_) take_tasks(worker);
            if (--helping_ == 0) finished_.notify();
        }
    }

    void take_tasks(int worker) noexcept {
        try {
            for (Index index = next_++; index < count_ && !failed_; index = next_++) {
                (*task_)(index, worker);
            }
        } catch (...) {
            if (!failed_.exchange(true)) error_ = std::current_exception();
        }
    }

    void stop() {
        stopping_ = true;
        ++loops_;
        started_.notify();
        for (std::thread& thread : threads_) thread.join();
    }

    int size_;
    std::vector<std::thread> threads_;
    Signal started_, finished_;
    const Task* task_ = nullptr;
    Index count_ = 0;
    std::exception_ptr error_;
    std::atomic<bool> open_{false}, failed_{false}, stopping_{false};
    alignas(64) std::atomic<Index> loops_{0};
    alignas(64) std::atomic<Index> next_{0};
    alignas(64) std::atomic<int> helping_{0};
};

std::atomic<int> chosen_count{0};
std::atomic<bool> team_taken{false};
Team* team = nullptr;  // left asleep at exit, when another thread may still be using it

// A forked child has none of the threads, so it abandons the team and starts its own.
[[maybe_unused]] const int pool_fork_handler = pthread_atfork(nullptr, nullptr, [] {
    team = nullptr;
    team_taken = false;
});

/// Marks this thread as within a loop, and takes the team if that is wanted and free.
struct Loop {
    explicit Loop(bool wants_team)
        : nested(std::exchange(within_task, true)),
          has_team(wants_team && !nested && !team_taken.exchange(true)) {}
    ~Loop() {
        within_task = nested;
        if (has_team) team_taken = false;
    }
    const bool nested;
    const bool has_team;
};

}  // namespace

int thread_count() {
    static const int by_default = resource_limits::threads();
    const int chosen = chosen_count;
    return chosen > 0 ? chosen : by_default;
}

void set_thread_count(int count) {
    if (count < 1) {
        throw Error("The thread count must be at least 1, not " + std::to_string(count) + ".");
    }
    chosen_count = count;
}

bool can_use_threads() { return !within_task && thread_count() > 1; }

SingleThreaded::SingleThreaded() : outer_(std::exchange(within_task, true)) {}
SingleThreaded::~SingleThreaded() { within_task = outer_; }

void parallel_for(Index count, const Task& task) {
    const int threads = thread_count();
    const Loop loop(count > 1 && threads > 1);
    if (!loop.has_team) {
        for (Index index = 0; index < count; ++index) task(index, 0);
        return;
    }
    if (team == nullptr || team->size() != threads) {
        delete std::exchange(team, nullptr);
        team = new Team(threads);
    }
    team->run(count, task);
}

}  // namespace gna
