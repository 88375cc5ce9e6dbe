#pragma once

#include <cstdint>
#include <memory>
#include <span>

/// How threads share graphs. One mutex guards all wiring and all flags, and is held briefly. Long
/// work **claims** the graphs that it uses, and lets go of the mutex while it computes.
namespace gna {

class Node;
class Output;

/// A set of connected nodes, in a disjoint-set forest. Constants belong to none, and what is
/// computed from constants alone does not connect its readers.
class Component {
   public:
    /// These two need the mutex. Null stays null.
    static const Component* root(std::shared_ptr<Component>& member);
    static void join(std::shared_ptr<Component>& member, std::shared_ptr<Component>& other);

   private:
    std::shared_ptr<Component> parent_;
    int rank_ = 0;
};

/// Held by whatever changes or evaluates a graph. Re-entrant. What it is given must outlive it.
class GraphLock {
   public:
    enum class Scope : std::uint8_t { mutex, everything };

    /// The mutex alone, or also a claim on all graphs.
    explicit GraphLock(Scope scope = Scope::mutex);

    /// The mutex, and a claim on the graphs of these. It waits until no other thread has one, and
    /// throws if that thread is waiting for this one.
    explicit GraphLock(Node& node);
    explicit GraphLock(std::span<const Output> outputs);

    ~GraphLock();
    GraphLock(const GraphLock&) = delete;
    GraphLock& operator=(const GraphLock&) = delete;

   private:
    friend struct LockingThread;

    void enter();
    void leave() noexcept;

    Node* node_ = nullptr;
    std::span<const Output> outputs_;
    bool everything_ = false;
    bool outermost_ = false;      ///< it has taken the mutex
    bool awaited_ = false;        ///< by another thread
    GraphLock* outer_ = nullptr;  ///< of the same thread
};

/// Lets go of the mutex and keeps the claims, for work on nothing but the claimed graphs and on
/// constants. It does nothing if the lock that took the mutex has claimed no graph.
class Unlocked {
   public:
    explicit Unlocked(bool wanted = true);
    ~Unlocked();
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;

   private:
    bool released_;
};

}  // namespace gna
