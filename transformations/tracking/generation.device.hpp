#pragma once

// Simulated events in a straw tracker. An event is a list of sources, each with random numbers of
// its own: primary particles with their daughters, and then single hits of noise.

#include "transformations/tracking/generation_grid.device.hpp"
#include "transformations/tracking/generation_particles.device.hpp"

namespace gna::generation {

struct Settings {
    unsigned long long seed;
    bool ideal;        ///< particles stop after half a turn, and radii are not folded into the tube
    bool exact_count;  ///< of `particles`, which is otherwise a mean
    double particles, pileup, noise;
    double field;
    double pt_low, pt_high, tan_lambda_low, tan_lambda_high;
    double vertex;
    double decays;
    double material;  ///< radiation lengths in a tube
    double resolution;
    double radius;
    double outer, z_low, z_high;  ///< the cylinder around all tubes
};

struct Hit {
    double radius;    ///< measured
    double distance;  ///< true, and positive if the wire is on the left
    Vector at;
    double time;
};

struct Birth {
    Helix helix;
    double pt, charge, secondary;
};

/// For each event.
struct CountSources {
    Settings settings;
    Span<const int> events;
    Span<int> pileup, primaries, sources;

    void operator()(int k) const {
        Dice dice(settings.seed, events[k], 0);
        pileup[k] = dice.poisson(settings.pileup);
        const double mean = settings.particles * (1 + pileup[k]);
        primaries[k] = settings.exact_count ? static_cast<int>(mean) : dice.poisson(mean);
        sources[k] = primaries[k] + dice.poisson(settings.noise);
    }
};

/// For each source. It runs twice: first to count into the offsets, and then to write.
struct FollowSources {
    static constexpr int grain = 16;
    static constexpr int block_size = 64;

    Settings settings;
    Span<const Wire> wires;
    Grid grid;
    Span<const int> events, primaries, sources;
    Span<int> hit_offsets, birth_offsets;
    bool writes = false;
    int tube_bits = 0;
    Span<Hit> hits = {};
    Span<int> labels = {};
    Span<unsigned long long> keys = {};  ///< of the hits: event, then tube
    Span<Birth> births = {};

    void operator()(int source) const {
        const int event = group_of(sources, source);
        const int part = source - sources[event];
        Progress progress{Dice(settings.seed, events[event], 1 + part), event,
                          writes ? hit_offsets[source] : 0, writes ? birth_offsets[source] : 0};
        if (part < primaries[event]) {
            follow_family(progress);
        } else {
            add_noise(progress);
        }
        if (writes) return;
        hit_offsets[source] = progress.hit;
        birth_offsets[source] = progress.birth;
    }

   private:
    static constexpr double never = 1e300;

    struct Progress {
        Dice dice;
        int event, hit, birth;
    };

    void record(Progress& progress, int tube, int label, const Hit& hit) const {
        if (wires[tube].dead != 0) return;
        const int row = progress.hit++;
        if (!writes) return;
        hits[row] = hit;
        labels[row] = label;
        keys[row] = static_cast<unsigned long long>(progress.event) << tube_bits | tube;
    }

    void add_noise(Progress& progress) const {
        const int tube = static_cast<int>(progress.dice.uniform() * wires.size);
        const double radius = progress.dice.uniform() * settings.radius;
        record(progress, min(tube, wires.size - 1), -1, {radius, 0, {}, 0});
    }

    /// A pion, or else K -> mu nu or K0 -> pi+ pi-, anywhere on the way through the detector.
    void follow_family(Progress& progress) const {
        Dice& dice = progress.dice;
        const Vector vertex = Vector{dice.normal(), dice.normal(), dice.normal()} * settings.vertex;
        const double pt = dice.between(settings.pt_low, settings.pt_high);
        const double dip = dice.between(settings.tan_lambda_low, settings.tan_lambda_high);
        Particle family[3];
        Particle& parent = family[0];
        parent = {vertex, dice.around(dip) * pt, pion_mass, dice.uniform() < 0.5 ? 1.0 : -1.0, 0};
        double flight = never;
        if (dice.uniform() < settings.decays) {
            flight = dice.uniform() * settings.outer;
            if (dice.uniform() < 0.5) parent.charge = 0;
            parent.mass = parent.charge == 0 ? neutral_kaon_mass : charged_kaon_mass;
        }
        for (int k = 0, count = 1; k < count; ++k) {
            if (!follow(progress, family[k], k ? never : flight, k > 0)) continue;
            if (parent.charge != 0) {
                family[count++] = parent.daughter(muon_mass, 0, parent.charge, dice);
            } else {
                const Particle plus = family[count++] =
                    parent.daughter(pion_mass, pion_mass, 1, dice);
                family[count++] = {plus.at, parent.momentum - plus.momentum, pion_mass, -1,
                                   plus.time};
            }
        }
    }

