#include "core/drivers/objective/element_order.hpp"

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

template <class Kind>
Output permuted(const Output& x, const std::string& axis, const std::vector<double>& from) {
    const std::string old = "#old order";
    return apply<Kind>({rename(x, {axis}, {old}), constant(from, {{axis, std::ssize(from)}})}, old);
}

std::vector<double> inverse_permutation(const std::vector<double>& places) {
    std::vector<double> inverse(places.size());
    for (std::size_t k = 0; k < places.size(); ++k)
        inverse[static_cast<Index>(places[k])] = static_cast<double>(k);
    return inverse;
}

}  // namespace

Output in_rerolled_order(const Output& row, const std::string& axis,
                         const std::vector<double>& places) {
    return places.empty() ? row : permuted<Gather>(row, axis, inverse_permutation(places));
}

Expansion in_given_order(Expansion expansion, const std::string& axis,
                         const std::vector<double>& places) {
    if (places.empty()) return expansion;
    expansion.gradient = permuted<Pick>(expansion.gradient, axis, places);
    if (expansion.rows > 0) {
        const LowRank form{std::ssize(places), expansion.rows};
        std::vector<double> from;
        for (Index first = 0; first < form.size(); first = std::ssize(from)) {
            if (first >= form.w() && first < form.jacobian()) {
                from.push_back(static_cast<double>(first));
                continue;
            }
            for (const double place : places) from.push_back(static_cast<double>(first) + place);
        }
        expansion.matrix = permuted<Pick>(expansion.matrix, entry_axis, from);
        return expansion;
    }
    if (!expansion.pattern) {
        expansion.matrix =
            permuted<Pick>(permuted<Pick>(expansion.matrix, axis, places), axis + "'", places);
        return expansion;
    }
    const Index n = std::ssize(places);
    const std::vector<double> given = inverse_permutation(places);
    std::vector<double> keys(expansion.pattern->entries());
    expansion.pattern->each_entry([&](int row, int column, int position) {
        const auto [first, last] = std::minmax(given[row], given[column]);
        keys[position] = first * static_cast<double>(n) + last;
    });
    expansion.pattern = std::make_shared<const SparsePattern>(n, std::vector{std::span(keys)});
    expansion.matrix = permuted<Pick>(expansion.matrix, entry_axis, inverse_permutation(keys));
    return expansion;
}

}  // namespace gna
