#include "core/graph/locking.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "core/graph/monitor.hpp"
#include "core/graph/node.hpp"
#include "cugna/immortal.hpp"

namespace gna {

const Component* Component::root(std::shared_ptr<Component>& member) {
    while (member && member->parent_) member = std::shared_ptr(member->parent_);
    return member.get();
}

void Component::join(std::shared_ptr<Component>& member, std::shared_ptr<Component>& other) {
    if (root(member) == root(other) || !other) return;
    if (!member) {
        member = other;
    } else if (member->rank_ < other->rank_) {
        member->parent_ = other;
    } else {
        other->parent_ = member;
        member->rank_ = std::max(member->rank_, other->rank_ + 1);
    }
}

/// Other threads read it only while it is `away`, and under the mutex.
struct LockingThread {
    using Claims = std::vector<const Component*>;

    GraphLock* innermost = nullptr;
    bool has_mutex = false;
    bool locked_for_fork = false;
    const GraphLock* wanted = nullptr;  ///< what it waits for
    int absences = 0;
    LockingThread* next_away = nullptr;

    // Not a recursive mutex, which knows its owner by an id that a fork changes.
    static inline std::mutex mutex;
    /// The threads that are within a lock, and have let go of the mutex.
    static inline LockingThread* away = nullptr;

    static std::condition_variable& released() { return immortal<std::condition_variable>(); }

    /// Calls `wait` without the host's own lock.
    template <class Wait>
    static void patiently(Wait wait) {
        const HostHooks& hooks = host_hooks();
        void* state = hooks.before_wait ? hooks.before_wait() : nullptr;
        wait();
        if (hooks.after_wait) hooks.after_wait(state);
    }

    void take_mutex() {
        if (!mutex.try_lock()) patiently([] { mutex.lock(); });
        has_mutex = true;
    }

    void give_mutex() {
        has_mutex = false;
        mutex.unlock();
    }

    /// A thread may be in the list already, if it came back only for an inner lock.
    void go_away() {
        if (absences++ == 0) next_away = std::exchange(away, this);
    }

    void come_back() {
        if (--absences > 0) return;
        LockingThread** place = &away;
        while (*place != this) place = &(*place)->next_away;
        *place = next_away;
    }

    /// Beside variables, what is computed from constants is claimed only while it is evaluated. No
    /// thread that claims it then needs a variable, so the two cannot wait for each other.
    static Claims claims_of(const GraphLock& lock) {
        Claims claims;
        const auto add = [&](Node& node) {
            if (const Component* root = Component::root(node.component())) claims.push_back(root);
        };
        if (lock.node_) add(*lock.node_);
        const auto is_steady = [](const Output& x) { return !x || x.node().steady(); };
        const bool all_steady = std::ranges::all_of(lock.outputs_, is_steady);
        for (const Output& x : lock.outputs_) {
            if (x && (all_steady || !is_steady(x))) add(x.node());
        }
        return claims;
    }

    static bool claims_any(const GraphLock& lock) {
        if (lock.node_) return lock.node_->component() != nullptr;
        return std::ranges::any_of(lock.outputs_,
                                   [](const Output& x) { return x && x.node().component(); });
    }

    /// Whether one of its locks is in the way of this one. That one then tells when it ends.
    bool blocks(const GraphLock& lock) const {
        Claims asked = claims_of(lock);
        std::ranges::sort(asked);
        const auto is_asked = [&](const Component* x) {
            return std::ranges::binary_search(asked, x);
        };
        bool found = false;
        for (GraphLock* held = innermost; held; held = held->outer_) {
            if (held->everything_  ? lock.everything_ || !asked.empty()
                : lock.everything_ ? claims_any(*held)
                                   : std::ranges::any_of(claims_of(*held), is_asked))
                found = held->awaited_ = true;
        }
        return found;
    }

    bool is_blocked() const {
        for (const LockingThread* other = away; other; other = other->next_away) {
            if (other != this && other->blocks(*wanted)) return true;
        }
        return false;
    }

