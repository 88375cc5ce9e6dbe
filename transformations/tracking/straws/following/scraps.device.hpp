#pragma once

// Five or more connected cells that no piece has are a scrap: an electron that spirals within a few
// tubes, or a track with too few axial hits.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

/// A free cell is its own parent, and the others have none.
struct FindFreeCells {
    Readings readings;
    Span<const int> owner;
    Span<int> parent, is_free;

    void operator()(int cell) const {
        const Range own = readings.of(cell);
        bool taken = false;
        for (int i = own.from; i < own.to; ++i) taken |= owner[i] >= 0;
        parent[cell] = cell;
        is_free[cell] = !taken;
    }
};

struct UniteFreeCells {
    Cells cells;
    Span<const int> chosen, is_free;
    Span<int> parent;

    void operator()(int k, Atomics atomics) const {
        for (const int other : cells.linked_to(chosen[k])) {
            if (other < chosen[k] && is_free[other]) atomics.unite(parent, chosen[k], other);
        }
    }
};

/// A scrap is known by its lowest cell.
struct SizeScraps {
    Span<const int> chosen;
    Span<int> parent, root, sizes;

    void operator()(int k, Atomics atomics) const {
        atomics.add(sizes[root[k] = atomics.find(parent, chosen[k])], 1);
    }
};

struct KeepScraps {
    static constexpr int least_cells = 5;

    Span<const int> chosen;
    Span<int> sizes_then_keep;

    void operator()(int k) const {
        int& size = sizes_then_keep[chosen[k]];
        size = size >= least_cells;
    }
};

}  // namespace gna::stt
