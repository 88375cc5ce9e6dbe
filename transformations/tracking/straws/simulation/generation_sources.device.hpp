#pragma once

// Where simulated particles come from. The shares and mean momenta are rough ones, which make
// events resemble those of a full simulation of PANDA. Units: cm, GeV.

#include "transformations/tracking/straws/simulation/generation_particles.device.hpp"

namespace gna::generation {

/// How a primary particle ends.
enum class Fate { survives, decays, interacts, converts };

/// A pion from an antiproton of the momentum `beam` on a proton at rest.
inline Particle annihilation_pion(Vector vertex, double beam, Dice& dice) {
    const double energy = sqrt(beam * beam + proton_mass * proton_mass) + proton_mass;
    const Particle system{vertex, {0, 0, beam}, sqrt(energy * energy - beam * beam), 0, 0};
    const Vector rest = dice.thermal(0.16 * system.mass);
    return system.emitted(rest, pion_mass, dice.sign());
}

/// A pion or a proton out of a nucleus.
inline Particle fragment(Vector at, double time, Dice& dice) {
    if (dice.uniform() < 0.4) return {at, dice.thermal(0.35), proton_mass, 1, time};
    const Vector momentum = dice.thermal(0.18);
    return {at, momentum, pion_mass, dice.sign(), time};
}

/// One whose parent is not seen: a slow electron anywhere in the outer part of a cylinder, or a
/// fragment that comes back from the calorimeter around it.
inline Particle stray(double outer, double z_low, double z_high, Dice& dice) {
    const Vector along{0, 0, dice.between(z_low, z_high)};
    const Vector outwards = dice.around(0) * outer;
    if (dice.uniform() < 0.25) return fragment(along + outwards * 0.999, 0, dice);
    const Vector at = along + outwards * dice.between(0.4, 1);
    const double p = 0.0015 * ::exp(3.6 * dice.uniform());
    const Vector momentum = dice.isotropic() * p;
    return {at, momentum, electron_mass, dice.sign(), 0};
}

/// The positron of a pi+ that has stopped and decayed through a muon, which goes nowhere.
inline Particle michel_positron(const Particle& pion, Dice& dice) {
    const double p = muon_mass / 2 * max(dice.uniform(), dice.uniform());
    return {pion.at, dice.isotropic() * (p + 1e-6), electron_mass, 1, pion.time};
}

inline constexpr int max_daughters = 3;

/// Returns how many there are.
inline int daughters_of(const Particle& parent, Fate fate, Particle* daughters, Dice& dice) {
    if (fate == Fate::interacts) {
        const int count = 1 + static_cast<int>(dice.uniform() * max_daughters);
        for (int k = 0; k < count; ++k) daughters[k] = fragment(parent.at, parent.time, dice);
        return count;
    }
    if (parent.charge != 0) {
        daughters[0] = parent.daughter(muon_mass, 0, parent.charge, dice);
        return 1;
    }
    const Particle plus = daughters[0] =
        fate == Fate::converts ? Particle{parent.at, parent.momentum * dice.between(0.02, 0.98),
                                          electron_mass, 1, parent.time}
                               : parent.daughter(pion_mass, pion_mass, 1, dice);
    daughters[1] = {plus.at, parent.momentum - plus.momentum, plus.mass, -1, plus.time};
    return 2;
}

}  // namespace gna::generation
