#pragma once

#include "core/shapes/columns/items.device.hpp"

namespace gna::tables {

/// Unsigned keys in the order of the values, with NaN last in both directions.
template <class T>
struct MakeKeys {
    using Key = unsigned long long;
    static constexpr int bits = sizeof(T) == 8 ? 64 : 32;
    static constexpr Key sign = Key{1} << (bits - 1);
    static constexpr Key all = sign | (sign - 1);

    Span<const T> values;
    Span<Key> keys;
    bool descending;

    static Key rank(T x) {
        if constexpr (T(0.5) == T(0)) {
            return (static_cast<Key>(x) ^ sign) & all;
        } else {
            const Key raw = bits_of(x == 0 ? T(0) : x);  // -0 equals 0
            return (raw & sign) != 0 ? raw ^ all : raw | sign;
        }
    }

    void operator()(int row) const {
        const T x = values[row];
        keys[row] = !is_number(x) ? all : descending ? rank(x) ^ all : rank(x);
    }
};

struct KeyByGroup {
    Span<const int> groups;
    Span<const int> positions;
    Span<unsigned long long> keys;

    void operator()(int i) const { keys[i] = groups[positions[i]]; }
};

}  // namespace gna::tables
