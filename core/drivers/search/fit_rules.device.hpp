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
    /// A poor step gets a second-order correction if that promises this ratio, and is shorter than
    /// this share of the step. A longer one would leave the range of the model.
    static constexpr double second_order = 0.5;
    static constexpr double longest_correction = 0.5;

    /// After a good step, the radius is at least this many times its length.
    static constexpr double growth = 3;
    static constexpr double precise = 0.02;  ///< within this of 1, it grows by `growth` twice
    /// A rejected step shrinks the region to the minimum of a parabola along it, but within these
    /// shares (Moré 1978).
    static constexpr double least_shrink = 0.5;
    static constexpr double most_shrink = 0.1;
    static constexpr double shrink_at_cut = 0.8;  ///< the new cut changes the step anyway
    /// A radius of more than so many times the step has had no say in it, and shrinks from there.
    static constexpr double idle_radius = 10;

    /// A damped step may end between these shares of the radius, since the radius is a guess.
    static constexpr double undershoot = 0.5;
    static constexpr double overshoot = 1.1;
    /// Until the damping is bracketed, it starts here and grows by this factor; or, while cuts hold
    /// the step, by at least that one. D^2 is about the diagonal of M, so a damping has no unit.
    static constexpr double first_damping = 1e-6;
    static constexpr double damping_growth = 8;
    static constexpr double damping_growth_at_cuts = 4;
    /// Bounds on loops that end after a few turns as a rule: factorisations for one damping, those
    /// within its bracket, rounds in which elements stop at their limits, and radii for one step.
    static constexpr int most_dampings = 200;
    static constexpr int most_refinements = 10;
    static constexpr int most_rounds = 8;
    static constexpr int most_radii = 50;
    /// A large matrix is multiplied by up to this in place of a damping, which needs a new factor;
    /// and by that, while the correction makes it indefinite.
    static constexpr double most_stiffness = 10;
    static constexpr double stiffness_growth = 1.5;
    /// A periodic element moves by this share of its period at most: from a sine's zero to its
    /// peak.
    static constexpr double period_share = 0.25;
    /// A step that ends within this share of itself from a bound goes onto it. That is
    /// `wide_ridge`.
    static constexpr double bound_slack = 1e-9;

    /// The fall by the trapezoidal rule on the slopes replaces the difference of the values if it
    /// is within this share of the prediction, and the two agree to so many `unit()`s.
    static constexpr double expected_fall = 0.5;
    static constexpr double same_fall = 1e-4;
    /// A rise of more `unit()`s in a rejected step is a jump of the statistic, and not its noise.
    static constexpr double jump = 1e-3;
    /// After a rejection, a step must promise this share of the tolerance to be worth a try.
    static constexpr double least_promise = 1e-8;
    /// Steps under this share of each element are within some hundred roundings of it.
    static constexpr double least_step = 1e-13;
    /// A smaller scale counts as none, since its square would be near underflow.
    static constexpr double least_scale = 1e-140;
    static constexpr double least_curvature = 1e-280;
    /// Evaluations over which the pace of a search is measured.
    static constexpr int between_reviews = 10;

    /// The first radius holds a step of the point's own size, or of so many errors in each element.
    static constexpr double first_radius = 10;
    /// Far from the minimum, this share of the statistic stands for one error there.
    static constexpr double far_unit = 1e-3;
    /// A scale falls by no more than this in a step, which keeps an element off a plateau.
    static constexpr double scale_memory = 0.5;
    /// An element inside a function like sin or exp first moves by at most this share of its size,
    /// or so many errors. It stops short of 0, where many models are singular.
    static constexpr double first_move_limit = 0.5;
    static constexpr double move_limit_in_errors = 5;
    /// A rejected step also shrinks the limit of an element that used this share of it.
    static constexpr double used_move_limit = 0.5;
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
    /// The correction of a sparse or large matrix is the sum of the latest updates, as in L-SR1.
    static constexpr int remembered_updates = 8;
    /// If only the correction claims a minimum, M alone tests that within so many times its step.
    static constexpr double confirming_radius = 2.5;
    /// What a step lost against the model, over what its slope gained, is 1/2 for a parabola and 1
    /// for a kink at its start. Above this it counts as a kink.
    static constexpr double kink = 0.6;
    /// A graph that shows no kinks may still hide one, if so many steps in a row have failed.
    static constexpr int unexplained = 2;
    /// Cuts are dropped after so many good steps that have not needed them.
    static constexpr int nonsmooth_steps = 3;

    /// Added to a matrix with a unit diagonal. Cuts need more, since their products are formed.
    static constexpr double ridge = 1e-13;
    static constexpr double wide_ridge = 1e-9;
    /// An eigenvalue under this is not resolved.
    static constexpr double resolved = 1e-9;
    /// Nor is one under so many times the ridge, which adds to it. An error counts as known while
    /// the ridge is under this share of its inverse variance.
    static constexpr double ridges_resolved = 100;
    static constexpr double ridge_share_of_error = 1e-3;

    /// A statistic that has fallen so many times its first value below 0 has no minimum.
    static constexpr double bottomless = 1e12;

    /// A minimum is checked if the last step met a curvature that is off by this share.
    static constexpr double surprising = 0.5;
    /// It is checked at so many errors to each side, where a parabola has risen by a tenth. One
    /// error counts as no less than so many tolerances, nor than this share of the first value, up
    /// to 1.
    static constexpr double perturbation = 0.3;
    static constexpr double visible_tolerances = 1e5;
    static constexpr double visible_share = 1e-6;
    /// Signs that symmetry holds an element: a slope under so many errors or roundings, a slope
    /// within this share of another's, or a diagonal of M that changes by less than this share
    /// while its correlations are under that one.
    static constexpr double zero_slope = 1e-10;
    static constexpr double zero_roundings = 10;
    static constexpr double twin_slopes = 1e-7;
    static constexpr double steady_curvature = 1e-6;
    static constexpr double uncorrelated = 1e-5;
    /// An element has no effect if moving it changes the statistic by under this many tolerances.
    static constexpr double no_effect = 0.1;
    /// A sum of terms under so many tolerances is at its least value, 0, and needs no check.
    static constexpr double zero_tolerances = 10;

    /// A statistic of counts that starts under this is its own scale.
    static constexpr double least_counted = 1e-3;
    /// Rounding may excuse this much of a statistic, or the square of this times its value. The
    /// noise may be so many times more.
    static constexpr double excused_rounding = 1e-3;
    static constexpr double excused_noise = 10;
    /// Moving residuals r by eta changes r^2 by 2 r eta + eta^2, and leaves a distance of eta^2.
    /// Both get this factor, for the roundings on the way.
    static constexpr double rounding_margin = 4;
    /// After so many evaluations, a statistic under this share of its first value has vanished.
    static constexpr int vanishing_evaluations = 50;
    static constexpr double vanished = 1e-30;

    /// The last step is taken without an evaluation if it is under so many errors, and moves no
    /// element by more than this share of its size plus that much. Its error is of third order.
    static constexpr double last_step = 0.05;
    static constexpr double last_step_share = 0.1;
    static constexpr double last_step_size = 1e-2;
};

}  // namespace gna::newton
