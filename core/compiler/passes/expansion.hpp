#pragma once

#include "core/compiler/passes/ordering.hpp"

namespace gna::algebra {

/// Decides how far to multiply a value out. Doing so can separate fixed factors from varying ones,
/// or spare a large intermediate array, at the price of more terms.
class Expander {
   public:
    /// A careful model has it multiply out tangents only. The model becomes hurried once the
    /// search has spent its budget.
    Expander(Expressions& expressions, CostModel& model, const Partials& partials);

    /// The cheapest terms found that add up to a product or a sum.
    std::vector<Term> expand(const Value& value) { return best_of(value).terms; }

    /// From now on the value costs nothing as a factor.
    void mark_computed(const Value& value) { share_[value.id] = 0; }

   private:
    struct Expansion {
        std::vector<Term> terms;
        double own_cost = 0;  ///< the cost of multiplying and adding, given the factors
    };

    /// Sums within it are taken apart only if it is being multiplied out `as_factor`.
    std::vector<Term> written_out(const Value& value, bool as_factor);
    void tidy(Term& term);
    double total(const Expansion& expansion) const;
    std::vector<std::size_t> candidates(const Term& term, double cost) const;
    Expansion best_of(const Value& value);
    Expansion best_of(const Term& term, int guesses);

    Expressions& expressions_;
    CostModel& model_;
    const Partials& partials_;

    std::vector<double> share_;  ///< for each value, one user's share of what it costs to compute
    int attempts_ = 0;           ///< that the present value may take
    int attempts_left_ = 0;
    double effort_left_;
};

}  // namespace gna::algebra
