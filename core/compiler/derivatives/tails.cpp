#include "core/compiler/derivatives/tails.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/compiler/derivatives/steep_quotients.hpp"

namespace gna {
namespace {

constexpr int tail_depth = 8;  // nodes between an exponential and the function
constexpr int longest_formula = 24;

/// factor * exp(exponent). Without an exponent it is the factor.
struct Tail {
    Expr factor;
    Expr exponent = {};
};

Expr or_zero(const Tail& x) { return x.exponent ? x.exponent : x.factor.formula->number(0); }

/// The greater exponent is taken out, as in log-sum-exp.
Tail sum(Op op, const Tail& a, const Tail& b) {
    const Expr gap = a.exponent - b.exponent;
    const Expr first_is_less = gap < 0;
    const Expr ratio = exp(where(first_is_less, 1, -1) * gap);
    return {gap.formula->apply(op, a.factor * where(first_is_less, ratio, 1),
                               b.factor * where(first_is_less, 1, ratio)),
            where(first_is_less, b.exponent, a.exponent)};
}

/// Reads the maps behind a node into one formula, whose inputs are `leaves()`.
class Reader {
   public:
    Reader(const Node& root, const DependentSubgraph& subgraph) : root_(root), subgraph_(subgraph) {
        for (const Output& input : root.inputs()) size_ = std::max(size_, input.type().size());
    }

    const Formula& formula() const { return formula_; }
    const Outputs& leaves() const { return leaves_; }

    /// The root's formula with its function of a tail rewritten, or null if it has none.
    Expr rewritten(const Map& map) {
        const Formula& own = map.formula();
        const auto replace = [&](int id) {
            const auto& [op, operands, slot, number] = own[id];
            if (op == Op::input) return leaf(root_.inputs()[slot]);
            if ((op != Op::log && op != Op::sqrt && op != Op::power) ||
                own[operands[0]].op != Op::input)
                return Expr{};
            const auto x = tail(root_.inputs()[own[operands[0]].slot], tail_depth);
            if (!x) return Expr{};
            found_ = true;
            if (op == Op::log) return log(x->factor) + x->exponent;
            const Expr b = op == Op::sqrt ? formula_.number(0.5) : plain(root_, operands[1]);
            return where(in_range(x->exponent), pow(x->factor, b) * exp(b * x->exponent), 0);
        };
        const Expr result = formula_.import(own, map.results(), replace)[0];
        return found_ ? result : Expr{};
    }

   private:
    /// Elsewhere the exponential is 0 or infinite, and its power stays constant.
    Expr in_range(Expr exponent) const {
        const auto between = [&]<class T>(std::numeric_limits<T> limits) {
            const Expr vanishes = exponent < std::log(limits.denorm_min()) - std::numbers::ln2;
            return 1 - either(vanishes, std::log(limits.max()) < exponent);
        };
        return root_.precision() == DType::float32 ? between(std::numeric_limits<float>())
                                                   : between(std::numeric_limits<double>());
    }

    Expr leaf(const Output& x) {
        if (!std::ranges::count(leaves_, x)) leaves_.push_back(x);
        return formula_.input(static_cast<int>(std::ranges::find(leaves_, x) - leaves_.begin()));
    }

    static const Formula& formula_of(const Node& node) {
        return static_cast<const Map&>(*node.transformation()).formula();
    }

    /// An instruction of a map, as it is.
    Expr plain(const Node& node, int root) {
        const Formula& own = formula_of(node);
        return formula_.import(own, {root}, [&](int id) {
            return own[id].op == Op::input ? leaf(node.inputs()[own[id].slot]) : Expr{};
        })[0];
    }

    std::optional<Tail> tail(const Output& x, int left) {
        const Node& node = x.node();
        if (left == 0 || node.frozen() || subgraph_.is_source(x) ||
            node.precision() != root_.precision())
            return {};
        if (const auto* map = dynamic_cast<const Map*>(node.transformation().get())) {
            if (map->formula().size() > longest_formula) return {};
            return tail(node, map->results()[x.index()], left);
        }
        const bool composite = &node.declared() != node.transformation().get();
        return composite ? tail(node.inputs()[x.index()], left) : std::nullopt;
    }

    std::optional<Tail> tail(const Node& node, int id, int left) {
        const auto& [op, operands, slot, number] = formula_of(node)[id];
        if (op == Op::input) return tail(node.inputs()[slot], left - 1);
        if (op == Op::exp) return Tail{formula_.number(1), plain(node, operands[0])};
        if (op != Op::multiply && op != Op::divide && op != Op::add && op != Op::subtract)
            return {};
        std::optional<Tail> a = tail(node, operands[0], left);
        std::optional<Tail> b = tail(node, operands[1], left);
        // Beside a term that is no exponential, a tail does not count.
        if (op == Op::add || op == Op::subtract)
            return a && b ? std::optional(sum(op, *a, *b)) : std::nullopt;
        if (!a && !b) return {};
        // A factor such as 1 / (1 + exp(z)) needs the rule of `as_steep_quotient`.
        const auto steep = [&](const Output& x) {
            return subgraph_.varies(x) && x.type().size() >= size_ && holds_exponential(x);
        };
        if (!a || !b) {
            const int other = operands[a ? 1 : 0];
            const Formula& own = formula_of(node);
            const auto needed = own.needed({other});
            for (int k = 0; k < std::ssize(node.inputs()); ++k) {
                if (needed[k] && steep(node.inputs()[k])) return {};
            }
            (a ? b : a) = Tail{plain(node, other)};
        }
        const Op on_exponents = op == Op::multiply ? Op::add : Op::subtract;
        return Tail{formula_.apply(op, a->factor, b->factor),
                    formula_.apply(on_exponents, or_zero(*a), or_zero(*b))};
    }

    const Node& root_;
    const DependentSubgraph& subgraph_;
    Index size_ = 0;  ///< of the largest input
    Formula formula_;
    Outputs leaves_;
    bool found_ = false;
};

}  // namespace

std::optional<Differentiated> as_function_of_tail(const Node& node,
                                                  const DependentSubgraph& subgraph) {
    const auto* map = dynamic_cast<const Map*>(node.transformation().get());
    if (!map || map->results().size() != 1 || map->formula().size() > longest_formula) return {};
    Reader reader(node, subgraph);
    const Expr result = reader.rewritten(*map);
    if (!result) return {};
    const auto definition = [&](const Exprs& symbols) {
        const Formula& read = reader.formula();
        return symbols[0].formula->import(read, {result.id}, [&](int id) {
            return read[id].op == Op::input ? symbols[read[id].slot] : Expr{};
        });
    };
    const Outputs& leaves = reader.leaves();
    return Differentiated{
        std::make_shared<Map>("Tail", numbered("x", leaves.size()), map->outputs(), definition),
        leaves};
}

}  // namespace gna
