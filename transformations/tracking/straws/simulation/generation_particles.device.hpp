#pragma once

// What happens to a simulated particle. Units: cm, ns, T, GeV.

#include "transformations/statistics/random.device.hpp"
#include "transformations/tracking/matter.device.hpp"
#include "transformations/tracking/straws/simulation/helix.device.hpp"

namespace gna::generation {

using namespace matter;

constexpr double light_speed = 29.9792458;
constexpr double electron_mass = 0.000511;
constexpr double muon_mass = 0.105658;
constexpr double charged_kaon_mass = 0.493677;
constexpr double neutral_kaon_mass = 0.497611;
constexpr double proton_mass = 0.938272;
constexpr double pion_decay_length = 780.45;  // c tau

/// The random numbers of one part of one event. They depend on nothing else.
class Dice {
   public:
    Dice(unsigned long long seed, int event, int part)
        : seed_(seed), counter_{0, static_cast<unsigned>(part), static_cast<unsigned>(event), 0} {}

    double uniform() { return random::uniforms(next(), seed_, 0).u; }
    double between(double low, double high) { return low + (high - low) * uniform(); }
    double normal() { return random::normal(next(), seed_); }
    int poisson(double mean) { return static_cast<int>(random::poisson(mean, next(), seed_)); }

    /// A transverse unit vector, with this z added.
    Vector around(double z) {
        const double azimuth = random::two_pi * uniform();
        return {::cos(azimuth), ::sin(azimuth), z};
    }

    double sign() { return uniform() < 0.5 ? 1.0 : -1.0; }

    Vector isotropic() {
        const double cosine = between(-1, 1);
        return around(0) * sqrt(1 - cosine * cosine) + Vector{0, 0, cosine};
    }

    /// An isotropic momentum whose size p has the density p^2 exp(-3 p / mean).
    Vector thermal(double mean) {
        double product = 1;
        for (int k = 0; k < 3; ++k) product *= 1 - uniform();
        return isotropic() * (-mean / 3 * ::log(product) + 1e-6);
    }

   private:
    random::Words next() {
        ++counter_.a;
        return counter_;
    }

    unsigned long long seed_;
    random::Words counter_;
};

struct Particle {
    Vector at;
    Vector momentum;
    double mass;
    double charge;
    double time;

    double pt() const { return sqrt(momentum.x * momentum.x + momentum.y * momentum.y); }
    double energy() const { return sqrt(momentum.dot(momentum) + mass * mass); }

    Helix helix(double field) const {
        const double inverse = 1 / pt();
        return {at, momentum * inverse, -charge * bending * field * inverse};
    }

    /// To a point that is `s` further along its helix.
    void move(const Helix& to, double s) {
        const double transverse = pt();
        time += s * energy() / (transverse * light_speed);
        at = to.at;
        momentum = to.tangent * transverse;
    }

    /// Through a tube of so many radiation lengths at right angles. False if it stops there.
    bool cross(double material, Dice& dice) {
        const double p = momentum.length();
        const double thickness = material * min(p / pt(), longest_crossing);
        const double beta = p / energy();
        const double remaining = energy() - loss_per_length * thickness / (beta * beta);
        if (!(remaining > mass)) return false;

        // Highland's angle, without the logarithm, so that thin layers add up in quadrature.
        const double angle = highland / (beta * p) * sqrt(thickness);
        const Vector ahead = momentum * (1 / p);
        const Vector left = Vector{-momentum.y, momentum.x, 0} * (1 / pt());
        const Vector up = {-ahead.z * left.y, ahead.z * left.x, pt() / p};
        const double sideways = angle * dice.normal();
        const Vector turned = ahead + left * sideways + up * (angle * dice.normal());
        momentum = turned * (sqrt(remaining * remaining - mass * mass) / turned.length());
        return true;
    }

    /// One of two daughters, isotropic in the rest frame. The other has the remaining momentum.
    Particle daughter(double own_mass, double other_mass, double own_charge, Dice& dice) const {
        const double rest_energy =
            (mass * mass + own_mass * own_mass - other_mass * other_mass) / (2 * mass);
        const Vector rest =
            dice.isotropic() * sqrt(rest_energy * rest_energy - own_mass * own_mass);
        return emitted(rest, own_mass, own_charge);
    }

    /// A particle that has the momentum `rest` in the rest frame of this one.
    Particle emitted(Vector rest, double own_mass, double own_charge) const {
        const double rest_energy = sqrt(rest.dot(rest) + own_mass * own_mass);
        const double boost = (momentum.dot(rest) / (energy() + mass) + rest_energy) / mass;
        return {at, rest + momentum * boost, own_mass, own_charge, time};
    }
};

}  // namespace gna::generation
