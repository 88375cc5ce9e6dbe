#include "core/compiler/rerolling/packs.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/shapes/machine.hpp"

namespace gna::rerolling {

// Constraints look alike whatever their parameters do. As one pack they would make one variable of
// those that each touch a bin and those that touch all, which then would not be sparse. So a first
// round leaves them out, and finds the variables of the model.
Packs::Packs(const LikeTerms& graph, const Outputs& variables, std::string stem)
    : graph_(graph), variables_(variables), stem_(std::move(stem)) {
    fill();
    if (!has_constraints_) return;
    model_sets_.emplace();
    for (int k = 0; k < std::ssize(joined_); ++k) {
        for (const Output& x : joined_[k].members) (*model_sets_)[x] = k;
    }
    fill();
}

void Packs::fill() {
    axes_made_ = 0;
    packs_.clear();
    order_.clear();
    read_together_.clear();
    places_.assign(graph_.vertices().size(), {});
    std::vector<const Vertex*> nodes;
    for (const Vertex& own : graph_.vertices()) {
        if (own.level >= 0) nodes.push_back(&own);
    }
    std::ranges::stable_sort(nodes, {}, &Vertex::level);
    for (const Vertex* own : nodes) {
        if (place(*own).pack < 0) add_pack({own}, {});
        if (place(*own).position > 0) continue;
        order_.push_back(place(*own).pack);
        add_operands(packs_[order_.back()]);
    }
    std::ranges::reverse(order_);
    join_variables();
}

void Packs::add_pack(std::vector<const Vertex*> members, Axes axes) {
    for (Index k = 0; k < std::ssize(members); ++k)
        places_[members[k] - graph_.vertices().data()] = {static_cast<int>(packs_.size()), k};
    packs_.push_back({std::move(members), std::move(axes)});
}

Grid Packs::request(const Grid& given) {
    if (given.axes.empty()) return given;
    Grid grid = without_repeats(given);
    Outputs variables;
    std::vector<const Vertex*> nodes;
    std::vector<Index> levels;
    std::unordered_set<const Vertex*> seen;
    OutputSet variables_seen;
    for (const Output& x : grid.members) {
        if (graph_.is_variable(x) && x.type().dtype == DType::float64 &&
            variables_seen.insert(x).second)
            variables.push_back(x);
        const Vertex* own = graph_.vertex(x);
        if (!own || place(*own).pack >= 0 || !seen.insert(own).second) continue;
        nodes.push_back(own);
        levels.push_back(own->level);
    }
    const auto axes_for = [&](std::size_t count) {
        return count == grid.members.size() ? grid.axes : Axes();
    };
    if (variables.size() > 1) read_together_.push_back({variables, axes_for(variables.size())});
    for (const std::vector<Index>& set : graph_.like_sets(nodes, levels, true)) {
        std::vector<const Vertex*> members;
        for (const Index k : set) members.push_back(nodes[k]);
        const Axes axes = axes_for(set.size());
        add_pack(members, axes.empty() ? Axes{new_axis(std::ssize(set))} : axes);
    }
    return grid;
}

void Packs::add_operands(Pack& pack) {
    const Vertex& first = *pack.members[0];
    if (first.role == Vertex::Role::plain) {
        for (std::size_t k = 0; k < first.inputs.size(); ++k) {
            Grid grid{{}, pack.axes};
            for (const Vertex* own : pack.members) grid.members.push_back(own->inputs[k]);
            pack.operands.push_back({request(grid)});
        }
    }
    for (std::size_t k = 0; k < first.groups.size(); ++k) {
        if (first.role == Vertex::Role::sum && pack.axes.empty() &&
            are_constraints(first.groups[k].terms)) {
            add_constraints(pack, first.groups[k]);
        } else {
            add_terms(pack, k);
        }
    }
}

void Packs::add_terms(Pack& pack, std::size_t group) {
    const Vertex& first = *pack.members[0];
    const Index count = std::ssize(first.groups[group].terms);
    Operand operand{{{}, pack.axes}, first.groups[group].inverse};
    bool rectangular = count == 1 || first.role == Vertex::Role::stack ||
                       pack.axes.size() < machine::rerolling::most_axes;
    for (std::size_t k = 0; k < pack.members.size(); ++k) {
        const Outputs& terms = pack.members[k]->groups[group].terms;
        operand.grid.members.insert(operand.grid.members.end(), terms.begin(), terms.end());
        operand.owners.insert(operand.owners.end(), terms.size(), static_cast<double>(k));
        rectangular &= std::ssize(terms) == count;
    }
    rectangular ? operand.owners.clear() : operand.grid.axes.clear();
    if (count > 1) {
        operand.along = new_axis(rectangular ? count : std::ssize(operand.owners));
        operand.grid.axes.push_back(*operand.along);
    }
    operand.grid = request(operand.grid);
    pack.operands.push_back(std::move(operand));
}

/// Whether each is a single number that depends on one variable, and they not all on the same.
bool Packs::are_constraints(const Outputs& terms) const {
    const auto variable = [&](const Output& x) { return graph_.sole_variable(x); };
    const auto constrains = [&](const Output& x) { return variable(x) && graph_.size_of(x) == 1; };
    return std::ranges::all_of(terms, constrains) &&
           std::ranges::count(terms, variable(terms[0]), variable) < std::ssize(terms);
}

void Packs::add_constraints(Pack& pack, const TermGroup& group) {
    has_constraints_ = true;
    if (!model_sets_) return;
    std::map<int, Outputs> sets;
    for (const Output& x : group.terms) {
        const auto found = model_sets_->find(graph_.sole_variable(x));
        sets[found == model_sets_->end() ? -1 : found->second].push_back(x);
    }
    for (const auto& [set, terms] : sets) {
        // A few variables that the model reads one by one are better off with sweeps of their own.
        if (terms.size() < (set < 0 ? machine::rerolling::many_terms : 2)) {
            for (const Output& x : terms) pack.operands.push_back({{{x}}, group.inverse});
            continue;
        }
        const Axis along = new_axis(std::ssize(terms));
        pack.operands.push_back({request({terms, {along}}), group.inverse, along});
    }
}

void Packs::join_variables() {
    std::unordered_map<Output, Index> numbers;
    for (const Output& x : variables_) numbers.emplace(x, std::ssize(numbers));
    std::vector<Index> parents = in_order(std::ssize(variables_));
    const auto root = [&](const Output& x) {
        Index k = numbers.at(x);
        while (parents[k] != k) k = parents[k] = parents[parents[k]];
        return k;
    };
    for (const Grid& grid : read_together_) {
        for (const Output& x : grid.members) parents[root(x)] = root(grid.members[0]);
    }
    std::vector<Grid> sets(variables_.size());
    for (const Output& x : variables_) sets[root(x)].members.push_back(x);
    // In the order of a pack that reads them all, which then needs no gather.
    for (const Grid& grid : read_together_) {
        Grid& set = sets[root(grid.members[0])];
        if (set.axes.empty() && !grid.axes.empty() && set.members.size() == grid.members.size())
            set = grid;
    }
    joined_.clear();
    for (Grid& set : sets) {
        if (set.members.size() < 2) continue;
        if (set.axes.empty()) set.axes = {new_axis(std::ssize(set.members))};
        joined_.push_back(std::move(set));
    }
}

}  // namespace gna::rerolling
