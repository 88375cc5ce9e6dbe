#include "core/graph/layout.hpp"
#include "core/shapes/arrays/complex.hpp"
#include "core/shapes/arrays/views.hpp"
#include "cugna/device.hpp"
#include "cugna/memory.hpp"
#include "python/bindings/bindings.hpp"

namespace gna::python {
namespace {

using NodePtr = std::shared_ptr<Node>;
using Settings = std::map<std::string, Attributes::Value>;

TransformationPtr transformation(const std::string& kind, const py::dict& settings) {
    Attributes attributes;
    for (const auto& [name, value] : settings.cast<Settings>()) attributes.set(name, value);
    return make_transformation(kind, attributes);
}

Outputs wire_and_remember(const std::string& kind, const Outputs& inputs,
                          const Attributes& attributes);

/// Each node of a complex form gets a recipe of its own, as if the user had wired it.
Outputs apply_and_remember(const std::string& kind, Outputs inputs, const py::dict& settings) {
    const TransformationPtr made = transformation(kind, settings);
    if (inputs.size() == made->inputs().size() && needs_complex_rule(inputs)) {
        if (Outputs results = follow_complex_rule(*made, inputs, wire_and_remember);
            !results.empty())
            return results;
    }
    Outputs results = apply_absorbing_numbers(made, inputs);
    remember(results[0].node(), py::make_tuple("apply", kind, settings), std::move(inputs));
    return results;
}

Outputs wire_and_remember(const std::string& kind, const Outputs& inputs,
                          const Attributes& attributes) {
    return apply_and_remember(kind, inputs, py::cast(attributes.all()));
}

/// A parameter's label and correlations are on its Python object, which its readers keep alive.
void keep_parameter(Node& reader, const Output& source) {
    const auto* held = static_cast<const py::object*>(reader.origin().recipe.get());
    if (!held || !dynamic_cast<const Parameter*>(&source.node())) return;
    const py::object living = py::module_::import("gna.graph.sources").attr("_living");
    (*held)[py::int_(1)].attr("append")(living.attr("get")(source.node().id()));
}

void bind_axis(py::module_& module) {
    py::class_<Axis>(module, "Axis")
        .def(py::init([](std::string name, Index size, std::optional<Names> labels,
                         std::optional<std::vector<double>> edges) {
            Axis axis{std::move(name), size};
            if (labels) axis.labels = Axis::labelled(axis.name, std::move(*labels)).labels;
            if (edges) axis.edges = Axis::binned(axis.name, std::move(*edges)).edges;
            return axis;
        }))
        .def_readonly("name", &Axis::name)
        .def_static("opened", &Axis::opened)
        .def_readonly("size", &Axis::size)
        .def_readonly("open", &Axis::open)
        .def_property_readonly("labels",
                               [](const Axis& axis) {
                                   return axis.labels ? std::optional(*axis.labels) : std::nullopt;
                               })
        .def_property_readonly(
            "edges",
            [](const Axis& axis) { return axis.edges ? std::optional(*axis.edges) : std::nullopt; })
        .def_property_readonly("caption",
                               [](const Axis& axis) {
                                   const Caption caption = axis.caption ? *axis.caption : Caption();
                                   return std::pair(caption.label, caption.unit);
                               })
        .def("captioned",
             [](Axis axis, const std::string& label, const std::string& unit) {
                 axis.caption = label.empty() && unit.empty()
                                    ? nullptr
                                    : std::make_shared<const Caption>(Caption{label, unit});
                 return axis;
             })
        .def("renamed", &Axis::renamed);
}

void bind_node(py::module_& module) {
    py::class_<Node, NodePtr>(module, "Node")
        .def(py::init([](const std::string& kind, const py::dict& settings, std::string name) {
            auto node = std::make_shared<Node>(transformation(kind, settings), std::move(name));
            remember(*node, py::make_tuple("node", kind, settings), {});
            return node;
        }))
        .def_property("name", &Node::name, &Node::set_name)
        .def_property_readonly("id", &Node::id)
        .def_property_readonly("kind", [](const Node& node) { return node.declared().kind(); })
        .def_property_readonly("input_names",
                               [](const Node& node) { return node.declared().inputs(); })
        .def_property_readonly("output_names",
                               [](const Node& node) { return node.declared().outputs(); })
        .def_property_readonly("ports",
                               [](const Node& node) {
                                   const GraphLock lock;
                                   std::vector<std::optional<Output>> ports;
                                   for (const Output& port : node.ports())
                                       ports.push_back(port ? std::optional(port) : std::nullopt);
                                   return ports;
                               })
        .def_property_readonly("function", [](const Node& node) { return node.function().name; })
        .def_property_readonly("device", [](const Node& node) { return to_string(node.device()); })
        .def_property_readonly("wired", &Node::wired)
        .def_property_readonly("tainted", &Node::tainted)
        .def_property_readonly("frozen", &Node::frozen)
        .def_property_readonly("calls", &Node::calls)
        .def_property_readonly("consumers", &Node::consumers)
        .def_property_readonly("functions",
                               [](const Node& node) {
                                   std::vector<std::pair<std::string, std::string>> functions;
                                   for (const auto& [name, device] : node.declared().functions())
                                       functions.emplace_back(name, to_string(device));
                                   return functions;
                               })
        .def_property_readonly("given_name", &Node::given_name)
        .def_property_readonly("recipe",
                               [](Node& node) {
                                   const auto* recipe =
                                       static_cast<const py::object*>(node.origin().recipe.get());
                                   return recipe ? py::object((*recipe)[py::int_(0)]) : py::none();
                               })
        .def_property_readonly("arguments", [](Node& node) { return node.origin().arguments; })
        .def_property_readonly("placement",
                               [](Node& node) {
                                   return std::pair(node.origin().placement.device,
                                                    node.origin().placement.precision);
                               })
        .def("freeze_at",
             [](Node& node, const std::vector<Doubles>& arrays) {
                 std::vector<std::span<const double>> values;
                 for (const Doubles& array : arrays) values.push_back(span_of(array));
                 node.freeze_at(values);
             })
        .def("describe",
             [](Node& node, py::tuple recipe) { remember(node, std::move(recipe), {}); })
        .def_property_readonly("owner", &Node::owner)
        .def("taint", &Node::taint)
        .def("outputs", &Node::outputs)
        .def("bind",
             [](Node& node, int input, const Output& source) {
                 node.bind(input, source);
                 keep_parameter(node, source);
             })
        .def("switch_function", &Node::switch_function)
        .def("freeze", &Node::freeze, WithoutGil())
        .def("unfreeze", &Node::unfreeze);

    py::class_<Source, Node, std::shared_ptr<Source>>(module, "Source")
        .def("set", [](Source& source, const Doubles& values) { source.set(span_of(values)); })
        .def("set_float32",
             [](Source& source, const Floats& values) {
                 const Type layout = source.output().type().row_major().as(DType::float32);
                 if (values.size() != layout.size())
                     throw WiringError("The values have another size.");
                 source.set(values.data(), layout);
             })
        .def("take_from", [](Source& source, const Output& other) {
            const Output same = arrange(other, source.output().type());
            source.borrow(same.side(), same.share(same.side()));
        });

    py::class_<Parameter, Source, ParameterPtr>(module, "Parameter")
        .def(py::init([](std::string name, const Doubles& values, Axes axes,
                         std::vector<double> sigma, std::vector<double> correlation,
                         std::vector<double> lower, std::vector<double> upper, bool fixed,
                         const std::optional<Output>& central, bool periodic,
                         std::vector<double> choices) {
                 return std::make_shared<Parameter>(
                     std::move(name), span_of(values), std::move(axes),
                     Parameter::Prior{std::move(sigma), std::move(correlation), std::move(lower),
                                      std::move(upper), fixed, central.value_or(Output()), periodic,
                                      std::move(choices)});
             }),
             py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg(), py::arg(), py::arg())
        .def_property(
            "fixed", [](const Parameter& parameter) { return parameter.prior().fixed; },
            &Parameter::set_fixed)
        .def_property_readonly("sigma",
                               [](const Parameter& parameter) { return parameter.prior().sigma; })
        .def_property_readonly(
            "correlation", [](const Parameter& parameter) { return parameter.prior().correlation; })
        .def_property_readonly("lower",
                               [](const Parameter& parameter) { return parameter.prior().lower; })
        .def_property_readonly("upper",
                               [](const Parameter& parameter) { return parameter.prior().upper; })
        .def_property_readonly("central",
                               [](const Parameter& parameter) { return parameter.central(); })
        .def_property_readonly(
            "periodic", [](const Parameter& parameter) { return parameter.prior().periodic; })
        .def_property_readonly("choices",
                               [](const Parameter& parameter) { return parameter.prior().choices; })
        .def("element_names", &Parameter::element_names);
}

}  // namespace

py::array as_array(const Type& type, std::shared_ptr<const void> memory) {
    if (is_complex(type) && !type.same_layout(interleaved(type))) {
        const auto copy = allocate(Device::cpu, type.bytes());
        rearrange(memory.get(), type, copy.get(), interleaved(type));
        return as_array(interleaved(type), copy);
    }
    std::vector<py::ssize_t> shape;
    std::vector<py::ssize_t> strides;
    for (const Axis& axis : without(type.axes, {complex_axis})) {
        shape.push_back(axis.size);
        strides.push_back(type.stride(axis.name) * size_of(type.dtype));
    }
    const void* data = memory.get();
    const py::capsule owner(new std::shared_ptr<const void>(std::move(memory)), [](void* held) {
        delete static_cast<std::shared_ptr<const void>*>(held);
    });
    auto dtype = with_element(type.dtype, []<class T>(T) { return py::dtype::of<T>(); });
    if (is_complex(type)) dtype = py::dtype(text("c", 2 * size_of(type.dtype)));
    py::array array(type.dtype == DType::int64 ? py::dtype::of<Index>() : dtype, shape, strides,
                    data, owner);
    array.attr("setflags")(false);
    return array;
}

std::shared_ptr<void> hold(py::object object) {
    return std::shared_ptr<py::object>(new py::object(std::move(object)), [](py::object* held) {
        if (!Py_IsInitialized()) return;
        const py::gil_scoped_acquire gil;
        delete held;
    });
}

void remember(Node& node, py::tuple recipe, Outputs arguments) {
    node.origin() = {hold(py::make_tuple(std::move(recipe), py::list())), {}, current_placement()};
    for (const Output& argument : arguments) keep_parameter(node, argument);
    node.origin().arguments = std::move(arguments);
}

void bind_graph(py::module_& module) {
    bind_axis(module);
    py::class_<Output>(module, "Output")
        .def_property_readonly("node", [](const Output& output) { return output.shared_node(); })
        .def_property_readonly(
            "key",
            [](const Output& output) { return std::pair(output.node().id(), output.index()); })
        .def_property_readonly("name", &Output::name)
        .def_property_readonly("axes", [](const Output& output) { return output.axes(); })
        .def_property_readonly("is_complex",
                               [](const Output& output) { return is_complex(output.type()); })
        .def(
            "closed_axes", [](const Output& output) { return output.closed_type().axes; },
            WithoutGil())
        .def_property_readonly("dtype",
                               [](const Output& output) { return to_string(output.type().dtype); })
        .def(
            "side", [](const Output& output) { return to_string(output.side()); }, WithoutGil())
        .def(
            "evaluate",
            [](const Output& output) {
                if (output.side() == Device::cuda) synchronize();
            },
            WithoutGil())
        .def("data", [](const Output& output) {
            std::shared_ptr<const void> memory;
            std::optional<Type> closed;
            {
                const py::gil_scoped_release released;
                const GraphLock lock(output.node());
                memory = output.share();
                if (output.type().is_open()) closed = output.closed_type();
            }
            return as_array(closed ? *closed : output.type(), std::move(memory));
        });
    bind_node(module);

    module.def("number", number);
    module.def("source",
               [](const Doubles& values, Axes axes, std::string name, DType dtype, bool settable) {
                   return (settable ? variable : constant)(span_of(values), std::move(axes),
                                                           std::move(name), dtype);
               });
    module.def("apply", apply_and_remember);
    module.def("as_complex", [](const Output& x) { return as_complex(x, wire_and_remember); });
    module.def("alike_in_parts", [](const Output& replacement, const Output& old) {
        return alike_in_parts(replacement, old, wire_and_remember);
    });
    module.def("take_refused_kinds", take_refused_kinds);
    module.def("registry", [] {
        py::dict entries;
        for (const auto& [kind, registration] : registry()) {
            py::list examples;
            for (const Example& example : registration.examples) {
                py::list inputs;
                for (const auto& input : example.inputs) {
                    inputs.append(py::make_tuple(input.axes, input.low, input.high, input.values,
                                                 input.differentiable));
                }
                examples.append(
                    py::make_tuple(inputs, example.attributes.all(), example.fits_float32));
            }
            entries[kind.c_str()] = py::make_tuple(registration.summary, examples);
        }
        return entries;
    });
}

}  // namespace gna::python
