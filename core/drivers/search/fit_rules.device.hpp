#pragma once

namespace gna::newton {

/// The constants of a search. Those of the ratio are the customary ones (Nocedal and Wright 2006,
/// algorithm 4.1); the others matter little over a factor of 2 or more.
///
/// A step's ratio is the fall that it brought, over the fall that the model predicted.
struct Rules {
    static constexpr double accepted = 1e-4;  ///< a step with a lower ratio is rejected
    static constexpr double poor = 0.25;      ///< one with a lower ratio shrinks the region
    static constexpr double good = 0.75;      ///< one with a higher ratio lets it grow
    static constexpr double wild = -3;        ///< one with a lower ratio teaches no curvature
    static constexpr double bent = 0.5;       ///< a poor step is bent if that promises this ratio
    static constexpr double growth = 3;
    static constexpr double precise = 0.02;  ///< within this of 1, it grows by `growth` twice
    static constexpr double least_shrink = 0.5;
    static constexpr double most_shrink = 0.1;
    static constexpr double shrink_at_cut = 0.8;  ///< the new cut changes the step anyway

    /// The first radius holds a step of the point's own size, or of so many errors in each element.
    static constexpr double first_radius = 10;
    /// A scale falls by no more than this in a step, which keeps an element off a plateau.
    static constexpr double scale_memory = 0.5;
    /// An element inside a function like sin or exp first moves by at most this share of its size,
    /// or so many errors. It stops short of 0, where many models are singular.
    static constexpr double first_move_limit = 0.5;
    static constexpr double move_limit_in_errors = 5;
    /// Any element is held to that share if a rejected step has moved it by this many times its
    /// size, and changed its scale by that factor.
    static constexpr double runaway = 3;
    /// If its scale changes by this factor, the step is rejected for that alone.
    static constexpr double leap = 1e12;

    /// While a step takes this share off the statistic, its residuals count as small, and the
    /// matrix needs no correction (Fletcher and Xu 1987).
    static constexpr double small_residuals = 0.2;
    /// A correction is made where the curvature along a step is off by this share.
    static constexpr double worth_correcting = 0.1;
    /// What a step lost against the model, over what its slope gained, is 1/2 for a parabola and 1
    /// for a kink at its start. Above this it counts as a kink.
    static constexpr double kink = 0.6;
    /// A graph that shows no kinks may still hide one, if so many steps in a row have failed.
    static constexpr int unexplained = 2;
    /// Cuts are dropped after so many good steps that have not needed them.
    static constexpr int rough_steps = 3;

    /// Added to a matrix with a unit diagonal. Cuts need more, since their products are formed.
    static constexpr double ridge = 1e-13;
    static constexpr double wide_ridge = 1e-9;
    /// An eigenvalue under this is not resolved.
    static constexpr double resolved = 1e-9;

    /// A statistic that has fallen so many times its first value below 0 has no minimum.
    static constexpr double bottomless = 1e12;

    /// A minimum is checked if the last step met a curvature that is off by this share.
    static constexpr double surprising = 0.5;
    static constexpr double perturbation = 0.3;  ///< in errors
};

}  // namespace gna::newton
