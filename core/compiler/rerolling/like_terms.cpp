#include "core/compiler/rerolling/like_terms.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/compiler/derivatives/derivative_marks.hpp"
#include "core/compiler/passes/as_written.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/machine.hpp"

namespace gna::rerolling {
namespace {

namespace limits = machine::rerolling;

/// What a key stands for. Those of `Likeness` start with numbers that are not negative.
enum Tag : std::int8_t { fixed_tag = -5, variable_tag, output_tag, shape_tag, role_tag };

/// The nodes between the seeds of derivatives and their results.
std::unordered_set<const Node*> chain_rule_behind(const Outputs& outputs,
                                                  const DependentSubgraph& subgraph) {
    std::unordered_set<const Node*> found;
    for (const Node* node : upstream(outputs, [&](const Output& x) {
             return subgraph.is_source(x) || !(subgraph.varies(x) || x.node().derived());
         })) {
        const auto* mark = dynamic_cast<const DerivativeMark*>(node->transformation().get());
        const auto is_found = [&](const Output& x) { return found.contains(&x.node()); };
        if (mark ? mark->role() != DerivativeMark::Role::result
                 : !found.empty() && std::ranges::any_of(node->inputs(), is_found))
            found.insert(node);
    }
    return found;
}

bool repays_an_axis(std::size_t count, double nodes) {
    return count >= limits::many_terms || (count > 1 && nodes >= limits::long_term) ||
           (count >= limits::few_terms &&
            static_cast<double>(count - 1) * nodes >= limits::spared_nodes);
}

/// Cuts a set into equal runs that keep to the budget for memory.
void add_runs(const std::vector<Index>& set, double largest, std::vector<std::vector<Index>>& to) {
    const Index count = std::ssize(set);
    const auto longest = static_cast<Index>(limits::most_elements / std::max(largest, 1.0));
    const Index runs = longest < 2 ? 0 : (count + longest - 1) / longest;
    for (Index k = 0; k < runs; ++k)
        to.emplace_back(set.begin() + k * count / runs, set.begin() + (k + 1) * count / runs);
}

/// Whether its pieces have one type, and fill one axis in their order.
bool is_stack(const Node& node) {
    const Transformation& kind = *node.transformation();
    if (!assembles(kind) || divided_by(kind).size() != 1 || node.precision() != DType::float64)
        return false;
    const std::vector<Block>& blocks = blocks_of(kind);
    const Index each = element_count(blocks[0][0].axes);
    for (Index k = 0; k < std::ssize(blocks); ++k) {
        const Run& run = blocks[k][0];
        if (run.offset != k * each || element_count(run.axes) != each ||
            names_of(run.axes) != names_of(blocks[0][0].axes))
            return false;
    }
    return each > 0 && each * std::ssize(blocks) == divided_by(kind)[0].size;
}

}  // namespace

/// One operation of a sum or a product.
struct LikeTerms::Link {
    Vertex::Role role = Vertex::Role::plain;
    bool inverse = false;
    std::array<int, 2> operands = {};  ///< instructions: the terms before, and the new one
    const Vertex* before = nullptr;    ///< if those are a link that nothing else reads
    std::size_t terms = 2;
    bool continued = false;
};

LikeTerms::LikeTerms(const Outputs& outputs, const Outputs& variables, Names batch)
    : given_(outputs), batch_(std::move(batch)), subgraph_(outputs, variables) {
    if (subgraph_.nodes().empty()) return;
    add_vertices();
    const std::vector<Link> links = find_links();
    for (std::size_t k = 0; k < vertices_.size(); ++k) {
        Vertex& own = vertices_[k];
        describe(own);
        if (links[k].role != Vertex::Role::plain && !links[k].continued) group_terms(own, links);
        if (!own.in_chain_rule && is_stack(*own.node)) group_entries(own);
    }
    if (found_any_) find_levels();
}

LikeTerms::~LikeTerms() = default;

const Vertex* LikeTerms::vertex(const Output& x) const {
    const auto found = positions_.find(&x.node());
    return found == positions_.end() || is_variable(x) ? nullptr : &vertices_[found->second];
}

Output LikeTerms::sole_variable(const Output& x) const {
    const Vertex* own = vertex(x);
    return own ? own->variable : is_variable(x) ? x : Output();
}

double LikeTerms::size_of(const Output& x) const {
    double size = 1;
    for (const Axis& axis : x.axes())
        size *= contains(batch_, axis.name) ? 1 : static_cast<double>(axis.size);
    return size;
}

Output LikeTerms::past_aliases(Output x) const {
    while (subgraph_.varies(x) && !is_variable(x) && is_alias(x.node()))
        x = Output(operands(x.node())[x.index()]);
    return x;
}

void LikeTerms::add_vertices() {
    const auto chain_rule = chain_rule_behind(given_, subgraph_);
    vertices_.reserve(subgraph_.nodes().size());
    for (Node* node : subgraph_.nodes()) {
        if (is_alias(*node)) continue;
        positions_[node] = vertices_.size();
        Vertex& own = vertices_.emplace_back(Vertex{node});
        own.differentiated = own.in_chain_rule = chain_rule.contains(node);
        for (const Output& input : node->inputs()) {
            Vertex* read = find(own.inputs.emplace_back(past_aliases(input)));
            if (!read) continue;
            ++read->uses;
            read->differentiated |= own.in_chain_rule;
        }
    }
    for (const Output& output : given_) {
        if (Vertex* read = find(outputs_.emplace_back(past_aliases(output)))) ++read->uses;
    }
}

std::vector<LikeTerms::Link> LikeTerms::find_links() {
    std::vector<Link> links(vertices_.size());
    for (std::size_t k = 0; k < links.size(); ++k) {
        const Vertex& own = vertices_[k];
        const Map* map = as_plain_map(*own.node);
        if (!map || own.in_chain_rule || own.node->precision() != DType::float64 ||
            !is_one_operation(*map))
            continue;
        const auto [op, ids, slot, number] = map->formula()[map->results()[0]];
        const bool adds = op == Op::add || op == Op::subtract;
        if (!(adds || op == Op::multiply || op == Op::divide) || ids[0] == ids[1]) continue;
        Link& link = links[k];
        link = {adds ? Vertex::Role::sum : Vertex::Role::product,
                op == Op::subtract || op == Op::divide,
                {ids[0], ids[1]}};
        for (int side = 0; side < (link.inverse ? 1 : 2); ++side) {
            // Instruction k is input k. An alias in between is where a sum of sums starts.
            if (ids[side] >= std::ssize(own.inputs)) continue;
            const Vertex* before = vertex(own.node->inputs()[ids[side]]);
            if (!before || before->uses > 1 || before->node->device() != own.node->device())
                continue;
            const Link& earlier = links[before - vertices_.data()];
            if (earlier.role != link.role || earlier.terms < link.terms) continue;
            link.operands = {ids[side], ids[1 - side]};
            link.before = before;
            link.terms = earlier.terms + 1;
        }
        if (link.before) links[link.before - vertices_.data()].continued = true;
    }
    return links;
}

int LikeTerms::shape_of(const Output& x) {
    const Vertex* own = vertex(x);
    if (own)
        return x.index() == 0 ? own->shape
                              : likeness_.of(Likeness::Key{output_tag, own->shape, x.index()});
    return likeness_.of(
        Likeness::Key{is_variable(x) ? variable_tag : fixed_tag, likeness_.of(x.type())});
}

void LikeTerms::describe(Vertex& own) {
    const Transformation& kind = *own.node->transformation();
    own.exact =
        kind.is_view() || dynamic_cast<const Gather*>(&kind) || dynamic_cast<const Require*>(&kind);
    if (const Vertex* first = vertex(own.inputs[0])) own.exact &= first->exact;
    own.largest = own.size = size_of(own.node->output());

    Likeness::Key operation = {shape_tag,
                               own.differentiated ? likeness_.unique() : likeness_.of(*own.node)};
    for (const Output& input : own.inputs) operation.push_back(subgraph_.varies(input) ? 1 : 0);
    own.operation = likeness_.of(operation);
    Likeness::Key shape = {shape_tag, own.operation};
    for (const Output& input : own.inputs) {
        shape.push_back(shape_of(input));
        const Vertex* read = vertex(input);
        const Output variable = sole_variable(input);
        own.has_several |=
            (read && read->has_several) || (variable && own.variable && variable != own.variable);
        if (variable) own.variable = variable;
        if (!read) continue;
        own.nodes += read->nodes / read->uses;
        if (read->uses < static_cast<int>(limits::few_terms))
            own.largest = std::max(own.largest, read->largest);
    }
    if (own.has_several) own.variable = {};
    own.shape = likeness_.of(shape);
}

std::vector<std::vector<Index>> LikeTerms::like_sets(const std::vector<const Vertex*>& nodes,
                                                     const std::vector<Index>& classes,
                                                     bool any) const {
    std::vector<std::vector<Index>> sets;
    std::vector<Index> left = in_order(std::ssize(nodes));
    std::erase_if(left, [&](Index k) { return !nodes[k]; });
    const auto take = [&](int Vertex::*likeness, const auto& is_worth) {
        std::map<std::pair<Index, int>, std::vector<Index>> alike;
        for (const Index k : left) alike[{classes[k], nodes[k]->*likeness}].push_back(k);
        left.clear();
        for (const std::vector<Index>& set : alike | std::views::values) {
            double behind = 0;
            double largest = 0;
            for (const Index k : set) {
                behind += nodes[k]->nodes / (any ? 1 : nodes[k]->uses);
                largest = std::max(largest, nodes[k]->largest);
            }
            // One more node has joined each term to the others.
            if (is_worth(set, behind / static_cast<double>(set.size()) + 1)) {
                add_runs(set, largest, sets);
            } else {
                left.insert(left.end(), set.begin(), set.end());
            }
        }
        std::ranges::sort(left);
    };
    take(&Vertex::shape,
         [](const auto& set, double behind) { return repays_an_axis(set.size(), behind); });
    take(&Vertex::operation, [&](const auto& set, double /*behind*/) {
        return set.size() >= limits::many_terms && nodes[set[0]]->size <= limits::copied_elements;
    });
    if (any)
        take(&Vertex::shape, [](const auto& set, double /*behind*/) { return set.size() > 1; });
    std::erase_if(sets, [](const auto& set) { return set.size() < 2; });
    return sets;
}

bool LikeTerms::keeps_its_order(Vertex& own) {
    if (!demands_) demands_ = std::make_unique<Demands>(given_, subgraph_.nodes());
    const Demand demand = demands_->on(own.node->output());
    return demand.compared || demand.counted;
}

// Like terms are taken where the last of them was. A term that is computed is rounded anyway, and
// may pass any other. An input is exact, as in t - t0, and so passes no unlike input.
void LikeTerms::group_terms(Vertex& last, const std::vector<Link>& links) {
    const Link& end = links[&last - vertices_.data()];
    if (end.terms < limits::few_terms && last.nodes < 2 * limits::long_term) return;
    std::vector<TermGroup> all;
    std::unordered_set<int> shapes;
    for (const Vertex* own = &last; own;) {
        const Link& link = links[own - vertices_.data()];
        const auto operand = [&](int id) {
            return id < std::ssize(own->inputs)
                       ? own->inputs[id]
                       : number(as_plain_map(*own->node)->formula()[id].number);
        };
        all.push_back({{operand(link.operands[1])}, link.inverse});
        if (const Vertex* term = vertex(all.back().terms[0])) shapes.insert(term->shape);
        // The first term may be a sum itself, as the others are, and is then no part of the chain.
        const bool goes_on = link.before && !shapes.contains(link.before->shape);
        if (!goes_on) all.push_back({{operand(link.operands[0])}});
        own = goes_on ? link.before : nullptr;
    }
    std::ranges::reverse(all);

    std::vector<const Vertex*> computed;
    std::vector<Index> classes;
    std::vector<std::vector<Index>> inputs;  // runs of like ones
    for (Index k = 0; k < std::ssize(all); ++k) {
        const Output& x = all[k].terms[0];
        const Vertex* term = vertex(x);
        computed.push_back(term && !term->exact ? term : nullptr);
        classes.push_back(2 * x.index() + (all[k].inverse ? 1 : 0));
        if (computed.back()) continue;
        const Index before = inputs.empty() ? -1 : inputs.back().back();
        if (before < 0 || classes[before] != classes[k] ||
            shape_of(all[before].terms[0]) != shape_of(x))
            inputs.emplace_back();
        inputs.back().push_back(k);
    }
    std::vector<std::vector<Index>> sets = like_sets(computed, classes, false);
    for (const std::vector<Index>& run : inputs) {
        if (run.size() >= limits::many_terms) add_runs(run, size_of(all[run[0]].terms[0]), sets);
    }
    if (sets.empty() || keeps_its_order(last)) return;
    // An exact 0 under a root may turn negative, for which a long sum has the careful plan.
    const Demand demand = demands_->on(last.node->output());
    if (end.role == Vertex::Role::sum && (demand.bits > 0 || demand.sign) &&
        std::ranges::any_of(all, &TermGroup::inverse))
        std::erase_if(sets, [](const auto& set) { return set.size() < limits::many_terms; });
    if (sets.empty()) return;

    for (const std::vector<Index>& set : sets) {
        Outputs terms;
        for (const Index k : set) terms.push_back(std::exchange(all[k].terms, {})[0]);
        // In the order of their wiring, so that two sums over the same arrays can share a stack.
        if (computed[set[0]])
            std::ranges::sort(terms, {}, [](const Output& x) { return x.node().id(); });
        all[set.back()].terms = std::move(terms);
    }
    std::erase_if(all, [](const TermGroup& group) { return group.terms.empty(); });
    last.groups = std::move(all);
    take_role(last, end.role, {});
}

void LikeTerms::group_entries(Vertex& stack) {
    const int type = likeness_.of(stack.inputs[0].type());
    std::vector<const Vertex*> computed;
    std::size_t variables = 0;
    for (const Output& x : stack.inputs) {
        if (likeness_.of(x.type()) != type) return;
        computed.push_back(vertex(x));
        variables += is_variable(x) ? 1 : 0;
    }
    if (variables < limits::few_terms &&
        like_sets(computed, std::vector<Index>(computed.size()), false).empty())
        return;
    stack.groups = {{stack.inputs}};
    take_role(stack, Vertex::Role::stack, {stack.operation});
}

// Sums are alike whatever the numbers of their like terms.
void LikeTerms::take_role(Vertex& own, Vertex::Role role, const Likeness::Key& key) {
    found_any_ = true;
    own.role = role;
    Likeness::Key shape = {role_tag, static_cast<Index>(role),
                           static_cast<Index>(own.node->device()),
                           likeness_.of(own.node->output().type())};
    shape.insert(shape.end(), key.begin(), key.end());
    for (const auto& [terms, inverse] : own.groups) {
        const Vertex* first = vertex(terms[0]);
        const auto is_like_first = [&](const Output& x) {
            return first && vertex(x) && vertex(x)->shape == first->shape;
        };
        const bool alike = !first || std::ranges::all_of(terms, is_like_first);
        shape.insert(shape.end(), {alike ? shape_of(terms[0]) : first->operation,
                                   terms.size() > 1 ? 1 : 0, inverse ? 1 : 0});
        const double each = first ? first->largest : size_of(terms[0]);
        own.largest = std::max(own.largest, each * static_cast<double>(terms.size()));
    }
    own.operation = own.shape = own.differentiated ? likeness_.unique() : likeness_.of(shape);
}

void LikeTerms::find_levels() {
    const auto reach = [&](const Outputs& read, int level) {
        for (const Output& x : read) {
            if (Vertex* own = find(x)) own->level = std::max(own->level, level);
        }
    };
    reach(outputs_, 0);
    for (const Vertex& own : vertices_ | std::views::reverse) {
        if (own.level < 0) continue;
        if (own.role == Vertex::Role::plain) reach(own.inputs, own.level + 1);
        for (const TermGroup& group : own.groups) reach(group.terms, own.level + 1);
    }
}

}  // namespace gna::rerolling
