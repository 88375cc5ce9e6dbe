#pragma once

// Which tubes are near a point of the transverse plane.

#include "transformations/tracking/straws/simulation/helix.device.hpp"

namespace gna::generation {

/// Squares around the beam axis. Each lists the tubes that come within half a side of it.
struct Grid {
    double side;
    int columns;
    Span<int> offsets;
    Span<int> tubes;

    int column(double x) const {
        return static_cast<int>(min(max(0.0, x / side + 0.5 * columns), columns - 1.0));
    }
    double middle(int column) const { return (column + 0.5 - 0.5 * columns) * side; }
    Span<int> near(Vector at) const {
        return tubes.group(offsets, column(at.y) * columns + column(at.x));
    }
};

/// For each tube. It runs twice: without `grid.tubes` it only counts.
struct ListTubes {
    Span<const Wire> wires;
    double radius;
    Grid grid;
    Span<int> filled;

    void operator()(int tube, Atomics atomics) const {
        const Wire& wire = wires[tube];
        const double reach = radius + (0.5 + 0.7072) * grid.side;
        const Vector half = Vector{wire.direction.x, wire.direction.y, 0} * wire.half_length;
        const int first = grid.column(wire.centre.x - abs(half.x) - reach);
        const int last = grid.column(wire.centre.x + abs(half.x) + reach);
        const int top = grid.column(wire.centre.y + abs(half.y) + reach);
        for (int row = grid.column(wire.centre.y - abs(half.y) - reach); row <= top; ++row) {
            for (int column = first; column <= last; ++column) {
                const Vector gap =
                    Vector{grid.middle(column), grid.middle(row), wire.centre.z} - wire.centre;
                const double along = gap.dot(half) / max(half.dot(half), 1e-300);
                const Vector rest = gap - half * min(max(along, -1.0), 1.0);
                if (!(rest.dot(rest) <= reach * reach)) continue;
                const int square = row * grid.columns + column;
                const int place = atomics.add(filled[square], 1);
                if (grid.tubes.size) grid.tubes[grid.offsets[square] + place] = tube;
            }
        }
    }
};

}  // namespace gna::generation
