// Roots by Newton's method, which is kept safe by bisection within a bracket, and by halving its
// steps without one. The search is a recurrence that no derivative goes through.

#include "transformations/calculus/roots.hpp"

#include <algorithm>
#include <limits>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/recurrences/iterate.hpp"
#include "core/compiler/recurrences/recurrence.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna::roots {
namespace {

constexpr double rounding = std::numeric_limits<double>::epsilon();
constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Of a root: the most that Newton's next step may be. It is the square root of the rounding, which
/// leaves room for a function that loses half its digits.
constexpr double accepted_step = 0x1p-26;

/// A step from a guess is at most so many times as long as the one before.
constexpr double most_growth = 64;

/// A search from a guess must lower the residual by this factor, unless it moves by no more than
/// this share. Far out, a periodic function's Newton step is below the rounding of x, root or not.
constexpr double least_progress = 1e-6;

Expr is_bounded(Expr x) { return abs(x) < unbounded; }

/// f(x, p) = 0, for each element or as a system along one axis.
struct Equation {
    BodyPtr body;
    Names over;

    /// A copy of f at some arguments, which derivatives can tell apart though they are the same
    /// array, or depend on each other.
    struct Copy {
        Outputs arguments;
        Output residual;
    };
    Copy at(const Output& x, Outputs arguments) const {
        arguments[0] = x;
        for (Output& argument : arguments) argument = apply<Alias>({argument}, "Alias", Names{"x"});
        return {arguments, broadcast(body->inlined(arguments)[0], x)};
    }

    /// df/dx. For a system, the unknowns run along the prime of its axis.
    Output slope(const Copy& f) const {
        const Output& x = f.arguments[0];
        Outputs seeds(f.arguments.size());
        seeds[0] = broadcast(
            over.empty() ? number(1) : identity({x.type().axis(over[0])}, primed(over)), x);
        const Output found = tangents_within({f.residual}, f.arguments, seeds)[0];
        if (!found) {
            throw WiringError(
                "the function has no slope in its argument. Write it with gna's smooth functions.");
        }
        return found;
    }

    Output divided(const Output& y, const Output& slope) const {
        return over.empty() ? y / slope : wire("Solve", {slope, y}, {{"over", over}})[0];
    }

    Output transposed(const Output& slope) const {
        if (over.empty()) return slope;
        return rename(slope, {over[0], primed(over)[0]}, {primed(over)[0], over[0]});
    }

    /// The sum of the magnitudes within each system.
    Output norm(const Output& x) const {
        return contract({map(
                            "Abs", [](Expr y) { return abs(y); }, x)},
                        over);
    }

    /// 1 where the condition holds for a whole system.
    Output everywhere(const Output& condition) const {
        if (over.empty()) return condition;
        return map(
            "All", [](Expr faults) { return equal(faults, 0); }, norm(number(1) - condition));
    }
};

/// Its first input, a root of the equation whose other arguments follow: dx = -(df/dx)^-1 df/dp dp.
/// The rules read the node's own output, and so hold to every order.
class ImplicitRoot : public Transformation {
   public:
    explicit ImplicitRoot(Equation equation)
        : Transformation("ImplicitRoot", numbered("x", equation.body->arguments().size())),
          equation_(std::move(equation)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    ComplexRule complex_rule() const override { return ComplexRule::own(); }
    bool is_view() const override { return true; }
    bool passes(const std::string& axis) const override {
        return !contains(equation_.over, axis) && equation_.body->passes(axis);
    }
    bool differentiable(int input) const override { return input > 0; }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        const Equation::Copy f = equation_.at(node.outputs[0], node.inputs);
        const Output change = tangents_within({f.residual}, f.arguments, node.seeds)[0];
        if (!change) return Outputs(1);
        return Outputs{equation_.divided(-1 * change, equation_.slope(f))};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const Equation::Copy f = equation_.at(node.outputs[0], node.inputs);
        const Output seed =
            equation_.divided(-1 * node.seeds[0], equation_.transposed(equation_.slope(f)));
        Outputs variables;
        for (std::size_t k = 0; k < f.arguments.size(); ++k) {
            if (node.wanted[k]) variables.push_back(f.arguments[k]);
        }
        const Outputs shares = adjoints_within({f.residual}, {seed}, variables, node.kept);
        Outputs adjoints;
        auto share = shares.begin();
        for (const bool wanted : node.wanted) adjoints.push_back(wanted ? *share++ : Output());
        return adjoints;
    }

