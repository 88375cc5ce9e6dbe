#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

/// What the graph of a statistic tells a fit, whatever the values.
struct Structure {
    Structure(const Output& statistic, const Outputs& variables);

    /// Whether it is a quadratic form plus terms of linear predictions. It then has no kinks, and
    /// where its curvature is positive, no saddles or plateaus.
    bool convex;

    /// Whether the model chooses between formulas as the variables move.
    bool kinks;

    /// The predictions of counts, which must not fall below 0.
    Outputs counts;

    /// For each element: whether the statistic depends on it at all, and whether it does so through
    /// a function like sin or exp.
    std::vector<bool> used;
    std::vector<bool> nonlinear;

    /// For each variable: the name of a node through which alone it reaches the data, in jumps
    /// that have no slope. Empty if there is none.
    Names staircases;
};

}  // namespace gna
