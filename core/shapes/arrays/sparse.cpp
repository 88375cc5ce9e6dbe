#include "core/shapes/arrays/sparse.hpp"

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/formula/loop.hpp"

namespace gna {
namespace {

void require_countable(const Axis& axis, DType precision) {
    if (precision == DType::float32 && axis.size > 1 << 24) {
        throw WiringError(text("float32 cannot index the ", axis.size, " entries of axis ",
                               quote(axis.name), ". Wire this node in float64."));
    }
}

}  // namespace

Signature Lookup::infer_lookup(const std::vector<Type>& inputs, DType precision) const {
    require_countable(inputs[0].axis(indexed_), precision);
    if (inputs[1].has(indexed_)) {
        throw WiringError(text("axis ", quote(indexed_), " is looked up, so input ",
                               quote(this->inputs()[1]),
                               " must not have it. Rename it in one of the two."));
    }
    Axes axes;
    for (const Axis& axis : inputs[0].axes)
        align(axes, axis.name == indexed_ ? inputs[1].axes : Axes{axis});
    return {readable(inputs, precision), {Type(precision, axes)}};
}

std::unique_ptr<Call> Lookup::prepare_lookup(Op op, const Signature& signature,
                                             Device device) const {
    Nest nest{.dtype = signature.outputs[0].dtype,
              .inputs = signature.inputs,
              .indexed = {{0, indexed_}}};
    const Expr found = nest.formula.apply(op, nest.formula.table(0), nest.formula.input(1));
    nest.results.push_back({found.id, 0, signature.outputs[0]});
    return gna::prepare(nest, device);
}

std::optional<Outputs> Gather::tangent(const Linearization& node) const {
    return Outputs{gather(node.seeds[0], indexed(), node.inputs[1])};
}

std::optional<Outputs> Gather::adjoint(const Linearization& node) const {
    const Axes spread =
        without(without(node.inputs[1].axes(), names_of(node.inputs[0].axes())), node.kept);
    return Outputs{apply<Scatter>({node.seeds[0], node.inputs[1]}, names_of(spread),
                                  node.inputs[0].type().axis(indexed())),
                   {}};
}

Signature Search::infer(const std::vector<Type>& inputs, DType precision) const {
    if (inputs[0].axis(indexed()).size < 2) {
        throw WiringError(text("axis ", quote(indexed()), " needs at least two knots."));
    }
    return infer_lookup(inputs, precision);
}

Signature Scatter::infer(const std::vector<Type>& inputs, DType precision) const {
    require_countable(to_, precision);
    const Type all(precision, aligned_axes(inputs));
    if (all.has(to_.name))
        throw WiringError(text("its inputs have the new axis ", quote(to_.name), " already."));
    for (const auto& name : over_) all.axis(name);
    Axes axes;
    for (const Axis& axis : all.axes) align(axes, {contains(over_, axis.name) ? to_ : axis});
    align(axes, {to_});
    return {readable(inputs, precision), {Type(precision, axes)}};
}

std::unique_ptr<Call> Scatter::prepare(const Signature& signature, const Function& function) const {
    const Type& result = signature.outputs[0];
    Nest nest{result.dtype, {}, signature.inputs};
    nest.results.push_back({.value = nest.formula.input(0).id,
                            .output = 0,
                            .type = result,
                            .index = nest.formula.input(1).id,
                            .indexed = to_.name});
    return gna::prepare(nest, function.device);
}

double Scatter::flops(const Signature& signature) const {
    return static_cast<double>(element_count(aligned_axes(signature.inputs)));
}

std::optional<Outputs> Scatter::tangent(const Linearization& node) const {
    return Outputs{apply<Scatter>({node.seeds[0], node.inputs[1]}, over_, to_)};
}

std::optional<Outputs> Scatter::adjoint(const Linearization& node) const {
    return Outputs{
        sum_to({gather(node.seeds[0], to_.name, node.inputs[1])}, node.inputs[0], node.kept), {}};
}

Output gather(const Output& x, const std::string& over, const Output& index) {
    return apply<Gather>({x, index}, over);
}

Output identity(const Axes& axes, const Names& names) {
    Output product = number(1);
    for (std::size_t k = 0; k < axes.size(); ++k) {
        product =
            product * apply<Identity>({positions(axes[k]), positions(axes[k].renamed(names[k]))});
    }
    return product;
}

}  // namespace gna