   private:
    Equation equation_;
};

Outputs mapped(const char* kind, const Outputs& inputs, std::size_t results,
               const Map::Definition& definition) {
    return apply_all(std::make_shared<Map>(kind, numbered("x", inputs.size()),
                                           numbered("result", results), definition),
                     inputs);
}

class RootSearch {
   public:
    /// `arguments` start with a place for the unknown.
    RootSearch(const TracedEquation& traced, Equation equation, Outputs arguments)
        : traced_(traced), equation_(std::move(equation)), arguments_(std::move(arguments)) {
        for (std::size_t k = 1; k < arguments_.size(); ++k)
            arguments_[k] = stop_derivatives(arguments_[k]);
        for (const Output& x : traced.start)
            start_.push_back(repeated_along(stop_derivatives(x), traced.unknown.axes()));
    }

    Output run() const { return start_.size() == 1 ? from_guess() : within_bracket(); }

   private:
    Equation::Copy at(const Output& x) const { return equation_.at(x, arguments_); }

    /// The last state. The steps end when it stops changing.
    Outputs settled(const Outputs& initial,
                    const std::function<Outputs(const Outputs&)>& iteration) const {
        OpenStep step;
        for (const Output& x : initial)
            step.states.push_back(stand_in(x.type().as(DType::float64), "the search"));
        step.next = iteration(step.states);
        for (std::size_t k = 1; k < arguments_.size(); ++k)
            step.outside[arguments_[k]] = arguments_[k];
        const Axis axis = axis_of_steps({"the search", traced_.iterations}, step.next, step.states);
        return wire_recurrence(step, initial, {axis}, {});
    }

    /// The state is the present point, the ends at which f is negative and positive, and the
    /// length of the last move. Newton's step must stay inside and be half as long as that.
    Outputs newton_or_bisection(const Outputs& state) const {
        const Equation::Copy f = at(state[0]);
        Outputs inputs = state;
        inputs.insert(inputs.end(), {f.residual, equation_.slope(f)});
        return mapped("Iteration", inputs, 4, [&](const Exprs& in) {
            const auto [x, moved, y, slope] = std::tuple(in[0], in[3], in[4], in[5]);
            const Expr below = where(y < 0, x, in[1]);
            const Expr above = where(y > 0, x, in[2]);
            const Expr step = where(is_bounded(slope), y / slope, unbounded);
            const Expr newton = x - step;
            const Expr inside =
                both(minimum(below, above) < newton, newton < maximum(below, above));
            const Expr enough = 2 * rounding * abs(x) + traced_.tolerance;
            const Expr done =
                either(equal(y, 0), either(abs(step) <= enough, abs(above - below) <= enough));
            const Expr next = where(
                done, x,
                where(both(inside, abs(step) <= 0.5 * moved), newton, 0.5 * below + 0.5 * above));
            return Exprs{next, below, above, abs(next - x)};
        });
    }

