// Several arrays as one, and one chosen of several.

#include <algorithm>
#include <set>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

constexpr double max_operands = 1e5;

Names operand_ports(const Attributes& attributes) {
    const double count = attributes.has("operands") ? attributes.get<double>("operands") : 2;
    if (!(count >= 1 && count <= max_operands))
        throw WiringError(text("it takes from 1 to ", max_operands, " operands."));
    return numbered("x", static_cast<std::size_t>(count));
}

/// With the parts' labels if they all differ, and their edges if each starts where the last ends.
Axis end_to_end(const Axes& parts) {
    Axis whole{parts[0].name, 0};
    Names labels;
    std::vector<double> edges;
    for (const Axis& part : parts) {
        whole.size += part.size;
        if (!whole.caption) whole.caption = part.caption;
        if (part.labels) labels.insert(labels.end(), part.labels->begin(), part.labels->end());
        if (part.edges && (edges.empty() || edges.back() == part.edges->front()))
            edges.insert(edges.end(), part.edges->begin() + (edges.empty() ? 0 : 1),
                         part.edges->end());
    }
    if (whole.size > 0 && std::ssize(std::set(labels.begin(), labels.end())) == whole.size)
        whole.labels = std::make_shared<const Names>(labels);
    if (std::ssize(edges) == whole.size + 1)
        whole.edges = std::make_shared<const std::vector<double>>(edges);
    return whole;
}

Output concatenate(const Outputs& in, const std::string& over) {
    Axes parts;
    Outputs pieces;
    std::vector<Block> blocks;
    Index offset = 0;
    for (const Output& x : in) {
        const Axis& part = parts.emplace_back(x.type().axis(over));
        pieces.push_back(rename(x, {over}, {"#piece"}));
        blocks.push_back({{{{"#piece", part.size}}, offset}});
        offset += part.size;
    }
    return transpose(assemble(pieces, blocks, {end_to_end(parts)}), names_of(in[0].axes()));
}

Output stack(const Outputs& in, const Axis& axis) {
    if (axis.size != std::ssize(in))
        throw WiringError(text("axis ", quote(axis.name), " has ", axis.size, " entries, for ",
                               in.size(), " operands."));
    std::vector<Block> blocks;
    for (const Output& x : in) {
        if (x.type().has(axis.name))
            throw WiringError(
                text(quote(x.name()), " has the new axis ", quote(axis.name), " already."));
        blocks.push_back({{{}, std::ssize(blocks)}});
    }
    return transpose(assemble(in, blocks, {axis}), {axis.name});
}

/// The first input says which of the others.
Output switched(Outputs in) {
    const auto count = static_cast<double>(in.size() - 1);
    const auto is_entry = [&](Expr i) { return is_whole(i, 0, count); };
    in[0] =
        require(in[0], map("IsEntry", is_entry, in[0]),
                text("the choice must be a whole number from 0 to ", count - 1, ", but is not"));
    return map("Chosen", in, [](const Exprs& x) {
        Expr chosen = x[1];
        for (std::size_t k = 2; k < x.size(); ++k)
            chosen = where(equal(x[0], static_cast<double>(k - 1)), x[k], chosen);
        return Exprs{chosen};
    });
}

const Registration concatenation(
    "Concatenate", "The operands end to end along an axis that they all have", {"operands", "over"},
    [](const Attributes& attributes) {
        return composite("Concatenate", operand_ports(attributes), {"result"},
                         ComplexRule::linear(),
                         [over = attributes.get<std::string>("over")](const Outputs& in) {
                             return Outputs{concatenate(in, over)};
                         });
    },
    {{{{{{"i", 2}, {"j", 3}}}, {{{"i", 4}}}, {{{"j", 3}, {"i", 1}}}},
      {{"operands", 3.0}, {"over", "i"}}}});

const Registration stacking("Stack", "The operands as the entries of a new axis",
                            {"operands", "axis"},
                            [](const Attributes& attributes) {
                                return composite(
                                    "Stack", operand_ports(attributes), {"result"},
                                    ComplexRule::linear(),
                                    [axis = attributes.get<Axis>("axis")](const Outputs& in) {
                                        return Outputs{stack(in, axis)};
                                    });
                            },
                            {{{{{{"i", 3}}}, {{{"i", 3}}}, {{{"i", 3}}}, {{{"i", 3}}}, {}},
                              {{"operands", 5.0}, {"axis", Axis{"s", 5}}}}});

const Registration switching("Switch", "The operand whose position is the choice", {"operands"},
                             [](const Attributes& attributes) {
                                 Names ports = operand_ports(attributes);
                                 ports.insert(ports.begin(), "choice");
                                 return composite(
                                     "Switch", ports, {"result"}, ComplexRule::linear(1),
                                     [](const Outputs& in) { return Outputs{switched(in)}; });
                             },
                             {{{{.axes = {{"i", 3}}, .values = {2, 0, 1}, .differentiable = false},
                                {{{"i", 3}}},
                                {{{"j", 2}}},
                                {}},
                               {{"operands", 3.0}}}});

const Example condition_and_branches = {
    {{.axes = {{"i", 4}}, .values = {1, 0, 0, 1}, .differentiable = false},
     {{{"i", 4}}},
     {{{"j", 2}}}}};

const Registration choices[] = {
    register_map(
        "Where", "yes where the condition is not zero, and no where it is",
        {"condition", "yes", "no"}, [](Expr c, Expr yes, Expr no) { return where(c, yes, no); },
        {condition_and_branches}, ComplexRule::linear(1)),
    register_map("Clip", "x, held between low and high", {"x", "low", "high"},
                 [](Expr x, Expr low, Expr high) { return minimum(maximum(x, low), high); },
                 {{{{{{"i", 9}}, 0, 3}, {{{"j", 2}}, 0.5, 1}, {{}, 2, 2.5}}}}),
    register_map("Less", "1 where a < b, and else 0", {"a", "b"},
                 [](Expr a, Expr b) { return a < b; }),
    register_map("LessEqual", "1 where a <= b, and else 0", {"a", "b"},
                 [](Expr a, Expr b) { return a <= b; }),
    register_map("Equal", "1 where a == b, and else 0", {"a", "b"},
                 [](Expr a, Expr b) { return equal(a, b); }),
    register_map("NotEqual", "1 where a != b, and else 0", {"a", "b"},
                 [](Expr a, Expr b) { return 1 - equal(a, b); }),
};

const Registration snapshot("Snapshot", "x itself, in a node that can be frozen while x goes on",
                            {},
                            [](const Attributes& /*none*/) {
                                return std::make_shared<Alias>("Snapshot", Names{"x"});
                            },
                            {{{{{{"i", 5}}}}}});

}  // namespace
}  // namespace gna
