#include "core/compiler/rerolling/grid.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna::rerolling {
namespace {

Index stride_of(const Axes& axes, std::size_t k) {
    Index stride = 1;
    while (++k < axes.size()) stride *= axes[k].size;
    return stride;
}

template <class T, class Same>
void drop_repeats(std::vector<T>& entries, Axes& axes, Same same) {
    for (std::size_t k = axes.size(); k-- > 0;) {
        const Index stride = stride_of(axes, k);
        std::vector<T> first;
        Index i = 0;
        for (; i < std::ssize(entries); ++i) {
            const Index along = i / stride % axes[k].size;
            if (along == 0) first.push_back(entries[i]);
            if (along > 0 && !same(entries[i], entries[i - along * stride])) break;
        }
        if (i < std::ssize(entries)) continue;
        entries = std::move(first);
        axes.erase(axes.begin() + static_cast<Index>(k));
    }
}

bool is_host_constant(const Output& x) {
    return x.node().is_source() && x.node().steady() && x.side() == Device::cpu;
}

bool are_equal_constants(const Output& a, const Output& b) {
    return is_host_constant(a) && is_host_constant(b) && a.type().same_layout(b.type()) &&
           a.type().size() > 0 &&
           std::memcmp(a.read(Device::cpu), b.read(Device::cpu), a.type().bytes()) == 0;
}

/// The axis of `to` whose entries are `coordinates`, whatever those of the others are.
const Axis* axis_that_counts(const std::vector<Index>& coordinates, Index size, const Axes& to) {
    for (std::size_t k = 0; k < to.size(); ++k) {
        const Index stride = stride_of(to, k);
        bool counts = to[k].size == size;
        for (Index i = 0; counts && i < std::ssize(coordinates); ++i)
            counts = coordinates[i] == i / stride % size;
        if (counts) return &to[k];
    }
    return nullptr;
}

}  // namespace

Grid without_repeats(const Grid& grid) {
    Grid fewer = grid;
    drop_repeats(fewer.members, fewer.axes, [](const Output& a, const Output& b) {
        return a == b || are_equal_constants(a, b);
    });
    return fewer;
}

Output numbers_along(const std::vector<double>& numbers, const Axes& axes) {
    std::vector<double> fewer = numbers;
    Axes kept = axes;
    drop_repeats(fewer, kept, [](double a, double b) {
        return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
    });
    const PlacementScope scope(Placement{Device::cpu, DType::float64});
    return kept.empty() ? number(fewer[0]) : constant(fewer, kept);
}

Output stacked(const Grid& grid) {
    std::vector<Block> blocks(grid.members.size());
    for (std::size_t k = 0; k < grid.axes.size(); ++k) {
        const Index stride = stride_of(grid.axes, k);
        for (Index i = 0; i < std::ssize(blocks); ++i)
            blocks[i].push_back({{}, i / stride % grid.axes[k].size});
    }
    return assemble(grid.members, blocks, grid.axes).named(grid.members[0].name());
}

Output stacked_once(const Grid& grid) {
    Placement placement{Device::cpu, DType::float64};
    for (const Output& x : grid.members) {
        placement.derived |= x.node().derived() && !x.node().is_source();
        if (x.node().device() == Device::cuda) placement.device = Device::cuda;
    }
    const PlacementScope scope(placement);
    if (!std::ranges::all_of(grid.members, is_host_constant)) return stacked(grid);
    std::vector<double> values;
    values.reserve(grid.members.size() * grid.members[0].type().size());
    for (const Output& x : grid.members) std::ranges::copy(x.values(), std::back_inserter(values));
    Axes axes = grid.axes;
    align(axes, grid.members[0].axes());
    return constant(values, axes, grid.members[0].name());
}

Output selected(const Output& array, const Axes& from, const std::vector<Index>& positions,
                const Axes& to) {
    Axes present;
    std::vector<double> places(positions.size());
    std::vector<Rename::Change> changes;
    Names taken;
    for (std::size_t k = 0; k < from.size(); ++k) {
        if (!array.type().has(from[k].name)) continue;
        present.push_back(from[k]);
        const Index stride = stride_of(from, k);
        std::vector<Index> coordinates;
        for (std::size_t i = 0; i < positions.size(); ++i) {
            coordinates.push_back(positions[i] / stride % from[k].size);
            places[i] =
                places[i] * static_cast<double>(from[k].size) + static_cast<double>(coordinates[i]);
        }
        const Axis* same = axis_that_counts(coordinates, from[k].size, to);
        if (!same || contains(taken, same->name)) continue;
        taken.push_back(same->name);
        if (same->name != from[k].name) changes.push_back({from[k].name, *same});
    }
    if (taken.size() == present.size())
        return changes.empty() ? array : apply<Rename>({array}, changes);
    const Axis row{"#all like", element_count(present)};
    changes = {{present[0].name, row}};
    const Output flat = present.size() == 1 ? apply<Rename>({array}, changes)
                                            : assemble({array}, {{{present, 0}}}, {row});
    return gather(flat, row.name, numbers_along(places, to));
}

std::vector<Index> in_order(Index count) {
    std::vector<Index> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
}

Output spread_along(const Output& x, const Axis& axis) {
    return x.type().has(axis.name) ? x : repeat_first({x, positions(axis)});
}

}  // namespace gna::rerolling
