#include "core/compiler/rerolling/reroll.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/passes/complex_parts.hpp"
#include "core/compiler/rerolling/packs.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace rerolling {
namespace {

/// Factors that are multiplied by themselves may leave the range of numbers where the product that
/// was written does not. Beyond so many powers of ten from 1 they give a NaN, and so a careful
/// plan.
constexpr double safe_product = 1e-100;

Output product_along(const Output& factors, const Axis& axis, bool alone) {
    Output product = wire("Product", {factors}, {{"over", Names{axis.name}}})[0];
    if (alone) return product;
    const Output zeros = map(
        "IsZero", [](Expr x) { return where(equal(x, 0), 1, 0); }, factors);
    const auto in_range = [](Expr x, Expr count) {
        const Expr moderate = both(abs(x) >= safe_product, abs(x) <= 1 / safe_product);
        return where(either(moderate, count), x, std::numeric_limits<double>::quiet_NaN());
    };
    return map("InRange", in_range, product, stop_derivatives(contract({zeros}, {axis.name})));
}

/// The factors of each owner in a row of their own, filled up with ones.
Output in_rows(const Output& factors, const Operand& operand, const Axis& owner, Axis& along) {
    std::vector<std::vector<double>> rows(owner.size);
    for (std::size_t k = 0; k < operand.owners.size(); ++k)
        rows[static_cast<Index>(operand.owners[k])].push_back(static_cast<double>(k));
    const Axis all = std::exchange(along, {"#factor", 0});
    for (const auto& row : rows) along.size = std::max(along.size, std::ssize(row));
    std::vector<double> index;
    std::vector<double> ones;
    for (auto& row : rows) {
        ones.resize(ones.size() + row.size(), 0);
        row.resize(along.size, -1);
        index.insert(index.end(), row.begin(), row.end());
        ones.resize(index.size(), 1);
    }
    return gather(factors, all.name, constant(index, {owner, along})) +
           constant(ones, {owner, along});
}

/// Turns packs into nodes.
class PackWiring {
   public:
    PackWiring(const LikeTerms& graph, const Packs& packs)
        : graph_(graph), packs_(packs), results_(packs.all().size()) {
        for (const Grid& set : packs.joined()) {
            Axes axes = set.axes;
            align(axes, set.members[0].axes());
            const PlacementScope scope(Placement{});
            const Output& array = arrays_.emplace_back(
                placeholder(Type(DType::float64, axes).row_major(), set.members[0].name()));
            for (Index k = 0; k < std::ssize(set.members); ++k)
                variables_[set.members[k]] = {array, &set.axes, k};
        }
        for (const int k : packs.order()) {
            const Pack& pack = packs.all()[k];
            const PlacementScope scope(derived_placement(*pack.members[0]->node));
            const Index first_id = Node::next_id();
            results_[k] = wired(pack);
            const Output& made = results_[k][0];
            if (made.node().id() >= first_id) made.named(pack.members[0]->node->name());
        }
    }

    /// For each of `Packs::joined`.
    const Outputs& arrays() const { return arrays_; }

    /// What stands for one output of the graph, with the same axes in the same order.
    Output alone(const Output& x) {
        const Location where = locate(x);
        if (where.array == x) return x;
        Output& known = singles_[x];
        if (known) return known;
        const PlacementScope scope(Placement{x.node().device(), x.type().dtype, true});
        known = selected(where.array, *where.axes, {where.position}, {});
        const Names order = names_of(x.axes());
        return known = names_of(known.axes()) == order ? known : transpose(known, order);
    }

   private:
    struct Location {
        Output array;
        const Axes* axes;
        Index position = 0;
    };

    Location locate(const Output& x) const {
        if (const Vertex* own = graph_.vertex(x)) {
            const auto [pack, position] = packs_.place(*own);
            return {results_[pack][x.index()], &packs_.all()[pack].axes, position};
        }
        const auto found = variables_.find(x);
        return found == variables_.end() ? Location{x, &no_axes_} : found->second;
    }

    /// Packs that read the same fixed arrays share one stack of them.
    Output fixed_along(const Grid& grid) {
        std::vector<std::pair<Index, int>> key;
        for (const Output& x : grid.members) key.emplace_back(x.node().id(), x.index());
        const auto [known, added] = stacks_.try_emplace(key);
        auto& [array, axes] = known->second;
        if (!added) return selected(array, axes, in_order(std::ssize(key)), grid.axes);
        axes = grid.axes;
        return array = stacked_once(grid);
    }

