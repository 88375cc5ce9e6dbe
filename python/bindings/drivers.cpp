#include <pybind11/functional.h>

#include "core/drivers/fit/minimiser.hpp"
#include "core/drivers/plans/plan.hpp"
#include "core/drivers/plans/rewrites.hpp"
#include "python/bindings/bindings.hpp"
#include "transformations/statistics/constraints.hpp"

namespace gna::python {
namespace {

template <class T>
py::array_t<T> copied(const std::vector<T>& values) {
    return py::array_t<T>(std::ssize(values), values.data());
}

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T, int Flags>
std::vector<T> vector_of(const py::array_t<T, Flags>& array) {
    return std::vector<T>(array.data(), array.data() + array.size());
}

template <class Work>
auto without_gil(Work work) {
    const py::gil_scoped_release released;
    return work();
}

py::list call(Plan& plan, const py::list& given, bool to_host) {
    std::vector<Plan::Argument> arguments(given.size());
    std::vector<Doubles> held;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (given[k].is_none()) continue;
        if (py::isinstance<Output>(given[k])) {
            arguments[k].output = given[k].cast<Output>();
        } else if (py::isinstance<Floats>(given[k])) {
            const auto values = given[k].cast<Floats>();  // the list keeps it alive
            arguments[k].float32_values.emplace(values.data(), values.size());
        } else {
            arguments[k].values = span_of(held.emplace_back(given[k].cast<Doubles>()));
        }
    }
    auto results =
        without_gil([&] { return to_host ? plan(arguments) : plan.evaluate(arguments); });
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

Outputs frozen_behind(const Outputs& outputs) {
    const GraphLock lock;
    Outputs frozen;
    for (Node* node : upstream(outputs)) {
        if (node->frozen()) frozen.push_back(node->output());
    }
    return frozen;
}

/// The recipe of a rewrite starts with the number of its arguments. The frozen nodes follow those.
template <class... Settings>
void remember_rewrite(const Output& result, Index first_id, const char* call, Outputs arguments,
                      const Settings&... settings) {
    if (result.node().id() < first_id) return;
    const std::size_t count = arguments.size();
    std::ranges::copy(frozen_behind(arguments), std::back_inserter(arguments));
    remember(result.node(), py::make_tuple(call, count, settings...), std::move(arguments));
}

template <class Enum>
std::optional<std::string> name_of(std::optional<Enum> value) {
    return value ? std::optional<std::string>(to_string(*value)) : std::nullopt;
}

void bind_rewrites(py::module_& module) {
    module.def("frozen_behind", frozen_behind);
    module.def("move_downstream", move_downstream, WithoutGil());
    module.def("substitute", [](const Outputs& outputs, const Replacements& replacements,
                                std::optional<Device> device, std::optional<DType> precision) {
        const Index first_id = Node::next_id();
        Outputs results = without_gil([&] {
            return substitute(outputs, replacements, {device, precision});
        });
        for (std::size_t k = 0; k < results.size(); ++k) {
            Outputs arguments = {outputs[k]};
            for (const auto& pair : replacements)
                arguments.insert(arguments.end(), {pair.first, pair.second});
            remember_rewrite(results[k], first_id, "substitute", arguments, name_of(device),
                             name_of(precision));
        }
        return results;
    });
    for (const auto& mode : {std::pair("jacobian", &jacobian), std::pair("gradient", &gradient)}) {
        module.def(mode.first, [mode](const Output& output, Outputs variables) {
            const Index first_id = Node::next_id();
            Output result = without_gil([&] { return mode.second(output, variables); });
            variables.insert(variables.begin(), output);
            remember_rewrite(result, first_id, mode.first, variables);
            return result;
        });
    }
    module.def("pulls", [](const std::vector<ParameterPtr>& parameters) {
        Output result = pulls(parameters);
        Outputs arguments;
        for (const auto& parameter : parameters) arguments.push_back(parameter->output());
        remember(result.node(), py::make_tuple("pulls"), arguments);
        return result;
    });
    module.def("covariance",
               [](const Output& prediction, const std::vector<ParameterPtr>& parameters) {
                   const Index first_id = Node::next_id();
                   Output result = without_gil([&] { return covariance(prediction, parameters); });
                   Outputs arguments = {prediction};
                   for (const auto& parameter : parameters) {
                       if (!parameter->prior().fixed) arguments.push_back(parameter->output());
                   }
                   remember_rewrite(result, first_id, "covariance", arguments);
                   return result;
               });
}

}  // namespace

void bind_drivers(py::module_& module) {
    bind_rewrites(module);
    py::class_<Plan>(module, "Plan")
        .def(py::init([](Outputs outputs, Outputs vary) {
            const py::gil_scoped_release released;
            return std::make_unique<Plan>(std::move(outputs), std::move(vary));
        }))
        .def("__call__", call)
        .def_property_readonly("device", [](Plan& plan) { return to_string(plan.device()); })
        .def("explain", &Plan::explain, WithoutGil());

    py::class_<Revision>(module, "Revision")
        .def(py::init([](const Output& output) {
            return without_gil([&] {
                const GraphLock lock;
                return Revision({output});
            });
        }))
        .def("current", &Revision::current);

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
        .def_property_readonly("errors",
                               [](const FitResult& result) { return copied(result.errors); })
        .def_readonly("message", &FitResult::message);

    py::class_<Minimiser>(module, "Minimiser")
        .def(py::init<Output, std::vector<ParameterPtr>>())
        .def("minimise",
             [](Minimiser& minimiser, const Doubles& start, const Dense<bool>& fixed,
                const Dense<Index>& entries, const Doubles& starts, double tolerance,
                int max_evaluations, bool errors, double ceiling,
                std::function<void(Index, Index, int, double)> progress) {
                 const FitOptions options{vector_of(start),
                                          vector_of(fixed),
                                          tolerance,
                                          max_evaluations,
                                          std::move(progress),
                                          vector_of(entries),
                                          vector_of(starts),
                                          errors,
                                          ceiling};
                 return without_gil([&] { return minimiser.minimise(options); });
             })
        .def("covariance",
             [](Minimiser& minimiser, const FitResult& result) {
                 return copied(
                     without_gil([&] { return minimiser.covariance(result, Curvature::exact); }));
             })
        .def("errors",
             [](Minimiser& minimiser, const FitResult& result) {
                 return copied(
                     without_gil([&] { return minimiser.errors(result, Curvature::exact); }));
             })
        .def("is_sparse", &Minimiser::is_sparse, WithoutGil())
        .def("flops", &Minimiser::flops, WithoutGil())
        .def("explain_for", &Minimiser::explain_for, WithoutGil())
        .def("explain", &Minimiser::explain, py::arg("starts") = 1, WithoutGil());
}

}  // namespace gna::python
