#include "core/compiler/derivatives/lasting_zeros.hpp"

#include <algorithm>
#include <limits>

#include "core/compiler/derivatives/alternatives.hpp"
#include "core/compiler/derivatives/derivative_marks.hpp"
#include "core/compiler/derivatives/solution_support.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Forward seeds are scaled by this and their results back, so that a tangent does not overflow
/// before its value does: that of exp(400 x) is 400 times larger. Tangents of tangents are scaled
/// twice, and must not underflow either.
constexpr double headroom = 0x1p-40;
constexpr double nested_headroom = 0x1p-14;

/// A value, and a mask that is positive where it moves. Without one it moves nowhere.
struct Masked {
    Expr value;
    Expr moves;

    Expr moving() const { return moves ? moves : value.formula->number(0); }

    /// 0 where it is a lasting zero.
    Expr alive() const { return where(value, 1, moving()); }

    /// 0 where it is a lasting infinity.
    Expr bounded() const { return where(equal(abs(value), infinity), moving(), 1); }

    /// 0 where it passes through a zero or a pole.
    Expr regular() const {
        const Expr one = value.formula->number(1);
        return moves ? where(moves, where(value, abs(value) < infinity, 0), 1) : one;
    }
};

using Operands = std::array<Masked, 3>;

/// 0 where a lasting zero makes the result 0, whatever the other operand is.
Expr survives(Op op, const Operands& x) {
    if (op == Op::multiply) return both(x[0].alive(), x[1].alive());
    return op == Op::divide ? both(x[0].alive(), x[1].bounded()) : Expr{};
}

/// Where y = op(x) moves.
Expr motion(Op op, Expr y, const Operands& x) {
    Expr any;
    for (const Masked& operand : x) {
        if (operand.moves) any = any ? either(any, operand.moves) : operand.moves;
    }
    if (!any) return {};
    const auto [a, b, c] = x;
    const auto chosen = [&](Expr first, Expr second) {
        return where(first, a.moving(), where(second, b.moving(), any));
    };
    // From operands that are neither, 0 or infinity comes by underflow or overflow, and stays.
    const auto in_range = [&] {
        const Expr regular = b.value ? both(a.regular(), b.regular()) : a.regular();
        return where(regular, where(y, abs(y) < infinity, 0), 1);
    };
    switch (op) {
        case Op::floor:
        case Op::less:
        case Op::less_equal:
        case Op::equal:
            return {};
        case Op::where:
            return where(a.value, b.moving(), c.moving());
        case Op::minimum:
            return chosen(a.value < b.value, b.value < a.value);
        case Op::maximum:
            return chosen(a.value > b.value, b.value > a.value);
        case Op::add:
        case Op::subtract:
            return both(any, both(a.bounded(), b.bounded()));
        case Op::multiply:
        case Op::divide:
            return both(both(any, survives(op, x)), in_range());
        case Op::power:
        case Op::exp:
        case Op::expm1:
        case Op::erfc:
            return both(any, in_range());
        case Op::tanh:
        case Op::erf:
            return where(equal(abs(y), 1), both(any, 1 - a.regular()), any);
        default:
            return any;
    }
}

/// The instructions of a formula for masked inputs.
std::vector<Masked> with_masks(const Formula& formula, const std::vector<Masked>& inputs,
                               bool annihilates, bool carries_seed) {
    Formula& to = *inputs[0].value.formula;
    std::vector<Masked> all(formula.size());
    for (int id = 0; id < formula.size(); ++id) {
        const auto& [op, ids, slot, number] = formula[id];
        if (ids[0] < 0) {
            all[id] = op == Op::input ? inputs[slot] : Masked{to.number(number), {}};
            continue;
        }
        Operands x = {};
        for (int k = 0; k < info(op).operands; ++k) x[k] = all[ids[k]];
        Expr y = to.apply(op, x[0].value, x[1].value, x[2].value);
        if (const Expr kept = annihilates ? survives(op, x) : Expr{}) y = where(kept, y, 0);
        all[id] = {y, motion(op, y, x)};
        if (!carries_seed || op != Op::multiply) continue;
        // A tangent may underflow where its value does not, and is then no lasting zero.
        const Expr lost = where(y, 0, where(x[0].value, where(x[1].value, 1, 0), 0));
        all[id].moves = either(all[id].moving(), lost);
    }
    return all;
}

/// Whether each element of the result is a sum of elements of the inputs.
bool only_selects_and_adds(const Transformation& transformation) {
    return dynamic_cast<const Lookup*>(&transformation) ||
           dynamic_cast<const Require*>(&transformation) ||
           dynamic_cast<const Alias*>(&transformation) ||
           contains({"Rename", "Transpose", "Assemble", "Extract", "CumulativeSum"},
                    transformation.kind());
}

bool is_slope(const Map& map) {
    return map.kind().starts_with('d') && map.kind().find("/d") != std::string::npos;
}

