#include <pybind11/functional.h>

#include "core/drivers/minimiser.hpp"
#include "core/drivers/plan.hpp"
#include "core/drivers/rewrites.hpp"
#include "python/bindings/bindings.hpp"
#include "transformations/statistics/constraints.hpp"

namespace gna::python {
namespace {

template <class T>
py::array_t<T> copied(const std::vector<T>& values) {
    return py::array_t<T>(std::ssize(values), values.data());
}

py::list call(Plan& plan, const py::list& given, bool to_host) {
    std::vector<Plan::Argument> arguments(given.size());
    std::vector<Doubles> held;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (given[k].is_none()) continue;
        if (py::isinstance<Output>(given[k])) {
            arguments[k].output = given[k].cast<Output>();
        } else {
            arguments[k].values = span_of(held.emplace_back(given[k].cast<Doubles>()));
        }
    }
    std::vector<Plan::Result> results;
    {
        const py::gil_scoped_release released;
        results = to_host ? plan(arguments) : plan.evaluate(arguments);
    }
    py::list converted;
    for (auto& [type, memory] : results) {
        if (to_host) {
            converted.append(as_array(type, std::move(memory)));
        } else {
            converted.append(
                std::make_shared<Source>(Source::Role::Constant, type, plan.device(), memory, "")
                    ->output());
        }
    }
    return converted;
}

}  // namespace

void bind_drivers(py::module_& module) {
    module.def(
        "substitute",
        [](const Outputs& outputs, const Replacements& replacements, std::optional<Device> device,
           std::optional<DType> precision) {
            return substitute(outputs, replacements, {device, precision});
        },
        WithoutGil());
    module.def("jacobian", jacobian, WithoutGil());
    module.def("gradient", gradient, WithoutGil());
    module.def("pulls", pulls);
    module.def("covariance", covariance, WithoutGil());

    py::class_<Plan>(module, "Plan")
        .def(py::init([](Outputs outputs, Outputs vary) {
            const py::gil_scoped_release released;
            return std::make_unique<Plan>(std::move(outputs), std::move(vary));
        }))
        .def("__call__", call)
        .def_property_readonly("device", [](Plan& plan) { return to_string(plan.device()); })
        .def("explain", &Plan::explain, WithoutGil());

    py::class_<FitResult>(module, "FitResult")
        .def_property_readonly("values",
                               [](const FitResult& result) { return copied(result.values); })
        .def_property_readonly("statistic",
                               [](const FitResult& result) { return copied(result.statistic); })
        .def_property_readonly("distance",
                               [](const FitResult& result) { return copied(result.distance); })
        .def_property_readonly("evaluations",
                               [](const FitResult& result) { return copied(result.evaluations); })
        .def_property_readonly("status",
                               [](const FitResult& result) {
                                   return py::array_t<std::uint8_t>(
                                       std::ssize(result.status),
                                       reinterpret_cast<const std::uint8_t*>(result.status.data()));
                               })
        .def_property_readonly("device",
                               [](const FitResult& result) { return to_string(result.device); })
        .def_readonly("fixed", &FitResult::fixed)
        .def_readonly("message", &FitResult::message);

    py::class_<Minimiser>(module, "Minimiser")
        .def(py::init<Output, std::vector<ParameterPtr>>())
        .def(
            "minimise",
            [](Minimiser& minimiser, std::vector<double> start, std::vector<bool> fixed,
               double tolerance, int max_evaluations,
               std::function<void(Index, Index, int, double)> progress) {
                return minimiser.minimise({std::move(start), std::move(fixed), tolerance,
                                           max_evaluations, std::move(progress)});
            },
            WithoutGil())
        .def("covariance",
             [](Minimiser& minimiser, const FitResult& result, bool exact) {
                 std::vector<double> matrices;
                 {
                     const py::gil_scoped_release released;
                     matrices = minimiser.covariance(
                         result, exact ? Curvature::exact : Curvature::gauss_newton);
                 }
                 return copied(matrices);
             })
        .def("explain", &Minimiser::explain, WithoutGil());
}

}  // namespace gna::python
