#pragma once

// Simulated events in a straw tracker. An event is a list of sources, each with random numbers of
// its own: primary particles with their daughters, and then single hits of noise.

#include "transformations/tracking/straws/simulation/generation_grid.device.hpp"
#include "transformations/tracking/straws/simulation/generation_sources.device.hpp"

namespace gna::generation {

struct Settings {
    unsigned long long seed;
    bool ideal;        ///< particles stop after half a turn, and radii are not folded into the tube
    bool exact_count;  ///< of `particles`, which is otherwise a mean
    double particles, pileup, noise;
    double field;
    double pt_low, pt_high, tan_lambda_low, tan_lambda_high;
    double beam;  ///< an antiproton's momentum, which then sets the spectrum; or 0
    double vertex;
    double decays, secondaries;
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

    Particle primary(Dice& dice) const {
        const Vector vertex = Vector{dice.normal(), dice.normal(), dice.normal()} * settings.vertex;
        if (settings.beam > 0) return annihilation_pion(vertex, settings.beam, dice);
        const double pt = dice.between(settings.pt_low, settings.pt_high);
        const double dip = dice.between(settings.tan_lambda_low, settings.tan_lambda_high);
        return {vertex, dice.around(dip) * pt, pion_mass, dice.sign(), 0};
    }

    /// A pion, or else K -> mu nu or K0 -> pi+ pi-, anywhere on the way through the detector. Of
    /// the primaries that make secondaries in matter, half give strays, a third hit a nucleus, and
    /// a sixth are photons that convert.
    void follow_family(Progress& progress) const {
        Dice& dice = progress.dice;
        Particle parent = primary(dice);
        Fate fate = Fate::survives;
        double flight = never;
        if (dice.uniform() < settings.decays) {
            fate = Fate::decays;
            flight = dice.uniform() * settings.outer;
            if (dice.uniform() < 0.5) parent.charge = 0;
            parent.mass = parent.charge == 0 ? neutral_kaon_mass : charged_kaon_mass;
        } else if (settings.secondaries > 0 && dice.uniform() < settings.secondaries) {
            const double kind = dice.uniform();
            if (kind < 0.5) {
                Particle other = stray(settings.outer, settings.z_low, settings.z_high, dice);
                follow(progress, other, never, true);
            } else {
                fate = kind < 5.0 / 6 ? Fate::interacts : Fate::converts;
                flight = dice.uniform() * settings.outer;
                if (fate == Fate::converts) parent.charge = parent.mass = 0;
            }
        }
        if (settings.secondaries > 0 && fate == Fate::survives) {
            fate = Fate::decays;
            flight = -pion_decay_length * parent.pt() / pion_mass * ::log(1 - dice.uniform());
        }
        if (!follow(progress, parent, flight, false)) {
            if (settings.secondaries > 0 && parent.mass == pion_mass && parent.charge > 0 &&
                parent.momentum.length() < 0.04) {
                Particle positron = michel_positron(parent, dice);
                follow(progress, positron, never, true);
            }
            return;
        }
        Particle daughters[max_daughters];
        const int count = daughters_of(parent, fate, daughters, dice);
        for (int k = 0; k < count; ++k) follow(progress, daughters[k], never, true);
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

        const bool electron = particle.mass == electron_mass;
        double turn = (settings.ideal ? 0.5 : electron ? 12 : 3) * random::two_pi;
        double since_hit = never;
        int last = -1;
        while (turn > 0 && is_inside(helix)) {
            if (abs(helix.curvature) * settings.radius >= 0.25) {
                if (electron) spiral(progress, particle, label);
                break;
            }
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

    /// For an electron that curls up within a few tubes, where a helix may pass one wire again and
    /// again. It takes short steps, and leaves a hit whenever it leaves a tube.
    void spiral(Progress& progress, Particle& particle, int label) const {
        Helix helix = particle.helix(settings.field);
        int tube = -1;
        Hit nearest{};
        for (int steps = 0; steps < 4000 && is_inside(helix); ++steps) {
            const double step = 0.2 * min(settings.radius, 1 / abs(helix.curvature));
            particle.move(helix = helix.advanced(step), step);
            double distance = 0;
            const int now = tube_at(helix, distance);
            if (now != tube && tube >= 0) {
                nearest.radius = measured(nearest.distance, progress.dice);
                record(progress, tube, label, nearest);
                if (!particle.cross(settings.material, progress.dice)) return;
                helix = particle.helix(settings.field);
            }
            if (now != tube || abs(distance) < abs(nearest.distance))
                nearest = {0, distance, helix.at, particle.time};
            tube = now;
        }
    }

    /// The tube that holds the helix's point, or -1. `distance` is that of its wire, with a sign.
    int tube_at(const Helix& helix, double& distance) const {
        int found = -1;
        for (const int tube : grid.near(helix.at)) {
            const Wire& wire = wires[tube];
            const Vector gap = (helix.at - wire.centre).across(wire.direction);
            if (gap.length() >= settings.radius || tube < found ||
                abs((helix.at - wire.centre).dot(wire.direction)) > wire.half_length)
                continue;
            found = tube;
            distance = gap.dot(helix.left()) < 0 ? gap.length() : -gap.length();
        }
        return found;
    }

    /// Not once it has left for good.
    bool is_inside(const Helix& helix) const {
        const Vector at = helix.at;
        return at.x * at.x + at.y * at.y < settings.outer * settings.outer &&
               (helix.tangent.z < 0 ? at.z > settings.z_low : at.z < settings.z_high);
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
