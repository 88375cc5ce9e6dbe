#pragma once

// The cellular automaton's final states, by union-find. A cell with at most two active neighbours
// is unambiguous. Those form tracklets, and the others blobs.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

/// Links are in ascending order. Starting from the lowest one leaves few sets to unite.
struct HookCells {
    Cells cells;
    Span<int> parent, more;

    void operator()(int cell) const {
        const bool ambiguous = cells.is_ambiguous(cell);
        int lowest = cell, count = 0;
        for (const int other : cells.linked_to(cell)) {
            const bool alike = (other < cell) & (cells.is_ambiguous(other) == ambiguous);
            lowest = min(lowest, alike ? other : cell);
            count += alike;
        }
        parent[cell] = lowest;
        more[cell] = count > 1;
    }
};

struct UniteCells {
    Cells cells;
    Span<const int> more;
    Span<int> parent;

    void operator()(int cell, Atomics atomics) const {
        if (!more[cell]) return;
        for (const int other : cells.linked_to(cell)) {
            if (other > cell) break;
            if (cells.is_ambiguous(other) == cells.is_ambiguous(cell))
                atomics.unite(parent, cell, other);
        }
    }
};

struct FindRoots {
    Span<int> parent, root;

    void operator()(int cell, Atomics atomics) const { root[cell] = atomics.find(parent, cell); }
};

/// Tracklets, or else blobs, are numbered in the order of their lowest cells.
struct Numbering {
    Cells cells;
    Span<const int> root;
    bool ambiguous;
    Span<int> before;

    bool has(int cell) const { return cells.is_ambiguous(cell) == ambiguous; }
};

struct MarkRoots {
    Numbering groups;

    void operator()(int cell) const {
        groups.before[cell] = groups.root[cell] == cell && groups.has(cell);
    }
};

struct NumberGroups {
    Numbering groups;
    Span<int> label, roots;

    void operator()(int cell) const {
        const int number = groups.before[groups.root[cell]];
        label[cell] = groups.has(cell) ? number : -1;
        if (range_of(groups.before, cell).size()) roots[number] = cell;
    }
};

struct Tracklets {
    Cells cells;
    Span<const int> label, roots;

    template <class Visit>
    void each_cell(int tracklet, Visit visit) const {
        const int root = roots[tracklet];
        visit(root);
        for (int cell : cells.linked_to(root)) {
            for (int previous = root; label[cell] >= 0;) {
                if (cell == root) return;
                visit(cell);
                const Span<const int> links = cells.linked_to(cell);
                if (links.size < 2) break;
                const int next = links[0] == previous ? links[1] : links[0];
                previous = cell;
                cell = next;
            }
        }
    }
};

/// With the blobs counted from both ends, a maximum finds the lowest and the highest.
struct TouchBlobs {
    Cells cells;
    Span<const int> tracklet, blob;
    int blobs;
    Span<Ends> ends;

    void operator()(int cell, Atomics atomics) const {
        if (blob[cell] < 0) return;
        for (const int other : cells.linked_to(cell)) {
            if (tracklet[other] < 0) continue;
            atomics.max(ends[tracklet[other]].blob[0], blobs - blob[cell]);
            atomics.max(ends[tracklet[other]].blob[1], blob[cell] + 1);
        }
    }
};

/// Two pairs of (blob, tracklet) each. Those that do not exist sort last.
struct PairEnds {
    int blobs;
    Span<Ends> ends;
    Span<Key> keys;
    Span<int> values, counts;

    void operator()(int tracklet, Atomics atomics) const {
        const int low = blobs - ends[tracklet].blob[0];
        const int high = ends[tracklet].blob[1] - 1;
        const Ends found{{high < 0 ? -1 : low, high > low ? high : -1}};
        ends[tracklet] = found;
        for (int k = 0; k < 2; ++k) {
            keys[2 * tracklet + k] = found.blob[k] < 0 ? blobs : found.blob[k];
            values[2 * tracklet + k] = tracklet;
            if (found.blob[k] >= 0) atomics.add(counts[found.blob[k]], 1);
        }
    }
};

/// A tracklet's state is the id of its lowest tube. A blob is labelled in the same way.
struct Labels {
    Span<const int> ids, tube, tracklet_roots, blob_roots;

    int of_tracklet(int k) const { return ids[tube[tracklet_roots[k]]]; }
    int of_blob(int k) const { return ids[tube[blob_roots[k]]]; }
};

struct LabelHits {
    Labels labels;
    Span<const int> cell, tracklet, blob;
    Span<int> label;
    Span<unsigned char> ambiguous;

    void operator()(int hit) const {
        const int own = cell[hit];
        ambiguous[hit] = own >= 0 && tracklet[own] < 0;
        label[hit] = own < 0          ? -1
                     : ambiguous[hit] ? labels.of_blob(blob[own])
                                      : labels.of_tracklet(tracklet[own]);
    }
};

struct LabelMultiStates {
    Labels labels;
    Span<const int> offsets, states;
    Span<int> blob, tracklet;

    void operator()(int k) const {
        for (int i = offsets[k]; i < offsets[k + 1]; ++i) {
            blob[i] = labels.of_blob(k);
            tracklet[i] = labels.of_tracklet(states[i]);
        }
    }
};

}  // namespace gna::stt
