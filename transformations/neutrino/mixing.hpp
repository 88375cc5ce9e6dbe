#pragma once

#include "transformations/neutrino/matrix.hpp"

/// Mixing matrices as formulas, and what all oscillation probabilities share.
namespace gna::neutrino {

/// The sine and cosine of an angle in the first quadrant.
struct Angle {
    explicit Angle(Expr sin2);
    Expr s, c;
};

/// A unitary matrix, by flavour and then by mass.
class Mixing {
   public:
    /// R23 R13(delta) R12, in the corner of a unit matrix of `size` rows.
    Mixing(Expr sin2_12, Expr sin2_13, Expr sin2_23, Expr delta, int size = 3);

    /// Multiply from the left by the rotation that has sin(theta) exp(-i delta) at (i, j).
    void rotate(int i, int j, Expr sin2, Expr delta);

    Complex operator()(int flavour, int mass) const { return rows_[flavour][mass]; }

    /// U*(a, i) U(b, i) U(a, j) U*(b, j). In vacuum, with D = dm2_ij L / 4E, the probability of
    /// a -> b is delta(a, b) + the sum over i > j of -4 Re(this) sin^2 D + 2 Im(this) sin 2D.
    /// Antineutrinos have the conjugate.
    Complex quartet(int a, int b, int i, int j) const;

   private:
    std::vector<std::vector<Complex>> rows_;
};

/// A neutrino of three flavours on its way. `sign` is its lepton number.
struct Beam {
    Expr energy, baseline, sin2_12, sin2_13, sin2_23, delta, dm2_21, dm2_31, sign;
};

/// The first `count` of "e", "mu", "tau" and "sterile".
Axis flavours(std::string name, int count = 3);

/// "m1", "m2" and "m3".
Axis mass_axis();

using Channels = std::function<Expr(int initial, int final)>;

/// A probability for flavours given by their positions. Where those are numbers, the other
/// channels drop out of the formula.
Expr pick(Expr initial, Expr final, int count, const Channels& probability);

/// The inputs, each checked as the name of its port demands.
Outputs checked_inputs(const Names& ports, const Outputs& inputs, int flavour_count = 3);

/// For the shared tests: values that suit each port. Only those of `varied` are differentiated.
Example example_of(const Names& ports, const Names& varied, Attributes attributes = {});

}  // namespace gna::neutrino