class Annihilator {
   public:
    Annihilator(const Outputs& outputs, const Outputs& vary) {
        const DependentSubgraph subgraph(outputs, vary);
        for (Node* node : upstream(outputs, [&](const Output& x) {
                 return subgraph.is_source(x) ||
                        (x.node().transformation()->definition() && !subgraph.varies(x));
             })) {
            planned_.insert(node);
            const Transformation* transformation = node->transformation().get();
            const auto* mark = dynamic_cast<const DerivativeMark*>(transformation);
            has_derivatives_ |= mark != nullptr;
            if (mark && mark->mode() == Mode::forward &&
                mark->role() == DerivativeMark::Role::inner_result)
                headroom_ = nested_headroom;
            if (dynamic_cast<const Variables*>(transformation))
                variables_.insert(node->inputs().begin() + 1, node->inputs().end());
        }
    }

    Outputs run(const Outputs& outputs) {
        if (!has_derivatives_) return outputs;
        for (const Output& variable : variables_) masks_[variable] = number(1);
        for (Node* node : upstream(outputs)) visit(*node);
        return now(outputs);
    }

    MaskedArrays run_within(const Outputs& outputs, const MaskedArrays& arguments,
                            const std::vector<bool>& chained) {
        has_derivatives_ = true;
        for (std::size_t k = 0; k < chained.size(); ++k) {
            if (arguments.masks[k]) masks_[arguments.values[k]] = arguments.masks[k];
            if (chained[k]) chain_rule_.insert(&arguments.values[k].node());
        }
        MaskedArrays results{run(outputs), {}};
        for (const Output& x : outputs) results.masks.push_back(masks_[x]);
        return results;
    }

   private:
    Outputs now(Outputs outputs) const {
        for (Output& x : outputs) x = current_.contains(x) ? current_.at(x) : x;
        return outputs;
    }

    void visit(Node& node) {
        const Outputs before = operands(node);
        if (before.empty()) return;
        inputs_ = now(before);
        moves_.clear();
        for (const Output& x : before) moves_.push_back(masks_.contains(x) ? masks_[x] : Output());

        const TransformationPtr transformation = operation(node);
        const auto* mark = dynamic_cast<const DerivativeMark*>(transformation.get());
        const auto* formula = dynamic_cast<const Map*>(transformation.get());
        const auto* sum = dynamic_cast<const Contract*>(transformation.get());
        const bool planned = planned_.contains(&node);
        const bool chained = planned && (mark ? mark->role() != DerivativeMark::Role::result
                                              : std::ranges::any_of(before, [&](const Output& x) {
                                                    return chain_rule_.contains(&x.node());
                                                }));
        if (chained) chain_rule_.insert(&node);
        chained_ = chained && formula;
        const bool annihilates = chained || (planned && formula && is_slope(*formula));

        Placement placement = derived_placement(node);
        if (annihilates) placement.precision = DType::float64;
        const PlacementScope scope(placement);
        Outputs results = node.outputs();
        Outputs masks;
        const auto* holder = dynamic_cast<const MaskedInside*>(transformation.get());
        if (holder && planned) {
            std::vector<bool> seeded;
            for (const Output& x : before) seeded.push_back(chain_rule_.contains(&x.node()));
            const MaskedArrays followed = holder->follow_masks({inputs_, moves_}, seeded);
            results = followed.values;
            masks = followed.masks;
        } else if (mark && planned) {
            results = {rescaled(*mark)};
        } else if (annihilates && dynamic_cast<const AdjointOf*>(transformation.get()) &&
                   moves_[1]) {
            results = {map(
                "Kept", [](Expr x, Expr moves) { return where(moves, x, 0); }, inputs_[0],
                moves_[1])};
        } else if (annihilates && formula) {
            results = follow(formula->formula(), formula->results(), true, &Masked::value);
        } else if (annihilates && sum && inputs_.size() > 1) {
            results = {contract({product()}, sum->over())};
        } else if (planned && (annihilates || inputs_ != before)) {
            results = reapply(node, inputs_);
        }
        if (masks.empty()) masks = masks_of(*transformation, results, annihilates);
        for (int k = 0; k < std::ssize(results); ++k) {
            if (results[k] != node.output(k))
                current_[node.output(k)] = results[k].named(node.name());
            if (masks[k]) masks_.emplace(node.output(k), masks[k]);
        }
    }

    Output rescaled(const DerivativeMark& mark) const {
        const double down = mark.mode() == Mode::forward ? headroom_ : 1;
        const double scale = mark.role() == DerivativeMark::Role::seed ? down : 1 / down;
        const DType own = current_placement().precision.value();
        Output x;
        {
            const PlacementScope scope(DType::float64);
            x = map(
                "Scale", [=](Expr a) { return scale * a; }, inputs_[0]);
        }
        return arrange(x, x.type().as(own));
    }

