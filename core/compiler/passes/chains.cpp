#include "core/compiler/passes/chains.hpp"

#include <algorithm>
#include <ranges>

#include "core/compiler/derivatives/steep_quotients.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/formula/formula_derivative.hpp"
#include "core/shapes/formula/loop.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// How many of the instructions behind the map's results are such.
int count_instructions(const Map& map, const auto& is_such) {
    const std::vector<bool> needed = map.formula().needed(map.results());
    int count = 0;
    for (int id = 0; id < map.formula().size(); ++id)
        count += needed[id] && is_such(map.formula()[id]) ? 1 : 0;
    return count;
}

bool keeps_degree(Op op) {
    return op == Op::add || op == Op::subtract || op == Op::negate || op == Op::input ||
           op == Op::number;
}

/// Those that make it more than a sum of multiples of its inputs.
int curved_operations(const Map& map) {
    return count_instructions(map, [&](const auto& instruction) {
        const auto varies = [&](int k) {
            return !map.formula().as_number(instruction.operands[k]);
        };
        if (instruction.op == Op::multiply) return varies(0) && varies(1);
        return instruction.op == Op::divide ? varies(1) : !keeps_degree(instruction.op);
    });
}

/// As a part of a complex product is. Other long formulas may have derivatives of their own.
bool is_polynomial(const Map& map) {
    const auto is_other = [](const auto& instruction) {
        return instruction.op != Op::multiply && !keeps_degree(instruction.op);
    };
    return map.results().size() == 1 && count_instructions(map, is_other) == 0;
}

/// Null unless it is a plain map, or only passes a value on, as a composite does its definition.
const Map* formula_of(const Node& node) {
    static const Map copy("Copy", {"x"}, {"result"}, [](const Exprs& x) { return x; });
    if (const Map* map = as_plain_map(node)) return map;
    if (!is_alias(node)) return nullptr;
    const Outputs read = operands(node);
    return read.size() == 1 && read[0].type().dtype == node.precision() ? &copy : nullptr;
}

bool have_same_loop(const Output& a, const Output& b) {
    const auto agree = [](const auto& x, const auto& y) { return x == y || (x && y && *x == *y); };
    const auto same = [&](const Axis& x, const Axis& y) {
        return x.name == y.name && x.size == y.size && agree(x.labels, y.labels) &&
               agree(x.edges, y.edges);
    };
    return a.type().dtype == b.type().dtype &&
           std::ranges::is_permutation(a.axes(), b.axes(), same);
}

/// Maps over the same axes form a stretch unless another kind of node lies between them. Each
/// node's level counts such changes of kind behind it, so that no path leaves a stretch and comes
/// back.
class ChainJoiner {
   public:
    ChainJoiner(const Outputs& outputs, const Outputs& vary)
        : outputs_(outputs), subgraph_(outputs, vary) {
        for (const Output& source : vary) current_.emplace(source, source);  // also a computed one
    }

    Outputs run() {
        if (std::ssize(subgraph_.nodes()) < machine::rerolling::long_chain) return outputs_;
        find_links();
        const auto stretches = find_stretches();
        if (std::ranges::none_of(stretches | std::views::values, &Stretch::is_long))
            return outputs_;
        demands_.emplace(outputs_, subgraph_.nodes());
        for (const Output& output : outputs_) ++uses_[output];
        for (const Node* node : subgraph_.nodes()) {
            for (const Output& input : operands(*node)) ++uses_[input];
        }
        for (const Stretch& stretch : stretches | std::views::values) {
            const std::span<Node* const> all = stretch.nodes;
            const std::size_t length = stretch.is_long() ? machine::rerolling::chain_maps : 1;
            for (std::size_t first = 0; first < all.size(); first += length) {
                const auto some = all.subspan(first, std::min(length, all.size() - first));
                some.size() == 1 ? copy_if_changed(*some[0], current_) : join(some);
            }
        }
        return looked_up(outputs_, current_);
    }

   private:
    struct Link {
        const Map* map = nullptr;  ///< null for a node that stays as it is
        bool followed = false;     ///< by a curved map, with only maps in between
        bool steep = false;        ///< it leads from an exponential to a steep quotient
        int curved = 0;            ///< operations of its own
        int level = 0;
        int depth = 0;  ///< curved operations in a row within its stretch
    };
    struct Stretch {
        std::vector<Node*> nodes;
        int depth = 0;