    Output within_bracket() const {
        const Outputs ends = {start_[0], start_[1], at(start_[0]).residual, at(start_[1]).residual};
        Outputs initial = mapped("Bracket", ends, 5, [](const Exprs& in) {
            const auto [a, b, fa, fb] = std::tuple(in[0], in[1], in[2], in[3]);
            const Expr rises = both(fa <= 0, fb >= 0);
            const Expr first = where(equal(fa, 0), a, where(equal(fb, 0), b, 0.5 * a + 0.5 * b));
            const Expr valid =
                both(either(rises, both(fa >= 0, fb <= 0)), both(is_bounded(a), is_bounded(b)));
            return Exprs{first, where(rises, a, b), where(rises, b, a), abs(b - a), valid};
        });
        initial[0] = require(initial[0], initial[4],
                             "the bracket must be finite and the function must change its sign "
                             "between the ends, but that fails");
        initial.pop_back();
        const Outputs last =
            settled(initial, [&](const Outputs& state) { return newton_or_bisection(state); });

        // Across a pole the slope has the wrong sign, and at a jump the function is not small.
        const Equation::Copy f = at(last[0]);
        const auto is_root = [&](Expr x, Expr moved, Expr rise, Expr y, Expr slope) {
            const Expr room =
                accepted_step * abs(x) + 8 * rounding * abs(rise) + 4 * traced_.tolerance;
            const Expr crosses = where(rise > 0, slope > 0, slope < 0);
            return either(equal(y, 0),
                          both(equal(moved, 0), both(crosses, abs(y) <= room * abs(slope))));
        };
        return require(last[0],
                       map("IsRoot", is_root, last[0], last[3], initial[2] - initial[1], f.residual,
                           equation_.slope(f)),
                       "the function changes its sign at a pole, a jump or a NaN, or the search "
                       "needs more `iterations` or a `tolerance`: no root was found");
    }

    /// The state is the best point, the norm of its residual, its Newton step, and the share of
    /// that which is tried next.
    Outputs damped_newton(const Outputs& state) const {
        const auto [x, best, step, damping] = std::tuple(state[0], state[1], state[2], state[3]);
        const Output trial = map(
            "Trial",
            [](Expr from, Expr by, Expr share) { return where(share, from - share * by, from); }, x,
            step, damping);
        const Equation::Copy f = at(trial);
        const Output size = equation_.norm(f.residual);
        const Output slope = equation_.slope(f);
        const Names& over = equation_.over;
        // On a plateau the residual may be lower, but nothing shows the way on.
        const auto improves = [](Expr now, Expr before, Expr next_step) {
            return both(now < before, is_bounded(next_step));
        };
        const Output better =
            map("Improves", improves, size, best, over.empty() ? f.residual / slope : size);
        const auto if_better = [&](const Output& yes, const Output& no) {
            return map(
                "Where", [](Expr c, Expr a, Expr b) { return where(c, a, b); }, better, yes, no);
        };
        const Output unit =
            over.empty() ? number(1) : identity({x.type().axis(over[0])}, primed(over));
        const Output newton =
            equation_.divided(if_better(f.residual, number(0)), if_better(slope, unit));
        const auto first_share = [](Expr moved, Expr length) {
            return where(both(moved > 0, most_growth * moved < length),
                         most_growth * moved / length, 1);
        };
        const Output share =
            map("FirstShare", first_share, damping * equation_.norm(step), equation_.norm(newton));
        Outputs next = {if_better(trial, x), if_better(size, best), if_better(newton, step),
                        if_better(share, 0.5 * damping)};
        const auto is_negligible = [&](Expr from, Expr by, Expr part) {
            return part * abs(by) <= 2 * rounding * abs(from) + part * traced_.tolerance;
        };
        const Output done =
            equation_.everywhere(map("IsNegligible", is_negligible, next[0], next[2], next[3]));
        next[3] = map(
            "Damping", [](Expr ends, Expr part) { return where(ends, 0, part); }, done, next[3]);
        return next;
    }

