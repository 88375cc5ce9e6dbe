#include "core/compiler/passes/reroll.hpp"

#include <algorithm>
#include <bit>
#include <typeinfo>

#include "core/compiler/passes/as_written.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

namespace rerolling = machine::rerolling;

/// Its formula, if that is all there is to know of the node.
const Map* as_plain_map(const Node& node) {
    const Transformation& kind = *node.transformation();
    if (typeid(kind) != typeid(Map) || node.frozen() || node.precision() != DType::float64)
        return nullptr;
    const auto& map = static_cast<const Map&>(kind);
    return map.results().size() == 1 && map.faster_forms().empty() ? &map : nullptr;
}

/// Whether the node is its first input plus, or minus, its second.
bool is_sum_of_two(const Node& node) {
    const Map* map = as_plain_map(node);
    if (!map || map->inputs().size() != 2) return false;
    const Instruction& result = map->formula()[map->results()[0]];
    return (result.op == Op::add || result.op == Op::subtract) && result.operands[0] == 0 &&
           result.operands[1] == 1;
}

/// A term of a sum: the maps that nothing else reads, and what those read.
struct Summand {
    Node* sum;      ///< that adds it to the terms before
    Outputs parts;  ///< the term first, and each map before its inputs
    std::vector<std::vector<int>> inputs =
        {};                  ///< of each part; none for one that is taken as it is
    std::string shape = {};  ///< the same for like terms
    Index largest = 0;       ///< elements of a part
};

class Reroller {
   public:
    Reroller(const Outputs& outputs, const Outputs& vary)
        : outputs_(outputs), subgraph_(outputs, vary) {
        for (const Output& output : outputs) ++uses_[output];
        for (const Node* node : subgraph_.nodes()) {
            for (const Output& input : operands(*node)) ++uses_[input];
        }
    }

    Outputs run() {
        std::unordered_set<const Node*> continued;
        for (const Node* node : subgraph_.nodes()) {
            if (continues(*node)) continued.insert(&node->inputs()[0].node());
        }
        for (Node* node : subgraph_.nodes()) {
            if (is_sum_of_two(*node) && !continued.contains(node)) find_runs(*node);
        }
        if (runs_.empty()) return outputs_;
        const Demands demands(outputs_, subgraph_.nodes());
        return rewrite(outputs_, subgraph_.nodes(), {}, [&](Node& node, const Outputs& inputs) {
            const Outputs before = operands(node);
            for (std::size_t k = 0; k < inputs.size(); ++k) current_[before[k]] = inputs[k];
            const auto found = runs_.find(&node);
            if (found == runs_.end() || demands.on(node.output()).compared) return Outputs();
            const Output& start = current_.at(found->second[0].sum->inputs()[0]);
            return reapply(node, {start, total_of(found->second).named(node.name())});
        });
    }

   private:
    bool is_computed(const Output& x) const {
        return subgraph_.varies(x) && !subgraph_.is_source(x);
    }

    /// Whether it adds a term to a sum that nothing else reads.
    bool continues(const Node& node) const {
        if (!is_sum_of_two(node)) return false;
        const Output& first = node.inputs()[0];
        return is_computed(first) && uses_.at(first) == 1 && is_sum_of_two(first.node());
    }

    /// Only neighbours join, and with the same sign, so that the order of all else is kept.
    void find_runs(Node& last) {
        std::vector<Node*> sums = {&last};
        while (continues(*sums.back())) sums.push_back(&sums.back()->inputs()[0].node());
        if (sums.size() < rerolling::many_terms) return;
        std::vector<Summand> run;
        const auto close = [&] {
            if (run.size() >= rerolling::many_terms) runs_[run.back().sum] = run;
            run.clear();
        };
        for (auto sum = sums.rbegin(); sum != sums.rend(); ++sum) {
            Summand next = read(**sum);
            if (!run.empty() && (next.shape != run[0].shape ||
                                 (std::ssize(run) + 1) * next.largest > (1<<24)))
                close();
            // Folding adds up fixed terms once, and gains nothing from an axis of whole arrays.
            if (!next.inputs[0].empty()) run.push_back(std::move(next));
        }
        close();
    }

