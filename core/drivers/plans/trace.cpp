#include "core/drivers/plans/trace.hpp"

#include <algorithm>
#include <cmath>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/derivatives/lasting_zeros.hpp"
#include "core/graph/layout.hpp"
#include "core/shapes/arrays/contract.hpp"

namespace gna {
namespace {

std::optional<Index> first_bad(const Output& output, bool nan) {
    const void* memory = output.read(Device::cpu);
    for (Index i = 0, n = output.type().size(); i < n; ++i) {
        const double x = element(memory, output.type().dtype, i);
        if (nan ? std::isnan(x) : std::isinf(x)) return i;
    }
    return {};
}

std::string trace(Output output) {
    const bool nan = first_bad(output, true).has_value();
    if (!nan && !first_bad(output, false)) return "";
    while (!output.node().frozen()) {
        const Outputs& inputs = output.node().inputs();
        const auto earlier = std::ranges::find_if(
            inputs, [&](const Output& input) { return first_bad(input, nan).has_value(); });
        if (earlier == inputs.end()) break;
        output = Output(*earlier);
    }
    const std::string where = output.type().describe_element(first_bad(output, nan).value_or(0));
    std::string message = text(nan ? "NaN" : "An infinity", " first appears in node ",
                               quote(output.name()), where.empty() ? "" : " at ", where);
    const Outputs& inputs = output.node().inputs();
    for (const Output& input : inputs)
        message += (&input == inputs.data() ? ", computed from " : ", ") + quote(input.name());
    message += ".";
    // As a rule it is 0 times infinity, and the infinity is what must be mended.
    for (const Output& input : inputs) {
        if (nan && first_bad(input, false)) return message + " " + trace(input);
    }
    return message;
}

}  // namespace

std::string trace_non_finite(const Output& statistic, const Outputs& variables) {
    std::string message = trace(statistic);
    if (!message.empty()) return message;
    Outputs slopes = adjoints(statistic, variables);
    std::erase(slopes, Output());
    for (const Output& slope : with_lasting_zeros(slopes, variables)) {
        if (message.empty()) message = trace(slope);
    }
    return message;
}

void refuse_undefined_derivative(const Output& output, const Outputs& variables) {
    if (first_bad(output, true) || first_bad(output, false)) return;
    const PlacementScope scope(Placement{output.node().device(), DType::float64, true});
    const std::string where =
        trace_non_finite(contract({output}, names_of(output.axes())), variables);
    if (where.empty()) return;
    throw EvaluationError(
        "The function is finite, but the chain rule gives it no derivative at this point: an "
        "infinite slope meets a zero that holds only here, or another infinity. Move the point, or "
        "write the formula without the root, the pole or the subnormal value. " +
        where);
}

}  // namespace gna