    Output from_guess() const {
        const Output& guess = start_[0];
        const Output first = equation_.norm(at(guess).residual);
        const Outputs initial = {broadcast(guess, first), repeat_first({number(unbounded), first}),
                                 repeat_first({number(0), guess, first}),
                                 repeat_first({number(0), first})};
        const Outputs last =
            settled(initial, [&](const Outputs& state) { return damped_newton(state); });
        const auto is_root = [&](Expr x, Expr step, Expr scale, Expr moved, Expr best,
                                 Expr before) {
            const Expr room = accepted_step * abs(x) + 8 * rounding * scale + traced_.tolerance;
            const Expr progress =
                either(best <= least_progress * before, moved <= least_progress * scale);
            const Expr close = both(is_bounded(best), abs(step) <= room);
            return traced_.tolerance > 0 ? close : both(close, progress);
        };
        const Output scale = equation_.norm(guess) + equation_.norm(last[0]);
        const Output valid = map("IsRoot", is_root, last[0], last[2], scale,
                                 equation_.norm(last[0] - guess), last[1], first);
        return require(last[0] - last[2], valid,
                       "give a bracket, a closer guess, more `iterations` or a `tolerance`: no "
                       "root was found");
    }

    const TracedEquation& traced_;
    Equation equation_;
    Outputs arguments_;
    Outputs start_;
};

void check_equation(const TracedEquation& traced, const Body& body) {
    const Output& x = traced.unknown;
    if (is_complex(x.type()) || is_complex(traced.residual.type()))
        throw WiringError("the unknown and the function must be real. Solve for both parts.");
    if (traced.over && (traced.start.size() > 1 || x.type().has(*traced.over + "'")))
        throw WiringError("a system needs a guess, which must not have the prime of its axis.");
    if (traced.over) x.type().axis(*traced.over);
    for (const Axis& axis : x.axes()) {
        const bool couples = axis.name == traced.over;
        if (couples ? traced.residual.type().has(axis.name) : body.passes(axis.name)) continue;
        throw WiringError(couples
                              ? text("the function must give an equation for each entry of ",
                                     quote(axis.name), ", but has the axes ",
                                     to_string(traced.residual.axes()), ".")
                              : text("the function mixes the entries of axis ", quote(axis.name),
                                     ". For a system of equations along it, give it as `over`."));
    }
}

Output wire_root(const TracedEquation& traced, const Outputs& closure) {
    OpenStep step{{traced.unknown}, {traced.residual}};
    for (const Output& x : closure) step.outside[x] = x;
    auto [body, arguments] = close_step(step, {"#none", 0});
    check_equation(traced, *body);
    arguments.insert(arguments.begin(), Output());
    const Equation equation{body, traced.over ? Names{*traced.over} : Names()};
    {
        // The tests of convergence are those of float64.
        const PlacementScope scope(DType::float64);
        const PartsScope on_parts;
        arguments[0] = RootSearch(traced, equation, arguments).run();
        arguments[0] = apply<ImplicitRoot>(arguments, equation);
    }
    const Output root = transpose(arguments[0], names_of(traced.unknown.axes()));
    return arrange(root, root.type().as(traced.unknown.type().dtype));
}

}  // namespace
}  // namespace gna::roots

namespace gna {

Output find_root(const TracedEquation& equation) {
    const GraphLock lock;
    const Outputs closure = closure_of({equation.residual}, {equation.unknown});
    Names ports = equation.start.size() == 1 ? Names{"guess"} : Names{"low", "high"};
    std::ranges::copy(numbered("x", closure.size()), std::back_inserter(ports));
    Outputs inputs = equation.start;
    inputs.insert(inputs.end(), closure.begin(), closure.end());
    Placement placement = current_placement();
    placement.precision = equation.unknown.type().dtype;
    const PlacementScope scope(placement);
    // A node expands once, when it is wired, so this may refer to the arguments.
    const auto expand = [&](const Outputs& /*inputs*/) {
        return Outputs{roots::wire_root(equation, closure)};
    };
    return apply_all(composite("FindRoot", ports, {"root"}, ComplexRule::own(), expand), inputs)[0];
}

}  // namespace gna
