#pragma once

#include "core/drivers/fit/fit_options.hpp"
#include "core/drivers/search/solver.hpp"

namespace gna {

/// A start for a search that holds one element.
struct ProfilePoint {
    Index held;
    std::vector<double> start;
};

/// Fits and errors of ill-conditioned problems, such as a polynomial in the year.
///
/// Forming J^T W J squares the condition number. So the problem is stated in coordinates z with
/// x = x0 + B (z - z0), where B whitens that matrix as far as it is known. The graph then forms JB
/// before its square, which resolves what was lost, and B is refined until the matrix is well
/// conditioned. That is the repeated Cholesky QR of Fukaya and others (2020), and is as accurate
/// as factorising J itself.
///
/// The solver's objective must have the form `whitened`. The tasks are in x, with blank extras.
class Whitening {
   public:
    Whitening(Solver& solver, const Solver::Sources& sources, const Tasks& tasks);
    ~Whitening();

    Conditioning conditioning(Index task) const;

    /// Searches in z. Gives each task's progress, and puts its result in x into `points`.
    std::vector<newton::Progress> minimise(std::vector<double>& points);

    /// Points along the weakest directions. A valley may be level here and yet lead down, but bend
    /// too sharply for steps to follow it, as where two amplitudes cancel.
    std::vector<ProfilePoint> profile_points(Index task) const;

    /// As `covariance_from_curvature` gives it, at the task's start.
    void covariance(Index task, double* covariance) const;

   private:
    struct Basis;
    Tasks in_z(const std::vector<Index>& chosen) const;

    Solver& solver_;
    const Solver::Sources& sources_;
    const Tasks& tasks_;
    std::vector<Basis> bases_;
};

}  // namespace gna
