#include "core/shapes/arrays/map.hpp"

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/column_map.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/stages.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// A fit need not ask: it takes the slopes from the same loop, and so saves more for each read.
bool repays_fixed_arrays(const Specialisation& node) {
    Axes all;
    Axes fixed;
    for (std::size_t k = 0; k < node.inputs.size(); ++k) {
        align(all, node.inputs[k].axes());
        if (!node.varies[k]) align(fixed, node.inputs[k].axes());
    }
    const auto elements = static_cast<double>(element_count(fixed));
    return elements <= machine::map_forms::most_elements &&
           node.runs * static_cast<double>(element_count(all)) >=
               machine::map_forms::least_uses * elements;
}

/// The registered map of that kind has the rule for complex operands.
template <class Operation>
Output arithmetic(const char* kind, Operation operation, const Output& a, const Output& b) {
    const Outputs operands = {a, b};
    if (needs_complex_rule(operands))
        return apply_absorbing_numbers(make_transformation(kind), operands)[0];
    return map(kind, operands, definition_of<2>(operation));
}

}  // namespace

Map::Map(std::string kind, Names inputs, Names outputs, const Definition& definition,
         FasterForms faster_forms, ComplexRule complex_rule)
    : Transformation(std::move(kind), std::move(inputs), std::move(outputs)),
      faster_forms_(std::move(faster_forms)),
      complex_rule_(std::move(complex_rule)) {
    Exprs symbols;
    for (int slot = 0; slot < std::ssize(this->inputs()); ++slot)
        symbols.push_back(formula_.input(slot));
    results_ = ids(definition(symbols));
}

std::vector<Type> readable(std::vector<Type> inputs, DType precision) {
    for (Type& type : inputs) type.dtype = std::min(type.dtype, precision);
    return inputs;
}

Axes aligned_axes(const std::vector<Type>& types) {
    Axes axes;
    for (const Type& type : types) align(axes, type.axes);
    return axes;
}

Signature Map::infer(const std::vector<Type>& inputs, DType precision) const {
    for (int id = 0; id < formula_.size() && precision == DType::float32; ++id) {
        const double size = std::abs(formula_.as_number(id).value_or(0));
        if (size == 0 || std::isinf(size) || std::isnan(size) ||
            std::isnormal(static_cast<float>(size)))
            continue;
        throw WiringError(text("the number ", formula_[id].number,
                               size > 1 ? " overflows" : " underflows",
                               " float32. Change the units, or wire this node in float64."));
    }
    Type result(precision, aligned_axes(inputs));
    // Keeping the layout of an input that has all the axes keeps the loop contiguous.
    const auto full = std::ranges::find(inputs, result.axes.size(),
                                        [](const Type& type) { return type.axes.size(); });
    if (full != inputs.end()) result = result.with_inner(full->memory_order());
    return {readable(inputs, precision), std::vector(results_.size(), result)};
}

std::unique_ptr<Call> Map::prepare(const Signature& signature, const Function& function) const {
    Nest nest{signature.outputs[0].dtype, formula_, signature.inputs};
    for (int k = 0; k < std::ssize(results_); ++k)
        nest.results.push_back({results_[k], k, signature.outputs[k]});
    return prepare_in_stages(nest, function.device);
}

Outputs Map::expand(const Outputs& inputs) const {
    const auto is_column = [](const Output& input) { return input.type().is_column(); };
    return std::ranges::any_of(inputs, is_column) ? map_columns(*this, inputs) : Outputs();
}

Outputs Map::specialise(const Specialisation& node) const {
    for (const FasterForm& form : faster_forms_) {
        bool suits = form.accuracy <= node.accuracy;
        for (std::size_t k = 0; k < inputs().size(); ++k)
            suits &= !(node.varies[k] && contains(form.fixed, inputs()[k]));
        if (suits && (node.accuracy == Accuracy::absolute || repays_fixed_arrays(node)))
            return apply_all(std::make_shared<Map>(kind(), inputs(), outputs(), form.definition),
                             node.inputs);
    }
    return {};
}

