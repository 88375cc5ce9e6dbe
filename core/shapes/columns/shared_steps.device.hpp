#pragma once

// The functors behind Work's own operations.

#include "core/shapes/columns/items.device.hpp"

namespace gna::shared {

struct CopyInteger {
    const int* from;
    int* to;

    void operator()(int /*i*/) const { *to = *from; }
};

struct FindGroups {
    Span<const int> offsets;
    Span<int> group;

    void operator()(int row) const { group[row] = group_of(offsets, row); }
};

struct Enumerate {
    Span<int> positions;

    void operator()(int i) const { positions[i] = i; }
};

struct UniteEdges {
    Span<const int> first;
    Span<const int> second;
    Span<int> parent;

    void operator()(int i, Atomics atomics) const { atomics.unite(parent, first[i], second[i]); }
};

struct LabelVertices {
    Span<int> parent;
    Span<int> labels;

    void operator()(int i, Atomics atomics) const { labels[i] = atomics.find(parent, i); }
};

}  // namespace gna::shared
