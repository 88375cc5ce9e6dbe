#include "core/drivers/objective/shortcuts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/compiler/rewrite.hpp"
#include "core/drivers/plans/rewrites.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"

namespace gna {
namespace {

constexpr Index widest_window = 6;
constexpr Index fewest_indices = 1024;

}  // namespace

Shortcuts::Shortcuts(const Output& original, const Outputs& variables) {
    const DependentSubgraph subgraph({original}, variables);
    const auto rule = [&](const Node& node, const Outputs& inputs) {
        const Transformation* transformation = node.transformation().get();
        if (dynamic_cast<const Gather*>(transformation) && !subgraph.varies(node.inputs()[1]))
            return in_windows(node, inputs, original.axes());
        const auto* map = dynamic_cast<const Map*>(transformation);
        if (!map || !map->shortcut()) return Outputs();
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            if (subgraph.varies(node.inputs()[k]) &&
                contains(map->shortcut()->fixed, map->inputs()[k]))
                return Outputs();
        }
        return apply_all(std::make_shared<Map>(map->kind(), map->inputs(), map->outputs(),
                                               map->shortcut()->definition),
                         inputs, node.name());
    };
    statistic = rewrite({original}, subgraph.nodes(), {}, rule)[0];
}

Outputs Shortcuts::in_windows(const Node& node, const Outputs& inputs, const Axes& batch) {
    const std::string& over = static_cast<const Gather&>(*node.transformation()).indexed();
    const Output& table = inputs[0];
    const Axes& axes = inputs[1].axes();
    const Index count = element_count(axes);
    if (count < fewest_indices || without(axes, names_of(batch)).size() < axes.size()) return {};
    const Axis longest = *std::ranges::max_element(axes, {}, &Axis::size);
    if (count < 2 * widest_window * longest.size) return {};

    const Output index = planned(inputs[1], "Index");
    const std::vector<double> values = index.values();
    const Index stride = index.type().row_major().stride(longest.name);
    std::vector<double> first(longest.size, std::numeric_limits<double>::infinity());
    for (Index k = 0; k < count; ++k) {
        if (values[k] != std::floor(values[k])) return {};
        double& own = first[k / stride % longest.size];
        own = std::min(own, values[k]);
    }
    double width = 0;
    for (Index k = 0; k < count; ++k)
        width = std::max(width, values[k] - first[k / stride % longest.size] + 1);
    if (!(width <= widest_window && 3 * width <= static_cast<double>(table.type().axis(over).size)))
        return {};

    const Axis window{"#window", static_cast<Index>(width)};
    Output places;
    Output chosen;
    {
        const PlacementScope scope(Placement{index.node().device(), DType::float64});
        const Output start = constant(first, {longest});
        const Output offset = index - start;
        places = start + positions(window);
        chosen = map(
            "Chosen", [](Expr a, Expr b) { return equal(a, b); }, offset, positions(window));
        const auto outside = [=](Expr x) { return 1 - is_whole(x, 0, width); };
        misses_.push_back(contract({map("Outside", outside, offset)}, names_of(axes)));
    }
    return {contract({gather(table, over, places), chosen}, {window.name}).named(node.name())};
}

bool Shortcuts::valid() const {
    return std::ranges::all_of(misses_, [](const Output& x) { return x.values()[0] == 0; });
}

}  // namespace gna
