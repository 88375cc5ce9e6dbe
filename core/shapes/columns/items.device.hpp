#pragma once

// What a per-item functor may use. The host compiler and NVRTC both read this.

#include "cugna/intrinsics.device.hpp"

namespace gna {

/// Rows in the memory of the device that runs the functor.
template <class T>
struct Span {
    T* data = nullptr;
    int size = 0;

    T& operator[](int i) const { return data[i]; }
    T* begin() const { return data; }
    T* end() const { return data + size; }
    Span part(int from, int to) const { return {data + from, to - from}; }

    /// The rows of one group.
    Span group(Span<const int> offsets, int k) const { return part(offsets[k], offsets[k + 1]); }
    operator Span<const T>() const { return {data, size}; }
};

// These give the same bits on both devices, which sin, exp and the like do not.
using intrinsic::abs;
using intrinsic::bits_of;
using intrinsic::count_bits;
using intrinsic::float_of;
using intrinsic::floor;
using intrinsic::fma;
using intrinsic::lowest_bit;  // -1 if there is none
using intrinsic::sqrt;

/// How many values an item should work on at once: enough for a CPU's vector loops, and 1 on
/// a GPU, where they then stay in registers.
using intrinsic::side_by_side;

inline int abs(int x) { return x < 0 ? -x : x; }

/// False for NaN.
template <class T>
bool is_number(T x) {
    return x == x;  // NOLINT(misc-redundant-expression)
}

/// The first where either is NaN.
template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}

/// For memory that other items write too. Each returns the value from before. On a CPU thread that
/// has the whole loop to itself, they are plain loads and stores.
struct Atomics {
    using Wide = unsigned long long;

    bool concurrent;

    int add(int& place, int value) const { return added(place, value); }
    Wide add(Wide& place, Wide value) const { return added(place, value); }
    int min(int& place, int value) const { return lowered(place, value); }
    Wide min(Wide& place, Wide value) const { return lowered(place, value); }
    int max(int& place, int value) const { return raised(place, value); }
    Wide max(Wide& place, Wide value) const { return raised(place, value); }

    unsigned set_bits(unsigned& place, unsigned bits) const {
        return concurrent ? intrinsic::set_bits(place, bits) : exchange(place, place | bits);
    }

    /// Writes `key` to a place that holds 0, and is never changed again. Returns what it now holds.
    Wide claim(Wide& place, Wide key) const {
        if (const Wide seen = intrinsic::glimpse(place)) return seen;
        const Wide old =
            concurrent ? intrinsic::compare_and_swap(place, Wide{0}, key) : exchange(place, key);
        return old ? old : key;
    }

    /// Union-find over `parent`, which starts as 0, 1, 2, ... A root is its set's lowest member.
    void unite(Span<int> parent, int a, int b) const {
        while (true) {
            a = find(parent, a);
            b = find(parent, b);
            if (a == b) return;
            const int high = gna::max(a, b);
            const int low = gna::min(a, b);
            if (!concurrent) {
                parent[high] = low;
                return;
            }
            if (intrinsic::compare_and_swap(parent[high], high, low) == high) return;
        }
    }

    /// Like `root`, and shortens the path for those who follow. Whichever of two such writes wins,
    /// an item is left with one of its ancestors.
    int find(Span<int> parent, int item) const {
        while (true) {
            const int above = load(parent[item]);
            if (above == item) return item;
            const int further = load(parent[above]);
            if (further == above) return above;
            store(parent[item], further);
            item = further;
        }
    }

   private:
    template <class T>
    static T exchange(T& place, T value) {
        const T old = place;
        place = value;
        return old;
    }
    template <class T>
    T added(T& place, T value) const {
        return concurrent ? intrinsic::add(place, value) : exchange(place, place + value);
    }
    template <class T>
    T lowered(T& place, T value) const {
        return concurrent ? intrinsic::lower_to(place, value)
                          : exchange(place, gna::min(place, value));
    }
    template <class T>
    T raised(T& place, T value) const {
        return concurrent ? intrinsic::raise_to(place, value)
                          : exchange(place, gna::max(place, value));
    }
    int load(const int& place) const { return concurrent ? intrinsic::load(place) : place; }
    void store(int& place, int value) const {
        concurrent ? intrinsic::store(place, value) : void(place = value);
    }
};

/// In a later loop than the one that unites. It takes as long as the path, which may be as long as
/// the set: for sets without a bound, use `Atomics::find`.
inline int root(Span<const int> parent, int item) {
    while (parent[item] != item) item = parent[item];
    return item;
}

/// The group that a row belongs to, by bisection.
inline int group_of(Span<const int> offsets, int row) {
    int first = 0;
    for (int count = offsets.size - 1; count > 1; count -= count / 2) {
        if (offsets[first + count / 2] <= row) first += count / 2;
    }
    return first;
}

template <class Functor>
void run_item(const Functor& functor, int i, Atomics atomics) {
    if constexpr (requires { functor(i, atomics); }) {
        functor(i, atomics);
    } else {
        functor(i);
    }
}

}  // namespace gna
