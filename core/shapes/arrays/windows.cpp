// The faster forms of a gather and a scatter at fixed indices.
//
// Call the index's longest axis the bins. If the indices within each bin are nearly the same, as
// for an interpolation at a bin's quadrature points, then with a few places w = 0, 1, ...
//
//     table[index] = sum over w of table[first(bin) + w] * (index == first(bin) + w).
//
// The lookup is then one for each bin and place, and the rest is a product with a fixed array,
// which folding may reorder. A Jacobian along the table stays a band until the bins are summed. The
// scatter is the transpose of this.

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

constexpr const char* window_axis = "#window";

struct Windows {
    std::string bins;
    Output places;  ///< first(bin) + w
    Output chosen;  ///< 1 where the index is at that place
};

/// The places, the choice among them, and the number of indices outside; or none.
Outputs make_windows(const Output& index, const Axis& bins) {
    std::vector<double> values;
    try {
        values = index.values();
    } catch (const EvaluationError&) {
        return {};  // the plan reports that when it runs
    }
    const Index stride = index.type().row_major().stride(bins.name);
    std::vector<double> first(bins.size, std::numeric_limits<double>::infinity());
    for (Index k = 0; k < std::ssize(values); ++k) {
        if (!std::isfinite(values[k]) || values[k] != std::floor(values[k])) return {};
        double& own = first[k / stride % bins.size];
        own = std::min(own, values[k]);
    }
    double width = 0;
    for (Index k = 0; k < std::ssize(values); ++k)
        width = std::max(width, values[k] - first[k / stride % bins.size] + 1);
    const bool cached = std::ssize(values) <= machine::windows::cached_indices;
    if (width > (cached ? 2 : 1) * machine::windows::widest) return {};

    const PlacementScope scope(Placement{index.node().device(), DType::float64});
    const Output place = positions({window_axis, static_cast<Index>(width)});
    const Output start = constant(first, {bins});
    const Output offset = index - start;
    const auto is_there = [](Expr a, Expr b) { return equal(a, b); };
    const auto is_outside = [=](Expr x) { return 1 - is_whole(x, 0, width); };
    return {start + place, map("Chosen", is_there, offset, place),
            contract({map("Outside", is_outside, offset)}, names_of(index.axes()))};
}

/// For a lookup along an axis of so many entries.
std::optional<Windows> windows_for(const Specialisation& node, Index entries) {
    const Output& index = node.inputs[1];
    const Index count = index.type().size();
    if (node.varies[1] || node.accuracy == Accuracy::as_written || !node.nan_shows ||
        !node.assumptions || !node.assumptions->can_cover(index) ||
        count < machine::windows::fewest_indices)
        return {};
    const Axis bins = *std::ranges::max_element(index.axes(), {}, &Axis::size);
    if (count < machine::windows::indices_per_bin * bins.size) return {};
    const Outputs& made =
        node.assumptions->derived_from(index, [&] { return make_windows(index, bins); });
    if (made.empty()) return {};
    const Index width = made[0].type().axis(window_axis).size;
    if (machine::windows::per_table * width > entries || width * bins.size > count) return {};
    node.assumptions->add(made[2]);
    return Windows{bins.name, made[0], made[1]};
}

}  // namespace

Outputs Gather::specialise(const Specialisation& node) const {
    const Output& table = node.inputs[0];
    const auto windows = windows_for(node, table.type().axis(indexed()).size);
    if (!windows) return {};
    return {contract({gather(table, indexed(), windows->places), windows->chosen}, {window_axis})};
}

Outputs Scatter::specialise(const Specialisation& node) const {
    const auto windows = windows_for(node, to_.size);
    if (!windows) return {};
    Names within_bins = over_;
    Names scattered = {window_axis};
    if (std::erase(within_bins, windows->bins) > 0) scattered.push_back(windows->bins);
    const Output sums = contract({node.inputs[0], windows->chosen}, within_bins);
    return {apply<Scatter>({sums, windows->places}, scattered, to_)};
}

}  // namespace gna