std::optional<ScalarRule> Map::scalar_rule() const {
    using Scalar = double (*)(double, double);
    static constexpr Scalar functions[] = {
#define GNA_SCALAR(name, operands, cost, value) \
    [](double a, double b) { return compute<Op::name>(a, b, 0.0); },
        GNA_OPERATIONS(GNA_SCALAR)
#undef GNA_SCALAR
    };
    const Instruction& result = formula_[results_[0]];
    if (results_.size() != 1 || result.op >= Op::number || info(result.op).operands > 2) return {};
    ScalarRule rule{functions[static_cast<int>(result.op)], {-1, -1}};
    for (int k = 0; k < info(result.op).operands; ++k) {
        const Instruction& operand = formula_[result.operands[k]];
        if (operand.op != Op::input && operand.op != Op::number) return {};
        rule.inputs[k] = operand.slot;
        if (operand.op == Op::number) rule.number = operand.number;
    }
    return rule;
}

double Map::flops(const Signature& signature) const {
    return formula_.cost(results_) * static_cast<double>(signature.outputs[0].size());
}

Map::FasterForms Map::faster_partials(int output, int input) const {
    FasterForms slopes;
    for (const FasterForm& form : faster_forms_) {
        // A form need not be smooth in what it takes to be fixed.
        if (contains(form.fixed, inputs()[input])) continue;
        const auto slope = [=, whole = form.definition](const Exprs& symbols) {
            Formula own;
            Exprs inputs;
            for (int slot = 0; slot < std::ssize(symbols); ++slot)
                inputs.push_back(own.input(slot));
            const Expr found = own.derivative(whole(inputs)[output].id, input);
            if (!found) return Exprs{symbols[0].formula->number(0)};
            return symbols[0].formula->import(own, {found.id}, [&](int id) {
                return id < std::ssize(symbols) ? symbols[id] : Expr{};
            });
        };
        slopes.push_back({form.fixed, slope, form.accuracy});
    }
    return slopes;
}

Output Map::partial(const Outputs& inputs, int output, int input) const {
    Formula formula = formula_;
    const Expr slope = formula.derivative(results_[output], input);
    if (!slope) return {};
    if (const auto value = formula.as_number(slope.id)) return number(*value);
    if (formula[slope.id].op == Op::input) return inputs[formula[slope.id].slot];

    // Instruction k is input k. A faster form may need any of them.
    FasterForms faster = faster_partials(output, input);
    const auto needed = formula.needed({slope.id});
    Outputs used;
    std::vector<std::size_t> position;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
        position.push_back(used.size());
        if (needed[k] || !faster.empty()) used.push_back(inputs[k]);
    }
    const auto definition = [&](const Exprs& symbols) {
        return symbols[0].formula->import(formula, {slope.id}, [&](int id) {
            return formula[id].op == Op::input ? symbols[position[id]] : Expr{};
        });
    };
    Names ports = faster.empty() ? numbered("x", used.size()) : this->inputs();
    return apply_absorbing_numbers(
        std::make_shared<Map>(text("d", kind(), "/d", this->inputs()[input]), std::move(ports),
                              Names{"result"}, definition, std::move(faster)),
        used)[0];
}

std::optional<Outputs> Map::tangent(const Linearization& node) const {
    Outputs tangents(results_.size());
    for (int output = 0; output < std::ssize(results_); ++output) {
        for (int input = 0; input < std::ssize(node.inputs); ++input) {
            const Output slope = node.seeds[input] ? partial(node.inputs, output, input) : Output();
            if (slope) tangents[output] = plus(tangents[output], slope * node.seeds[input]);
        }
        tangents[output] = broadcast(tangents[output], node.outputs[output]);
    }
    return tangents;
}

std::optional<Outputs> Map::adjoint(const Linearization& node) const {
    Outputs adjoints(node.inputs.size());
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
        for (int output = 0; output < std::ssize(results_) && node.wanted[input]; ++output) {
            const Output slope =
                node.seeds[output] ? partial(node.inputs, output, input) : Output();
            if (!slope) continue;
            adjoints[input] = plus(adjoints[input], sum_to({node.seeds[output], slope},
                                                           node.inputs[input], node.kept));
        }
    }
    return adjoints;
}

