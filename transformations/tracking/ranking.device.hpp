#pragma once

// Ranges of rows, and ways to order rows that do not depend on which thread comes first.

#include "core/shapes/columns/items.device.hpp"

namespace gna::tracking {

using Key = unsigned long long;

/// Of two keys the greater has the higher score, or else the lower index.
inline Key ranking(int score, int index) {
    return Key(unsigned(score)) << 32 | unsigned(0x7fffffff - index);
}
inline bool names(Key key, int index) { return unsigned(key) == unsigned(0x7fffffff - index); }
inline int index_of(Key key) { return key ? 0x7fffffff - int(key & 0x7fffffff) : -1; }

struct Range {
    int from, to;

    int size() const { return to - from; }
};

inline Range range_of(Span<const int> offsets, int k) { return {offsets[k], offsets[k + 1]}; }

/// By insertion, which suits the hits of a track. Shell's gaps keep a long list from stalling.
template <class T>
void sort_few(Span<T> values) {
    int gap = 1;
    while (gap < values.size / 24) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (int next = gap; next < values.size; ++next) {
            const T value = values[next];
            int k = next;
            for (; k >= gap && value < values[k - gap]; k -= gap) values[k] = values[k - gap];
            values[k] = value;
        }
    }
}

/// result = values[positions]. It turns offsets into cells, say, into those of what cells have.
struct LookUp {
    Span<const int> values, positions;
    Span<int> result;

    void operator()(int k) const { result[k] = values[positions[k]]; }
};

}  // namespace gna::tracking