    Summand read(Node& sum) const {
        Summand term{&sum, {sum.inputs()[1]}};
        std::unordered_map<Output, int> seen = {{term.parts[0], 1}};
        std::unordered_map<Output, int> positions = {{term.parts[0], 0}};
        std::vector<const Map*> maps = {nullptr};
        // A map is opened once all its readers have been.
        std::vector<std::pair<int, int>> open;  // the position, and the depth
        const auto offer = [&](const Output& x, int depth) {
            if (is_computed(x) && seen[x] == uses_.at(x) && depth < 40 &&
                as_plain_map(x.node()) && x.node().device() == sum.device())
                open.emplace_back(positions[x], depth);
        };
        term.inputs.emplace_back();
        offer(term.parts[0], 0);
        while (!open.empty()) {
            const auto [position, depth] = open.back();
            open.pop_back();
            const Node& node = term.parts[position].node();
            maps[position] = as_plain_map(node);
            for (const Output& input : node.inputs()) {
                if (positions.try_emplace(input, std::ssize(term.parts)).second) {
                    term.parts.push_back(input);
                    term.inputs.emplace_back();
                    maps.push_back(nullptr);
                }
                term.inputs[position].push_back(positions[input]);
                ++seen[input];
                offer(input, depth + 1);
            }
        }
        describe(*as_plain_map(sum), term.shape);
        for (std::size_t k = 0; k < term.parts.size(); ++k) {
            const Output& part = term.parts[k];
            term.largest = std::max(term.largest, part.type().size());
            term.shape += to_string(part.axes()) + (subgraph_.varies(part) ? "v" : "f");
            for (const int input : term.inputs[k])
                term.shape.append(std::to_string(input)).append(",");
            if (maps[k]) describe(*maps[k], term.shape);
        }
        return term;
    }

    /// All but the values of its numbers.
    static void describe(const Map& map, std::string& shape) {
        for (int id = 0; id < map.formula().size(); ++id) {
            shape += std::to_string(static_cast<int>(map.formula()[id].op));
            for (const int operand : map.formula()[id].operands)
                shape.append(" ").append(std::to_string(operand));
            shape += ";";
        }
        shape += std::to_string(map.results()[0]);
    }

    Output total_of(const std::vector<Summand>& run) {
        const Axis axis{text("#like", axes_made_++), std::ssize(run)};
        Outputs known(run[0].parts.size());
        const Output terms = stacked(run, axis, 0, known);
        return terms.type().has(axis.name) ? contract({terms}, {axis.name})
                                           : static_cast<double>(axis.size) * terms;
    }

    /// One part of all the terms, along the axis unless it is the same for all.
    Output stacked(const std::vector<Summand>& run, const Axis& axis, int position,
                   Outputs& known) const {
        if (known[position]) return known[position];
        Outputs parts;
        for (const Summand& term : run) parts.push_back(term.parts[position]);
        if (run[0].inputs[position].empty()) {
            std::vector<Block> blocks;
            for (Output& part : parts) {
                part = current_.at(part);
                blocks.push_back({{{}, std::ssize(blocks)}});
            }
            const bool shared = std::ranges::count(parts, parts[0]) == axis.size;
            return known[position] = shared ? parts[0] : assemble(parts, blocks, {axis});
        }
        Outputs inputs;
        for (const int input : run[0].inputs[position])
            inputs.push_back(stacked(run, axis, input, known));
        return known[position] = applied(parts, inputs, axis).named(parts[0].node().name());
    }

    /// The formula of like maps, in which the numbers that differ are further inputs.
    static Output applied(const Outputs& like, Outputs inputs, const Axis& axis) {
        const Map& first = *as_plain_map(like[0].node());
        const Formula& formula = first.formula();
        std::unordered_map<int, std::size_t> slots;
        for (int id = 0; id < formula.size(); ++id) {
            if (formula[id].op == Op::input) slots[id] = formula[id].slot;
            if (formula[id].op != Op::number) continue;
            std::vector<double> numbers;
            for (const Output& x : like)
                numbers.push_back(as_plain_map(x.node())->formula()[id].number);
            const auto bits = [](double x) { return std::bit_cast<std::uint64_t>(x); };
            if (std::ranges::count(numbers, bits(numbers[0]), bits) == axis.size) continue;
            slots[id] = inputs.size();
            inputs.push_back(constant(numbers, {axis}));
        }
        return map(first.kind(), inputs, [&](const Exprs& symbols) {
            return symbols[0].formula->import(formula, first.results(), [&](int id) {
                return slots.contains(id) ? symbols[slots.at(id)] : Expr{};
            });
        });
    }

    Outputs outputs_;
    DependentSubgraph subgraph_;
    std::unordered_map<Output, int> uses_;
    std::unordered_map<const Node*, std::vector<Summand>> runs_;  ///< by the sum that ends each
    OutputMap current_;
    int axes_made_ = 0;
};

}  // namespace

Outputs reroll(const Outputs& outputs, const Outputs& vary) {
    return Reroller(outputs, vary).run();
}

}  // namespace gna