        bool is_long() const { return depth >= machine::rerolling::long_chain; }
    };

    /// The last curved map stays a node, since a fit looks for sums of squares. So does all that
    /// has a rule of its own.
    void find_links() {
        for (Node* node : subgraph_.nodes() | std::views::reverse) {
            const Map* formula = formula_of(*node);
            if (!formula) continue;
            const Map& map = *formula;
            Link& link = links_[node];
            link.steep = link.steep || as_steep_quotient(*node).has_value();
            if (link.followed && !link.steep && (is_one_operation(map) || is_polynomial(map)) &&
                map.faster_forms().empty() && node->device() == Device::cpu)
                link.map = &map;
            link.curved = curved_operations(map);
            for (const Output& input : operands(*node)) {
                Link& before = links_[&input.node()];
                before.followed |= link.followed || link.curved > 0;
                before.steep |= link.steep && holds_exponential(input);
            }
        }
    }

    /// By level and loop, which is an order in which they can run.
    std::map<std::pair<int, int>, Stretch> find_stretches() {
        std::map<std::pair<int, int>, Stretch> stretches;
        Outputs loops;
        for (Node* node : subgraph_.nodes()) {
            Link& link = links_[node];
            std::pair<int, int> reached;
            for (const Output& input : operands(*node)) {
                if (!subgraph_.varies(input) || subgraph_.is_source(input)) continue;
                const Link& before = links_[&input.node()];
                const bool inside = link.map && before.map && have_same_loop(input, node->output());
                reached = std::max(reached, inside ? std::pair(before.level, before.depth)
                                                   : std::pair(before.level + 1, 0));
            }
            std::tie(link.level, link.depth) = reached;
            int loop = -1;
            if (link.map) {
                link.depth += link.curved;
                const auto same = [&](const Output& x) {
                    return have_same_loop(x, node->output());
                };
                loop = static_cast<int>(std::ranges::find_if(loops, same) - loops.begin());
                if (loop == std::ssize(loops)) loops.push_back(node->output());
            }
            Stretch& stretch = stretches[{link.level, loop}];
            stretch.nodes.push_back(node);
            stretch.depth = std::max(stretch.depth, link.depth);
        }
        return stretches;
    }

    Expr written(Node& node, const Exprs& given) const {
        const Map& map = *links_.at(&node).map;
        const Exprs results = given[0].formula->import(map.formula(), map.results(), [&](int id) {
            return id < std::ssize(given) ? given[id] : Expr{};
        });
        return rounded_on_demand(results[0], demands_->on(node.output()));
    }

    void join(std::span<Node* const> members) {
        std::unordered_map<Output, int> uses_within;
        Outputs inputs;
        std::vector<Demand> demands;
        for (Node* member : members) {
            for (const Output& input : operands(*member)) {
                if (!uses_within.contains(input)) {
                    inputs.push_back(input);
                    const Demand all = demands_->on(input);
                    demands.push_back({all.bits, all.sign, all.sign_of_sums});
                    demands.back().compared = all.compared;
                }
                ++uses_within[input];
            }
            uses_within[member->output()] = 0;
        }
        Outputs results;
        for (Node* member : members) {
            if (uses_within[member->output()] < uses_[member->output()])
                results.push_back(member->output());
        }
        const auto definition = [&](const Exprs& symbols) {
            std::unordered_map<Output, Expr> known;
            for (std::size_t k = 0; k < inputs.size(); ++k) known[inputs[k]] = symbols[k];
            const auto values_of = [&](const Outputs& outputs) {
                Exprs values;
                for (const Output& output : outputs) values.push_back(known.at(output));
                return values;
            };
            for (Node* member : members)
                known[member->output()] = written(*member, values_of(operands(*member)));
            return values_of(results);
        };
        const PlacementScope scope(derived_placement(*members.back()));
        const Outputs made = apply_all(std::make_shared<Chain>(demands, results.size(), definition),
                                       looked_up(inputs, current_), members.back()->name());
        for (std::size_t k = 0; k < made.size(); ++k) current_[results[k]] = made[k];
    }

