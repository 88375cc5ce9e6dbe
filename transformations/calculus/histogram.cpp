#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

constexpr std::size_t max_dimensions = 8;
constexpr double max_bins = 1e9;

/// The bin of each coordinate, or -1. A bin holds its lower edge, and the last its upper one too.
/// Along an axis without edges, a coordinate is the position of an entry.
Output bin_of(const Output& coordinate, const Axis& axis) {
    const auto is_number = [](Expr x) { return equal(x, x); };
    const Output x = require(coordinate, map("IsNumber", is_number, coordinate),
                             text("the coordinate along ", quote(axis.name), " is NaN"));
    if (!axis.edges) {
        const auto is_entry = [&](Expr i) {
            return is_whole(i, -1, static_cast<double>(axis.size));
        };
        return require(x, map("IsEntry", is_entry, x),
                       text("axis ", quote(axis.name), " has no edges, so its coordinate must be ",
                            "a whole number from -1 to ", axis.size - 1, ", but is not"));
    }
    const Output edges = constant(*axis.edges, {{"#edge", axis.size + 1}});
    const auto inside = [&](Expr at, Expr bin) {
        return where(both(axis.edges->front() <= at, at <= axis.edges->back()), bin, -1);
    };
    return map("Bin", inside, x, apply<Search>({edges, x}, "#edge"));
}

/// The bins of all the axes in a row, with the last running fastest.
Output cell_of(const Outputs& coordinates, const Axes& bins) {
    Output cell;
    for (std::size_t k = 0; k < bins.size(); ++k) {
        const Output bin = bin_of(stop_derivatives(coordinates[k]), bins[k]);
        const auto flat = [&](Expr before, Expr own) {
            return where(either(before < 0, own < 0), -1,
                         before * static_cast<double>(bins[k].size) + own);
        };
        cell = cell ? map("Cell", flat, cell, bin) : bin;
    }
    return cell;
}

Output fill(const Output& weights, const Output& cell, const Axes& bins, const Names& over) {
    const Axis cells{"#cell", element_count(bins)};
    const Output flat = apply<Scatter>({weights, cell}, over, cells);
    for (const Axis& axis : bins) {
        if (flat.type().has(axis.name))
            throw WiringError(text("its inputs have the axis ", quote(axis.name), " already."));
    }
    if (bins.size() > 1) return extract(flat, {{bins, 0}}, {cells.name});
    std::vector<Rename::Change> changes;
    changes.push_back({cells.name, bins[0]});
    return apply<Rename>({flat}, changes);
}

Outputs histogram(const Outputs& in, const Axes& bins, const Names& over) {
    Outputs sums;
    {
        // In float32 an edge would move, and a bin would lose digits with every event.
        const PlacementScope scope(DType::float64);
        const Output cell = cell_of(in, bins);
        sums = {fill(in.back(), cell, bins, over), fill(in.back() * in.back(), cell, bins, over)};
    }
    for (Output& sum : sums) sum = arrange(sum, sum.type().as(*current_placement().precision));
    return sums;
}

TransformationPtr make(const Attributes& attributes) {
    Axes bins;
    Names inputs;
    double cells = 1;
    for (std::size_t k = 0; k == 0 || attributes.has(text("bins", k)); ++k) {
        const Axis& axis = attributes.get<Axis>(text("bins", k));
        if (find(bins, axis.name))
            throw WiringError(text("axis ", quote(axis.name), " is given twice."));
        if (axis.size == 0) throw WiringError(text("axis ", quote(axis.name), " has no bins."));
        bins.push_back(axis);
        inputs.push_back(text("x", k));
        cells *= static_cast<double>(axis.size);
    }
    if (cells > max_bins) throw WiringError(text(cells, " bins are more than ", max_bins, "."));
    inputs.emplace_back("weights");
    return composite("Histogram", inputs, {"sum", "squares"},
                     [bins, over = attributes.names("over")](const Outputs& in) {
                         return histogram(in, bins, over);
                     });
}

Names attribute_names() {
    Names names = numbered("bins", max_dimensions);
    names.emplace_back("over");
    return names;
}

const Registration filling(
    "Histogram", "The sums of the events' weights and of their squares, in bins", attribute_names(),
    make,
    {{{{.axes = {{"event", 9}}, .low = -1, .high = 5, .differentiable = false},
       {{{"event", 9}, {"j", 2}}}},
      {{"bins0", Axis::binned("x", {0, 1, 2.5, 4})}, {"over", "event"}}},
     {{{.axes = {{"event", 700}}, .low = -1, .high = 5, .differentiable = false},
       {.axes = {{"event", 700}}, .low = 0, .high = 2, .differentiable = false},
       {{{"j", 2}}}},
      {{"bins0", Axis::binned("x", {0, 1, 2.5, 4})},
       {"bins1", Axis::binned("y", {0, 1, 2})},
       {"over", "event"}}}});

}  // namespace
}  // namespace gna
