// The least and the greatest entry along some axes, and the logarithm of a sum of exponentials.

#include <limits>
#include <numeric>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

/// The entries that meet in each round of the tournament.
constexpr Index rivals = 8;

/// A round takes the best of `rivals` stretches of the axis. The last stretches may overlap.
Output winners(const Output& x, const std::string& over, bool greatest) {
    const Index size = x.type().axis(over).size;
    const Index length = (size + rivals - 1) / rivals;
    const Output entries = rename(x, {over}, {"#entry"});
    Outputs stretches;
    for (Index start = 0; start < size; start += length) {
        std::vector<double> places(length);
        std::iota(places.begin(), places.end(), std::min(start, size - length));
        const Axes kept = length > 1 ? Axes{{over, length}} : Axes();
        stretches.push_back(gather(entries, "#entry", constant(places, kept)));
    }
    return map(greatest ? "Greatest" : "Least", stretches, [&](const Exprs& values) {
        Expr best = values[0];
        for (std::size_t k = 1; k < values.size(); ++k)
            best = greatest ? maximum(best, values[k]) : minimum(values[k], best);
        return Exprs{best};
    });
}

Output extreme(Output x, const Names& axes, bool greatest) {
    const Names order = names_of(without(x.axes(), axes));
    for (const auto& over : axes) {
        if (x.type().axis(over).size == 0) {
            throw WiringError(text("axis ", quote(over), " is empty, and so has no ",
                                   greatest ? "greatest" : "least", " entry."));
        }
        while (x.type().has(over)) x = winners(x, over, greatest);
    }
    return transpose(x, order);
}

Output log_sum_exp(const Output& x, const Names& over) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    // The result does not depend on the shift, and `floor` spares it the slopes.
    const Output shift = map(
        "Shift", [](Expr top) { return where(abs(top) < infinity, floor(top + 0.5), 0); },
        extreme(x, over, true));
    const Output terms = map(
        "ShiftedExp", [](Expr value, Expr by) { return exp(value - by); }, x, shift);
    return map(
        "ShiftedLog", [](Expr sum, Expr by) { return log(sum) + by; }, contract({terms}, over),
        shift);
}

const std::vector<Example> reductions = {
    {{{{{"i", 19}, {"j", 3}}}}, {{"over", "i"}}},
    {{{{{"i", 5}, {"j", 3}, {"k", 2}}}}, {{"over", Names{"i", "k"}}}}};

Registration register_reduction(const char* kind, const char* summary,
                                Output (*reduce)(const Output&, const Names&)) {
    const auto make = [=](const Attributes& attributes) {
        return composite(kind, {"x"}, {"result"},
                         [reduce, over = attributes.names("over")](const Outputs& in) {
                             return Outputs{reduce(in[0], over)};
                         });
    };
    return {kind, summary, {"over"}, make, reductions};
}

const Registration extremes[] = {
    register_reduction("Max", "The greatest of x along some axes",
                       [](const Output& x, const Names& over) { return extreme(x, over, true); }),
    register_reduction("Min", "The least of x along some axes",
                       [](const Output& x, const Names& over) { return extreme(x, over, false); }),
    register_reduction("LogSumExp", "ln of the sum of exp(x) along some axes", log_sum_exp),
};

}  // namespace
}  // namespace gna
