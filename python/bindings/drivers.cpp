#include <pybind11/functional.h>

#include <cstring>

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

/// A plan that reads its arguments from a dict, whose keys are the Python objects of its sources.
class DictPlan : public Plan {
   public:
    using Plan::Plan;

    /// The caller keeps them alive.
    void set_keys(const py::list& keys) {
        singles_.clear();
        for (std::size_t k = 0; k < vary().size(); ++k) {
            const bool single = vary()[k].axes().empty();
            singles_.push_back(single ? keys[k].ptr() : nullptr);
            if (single) positions_[singles_.back()] = k;
        }
    }

    /// Takes the plain numbers for single sources, and gives all other items to `convert`. That
    /// returns a position, and an output or an array.
    py::list call(const py::dict& values, const py::function& convert, bool to_host);

   private:
    /// Mostly it is the one after the last.
    std::optional<std::size_t> position_of(PyObject* key, std::size_t guess) const {
        if (guess < singles_.size() && singles_[guess] == key) return guess;
        const auto found = positions_.find(key);
        return found == positions_.end() ? std::nullopt : std::optional(found->second);
    }

    std::vector<PyObject*> singles_;
    std::unordered_map<PyObject*, std::size_t> positions_;
};

/// NaN for what is neither a float nor an array of one float64 without axes.
double as_plain_number(py::handle value) {
    if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
    const bool is_array = Py_TYPE(value.ptr()) == py::detail::npy_api::get().PyArray_Type_;
    if (!is_array || !py::isinstance<py::array_t<double>>(value)) return std::nan("");
    const auto array = py::reinterpret_borrow<py::array>(value);
    double number = std::nan("");
    if (array.ndim() == 0) std::memcpy(&number, array.data(), sizeof number);
    return number;
}

