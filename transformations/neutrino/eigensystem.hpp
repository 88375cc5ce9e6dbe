#pragma once

#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {

/// The unit of a Hamiltonian's 2 E H is 1e-3 eV^2, in which its cube fits float32.
inline constexpr double per_ev2 = 1e3;

/// A Hermitian 3 x 3 matrix, less the multiple of the unit matrix that makes h33 = -h22.
struct Hermitian {
    Expr h11, h22;
    Complex h12, h13, h23;
};

/// Two eigenvalues of a matrix H may meet, and then neither they nor their eigenvectors are smooth.
/// The third, lambda, always is. With P the projector on it, and mu +- d the other two,
///
///     K = H - mu - (lambda - mu) P    has the eigenvalues 0 and +-d, so d^2 = tr K^2 / 2,
///     exp(i (H - mu) s) = exp(i (lambda - mu) s) P + cos(d s) (1 - P) + i K sin(d s) / d.
///
/// Nothing here cancels or divides by a small difference, and it is smooth in d^2.
struct Eigensystem {
    explicit Eigensystem(const Hermitian& h);

    /// exp(i H s), but for a common phase.
    Matrix exponential(Expr s) const;

    /// On the eigenvalues lambda, mu + d and mu - d. The last two are not smooth at d = 0.
    std::array<Matrix, 3> projectors() const;

    Expr distance;  ///< lambda - mu
    Expr d;
    Matrix adjugate;  ///< P / share
    Expr share;
    Matrix k;
};

}  // namespace gna::neutrino