    /// Whether it waits, through others, for itself.
    bool is_deadlocked() const {
        std::vector<const LockingThread*> reached = {this};
        for (std::size_t k = 0; k < reached.size(); ++k) {
            for (const LockingThread* other = away; other; other = other->next_away) {
                if (other == reached[k] || !other->wanted || !other->blocks(*reached[k]->wanted))
                    continue;
                if (other == this) return true;
                if (!std::ranges::count(reached, other)) reached.push_back(other);
            }
        }
        return false;
    }

    void claim(const GraphLock& lock) {
        struct Waiting {
            LockingThread& thread;
            ~Waiting() {
                thread.wanted = nullptr;
                thread.come_back();
            }
        };
        wanted = &lock;
        go_away();
        const Waiting guard{*this};
        while (is_blocked()) {
            if (is_deadlocked()) {
                throw EvaluationError(
                    "Two threads each use, from within a function or a callback, a graph that the "
                    "other is computing. Let one finish first.");
            }
            patiently([] {
                std::unique_lock held(mutex, std::adopt_lock);
                released().wait(held);
                held.release();
            });
        }
    }

    bool may_unlock() const {
        if (!has_mutex || monitor::active()) return false;
        const GraphLock* lock = innermost;
        for (; !lock->outermost_; lock = lock->outer_) {
            if (lock->everything_) return false;
        }
        return claims_any(*lock);
    }
};

namespace {

thread_local LockingThread locking_thread;

bool others_are_away() {
    const LockingThread* first = LockingThread::away;
    return first && (first != &locking_thread || first->next_away);
}

/// Lets other threads finish with their graphs. They cannot be waited for without end: they may
/// need the host's lock, which we hold. One that takes this long is computing, or has stopped for
/// the host, and leaves the child no more than an interrupt would: nodes that are still tainted.
void before_fork() {
    LockingThread& own = locking_thread;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
    while (!own.has_mutex) {
        const bool late = std::chrono::steady_clock::now() >= deadline;
        own.locked_for_fork = LockingThread::mutex.try_lock();
        if (late || (own.locked_for_fork && !others_are_away())) return;
        if (std::exchange(own.locked_for_fork, false)) LockingThread::mutex.unlock();
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
}

void after_fork_in_parent() {
    if (std::exchange(locking_thread.locked_for_fork, false)) LockingThread::mutex.unlock();
}

void after_fork_in_child() {
    LockingThread& own = locking_thread;
    if (!own.has_mutex && !own.locked_for_fork) std::construct_at(&LockingThread::mutex);
    if (others_are_away()) std::construct_at(&LockingThread::released());
    LockingThread::away = own.absences > 0 ? &own : nullptr;
    own.next_away = nullptr;
    after_fork_in_parent();
}

[[maybe_unused]] const int fork_handler =
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

GraphLock::GraphLock(Scope scope) : everything_(scope == Scope::everything) { enter(); }
GraphLock::GraphLock(Node& node) : node_(&node) { enter(); }
GraphLock::GraphLock(std::span<const Output> outputs) : outputs_(outputs) { enter(); }
GraphLock::~GraphLock() { leave(); }

void GraphLock::enter() {
    LockingThread& own = locking_thread;
    outermost_ = !own.has_mutex;
    if (outermost_) own.take_mutex();
    outer_ = own.innermost;
    try {
        if ((everything_ || node_ || !outputs_.empty()) && others_are_away()) own.claim(*this);
    } catch (...) {
        leave();
        throw;
    }
    own.innermost = this;
}

void GraphLock::leave() noexcept {
    LockingThread& own = locking_thread;
    own.innermost = outer_;
    if (awaited_) LockingThread::released().notify_all();
    if (outermost_) own.give_mutex();
}

Unlocked::Unlocked(bool wanted) : released_(wanted && locking_thread.may_unlock()) {
    if (!released_) return;
    locking_thread.go_away();
    locking_thread.give_mutex();
}

Unlocked::~Unlocked() {
    if (!released_) return;
    locking_thread.take_mutex();
    locking_thread.come_back();
}

}  // namespace gna
