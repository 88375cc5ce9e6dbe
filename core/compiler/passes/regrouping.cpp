#include "core/compiler/passes/regrouping.hpp"

#include <algorithm>
#include <cmath>

#include "core/compiler/passes/magnitudes.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/machine.hpp"

namespace gna::algebra {
namespace {

// The powers of ten that partial products may span. Those of float32 leave room for a constant of
// 1e12, beyond which a plan multiplies in float64.
constexpr double wide_span = 290;
constexpr double narrow_span = 24;

/// What later values may add to those, so that a plan at a limit does not hover about it.
constexpr double margin = 2;

constexpr double long_array = 256;

/// Larger arrays are neither fetched from a GPU, nor looked through if they vary.
constexpr Index small_array = machine::large_array;

std::pair<double, double> extremes(const Output& x, bool varies) {
    const Node& node = x.node();
    const Index size = x.type().size();
    const bool has_values =
        node.is_source() ? node.declared().kind() != "Placeholder" : !varies || !node.tainted();
    try {
        if (!has_values || (size > small_array && x.side() != Device::cpu)) return {1, 1};
        const Index count = varies ? std::min(size, small_array) : size;
        return gna::extremes(x.read(Device::cpu), x.type().dtype, count);
    } catch (const EvaluationError&) {
        return {1, 1};  // it may be mended before the plan runs, which otherwise reports it
    }
}

bool is_given(const Output& x) {
    const Node* node = &x.node();
    while (!node->is_source() && !node->frozen() &&
           (node->transformation()->is_view() || assembles(*node->transformation()) ||
            dynamic_cast<const Require*>(node->transformation().get()))) {
        node = &node->inputs()[0].node();
    }
    return node->is_source() || node->frozen();
}

/// Whether the magnitude of its result follows from those of its operands.
bool is_algebraic(Op op) {
    constexpr std::array known = {Op::add,          Op::subtract, Op::multiply, Op::divide,
                                  Op::multiply_add, Op::minimum,  Op::maximum,  Op::where,
                                  Op::sqrt,         Op::input,    Op::negate,   Op::abs};
    return std::ranges::count(known, op) > 0;
}

bool is_exponential(Op op) {
    return op == Op::exp || op == Op::expm1 || op == Op::erfc || op == Op::power;
}

}  // namespace

void Regrouping::Traits::multiply(const Traits& other) {
    exponential |= other.exponential;
    factors += other.factors;
    magnitude += other.magnitude;
    span += other.span;
    varying_span += other.varying_span;
    fixed_span += other.fixed_span;
    sensitivity += other.sensitivity;
}

void Regrouping::Traits::add(const Traits& other) {
    exponential |= other.exponential;
    factors = std::max(factors, other.factors);
    magnitude = std::max(magnitude, other.magnitude);
    span = std::max(span, other.span);
    varying_span = std::max(varying_span, other.varying_span);
    fixed_span = std::max(fixed_span, other.fixed_span);
    sensitivity = std::max(sensitivity, other.sensitivity);
}

Regrouping::Traits Regrouping::of_number(double number) {
    const double magnitude =
        std::isfinite(number) && number != 0 ? std::log10(std::abs(number)) : 0;
    return {.exact = true,
            .factors = std::abs(number) == 1 ? 0 : 1,
            .magnitude = magnitude,
            .span = std::abs(magnitude),
            .fixed_span = std::abs(magnitude)};
}

Regrouping::Traits Regrouping::of_leaf(const Value& value) const {
    const auto [least, greatest] = extremes(guard_.whole_of(value.output), value.varies);
    Traits traits = of_number(greatest);
    traits.factors = 1;
    traits.sensitivity = 1;
    traits.given = is_given(value.output);
    traits.spread = !value.varies && value.size >= long_array && 2 * least < greatest;
    traits.varying_span = value.varies ? traits.span : 0;
    traits.fixed_span = value.varies ? 0 : std::max(traits.span, of_number(least).span);
    return traits;
}

Regrouping::Traits Regrouping::of_operation(const Value& value) {
    std::vector<Traits> x;
    for (const Value* operand : value.operands) x.push_back(of({1, operand}));
    if (value.op == Op::where) x.erase(x.begin());
    Traits traits = x[0];
    switch (value.op) {
        case Op::divide:
            x[1].magnitude = -x[1].magnitude;
            [[fallthrough]];
        case Op::multiply:
        case Op::multiply_add:
            traits.multiply(x[1]);
            traits.exact = false;
            break;
        case Op::add:
        case Op::subtract:
        case Op::minimum:
        case Op::maximum:
        case Op::where:
            traits.add(x[1]);
            traits.exact &= x[1].exact;
            break;
        case Op::sqrt:
            traits.magnitude /= 2;
            traits.exact = false;
            break;
        case Op::input:
        case Op::negate:
        case Op::abs:
            break;
        default:
            traits = {.exponential = value.varies && is_exponential(value.op)};
            // Its tail is unknown, so products keep it in its place unless they are summed.
            if (!value.varies && is_exponential(value.op)) traits.fixed_span = wide_span;
    }
    // It is one factor from here on.
    traits.spread = false;
    traits.factors = 1;
    traits.span = std::abs(traits.magnitude);
    traits.varying_span = value.varies ? traits.span : 0;
    if (value.varies) traits.fixed_span = 0;
    return traits;
}

Regrouping::Traits Regrouping::of_terms(const Value& value) {
    std::optional<Traits> all;
    for (const Term& term : value.terms) {
        Traits product = of_number(term.scale);
        int arrays = 0;
        bool selects = false;
        for (const Factor& factor : term.factors) {
            if (factor.value->kind == Value::Kind::indicator) {
                selects = true;
                continue;
            }
            const Traits own = of({1, factor.value});
            product.multiply(own);
            product.exact &= own.exact && ++arrays == 1;
            product.given = own.given;
        }
        product.exact &= value.kind == Value::Kind::product && (selects || !term.summed);
        product.exponential &= selects || !term.summed;
        all ? all->add(product) : void(all = product);
    }
    return all.value();
}

void Regrouping::note(const Value& value) {
    std::optional<Traits> traits = Traits{.exact = true};
    if (value.kind == Value::Kind::leaf) traits.reset();
    if (value.kind == Value::Kind::number) traits = of_number(value.number);
    if (value.kind == Value::Kind::operation) traits = of_operation(value);
    if (value.composite()) traits = of_terms(value);
    traits_.push_back(traits);
    tell_guard(value);
}

void Regrouping::tell_guard(const Value& value) {
    std::vector<RangeGuard::Factors> terms;
    for (const Term& term : value.terms) {
        terms.emplace_back();
        for (const Factor& factor : term.factors) terms.back().push_back(factor.value->id);
    }
    if (value.kind == Value::Kind::operation && is_algebraic(value.op)) {
        const bool multiplies =
            value.op == Op::multiply || value.op == Op::divide || value.op == Op::multiply_add;
        for (const Value* operand : value.operands) {
            if (!multiplies || terms.empty()) terms.emplace_back();
            terms.back().push_back(operand->id);
        }
        if (value.op == Op::where) terms.erase(terms.begin());
    }
    const bool follows_any =
        value.op == Op::divide || value.op == Op::minimum || value.op == Op::where;
    guard_.add_value(value.id, std::move(terms), follows_any);
}

Regrouping::Traits Regrouping::of(Scaled x) {
    if (!x.value) return of_number(x.scale);
    std::optional<Traits>& known = traits_[x.value->id];
    if (!known)
        guard_.add_leaf(x.value->id, x.value->output, known.emplace(of_leaf(*x.value)).magnitude);
    Traits traits = *known;
    traits.multiply(of_number(x.scale));
    return traits;
}

bool Regrouping::allows_sum(Scaled a, Scaled b) {
    if (a.seeded() || b.seeded()) return true;
    // A spectrum plus a flat background, whose response is worth folding.
    const auto lifts = [&](Scaled x, Scaled level) {
        return of(x).spread && level.varies() && x.scale * level.scale > 0 &&
               machine::folding::negligible_ratio * level.value->size <= x.value->size;
    };
    if (lifts(a, b) || lifts(b, a)) return true;
    const auto exact = [&](Scaled x, Scaled other) {
        return of(x).exact || (!x.varies() && other.varies());
    };
    if (exact(a, b) && exact(b, a)) return false;
    const auto anchors = [&](Scaled x, Scaled other) {
        const Traits own = of(x);
        if (!x.value || !own.exact) return false;
        // An offset has one rounding for all elements, which leaves their differences exact.
        const auto& dims = x.value->dims;
        const bool offset = other.varies() && !dims.empty() &&
                            std::ranges::find_first_of(dims, other.value->dims) == dims.end();
        // The rounding of a residual moves a fit as a change of the data would, which is far less
        // than the same error in the gradient does.
        const bool residual = x.scale * other.scale < 0 && (x.varies() || own.given);
        return offset || residual;
    };
    return !anchors(a, b) && !anchors(b, a);
}

bool Regrouping::allows_product(const std::vector<Scaled>& factors, DType dtype, bool summed) {
    if (std::ranges::any_of(factors, &Scaled::seeded)) return true;
    const bool narrow = dtype == DType::float32;
    Traits all{.factors = 0};
    RangeGuard::Factors ids;
    const Value* exponential = nullptr;
    for (const Scaled& x : factors) {
        const Traits own = of(x);
        all.multiply(own);
        if (x.value) ids.push_back(x.value->id);
        if (!own.exponential) continue;
        // Along different axes they are worth summing one by one.
        if (exponential && (std::ranges::includes(exponential->dims, x.value->dims) ||
                            std::ranges::includes(x.value->dims, exponential->dims)))
            return false;
        exponential = x.value;
    }
    const double room =
        summed ? std::min(wide_span - all.span, narrow ? narrow_span - all.varying_span : wide_span)
               : (narrow ? narrow_span : wide_span) - all.fixed_span;
    if (room < 0 || (!summed && std::ranges::count_if(factors, &Scaled::varies) > 1)) return false;
    // Two factors have only one grouping.
    if (all.factors <= 2) return true;
    // As in a continued fraction, the guard would then refuse nearly every call.
    if (&guard_ != &unread_ && all.sensitivity > wide_span) return false;
    guard_.add_limit(std::move(ids), room + margin);
    return true;
}

}  // namespace gna::algebra