    Outputs outputs_;
    DependentSubgraph subgraph_;
    std::optional<Demands> demands_;
    std::unordered_map<const Node*, Link> links_;
    std::unordered_map<Output, int> uses_;
    OutputMap current_;
};

}  // namespace

Chain::Chain(std::vector<Demand> demands, std::size_t results, const Map::Definition& definition)
    : Transformation("Chain", numbered("x", demands.size()), numbered("result", results)),
      demands_(std::move(demands)),
      map_(kind(), inputs(), outputs(), definition) {}

// One loop. A map would first store all that lacks an axis, which here is most of the formula.
std::unique_ptr<Call> Chain::prepare(const Signature& signature, const Function& function) const {
    Nest nest{signature.outputs[0].dtype, map_.formula(), signature.inputs};
    for (int k = 0; k < std::ssize(map_.results()); ++k)
        nest.results.push_back({map_.results()[k], k, signature.outputs[k]});
    return gna::prepare(nest, function.device);
}

Outputs Chain::derived(const Linearization& node, const Formula& formula,
                       const Exprs& results) const {
    Exprs present;
    std::ranges::copy_if(results, std::back_inserter(present),
                         [](Expr x) { return static_cast<bool>(x); });
    if (present.empty()) return Outputs(results.size());
    const std::vector<int> roots = ids(present);
    const std::vector<bool> needed = formula.needed(roots);
    Outputs used;
    std::vector<Demand> demands;
    std::unordered_map<int, std::size_t> positions;
    for (int id = 0; id < formula.size(); ++id) {
        if (!needed[id] || formula[id].op != Op::input) continue;
        const std::size_t slot = formula[id].slot;
        const bool seed = slot >= demands_.size();
        positions[id] = used.size();
        used.push_back(seed ? node.seeds[slot - demands_.size()] : node.inputs[slot]);
        demands.push_back(seed ? Demand{} : demands_[slot]);
    }
    if (used.empty()) return Outputs(results.size());  // no seed reaches a result
    const auto definition = [&](const Exprs& symbols) {
        return symbols[0].formula->import(formula, roots, [&](int id) {
            return formula[id].op == Op::input ? symbols[positions.at(id)] : Expr{};
        });
    };
    const Outputs made =
        apply_all(std::make_shared<Chain>(demands, roots.size(), definition), used);
    Outputs all;
    auto next = made.begin();
    for (const Expr result : results) all.push_back(result ? *next++ : Output());
    return all;
}

std::optional<Outputs> Chain::tangent(const Linearization& node) const {
    Formula formula = map_.formula();
    const int count = static_cast<int>(node.inputs.size());
    Exprs changes(formula.size());
    for (int k = 0; k < count; ++k) {  // instruction k is input k
        if (node.seeds[k]) changes[k] = formula.input(count + k);
    }
    push_forward(formula, changes);
    Exprs results;
    for (const int id : map_.results()) results.push_back(changes[id]);
    Outputs tangents = derived(node, formula, results);
    for (std::size_t k = 0; k < tangents.size(); ++k)
        tangents[k] = broadcast(tangents[k], node.outputs[k]);
    return tangents;
}

std::optional<Outputs> Chain::adjoint(const Linearization& node) const {
    Formula formula = map_.formula();
    const int count = static_cast<int>(node.inputs.size());
    Exprs shares(formula.size());
    for (int k = 0; k < std::ssize(node.seeds); ++k) {
        if (!node.seeds[k]) continue;
        Expr& share = shares[map_.results()[k]];
        const Expr seed = formula.input(count + k);
        share = share ? share + seed : seed;
    }
    pull_back(formula, shares, node.wanted);
    shares.resize(count);
    for (int k = 0; k < count; ++k) {
        if (!node.wanted[k]) shares[k] = {};
    }
    Outputs adjoints = derived(node, formula, shares);
    for (int k = 0; k < count; ++k) {
        if (adjoints[k]) adjoints[k] = sum_to({adjoints[k]}, node.inputs[k], node.kept);
    }
    return adjoints;
}

Outputs join_chains(const Outputs& outputs, const Outputs& vary) {
    return ChainJoiner(outputs, vary).run();
}

}  // namespace gna
