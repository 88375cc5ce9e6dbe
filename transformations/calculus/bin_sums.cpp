// Sums into bins: of narrower bins, and of an integrand's points.

#include <algorithm>
#include <iomanip>
#include <numeric>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

/// The position of the edge that `edge` stands for.
Index matching_edge(const Axis& fine, double edge) {
    const std::vector<double>& edges = *fine.edges;
    Index k = std::min<Index>(std::ranges::lower_bound(edges, edge) - edges.begin(), fine.size);
    if (k > 0 && edge - edges[k - 1] < edges[k] - edge) --k;
    if (!is_edge(fine, k, edge)) {
        throw WiringError(text(std::setprecision(12), "the new edge ", edge,
                               " is not an edge of axis ", quote(fine.name), ". The nearest is ",
                               edges[k], "."));
    }
    return k;
}

/// For each fine bin, the coarse bin that holds it, or -1.
std::vector<double> destinations(const Axis& fine, const Axis& coarse) {
    if (!fine.edges) throw WiringError(text("axis ", quote(fine.name), " has no bin edges."));
    std::vector<double> bins(fine.size, -1);
    Index previous = 0;
    for (Index k = 0; k <= coarse.size; ++k) {
        const Index position = matching_edge(fine, (*coarse.edges)[k]);
        if (k > 0) std::fill(bins.begin() + previous, bins.begin() + position, k - 1);
        previous = position;
    }
    return bins;
}

/// `index` says for each entry of the axis `over` which of the bins it goes to.
Output summed_into(const Axis& bins, const Output& x, const Axis& over,
                   const std::vector<double>& index) {
    return rename(
        apply<Scatter>({x, constant(index, {over})}, Names{over.name}, bins.renamed("#bin")),
        {"#bin"}, {bins.name});
}

Output integrate(const Output& y, const Output& weights, const Attributes& attributes) {
    const Axis& points = weights.type().axis(attributes.get<std::string>("over"));
    const auto& bins = attributes.get<Axis>("bins");
    const auto& orders = attributes.get<std::vector<double>>("orders");
    if (y.type().has(bins.name)) {
        throw WiringError(text("the integrand has the axis ", quote(bins.name),
                               " already. Apply what depends on the bin to the integral."));
    }
    const auto is_order = [](double order) { return order >= 0 && order == std::floor(order); };
    if (std::ssize(orders) != bins.size || !std::ranges::all_of(orders, is_order) ||
        std::accumulate(orders.begin(), orders.end(), 0.0) != static_cast<double>(points.size))
        throw WiringError("it needs an order for each bin, and they must add up to the points.");
    std::vector<double> index;
    for (Index k = 0; k < bins.size; ++k)
        index.insert(index.end(), static_cast<std::size_t>(orders[k]), static_cast<double>(k));
    return summed_into(bins, y * weights, points, index);
}

const Registration integration(
    "Integrate", "The sums of weights times y over runs of points, one run for each bin",
    {"over", "bins", "orders"},
    [](const Attributes& attributes) {
        return composite("Integrate", {"y", "weights"}, {"result"},
                         [attributes](const Outputs& in) {
                             return Outputs{integrate(in[0], in[1], attributes)};
                         });
    },
    {{{{{{"point", 7}, {"j", 2}}}, {{{"point", 7}}}},
      {{"over", "point"},
       {"bins", Axis::binned("e", {0, 1, 2, 4})},
       {"orders", std::vector<double>{2, 4, 1}}}}});

const Registration rebin(
    "Rebin", "x summed into wider bins, whose edges are among its own", {"over", "edges"},
    [](const Attributes& attributes) {
        const Axis coarse = Axis::binned(attributes.get<std::string>("over"),
                                         attributes.get<std::vector<double>>("edges"));
        return composite("Rebin", {"x"}, {"result"}, [coarse](const Outputs& in) {
            const Axis& fine = in[0].type().axis(coarse.name);
            Axis captioned = coarse;
            captioned.caption = fine.caption;
            return Outputs{summed_into(captioned, in[0], fine, destinations(fine, coarse))};
        });
    },
    {{{{{Axis::binned("e", {0, 1, 2, 3, 4, 5, 6}), {"j", 3}}}},
      {{"over", "e"}, {"edges", std::vector<double>{1, 2, 5}}}}});

}  // namespace
}  // namespace gna
