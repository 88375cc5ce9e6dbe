#pragma once

#include "core/graph/registry.hpp"
#include "core/shapes/formula/formula.hpp"

/// What the statistics of binned data have in common.
namespace gna {

/// Those of the attribute "over", or else the axes that the two share.
Names summed_axes(const Attributes& attributes, const Output& prediction, const Output& data);

/// The data, once found to be finite and not negative; with `positive`, not zero either.
Output checked_counts(const Output& data, bool positive = false);

/// The variance of bins along `over`, once found to be finite and not negative.
Output checked_variance(const Output& variance, const Names& over);

/// `value` where mu > 0. No events where none are expected give `empty`, and all else that a
/// prediction of zero or less allows is infinitely unlikely.
Expr for_positive(Expr mu, Expr n, Expr value, Expr empty);

/// Infinite if that is so of a bin along `over`, and else 0.
Output impossible_bins(const Output& prediction, const Output& counts, const Names& over);

/// Half of Poisson's deviance, for mu > 0.
Expr half_deviance(Expr mu, Expr n);

/// A function of one bin's prediction, its data, and its variance if that is given.
using BinFormula = std::function<Expr(const Exprs& bin)>;

/// The sum of `term` over the bins. `weight` is about its second derivative in the prediction.
/// `counts` is as for a `StatisticTerm`. `variance_weight` is the same in the variance.
Output sum_of_bins(const Outputs& inputs, const Names& over, const BinFormula& term,
                   const BinFormula& weight, bool counts, const BinFormula& variance_weight = {});

/// The sum of Poisson's deviance over the bins.
Output poisson_ratio(const Output& prediction, const Output& counts, const Names& over);

/// 1 / mu, the weight that a count is expected to have. An empty bin has none in truth, so where
/// hardly any count is expected this gives way to the observed weight. Otherwise the far tail of a
/// peak would pin down whatever else could fill its bins.
Expr count_weight(Expr mu, Expr n);

}  // namespace gna
