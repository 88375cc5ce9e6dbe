#include "core/graph/complex_rule.hpp"

#include <algorithm>
#include <utility>

#include "core/graph/registry.hpp"
#include "core/graph/source.hpp"

namespace gna {
namespace {

thread_local bool wiring_on_parts = false;

bool has_two_parts(const Output& x) { return is_complex(x.type()); }

WiringError takes_real_numbers(const std::string& what) {
    return WiringError(what + " takes real numbers. Give it .real, .imag, .angle() or abs().");
}

bool is_linear_in(const ComplexRule& rule, std::size_t input) {
    return rule.kind == ComplexRule::Kind::linear && rule.first <= input && input <= rule.last;
}

/// The first complex input that the rule does not allow, leaving its form aside.
std::optional<std::size_t> refused_input(const ComplexRule& rule, const Outputs& inputs) {
    if (std::ranges::any_of(inputs, [](const Output& x) { return x.type().is_open(); })) {
        throw WiringError(
            "A column cannot be complex. Keep the real and imaginary parts in two columns.");
    }
    if (rule.kind == ComplexRule::Kind::own) return {};
    bool one_allowed = rule.kind == ComplexRule::Kind::multilinear;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (has_two_parts(inputs[k]) && !is_linear_in(rule, k) &&
            !std::exchange(one_allowed, false))
            return k;
    }
    return {};
}

}  // namespace

ComplexRule ComplexRule::or_else(const char* other_kind) const {
    return or_else([other = std::string(other_kind)](const Outputs& inputs, const Wiring& wiring) {
        return wiring(other, inputs, {});
    });
}

PartsScope::PartsScope(bool on_parts) : outer_(std::exchange(wiring_on_parts, on_parts)) {}
PartsScope::~PartsScope() { wiring_on_parts = outer_; }

bool needs_complex_rule(const Outputs& inputs) {
    return !wiring_on_parts && !current_placement().derived &&
           std::ranges::any_of(inputs, has_two_parts);
}

Outputs follow_complex_rule(const Transformation& transformation, Outputs& inputs,
                            const Wiring& wiring) {
    const ComplexRule rule = transformation.complex_rule();
    if (const auto refused = refused_input(rule, inputs)) {
        if (rule.form) {
            Outputs results = rule.form(inputs, wiring ? wiring : Wiring(wire));
            if (!results.empty()) return results;
        }
        if (rule.kind == ComplexRule::Kind::refuses && !rule.form)
            throw takes_real_numbers(transformation.kind());
        // A form has refused one of the last inputs, such as an exponent.
        std::size_t k = rule.form ? inputs.size() - 1 : *refused;
        while (!has_two_parts(inputs[k])) --k;
        throw takes_real_numbers(
            text("Input ", quote(transformation.inputs()[k]), " of ", transformation.kind()));
    }
    const DType precision = std::ranges::find_if(inputs, has_two_parts)->type().dtype;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (!is_linear_in(rule, k)) continue;
        // A number or a parameter takes the precision of the array beside it, as it does when real.
        std::optional<PlacementScope> scope;
        if (inputs[k].node().adopts_precision()) scope.emplace(precision);
        inputs[k] = as_complex(inputs[k], wiring);
    }
    return {};
}

void require_complex_rule(const Transformation& transformation, const Outputs& inputs) {
    const ComplexRule rule = transformation.complex_rule();
    bool as_they_are = !refused_input(rule, inputs);
    for (std::size_t k = 0; k < inputs.size(); ++k)
        as_they_are &= !is_linear_in(rule, k) || has_two_parts(inputs[k]);
    if (!as_they_are)
        throw takes_real_numbers(transformation.kind() + ", when it is wired by hand,");
}

Output as_complex(const Output& x, const Wiring& wiring) {
    if (has_two_parts(x)) return x;
    return (wiring ? wiring : Wiring(wire))("Complex", {x, number(0)}, {})[0];
}

Output alike_in_parts(const Output& replacement, const Output& old, const Wiring& wiring) {
    if (has_two_parts(old)) return as_complex(replacement, wiring);
    if (has_two_parts(replacement)) throw takes_real_numbers("The place of " + quote(old.name()));
    return replacement;
}

void require_real(const Output& x, const std::string& what) {
    if (has_two_parts(x)) throw takes_real_numbers(what);
}

}  // namespace gna
