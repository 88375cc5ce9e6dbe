// A traced function's nodes have recipes of their own, so its stand-ins and results are among the
// arguments that a pickle keeps.

#include "core/compiler/recurrences/iterate.hpp"
#include "python/bindings/bindings.hpp"
#include "transformations/calculus/roots.hpp"

namespace gna::python {

void bind_recurrences(py::module_& module) {
    module.def("stand_in", [](const Axes& axes, const std::string& dtype, std::string name) {
        const DType precision = dtype == "float32" ? DType::float32 : DType::float64;
        Output result = stand_in(Type(precision, axes), std::move(name));
        remember(result.node(), py::make_tuple("stand-in", axes, dtype), {});
        return result;
    });
    // The arguments: the initial states, their stand-ins and their next values; then the sliced
    // arrays and their stand-ins.
    module.def("iterate", [](const Outputs& arguments, const Axis& axis, Index states,
                             bool history) {
        const Index sliced = (std::ssize(arguments) - 3 * states) / 2;
        const auto part = [&](Index first, Index count) {
            return Outputs(arguments.begin() + first, arguments.begin() + first + count);
        };
        Outputs results = iterate({.axis = axis,
                                   .initial = part(0, states),
                                   .sliced = part(3 * states, sliced),
                                   .states = part(states, states),
                                   .entries = part(3 * states + sliced, sliced),
                                   .next = part(2 * states, states)},
                                  history);
        remember(results[0].node(), py::make_tuple("iterate", axis, states, history), arguments);
        return results;
    });
    // The arguments: the stand-in, the residual, and the guess or the bracket.
    module.def("find_root", [](const Outputs& arguments, const std::optional<std::string>& over,
                               double tolerance, Index iterations) {
        Output root = find_root({arguments[0],
                                 arguments[1],
                                 {arguments.begin() + 2, arguments.end()},
                                 over,
                                 tolerance,
                                 iterations});
        remember(root.node(), py::make_tuple("find_root", over, tolerance, iterations), arguments);
        return root;
    });
}

}  // namespace gna::python