    /// The values or the masks of some instructions of a formula, for the present inputs.
    Outputs follow(const Formula& formula, const std::vector<int>& roots, bool annihilates,
                   Expr Masked::*part) const {
        Outputs operands = inputs_;
        std::ranges::copy_if(moves_, std::back_inserter(operands),
                             [](const Output& mask) { return static_cast<bool>(mask); });
        const auto definition = [&](const Exprs& symbols) {
            std::vector<Masked> inputs;
            auto mask = symbols.begin() + std::ssize(inputs_);
            for (std::size_t k = 0; k < inputs_.size(); ++k)
                inputs.push_back({symbols[k], moves_[k] ? *mask++ : Expr{}});
            const std::vector<Masked> all = with_masks(formula, inputs, annihilates, chained_);
            Exprs results;
            for (const int id : roots)
                results.push_back(all[id].*part ? all[id].*part : all[id].moving());
            return results;
        };
        return apply_absorbing_numbers(
            std::make_shared<Map>("Masked", numbered("x", operands.size()),
                                  numbered("result", roots.size()), definition),
            operands);
    }

    /// 1 where the input is no lasting zero, and else 0.
    Output alive(std::size_t k) const {
        return map(
            "Alive", [](Expr x, Expr moves) { return where(x, 1, moves > 0); }, inputs_[k],
            moves_[k] ? moves_[k] : number(0));
    }

    Output product() const {
        Outputs operands;
        for (std::size_t k = 0; k < inputs_.size(); ++k)
            operands.insert(operands.end(), {inputs_[k], alive(k)});
        return map("Product", operands, [](const Exprs& x) {
            Expr value = x[0];
            for (std::size_t k = 2; k < x.size(); k += 2) value = value * x[k];
            for (std::size_t k = 1; k < x.size(); k += 2) value = where(x[k], value, 0);
            return Exprs{value};
        });
    }

    /// A sum of products moves where one factor does, and no other is a lasting zero.
    Output mask_of_sum(const Contract& sum) const {
        Output total;
        for (std::size_t k = 0; k < inputs_.size(); ++k) {
            if (!moves_[k]) continue;
            Outputs factors = {broadcast(moves_[k], inputs_[k])};
            for (std::size_t other = 0; other < inputs_.size(); ++other) {
                if (other != k) factors.push_back(alive(other));
            }
            total = plus(total, contract(factors, sum.over()));
        }
        return total;
    }

    Outputs masks_of(const Transformation& transformation, const Outputs& results,
                     bool annihilates) const {
        if (!chained_ && moves_ == Outputs(moves_.size())) return Outputs(results.size());
        if (const auto* formula = dynamic_cast<const Map*>(&transformation))
            return follow(formula->formula(), formula->results(), annihilates, &Masked::moves);
        Outputs counts;
        if (const auto* sum = dynamic_cast<const Contract*>(&transformation)) {
            counts = {mask_of_sum(*sum)};
        } else if (solves_a_system(transformation)) {
            Outputs patterns = moves_;
            const auto b =
                std::ranges::find(transformation.inputs(), "b") - transformation.inputs().begin();
            patterns[b] = alive(b);
            counts = {support_nearby(transformation, inputs_, results[0], patterns)};
        } else if (only_selects_and_adds(transformation)) {
            Outputs seeds(inputs_.size());
            for (int k = 0; k < std::ssize(seeds); ++k) {
                if (transformation.differentiable(k)) seeds[k] = broadcast(moves_[k], inputs_[k]);
            }
            if (seeds == Outputs(seeds.size())) return Outputs(results.size());
            counts = transformation.tangent({inputs_, results, seeds}).value();
        } else {
            // Of any other node nothing is known, so all that it gives may move.
            return transformation.is_view() ? moves_ : Outputs(results.size(), number(1));
        }
        for (Output& count : counts) {
            if (!count) continue;
            count = map(
                "Moves", [](Expr n) { return n > 0; }, count);
        }
        return counts;
    }

    std::unordered_set<const Node*> planned_;     ///< the nodes that the plan computes itself
    std::unordered_set<const Node*> chain_rule_;  ///< those between a seed and its result
    bool has_derivatives_ = false;
    double headroom_ = headroom;
    OutputSet variables_;
    OutputMap current_;
    OutputMap masks_;       ///< by original output
    Outputs inputs_;        ///< of the present node
    bool chained_ = false;  ///< the present node is a map of the chain rule
    Outputs moves_;         ///< their masks
};

}  // namespace

Outputs with_lasting_zeros(const Outputs& outputs, const Outputs& vary) {
    const Outputs chosen = choose_alternatives(outputs, vary, true);
    return Annihilator(chosen, vary).run(chosen);
}

MaskedArrays with_lasting_zeros_within(const Outputs& outputs, const MaskedArrays& arguments,
                                       const std::vector<bool>& chained) {
    const Outputs chosen = choose_alternatives(outputs, arguments.values, true);
    return Annihilator(chosen, arguments.values).run_within(chosen, arguments, chained);
}

}  // namespace gna
