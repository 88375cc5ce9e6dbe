#include "core/compiler/derivatives/index_patterns.hpp"

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/graph/traversal.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {

bool is_structure(const Output& index, const Names& batch) {
    const auto can_change = [](const Node* node) {
        const auto* source = dynamic_cast<const Source*>(node);
        return source && source->settable();
    };
    return without(index.axes(), batch).size() == index.axes().size() &&
           std::ranges::none_of(upstream({index}), can_change);
}

int IndexPatterns::add(const Output& indices, const Axes& slots) {
    const PlacementScope scope(for_patterns);
    Names order = names_of(indices.axes());
    std::ranges::sort(order);
    const Output sorted = transpose(indices, order);
    std::vector<double> values = sorted.values();
    const auto found = std::ranges::find_if(all_, [&](const Pattern& known) {
        return to_string(known.indices.axes()) == to_string(sorted.axes()) &&
               known.values == values;
    });
    if (found != all_.end()) return static_cast<int>(found - all_.begin());
    const Output fixed = constant(values, sorted.axes());
    all_.push_back({fixed, slots, std::move(values)});
    return static_cast<int>(all_.size()) - 1;
}

}  // namespace gna