Outputs apply_absorbing_numbers(const TransformationPtr& transformation, const Outputs& inputs) {
    const auto* whole = dynamic_cast<const Map*>(transformation.get());
    if (!whole || inputs.size() != whole->inputs().size()) return apply_all(transformation, inputs);
    if (needs_complex_rule(inputs)) {  // while the inputs are still in their places
        Outputs operands = inputs;
        if (Outputs results = follow_complex_rule(*whole, operands); !results.empty())
            return results;
        const PartsScope on_parts;
        return apply_absorbing_numbers(transformation, operands);
    }
    Outputs arrays;
    Names ports;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (as_number(inputs[k])) continue;
        arrays.push_back(inputs[k]);
        ports.push_back(whole->inputs()[k]);
    }
    if (arrays.empty() || arrays.size() == inputs.size()) return apply_all(transformation, inputs);
    std::vector<std::optional<double>> numbers;
    std::ranges::transform(inputs, std::back_inserter(numbers), as_number);
    const auto with_numbers = [numbers](const Exprs& symbols) {
        Exprs operands;
        auto next = symbols.begin();
        for (const auto& value : numbers)
            operands.push_back(value ? symbols[0].formula->number(*value) : *next++);
        return operands;
    };
    const auto definition = [&](const Exprs& symbols) {
        const Exprs operands = with_numbers(symbols);
        return symbols[0].formula->import(whole->formula(), whole->results(), [&](int id) {
            return id < std::ssize(operands) ? operands[id] : Expr{};
        });
    };
    Map::FasterForms faster = whole->faster_forms();
    for (Map::FasterForm& form : faster) {
        form.definition = [with_numbers, given = form.definition](const Exprs& symbols) {
            return given(with_numbers(symbols));
        };
    }
    return apply_all(std::make_shared<Map>(whole->kind(), ports, whole->outputs(), definition,
                                           std::move(faster)),
                     arrays);
}

Output map(std::string kind, const Outputs& inputs, const Map::Definition& definition) {
    return apply_absorbing_numbers(
        std::make_shared<Map>(std::move(kind), numbered("x", inputs.size()), Names{"result"},
                              definition),
        inputs)[0];
}

Registration register_map(const std::string& kind, std::string summary, const Names& inputs,
                          const Names& outputs, const Map::Definition& definition,
                          std::vector<Example> examples, const ComplexRule& rule) {
    if (examples.empty()) {
        const Axes shapes[] = {{{"i", 5}, {"j", 3}}, {{"j", 3}}, {}};
        examples.emplace_back();
        for (std::size_t k = 0; k < inputs.size(); ++k)
            examples[0].inputs.push_back({shapes[k % 3]});
    }
    const auto make = [=](const Attributes& /*none*/) {
        return std::make_shared<Map>(kind, inputs, outputs, definition, Map::FasterForms(), rule);
    };
    return {kind, std::move(summary), {}, make, std::move(examples)};
}

Output operator+(const Output& a, const Output& b) { return arithmetic("Add", std::plus(), a, b); }
Output operator-(const Output& a, const Output& b) {
    return arithmetic("Subtract", std::minus(), a, b);
}
Output operator/(const Output& a, const Output& b) {
    return arithmetic("Divide", std::divides(), a, b);
}
Output operator*(double a, const Output& b) { return number(a) * b; }

Output operator*(const Output& a, const Output& b) {
    return as_number(a) == 1.0 ? b : arithmetic("Multiply", std::multiplies(), a, b);
}

Output plus(const Output& a, const Output& b) {
    if (a && b) return a + b;
    return a ? a : b;
}

Output repeat_first(const Outputs& inputs) {
    const PartsScope on_parts;
    return map("Broadcast", inputs, [](const Exprs& x) { return Exprs{x[0]}; });
}

Output broadcast(const Output& x, const Output& like) {
    if (!x || without(like.axes(), names_of(x.axes())).empty()) return x;
    return repeat_first({x, like});
}

}  // namespace gna