py::list DictPlan::call(const py::dict& values, const py::function& convert, bool to_host) {
    std::vector<double> numbers(positions_.empty() ? 0 : vary().size(), std::nan(""));
    std::vector<std::pair<py::object, py::object>> others;
    std::size_t next = 0;
    for (const auto [key, value] : values) {
        const auto k = position_of(key.ptr(), next++);
        if (k) next = *k + 1;
        if (k && !std::isnan(numbers[*k] = as_plain_number(value))) continue;
        others.emplace_back(py::reinterpret_borrow<py::object>(key),
                            py::reinterpret_borrow<py::object>(value));
    }
    std::vector<Plan::Argument> arguments;
    for (auto& [key, held] : others) {
        std::size_t k = 0;
        std::tie(k, held) = convert(key, held).cast<std::pair<std::size_t, py::object>>();
        arguments.resize(std::max(arguments.size(), k + 1));
        if (py::isinstance<Output>(held)) {
            arguments[k].output = held.cast<Output>();
        } else if (py::isinstance<Floats>(held)) {
            const auto floats = held.cast<Floats>();
            arguments[k].float32_values.emplace(floats.data(), floats.size());
        } else {
            const auto doubles = held.cast<Doubles>();
            arguments[k].values = span_of(doubles);
            held = doubles;
        }
    }
    auto results = without_gil([&] { return run({arguments, numbers}, to_host); });
    py::list converted;
    for (auto& [type, memory] : results) {
        if (to_host) {
            converted.append(as_array(type, std::move(memory)));
        } else {
            converted.append(
                std::make_shared<Source>(Source::Role::Constant, type, device(), memory, "")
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

/// The elements of some parameters in a row, without a call from Python for each.
struct ParameterRow {
    std::vector<ParameterPtr> parameters;
    Names names = {};  ///< as they were when it was made

    /// `part` gives the values of a parameter, or one for all its elements.
    template <class Part>
    py::array_t<double> filled(Part part) const {
        std::vector<double> row;
        for (const auto& parameter : parameters) {
            const auto& own = part(*parameter);
            if constexpr (std::is_same_v<decltype(own), const bool&>) {
                row.insert(row.end(), parameter->prior().lower.size(), own ? 1 : 0);
            } else {
                row.insert(row.end(), own.begin(), own.end());
            }
        }
        return copied(row);
    }
};

void bind_parameter_row(py::module_& module) {
    const auto of_prior = [](auto member) {
        return [member](const ParameterRow& row) {
            return row.filled([&](Parameter & x) -> const auto& { return x.prior().*member; });
        };
    };
    py::class_<ParameterRow>(module, "ParameterRow")
        .def(py::init([](std::vector<ParameterPtr> parameters) {
            ParameterRow row{std::move(parameters)};
            for (const auto& parameter : row.parameters) row.names.push_back(parameter->name());
            return row;
        }))
        .def_readonly("names", &ParameterRow::names)
        .def("renamed",
             [](const ParameterRow& row) {
                 const GraphLock lock;
                 return !std::ranges::equal(row.parameters, row.names, {}, &Node::given_name);
             })
        .def("values",
             [](const ParameterRow& row) {
                 std::vector<double> values;
                 without_gil([&] {
                     for (const auto& parameter : row.parameters) {
                         const GraphLock lock(*parameter);
                         if (parameter->prior().lower.size() == 1) {
                             values.push_back(*static_cast<const double*>(
                                 parameter->array(0).read(Device::cpu)));
                         } else {
                             std::ranges::copy(parameter->output().values(), back_inserter(values));
                         }
                     }
                 });
                 return copied(values);
             })
        .def("fixed", of_prior(&Parameter::Prior::fixed))
        .def("periodic", of_prior(&Parameter::Prior::periodic))
        .def("lower", of_prior(&Parameter::Prior::lower))
        .def("upper", of_prior(&Parameter::Prior::upper));
}

void bind_rewrites(py::module_& module) {
    module.def("frozen_behind", frozen_behind);
    module.def("move_downstream", [](const Output& output, const Outputs& sources, Device device) {
        const Index first_id = Node::next_id();
        Output result = without_gil([&] { return move_downstream(output, sources, device); });
        // A fit finds the pulls in what was copied.
        remember_rewrite(result, first_id, "substitute", {output}, name_of(std::optional(device)),
                         py::none());
        return result;
    });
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
        // A sum of models takes the terms apart, and each must then be stored by itself.
        for (Node* node = &result.node(); node->transformation()->kind() == "Add";) {
            const Outputs& terms = node->inputs();
            for (const Output& term : terms) {
                if (term.node().declared().kind() == "Pull")
                    remember(term.node(), py::make_tuple("pulls"), {term.node().ports()[0]});
            }
            node = &terms[0].node();
        }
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
    bind_parameter_row(module);
    py::class_<DictPlan>(module, "Plan")
        .def(py::init([](Outputs outputs, Outputs vary) {
            const py::gil_scoped_release released;
            return std::make_unique<DictPlan>(std::move(outputs), std::move(vary));
        }))
        .def("set_keys", &DictPlan::set_keys)
        .def("__call__", &DictPlan::call)
        .def_property_readonly("device", [](DictPlan& plan) { return to_string(plan.device()); })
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
        .def(
            "changed", [](const FitResult& result) { return result.sources.changed(); },
            py::call_guard<py::gil_scoped_release>())
        .def_readonly("message", &FitResult::message);

    const FitOptions usual;
    py::class_<Minimiser>(module, "Minimiser")
        .def(py::init<Output, std::vector<ParameterPtr>>())
        .def(
            "minimise",
            [](Minimiser& minimiser, const Doubles& start, const Dense<bool>& fixed,
               const Dense<Index>& entries, const Doubles& starts, double tolerance,
               int max_evaluations, bool errors, double ceiling, Index campaign,
               const Doubles& typical, bool checked,
               std::function<void(Index, Index, int, double)> progress) {
                const FitOptions options{vector_of(start),
                                         vector_of(fixed),
                                         tolerance,
                                         max_evaluations,
                                         std::move(progress),
                                         vector_of(entries),
                                         vector_of(starts),
                                         errors,
                                         ceiling,
                                         campaign,
                                         vector_of(typical),
                                         checked};
                return without_gil([&] { return minimiser.minimise(options); });
            },
            py::arg("start"), py::arg("fixed"), py::arg("entries"), py::arg("starts") = py::tuple(),
            py::arg("tolerance") = usual.tolerance,
            py::arg("max_evaluations") = usual.max_evaluations, py::arg("errors") = usual.errors,
            py::arg("ceiling") = usual.ceiling, py::arg("campaign") = usual.campaign,
            py::arg("typical") = py::tuple(), py::arg("checked") = usual.checked,
            py::arg("progress") = py::none())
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
        .def(
            "compile_kernels",
            [](const Minimiser& minimiser, Index slots, bool exact) {
                return minimiser.compile_kernels(
                    slots, exact ? Curvature::exact : Curvature::gauss_newton);
            },
            WithoutGil())
        .def("explain_for", &Minimiser::explain_for, WithoutGil())
        .def("explain", &Minimiser::explain, py::arg("starts") = 1, WithoutGil());
}

}  // namespace gna::python
