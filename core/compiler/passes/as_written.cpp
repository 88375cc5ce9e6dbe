#include "core/compiler/passes/as_written.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/compiler/passes/chains.hpp"
#include "core/compiler/recurrences/recurrence.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"

namespace gna {
namespace {

constexpr int everywhere = std::numeric_limits<int>::max();

/// Operations before a comparison in one of the library's formulas. Were it more, every statistic
/// would keep its prediction from being folded.
constexpr int exact_operations = 4;

/// A threshold below this stands for 0.
constexpr double negligible = 1e-20;

bool compares(Op op) { return op == Op::less || op == Op::less_equal || op == Op::equal; }

/// A condition that fails into a NaN, as a check does in a fit, hides none.
bool hides_nan(const Formula& formula, const Instruction& x, int operand) {
    if (x.op != Op::where) return compares(x.op);
    return operand == 0 && !std::isnan(formula.as_number(x.operands[2]).value_or(0));
}

// The slope of a minimum or maximum jumps. Were a value and its slope computed in two ways,
// they would share nothing that follows.
bool is_discontinuous(Op op) {
    return compares(op) || op == Op::floor || op == Op::minimum || op == Op::maximum;
}

bool is_linear(Op op) {
    return op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::divide ||
           op == Op::negate;
}

bool keeps_sign(Op op) {
    return is_linear(op) || op == Op::abs || op == Op::minimum || op == Op::maximum ||
           op == Op::where;
}

bool may_cancel(const Formula& formula, const Instruction& x, const Demand& demand) {
    const auto negative = [&](int k) { return formula.as_number(x.operands[k]).value_or(0) < 0; };
    return x.op == Op::subtract ||
           (x.op == Op::add && (demand.sign_of_sums || negative(0) || negative(1)));
}

/// What an instruction asks of its operand k, whatever is asked of itself.
Demand own_demand(const Formula& formula, const Instruction& x, int k, bool alone) {
    const Demand bits{.bits = alone ? everywhere : exact_operations};
    const Demand sign{.sign = true, .sign_of_sums = alone};
    if (x.op == Op::floor || x.op == Op::fmod) return bits;
    if (is_discontinuous(x.op)) {
        const double other = std::abs(formula.as_number(x.operands[1 - k]).value_or(1));
        if (std::isinf(other) || x.operands[0] == x.operands[1]) return {};
        // The library asks so for an empty bin, whose 0 is a product's, not a difference's.
        if (x.op == Op::equal && other == 0 && !alone) return {};
        return other < negligible ? sign : bits;
    }
    if (!alone) return {};
    if (x.op == Op::asin || x.op == Op::acos || x.op == Op::log1p) return bits;
    if (k == 0 && (x.op == Op::sqrt || x.op == Op::power || x.op == Op::where)) return sign;
    return {.sign = x.op == Op::log || x.op == Op::atan2 || (x.op == Op::divide && k == 1)};
}

/// What it passes on.
Demand inherited(Op op, const Demand& demand, bool alone) {
    Demand passed{.not_phase = op != Op::sin && op != Op::cos};
    if (is_linear(op)) passed = demand;
    if (keeps_sign(op)) passed |= {.sign = demand.sign, .sign_of_sums = demand.sign_of_sums};
    passed.bits = demand.bits;
    if (demand.bits != everywhere)
        passed.bits = keeps_sign(op) && op != Op::where ? std::max(demand.bits - 1, 0) : 0;
    if (!alone && !keeps_sign(op)) passed.bits = 0;
    return passed;
}

}  // namespace

Demand& Demand::operator|=(const Demand& other) {
    bits = std::max(bits, other.bits);
    sign |= other.sign;
    sign_of_sums |= other.sign_of_sums;
    summed |= other.summed;
    returned |= other.returned;
    not_phase |= other.not_phase;
    compared |= other.compared;
    counted |= other.counted;
    return *this;
}

bool is_one_operation(const Map& map) {
    const Formula& formula = map.formula();
    if (map.results().size() != 1) return false;
    return std::ranges::all_of(formula[map.results()[0]].operands,
                               [&](int id) { return id < 0 || formula[id].operands[0] < 0; });
}

Expr rounded_on_demand(Expr x, const Demand& demand) {
    Formula& formula = *x.formula;
    const auto [op, operands, slot, number] = formula[x.id];
    if (op != Op::multiply || demand.bits == 0) return x;
    return formula.apply(Op::multiply_add, {&formula, operands[0]}, {&formula, operands[1]},
                         formula.number(-0.0));
}

Demands::Demands(const Outputs& outputs, const std::vector<Node*>& nodes) {
    for (const Output& output : outputs) outputs_[output] = {.returned = true, .not_phase = true};
    for (Node* node : nodes | std::views::reverse) {
        const Outputs inputs = operands(*node);
        if (inputs.empty()) continue;
        const TransformationPtr held = operation(*node);
        if (const auto* map = dynamic_cast<const Map*>(held.get())) {
            pass_through(*node, *map);
            continue;
        }
        const Demand own = on(node->output());
        const Demand exactness{.bits = own.bits,
                               .sign = own.sign,
                               .sign_of_sums = own.sign_of_sums,
                               .counted = own.counted};
        const bool gathers = dynamic_cast<const Gather*>(held.get()) != nullptr;
        const bool looks_up = dynamic_cast<const Lookup*>(held.get()) != nullptr;
        const bool searches = dynamic_cast<const Search*>(held.get()) != nullptr;
        const bool copies = gathers || dynamic_cast<const Require*>(held.get());
        const bool rearranges = held->kind() == "Assemble" || held->kind() == "Extract";
        const auto* chain = dynamic_cast<const Chain*>(held.get());
        const auto* recurrence = dynamic_cast<const Recurrence*>(held.get());
        std::optional<StepDemands> step;
        if (recurrence) step.emplace(*recurrence->body());
        const bool compared =
            std::ranges::any_of(node->outputs(), [&](const Output& x) { return on(x).compared; });
        for (int k = 0; k < std::ssize(inputs); ++k) {
            Demand& demand = outputs_[inputs[k]];
            if (held->is_view()) {
                if (k < std::ssize(node->signature().outputs)) demand |= on(node->output(k));
            } else if (searches || (looks_up && k == 1)) {
                demand |= {.bits = everywhere, .not_phase = true, .counted = true};
            } else {
                const auto whole = [&](const Axis& axis) { return !held->passes(axis.name); };
                const bool sums = looks_up || dynamic_cast<const Contract*>(held.get()) ||
                                  (!rearranges && std::ranges::any_of(inputs[k].axes(), whole));
                demand |= {.summed = sums, .returned = !sums, .not_phase = true};
                demand.compared |= compared;
                if (rearranges || (copies && k == 0)) demand |= exactness;
                if (chain) demand |= chain->demand_on(k);
                if (step) demand |= step->on(recurrence->body()->arguments()[k]);
            }
        }
    }
}

void Demands::pass_through(Node& node, const Map& map) {
    const Formula& formula = map.formula();
    const bool alone = is_one_operation(map);
    const auto needed = formula.needed(map.results());
    std::vector<Demand>& demands = instructions_[&node];
    demands.resize(formula.size());
    for (int k = 0; k < std::ssize(map.results()); ++k)
        demands[map.results()[k]] |= on(node.output(k));
    for (int id = formula.size() - 1; id >= 0; --id) {
        if (!needed[id]) continue;
        const Instruction& x = formula[id];
        Demand& demand = demands[id];
        if (demand.sign && may_cancel(formula, x, demand))
            demand |= {.bits = alone ? everywhere : exact_operations};
        if (x.op == Op::input) {
            if (demand.bits > 0) demand.bits = everywhere;
            outputs_[node.inputs()[x.slot]] |= demand;
        }
        for (int k = 0; k < info(x.op).operands; ++k) {
            demands[x.operands[k]] |= own_demand(formula, x, k, alone);
            demands[x.operands[k]].compared |=
                demand.compared || (alone && hides_nan(formula, x, k));
            demands[x.operands[k]].counted |= demand.counted || (alone && x.op == Op::floor);
            demands[x.operands[k]] |= inherited(x.op, demand, alone);
        }
    }
}

Demand Demands::on(const Output& output) const {
    const auto found = outputs_.find(output);
    return found == outputs_.end() ? Demand{} : found->second;
}

StepDemands::StepDemands(const Body& body) : within_(body.results(), body.nodes()) {
    for (const Output& state : body.arguments() | std::views::take(body.states())) {
        if (within_.on(state).bits > 0) on_all_.bits = everywhere;
        on_all_.compared |= within_.on(state).compared;
    }
}

Demand StepDemands::on(const Output& output) const {
    Demand demand = within_.on(output);
    return demand |= on_all_;
}

}  // namespace gna
