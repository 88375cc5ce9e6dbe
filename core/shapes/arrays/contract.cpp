#include "core/shapes/arrays/contract.hpp"

#include <algorithm>

#include "core/graph/node.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/formula/loop.hpp"
#include "core/shapes/matrices/gemm.hpp"

namespace gna {

bool Contract::is_gemm(const Signature& signature) const {
    return inputs().size() == 2 && !unrolled_ &&
           suits_gemm(signature.inputs[0], signature.inputs[1], over_);
}

Signature Contract::infer(const std::vector<Type>& inputs, DType precision) const {
    const Axes all = aligned_axes(inputs);
    for (const auto& name : over_) {
        if (std::ranges::count(over_, name) > 1)
            throw WiringError(text("axis ", quote(name), " is summed twice."));
        if (!find(all, name))
            throw WiringError(text("there is no axis ", quote(name), " to sum over."));
    }
    Signature signature{readable(inputs, precision), {Type(precision, without(all, over_))}};
    if (is_gemm(signature))
        arrange_for_gemm(signature.inputs[0], signature.inputs[1], signature.outputs[0]);
    return signature;
}

std::unique_ptr<Call> Contract::prepare(const Signature& signature,
                                        const Function& function) const {
    const Type& result = signature.outputs[0];
    if (is_gemm(signature))
        return prepare_gemm(signature.inputs[0], signature.inputs[1], result, function.device);
    Nest nest{result.dtype, {}, signature.inputs};
    nest.unrolled = unrolled_.value_or(Names());
    Expr product = nest.formula.input(0);
    for (int slot = 1; slot < std::ssize(nest.inputs); ++slot)
        product = product * nest.formula.input(slot);
    nest.results.push_back({product.id, 0, result});
    return gna::prepare(nest, function.device);
}

ComplexRule Contract::complex_rule() const {
    return ComplexRule::multilinear().or_else([this](const Outputs& factors, const Wiring& wiring) {
        Output product = factors[0];
        for (std::size_t k = 1; k < factors.size(); ++k)
            product = wiring("ComplexMultiply", {product, factors[k]}, {})[0];
        return wiring("Sum", {product}, {{"over", over_}});
    });
}

double Contract::flops(const Signature& signature) const {
    return static_cast<double>(signature.inputs.size()) *
           static_cast<double>(element_count(aligned_axes(signature.inputs)));
}

std::optional<Outputs> Contract::tangent(const Linearization& node) const {
    Output total;
    for (std::size_t k = 0; k < node.inputs.size(); ++k) {
        if (!node.seeds[k]) continue;
        Outputs changed = node.inputs;
        changed[k] = node.seeds[k];
        total = plus(total, contract(changed, over_));
    }
    return Outputs{total};
}

std::optional<Outputs> Contract::adjoint(const Linearization& node) const {
    Outputs adjoints(node.inputs.size());
    for (std::size_t k = 0; k < node.inputs.size(); ++k) {
        if (!node.wanted[k]) continue;
        Outputs others = node.inputs;
        others[k] = node.seeds[0];
        adjoints[k] = sum_to(others, node.inputs[k], node.kept);
    }
    return adjoints;
}

Output contract(const Outputs& operands, const Names& over) {
    if (operands.size() == 1 && over.empty()) return operands[0];
    return apply<Contract>(operands, operands.size(), over);
}

Output sum_to(const Outputs& factors, const Output& like, const Names& kept) {
    Axes all;
    for (const Output& factor : factors) align(all, factor.axes());
    return broadcast(
        contract(factors, names_of(without(without(all, names_of(like.axes())), kept))), like);
}

}  // namespace gna
