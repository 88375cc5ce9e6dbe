#include "core/compiler/passes/expansion.hpp"

#include <algorithm>
#include <cmath>

#include "core/shapes/machine.hpp"

namespace gna::algebra {
namespace {

/// Float32 work stays float32 under a float64 sum.
bool may_open(const Value& value, const Term& term) {
    return value.composite() && !value.closed && value.dtype >= term.dtype;
}

/// With one user, there is nothing to lose by writing it out there.
bool private_part(const Value& value) { return value.uses == 1 && !value.required; }

/// A fixed outer product. The order may multiply it out again, and then shares the result.
bool low_rank(const Value& value) { return !value.varies && !value.terms[0].summed; }

bool fits(const Term& term, const Term& inner) {
    return term.factors.size() + inner.factors.size() <= max_factors + 1 &&
           term.indices.size() + std::popcount(inner.summed) <= max_indices;
}

/// `term`, with `inner`, a term of its factor at `position`, in that factor's place.
Term spliced(Term term, std::size_t position, const Term& inner) {
    const Factor opened = term.factors[position];
    term.factors.erase(term.factors.begin() + static_cast<Index>(position));
    std::array<std::uint8_t, max_indices> outer = {};
    std::copy_n(opened.indices.begin(), opened.value->dims.size(), outer.begin());
    for_each_index(inner.summed, [&](int index) {
        outer[index] = static_cast<std::uint8_t>(term.indices.size());
        term.summed |= Mask(1) << term.indices.size();
        term.indices.push_back(inner.indices[index]);
    });
    for (Factor factor : inner.factors) {
        for (std::size_t k = 0; k < factor.value->dims.size(); ++k)
            factor.indices[k] = outer[factor.indices[k]];
        factor.may_cancel = opened.may_cancel;
        term.factors.push_back(factor);
    }
    term.scale *= inner.scale;
    return term;
}

/// The sum over u of identity(u, v) f(u) is f(v).
bool remove_an_identity(Term& term) {
    for (auto identity = term.factors.begin(); identity != term.factors.end(); ++identity) {
        const Mask both = identity->mask();
        if (identity->value->kind != Value::Kind::identity || !(both & term.summed)) continue;
        const auto on_diagonal = [&](const Factor& other) {
            return &other != &*identity && (other.mask() & both) == both;
        };
        if (std::ranges::any_of(term.factors, on_diagonal)) continue;
        const auto gone = static_cast<std::uint8_t>(std::countr_zero(both & term.summed));
        const auto stays = static_cast<std::uint8_t>(std::countr_zero(both & ~(Mask(1) << gone)));
        term.factors.erase(identity);
        for (Factor& factor : term.factors) std::ranges::replace(factor.indices, gone, stays);
        term.summed &= ~(Mask(1) << gone);
        return true;
    }
    return false;
}

/// A large array that is made of small ones leaves the CPU's cache, which its factors would not.
double storing(const Value& value, const CostModel& model) {
    const bool spills = value.varies && value.size > machine::cpu::spilled_elements &&
                        value.size > machine::folding::negligible_ratio * value.bulk;
    return model.device == Device::cpu && spills ? machine::cpu::spilled_element * value.size : 0;
}

bool cancels(const std::vector<Term>& terms) {
    const auto negative =
        std::ranges::count_if(terms, [](const Term& term) { return term.scale < 0; });
    // An input that is added as it is, like b in a t + b, may have either sign.
    const auto is_input = [](const Term& term) {
        return term.factors.size() == 1 && term.factors[0].value->varies &&
               (term.factors[0].value->kind == Value::Kind::leaf ||
                term.factors[0].value->kind == Value::Kind::opaque);
    };
    return (negative > 0 && negative < std::ssize(terms)) || std::ranges::any_of(terms, is_input);
}

double search_budget(const Expressions& expressions, const CostModel& model) {
    namespace search = machine::search;
    const double often = 1 / (model.fixed_weight * machine::runs::plan);
    return std::clamp(often, 1.0, search::batch_budgets) * search::plan_budget +
           search::value_budget * static_cast<double>(expressions.values().size());
}

}  // namespace

Expander::Expander(Expressions& expressions, CostModel& model, const Partials& partials)
    : expressions_(expressions),
      model_(model),
      partials_(partials),
      share_(expressions.values().size()),
      effort_left_(search_budget(expressions, model)) {
    // A private product is always written out, and so is a private sum of tangents within a sum.
    std::vector<bool> within_sum(share_.size());
    for (const Value& value : expressions.values()) {
        for (const Term& term : value.terms) {
            for (const Factor& factor : term.factors)
                within_sum[factor.value->id] =
                    value.kind == Value::Kind::sum && factor.value->seeded;
        }
    }
    for (const Value& value : expressions.values()) {
        if (!value.composite() || value.uses == 0 || value.required) continue;
        if (private_part(value) && (value.kind == Value::Kind::product || within_sum[value.id]))
            continue;
        // Other users may find their way around it, and leave the cost to this one.
        share_[value.id] = (total(best_of(value)) + storing(value, model)) / std::sqrt(value.uses);
    }
}

void Expander::tidy(Term& term) {
    for (std::size_t k = 0; k < term.factors.size();) {
        const Value& value = *term.factors[k].value;
        const bool only_renames = value.kind == Value::Kind::product &&
                                  value.terms[0].factors.size() == 1 && !value.terms[0].summed;
        if (value.kind == Value::Kind::product &&
            (private_part(value) || only_renames || low_rank(value)) && may_open(value, term) &&
            fits(term, value.terms[0])) {
            term = spliced(std::move(term), k, value.terms[0]);
        } else {
            ++k;
        }
    }
    while (remove_an_identity(term)) {
    }
    Mask present = 0;
    for (const Factor& factor : term.factors) present |= factor.mask();
    for_each_index(term.summed & ~present, [&](int index) {
        term.scale *= static_cast<double>(expressions_.axis(term.indices[index]).size);
    });
    term.summed &= present;
}

std::vector<Term> Expander::written_out(const Value& value, bool as_factor) {
    std::vector<Term> terms;
    for (Term term : value.terms) {
        tidy(term);
        const Value* lone =
            term.factors.size() == 1 && !term.summed ? term.factors[0].value : nullptr;
        if (!lone || lone->kind != Value::Kind::sum || !private_part(*lone) ||
            !may_open(*lone, term) || !(as_factor || lone->seeded)) {
            terms.push_back(std::move(term));
            continue;
        }
        for (const Term& inner : written_out(*lone, as_factor))
            terms.push_back(spliced(term, 0, inner));
    }
    return terms;
}

double Expander::total(const Expansion& expansion) const {
    std::vector<int> factors;
    for (const Term& term : expansion.terms) {
        for (const Factor& factor : term.factors) factors.push_back(factor.value->id);
    }
    std::ranges::sort(factors);
    double cost = expansion.own_cost;
    for (std::size_t k = 0; k < factors.size(); ++k)
        cost += k > 0 && factors[k] == factors[k - 1] ? 0 : share_[factors[k]];
    return cost;
}

std::vector<std::size_t> Expander::candidates(const Term& term, double cost) const {
    const auto burden = [&](std::size_t k) {
        const Value& value = *term.factors[k].value;
        return share_[value.id] + machine::cpu::copied_element * value.size;
    };
    std::vector<std::size_t> found;
    for (std::size_t k = 0; k < term.factors.size(); ++k) {
        const Value& value = *term.factors[k].value;
        if (!may_open(value, term) || (model_.careful && !value.seeded)) continue;
        // A sum within a sum keeps its brackets. A difference that is computed anyway, such as a
        // residual, is better used than multiplied out.
        if (value.kind == Value::Kind::sum && !value.seeded &&
            ((term.factors.size() == 1 && !term.summed) ||
             (value.required && cancels(value.terms))))
            continue;
        // A large sum around something that must be computed in any case is cheap in its reader's
        // loop, where each of its terms would take registers.
        if (model_.device == Device::cuda && value.kind == Value::Kind::sum &&
            value.size > machine::gpu::unopened_elements && value.bulk >= value.size)
            continue;
        // Along one axis and without a sum, multiplying out makes no array smaller.
        const auto within = [&](const Factor& other) {
            return !(other.mask() & ~term.factors[k].mask());
        };
        if (!term.summed && value.dims.size() == 1 && std::ranges::all_of(term.factors, within))
            continue;
        bool repeated = false;
        bool fixed_partner = false;
        for (const Factor& other : term.factors) {
            if (&other == &term.factors[k]) continue;
            repeated |= other.value == &value;
            fixed_partner |= (!other.value->varies || other.value->has_fixed_part) &&
                             other.value->size > machine::search::partner_share * cost;
        }
        const bool separates =
            value.varies && value.has_fixed_part && fixed_partner && model_.fixed_weight < 1;
        if (!repeated && (separates || burden(k) > machine::search::candidate_share * cost))
            found.push_back(k);
    }
    std::ranges::stable_sort(found, std::greater(), burden);
    found.resize(std::min(found.size(), machine::search::candidates));
    return found;
}

Expander::Expansion Expander::best_of(const Value& value) {
    attempts_ = model_.hurried ? machine::search::hurried_attempts : machine::search::attempts;
    attempts_left_ = attempts_;
    Expansion all;
    for (const Term& term : written_out(value, false)) {
        const Expansion part = best_of(term, machine::search::guesses);
        all.terms.insert(all.terms.end(), part.terms.begin(), part.terms.end());
        all.own_cost += part.own_cost;
    }
    return all;
}

Expander::Expansion Expander::best_of(const Term& term, int guesses) {
    --attempts_left_;
    Mask kept = 0;
    bool varies = false;
    for (const Factor& factor : term.factors) {
        kept |= factor.mask() & ~term.summed;
        varies |= factor.value->varies;
    }
    double adding = model_.device == Device::cuda && term.summed ? CostModel::gpu_traffic(1)
                                                                 : machine::cpu::added_element;
    for_each_index(kept, [&](int index) {
        adding *= static_cast<double>(expressions_.axis(term.indices[index]).size);
    });
    const Order order = choose_order(term, expressions_, model_, partials_);
    effort_left_ -= order.effort;
    model_.hurried = effort_left_ < 0;
    if (model_.hurried)
        attempts_left_ = std::min(attempts_left_, machine::search::hurried_attempts);
    Expansion whole{{term}, order.cost + model_.weight(varies) * adding};
    const double cost = total(whole);
    const double effort = machine::search::opening_effort * std::pow(term.factors.size(), 2);
    if (cost < 2 * model_.step() + machine::search::least_cost || !model_.repays(cost, effort))
        return whole;

    for (const std::size_t k : candidates(term, cost)) {
        const Factor& factor = term.factors[k];
        const bool dominant =
            share_[factor.value->id] + factor.value->size > machine::search::dominant_share * cost;
        if (attempts_left_ <= (dominant ? 0 : attempts_ / 2) || (!dominant && guesses == 0))
            continue;
        const std::vector<Term> inner = written_out(*factor.value, true);
        if (!std::ranges::all_of(inner, [&](const Term& part) { return fits(term, part); }))
            continue;
        Term outer = term;
        if (cancels(inner)) {
            if (!factor.may_cancel && !factor.value->seeded) continue;
            for (Factor& other : outer.factors) other.may_cancel = &other == &outer.factors[k];
        }
        Expansion opened;
        for (std::size_t j = 0; j < inner.size() && opened.own_cost < cost; ++j) {
            Term next = spliced(outer, k, inner[j]);
            tidy(next);
            const Expansion part = best_of(next, dominant ? guesses : guesses - 1);
            opened.terms.insert(opened.terms.end(), part.terms.begin(), part.terms.end());
            opened.own_cost += part.own_cost;
        }
        if (total(opened) < machine::search::accepted_share * cost) return opened;
    }
    return whole;
}

}  // namespace gna::algebra