    /// Members that lie in one array are selected from that, and the parts are put together.
    Output along_axes(const Grid& grid) {
        if (grid.axes.empty()) return alone(grid.members[0]);
        struct Part {
            Location from;
            std::vector<Index> entries = {};  ///< of the grid
            std::vector<Index> positions = {};
            Outputs fixed = {};
        };
        std::vector<Part> parts;
        std::map<std::tuple<const Node*, int, const Axes*>, std::size_t> numbers;
        for (Index k = 0; k < std::ssize(grid.members); ++k) {
            const Output& x = grid.members[k];
            const bool varies = graph_.vertex(x) || graph_.is_variable(x);
            const Location from = varies ? locate(x) : Location{};
            const auto [entry, added] = numbers.try_emplace(
                {from.array.shared_node().get(), from.array.index(), from.axes}, parts.size());
            Part& part = added ? parts.emplace_back(Part{from}) : parts[entry->second];
            part.entries.push_back(k);
            varies ? part.positions.push_back(from.position) : part.fixed.push_back(x);
        }
        const auto array_of = [&](const Part& part, const Axes& axes) {
            return part.from.array
                       ? selected(part.from.array, *part.from.axes, part.positions, axes)
                       : fixed_along({part.fixed, axes});
        };
        if (parts.size() == 1) return array_of(parts[0], grid.axes);

        const Axis all{"#all parts", std::ssize(grid.members)};
        Outputs pieces;
        std::vector<Block> blocks;
        std::vector<Index> places(all.size);
        Index offset = 0;
        for (const Part& part : parts) {
            const Axes run = {{"#part", std::ssize(part.entries)}};
            const bool single = run[0].size == 1;
            pieces.push_back(single ? alone(grid.members[part.entries[0]]) : array_of(part, run));
            blocks.push_back({{single ? Axes() : run, offset}});
            for (const Index k : part.entries) places[k] = offset++;
        }
        return selected(assemble(pieces, blocks, {all}), {all}, places, grid.axes);
    }

    Outputs wired(const Pack& pack) {
        const Vertex& first = *pack.members[0];
        Outputs inputs;
        for (const Operand& operand : pack.operands) inputs.push_back(along_axes(operand.grid));
        if (first.role == Vertex::Role::stack)
            return {as_stack(*first.node, inputs[0], pack.operands[0].along.value())};
        if (first.role != Vertex::Role::plain) return {total(pack, inputs)};
        if (pack.axes.empty())
            return inputs == first.inputs ? first.node->outputs() : reapply(*first.node, inputs);
        std::vector<Node*> like;
        for (const Vertex* own : pack.members) like.push_back(own->node);
        return apply_along(like, pack.axes, inputs);
    }

    static Output as_stack(const Node& node, const Output& entries, const Axis& along) {
        const Axes& divided = divided_by(*node.transformation());
        Axes run = blocks_of(*node.transformation())[0][0].axes;
        if (run.empty() && entries.type().has(along.name))
            return apply<Rename>({entries}, std::vector{Rename::Change{along.name, divided[0]}});
        run.insert(run.begin(), along);
        return assemble({entries}, {{{run, 0}}}, divided);
    }

    /// The sum or the product of a group's terms, for each node of the pack.
    static Output reduced(const Pack& pack, const Operand& operand, const Output& terms) {
        if (!operand.along) return terms;
        const bool adds = pack.members[0]->role == Vertex::Role::sum;
        const bool alone = pack.operands.size() == 1;
        Axis along = *operand.along;
        const Output all = spread_along(terms, along);
        if (operand.owners.empty())
            return adds ? contract({all}, {along.name}) : product_along(all, along, alone);
        const Axis owner{"#owner", std::ssize(pack.members)};
        Output each;
        if (adds) {
            each =
                apply<Scatter>({all, constant(operand.owners, {along})}, Names{along.name}, owner);
        } else {
            const Output rows = in_rows(all, operand, owner, along);
            each = product_along(rows, along, alone);
        }
        return selected(each, {owner}, in_order(owner.size), pack.axes);
    }