    /// From tube to tube, which is where the material is. True if it lasts for all of `flight`.
    bool follow(Progress& progress, Particle& particle, double flight, bool secondary) const {
        Helix helix = particle.helix(settings.field);
        if (particle.charge == 0) {
            particle.move(helix.advanced(flight), flight);
            return true;
        }
        const int birth = progress.birth++;
        const int label = writes ? birth - birth_offsets[sources[progress.event]] : 0;
        if (writes) births[birth] = {helix, particle.pt(), particle.charge, secondary ? 1.0 : 0.0};

        double turn = (settings.ideal ? 0.5 : 3) * random::two_pi;
        double since_hit = never;
        int last = -1;
        while (turn > 0 && is_tracked(helix)) {
            const double bend = max(abs(helix.curvature), 1e-300);
            double step = min(min(grid.side, flight), min(turn, 0.5) / bend);
            // A deflection moves the nearest point to the wire a little, and must not repeat a hit.
            const double earliest = (since_hit == 0 ? 1e-3 : -1e-9) * settings.radius;
            const int skipped = since_hit < settings.radius ? last : -1;
            Approach next;
            const int tube = first_tube(helix, earliest, step, skipped, next);
            if (tube >= 0) step = next.s;
            particle.move(helix = helix.advanced(step), step);
            turn -= step * bend + 1e-12;
            flight -= step;
            since_hit += step;
            if (tube >= 0) {
                const double radius = measured(next.distance, progress.dice);
                record(progress, tube, label, {radius, next.distance, helix.at, particle.time});
                last = tube;
                since_hit = 0;
                if (settings.material > 0) {
                    if (!particle.cross(settings.material, progress.dice)) return false;
                    helix = particle.helix(settings.field);
                }
            }
            if (flight <= 0) return true;
        }
        return false;
    }

    /// Not once it has left for good, or curls up within a few tubes.
    bool is_tracked(const Helix& helix) const {
        const Vector at = helix.at;
        return at.x * at.x + at.y * at.y < settings.outer * settings.outer &&
               (helix.tangent.z < 0 ? at.z > settings.z_low : at.z < settings.z_high) &&
               abs(helix.curvature) * settings.radius < 0.25;
    }

    /// The first that the helix passes between two arc lengths, or -1.
    int first_tube(const Helix& helix, double from, double to, int skipped, Approach& first) const {
        const Helix middle = helix.advanced(to / 2);
        const double reach = to / 2 + 1e-6 * settings.radius;
        int found = -1;
        for (const int tube : grid.near(middle.at)) {
            if (tube == skipped) continue;
            Approach next = approach(middle, wires[tube], settings.radius, reach);
            next.s += to / 2;
            if (!next.inside || next.s <= from || next.s > to) continue;
            if (found >= 0 && (next.s == first.s ? tube > found : next.s > first.s)) continue;
            found = tube;
            first = next;
        }
        return found;
    }

    double measured(double distance, Dice& dice) const {
        const double radius = abs(distance) + settings.resolution * dice.normal();
        return settings.ideal ? radius : min(abs(radius), settings.radius);
    }
};

/// For each event, and for the end.
struct OffsetsOfEvents {
    Span<const int> sources, of_sources;
    Span<int> of_events;

    void operator()(int event) const { of_events[event] = of_sources[sources[event]]; }
};

/// For each hit, in the order of the sorted keys.
struct GatherHits {
    Span<const unsigned long long> keys;
    int tube_bits;
    Span<const int> order;
    Span<const Hit> unsorted_hits;
    Span<const int> unsorted_labels;
    Span<Hit> hits;
    Span<int> labels, tubes;

    void operator()(int row) const {
        hits[row] = unsorted_hits[order[row]];
        labels[row] = unsorted_labels[order[row]];
        tubes[row] = static_cast<int>(keys[row] & ((1ULL << tube_bits) - 1));
    }
};

}  // namespace gna::generation