    static Output total(const Pack& pack, const Outputs& inputs) {
        const bool adds = pack.members[0]->role == Vertex::Role::sum;
        Output result;
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            const Output next = reduced(pack, pack.operands[k], inputs[k]);
            if (pack.operands[k].inverse) {
                result = adds ? (result ? result - next : -1 * next)
                              : (result ? result : number(1)) / next;
            } else {
                result = !result ? next : adds ? result + next : result * next;
            }
        }
        return result;
    }

    const LikeTerms& graph_;
    const Packs& packs_;
    const Axes no_axes_;
    Outputs arrays_;
    std::vector<Outputs> results_;  ///< by pack
    std::unordered_map<Output, Location> variables_;
    OutputMap singles_;
    std::map<std::vector<std::pair<Index, int>>, std::pair<Output, Axes>> stacks_;
};

/// A graph may have been rerolled before, for a derivative.
std::string stem_for_axes(const LikeTerms& graph) {
    std::string stem = "#like";
    for (const Vertex& own : graph.vertices()) {
        for (const Output& input : own.inputs) {
            for (const Axis& axis : input.axes()) {
                while (axis.name.starts_with(stem)) stem += "'";
            }
        }
    }
    return stem;
}

}  // namespace
}  // namespace rerolling

Outputs Rerolled::arrays() const {
    Outputs all;
    for (const Variable& variable : variables) all.push_back(variable.array);
    return all;
}

std::vector<double> Rerolled::places() const {
    const FlatVariables flat(given);
    std::vector<double> all(flat.size());
    double next = 0;
    for (const Variable& variable : variables) {
        for (const std::size_t k : variable.members) {
            for (Index i = flat.offset(k); i < flat.offset(k + 1); ++i) all[i] = next++;
        }
    }
    return std::ranges::is_sorted(all) ? std::vector<double>() : all;
}

Output Rerolled::from_members(const Variable& variable) const {
    rerolling::Grid grid;
    for (const std::size_t k : variable.members) grid.members.push_back(given[k]);
    grid.axes = without(variable.array.axes(), names_of(grid.members[0].axes()));
    const PlacementScope scope(Placement{grid.members[0].node().device(), DType::float64, true});
    return transpose(rerolling::stacked(grid), names_of(variable.array.axes()));
}

Outputs Rerolled::from_given(const Outputs& results) const {
    OutputMap replaced;
    for (const Variable& variable : variables) {
        if (variable.members.size() > 1) replaced[variable.array] = from_members(variable);
    }
    return replaced.empty() ? results : replace(results, replaced);
}

namespace {

Rerolled along_new_axes(const Outputs& outputs, const Outputs& variables, const Names& batch) {
    Rerolled result{outputs, {}, variables};
    for (std::size_t k = 0; k < variables.size(); ++k)
        result.variables.push_back({variables[k], {k}});
    const PartsScope on_parts;
    const rerolling::LikeTerms graph(outputs, variables, batch);
    if (!graph.found_any()) return result;
    const rerolling::Packs packs(graph, variables, rerolling::stem_for_axes(graph));
    const auto has_axes = [](const rerolling::Pack& pack) { return !pack.axes.empty(); };
    result.changed = !packs.joined().empty() || std::ranges::any_of(packs.all(), has_axes);
    if (!result.changed) return result;

    rerolling::PackWiring wiring(graph, packs);
    std::ranges::transform(graph.outputs(), result.outputs.begin(),
                           [&](const Output& x) { return wiring.alone(x); });
    std::unordered_map<Output, std::size_t> numbers;
    for (const Output& x : variables) numbers.emplace(x, numbers.size());
    for (std::size_t k = 0; k < packs.joined().size(); ++k) {
        Rerolled::Variable joined{wiring.arrays()[k], {}};
        for (const Output& x : packs.joined()[k].members) {
            joined.members.push_back(numbers.at(x));
            result.variables[numbers.at(x)].members.clear();
        }
        result.variables[std::ranges::min(joined.members)] = joined;
    }
    std::erase_if(result.variables, [](const auto& variable) { return variable.members.empty(); });
    return result;
}

}  // namespace

Rerolled reroll(const Outputs& outputs, const Outputs& variables, const Names& batch) {
    Rerolled result = along_new_axes(outputs, variables, batch);
    const Outputs real = split_complex(result.outputs, result.arrays());
    result.changed |= real != result.outputs;
    result.outputs = real;
    return result;
}

}  // namespace gna
