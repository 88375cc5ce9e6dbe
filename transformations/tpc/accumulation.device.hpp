#pragma once

// Each particle's charge in each pad and time bin, summed in a hash table of small tiles.

#include "transformations/tpc/electrons.device.hpp"

namespace gna::tpc {

/// Four time bins of four pads, of one particle.
struct Tile {
    static constexpr int cells = 16;

    Wide key;  ///< never 0

    static Tile at(int particle, int sector, int row, int pad, int bin) {
        const Wide pad_row = ((static_cast<Wide>(particle) + 1) * 128 + sector) * 256 + row;
        return {(pad_row * 256 + (pad >> 2)) * 1024 + (bin >> 2)};
    }
    int particle() const { return static_cast<int>(key >> 33) - 1; }
    int sector() const { return static_cast<int>(key >> 26 & 127); }
    int row() const { return static_cast<int>(key >> 18 & 255); }
    int pad(int cell) const { return static_cast<int>(key >> 10 & 255) * 4 + cell % 4; }
    int bin(int cell) const { return static_cast<int>(key & 1023) * 4 + cell / 4; }
};

struct Tiles {
    Span<Wide> keys, charges;
    Span<int> full;

    /// The tile's charges, or null if there is no room for it.
    Wide* find(Tile tile, Atomics atomics) const {
        const Wide mixed = (tile.key ^ tile.key >> 23) * 0x9E3779B97F4A7C15ULL;
        int slot = static_cast<int>((mixed >> 32) * static_cast<unsigned>(keys.size) >> 32);
        for (int probe = 0; probe < 256; ++probe) {
            if (atomics.claim(keys[slot], tile.key) == tile.key)
                return &charges[slot * Tile::cells];
            if (++slot == keys.size) slot = 0;
        }
        atomics.max(full[0], 1);
        return nullptr;
    }
};

/// A particle is a track of an event. They are numbered in the order of both.
struct KeySteps {
    Span<const Deposit> deposits;
    Span<Wide> keys, weight;
    Span<int> order;

    void operator()(int i, Atomics atomics) const {
        const Deposit& of = deposits[i];
        keys[i] = static_cast<Wide>(of.event) << 32 | (static_cast<unsigned>(of.track) ^ 1U << 31);
        order[i] = i;
        // More electrons than these fall into the same tiles.
        const float length = abs(of.change[0]) + abs(of.change[1]) + abs(of.change[2]);
        const int spread = static_cast<int>(min(fma(length, 128.F, 512.F), 1e8F));
        atomics.add(weight[0], static_cast<Wide>(min(of.electrons, spread)));
    }
};

struct MarkParticles {
    Span<const Wide> keys, weight;
    Span<int> before, slots;

    void operator()(int i) const {
        before[i] = i + 1 == keys.size || keys[i + 1] != keys[i];
        if (i == 0) slots[0] = static_cast<int>(min(weight[0] / 8, Wide{1} << 26));
    }
};

struct Particle {
    int event, track;
    int first, count;  ///< of the particles of its event
};

struct NumberParticles {
    Span<const Deposit> deposits;
    Span<const int> step_offsets, order, before;
    Span<int> particle_of;
    Span<Particle> particles;

    void operator()(int i) const {
        particle_of[order[i]] = before[i];
        if (before[i + 1] == before[i]) return;
        const Deposit& of = deposits[order[i]];
        const int first = before[step_offsets[of.event]];
        particles[before[i]] = {of.event, of.track, first,
                                before[step_offsets[of.event + 1]] - first};
    }
};

struct PadPlane {
    Span<const Response> response;
    Span<const PadRow> rows;
    Span<const int> guide;
    Span<const Turn> sectors;
    int bins;
};

struct Collect {
    static constexpr int grain = 64;
    static constexpr int block_size = 128;

    Transport transport;
    PadPlane plane;
    Span<const int> particle_of;
    Tiles tiles;
    Span<Tally> tallies;

    void operator()(int item, Atomics atomics) const {
        if (intrinsic::load(tiles.full[0])) return;
        const Bunch bunch = transport.bunches[item];
        const Deposit deposit = transport.deposits[bunch.deposit];
        const Response response = plane.response[0];
        const int particle = particle_of[bunch.deposit];
        int outside = 0;
        int attached = 0;
        int late = 0;
        Wide missed = 0;
        transport.run(bunch, deposit, [&](const Electrons& e) {
            int sector[lanes];
            int bin[lanes];
            int charge[lanes];
            const auto sectors = static_cast<float>(plane.sectors.size);
            for (int i = 0; i < e.padded; ++i) {
                const float nearest =
                    floor(fma(turns(e.x[i], e.y[i]) - response.first_turn, sectors, 0.5F));
                const float wrapped = nearest < 0 ? nearest + sectors : nearest;
                sector[i] = static_cast<int>(wrapped >= sectors ? wrapped - sectors : wrapped);
                bin[i] =
                    static_cast<int>(floor(clamp(e.time[i] / response.bin_width, -1, max_bins)));
                charge[i] = static_cast<int>(fma(e.gain[i], float{charge_unit}, 0.5F));
            }
            for (int i = 0; i < e.count; ++i) {
                if (e.fate[i] != Electrons::arrives || bin[i] < 0 || bin[i] >= plane.bins) {
                    outside += e.fate[i] == Electrons::outside;
                    attached += e.fate[i] == Electrons::attached;
                    late += e.fate[i] == Electrons::arrives;
                    continue;
                }
                const Turn turn = plane.sectors[sector[i]];
                const Arrival arrival{fma(e.x[i], turn.cos, e.y[i] * turn.sin),
                                      fma(e.y[i], turn.cos, -e.x[i] * turn.sin),
                                      particle,
                                      sector[i] + (e.z[i] < 0 ? plane.sectors.size : 0),
                                      bin[i],
                                      charge[i]};
                missed += static_cast<Wide>(charge[i] - share(arrival, response, atomics));
            }
        });
        Tally& tally = tallies[deposit.event];
        if (bunch.first == 0) atomics.add(tally.created, static_cast<Wide>(deposit.electrons));
        if (outside) atomics.add(tally.outside, static_cast<Wide>(outside));
        if (attached) atomics.add(tally.attached, static_cast<Wide>(attached));
        if (late) atomics.add(tally.late, static_cast<Wide>(late));
        if (missed) atomics.add(tally.missed, missed);
    }

   private:
    struct Arrival {
        float x, y;
        int particle, sector, bin, charge;
    };

    /// The part of a charge that lies below an edge. Shares are differences of these whole numbers,
    /// and so add up exactly.
    static int below(int charge, float sigmas) {
        const float whole = static_cast<float>(charge);
        const float part = cut_normal(sigmas) + 0.5F;
        return part < 1 ? min(static_cast<int>(fma(whole, part, 0.5F)), charge) : charge;
    }

    /// Returns the charge that fell on pads.
    int share(const Arrival& at, const Response& response, Atomics atomics) const {
        const float low = at.x - response.reach;
        const float place = clamp((low - response.lower) * response.guide_scale, 0,
                                  static_cast<float>(plane.guide.size - 1));
        int taken = 0;
        for (int row = plane.guide[static_cast<int>(place)]; row < plane.rows.size; ++row) {
            const PadRow pads = plane.rows[row];
            if (pads.lower >= at.x + response.reach) break;
            const int charge = below(at.charge, (pads.upper - at.x) * response.inverse_width) -
                               below(at.charge, (pads.lower - at.x) * response.inverse_width);
            if (charge > 0) taken += share_along(row, pads, charge, at, response, atomics);
        }
        return taken;
    }

    int share_along(int row, const PadRow& pads, int charge, const Arrival& at,
                    const Response& response, Atomics atomics) const {
        // In pads from the row's middle, where a float is finest.
        const float half = pads.pads / 2;
        const float per_pad = 1 / pads.width;
        const float from = floor((at.y - response.reach) * per_pad) + half;
        const float to = floor((at.y + response.reach) * per_pad) + half;
        if (!(to >= 0 && from < pads.pads)) return 0;
        const int last = static_cast<int>(min(to, pads.pads - 1));
        const auto below_pad = [&](int pad) {
            const float edge = min(static_cast<float>(pad), pads.pads) - half;
            return below(charge, fma(edge, pads.width, -at.y) * response.inverse_width);
        };
        int pad = static_cast<int>(max(from, 0.F)) & ~3;
        const int start = below_pad(pad);
        int reached = start;
        for (; pad <= last; pad += 4) {
            Wide* cells = tiles.find(Tile::at(at.particle, at.sector, row, pad, at.bin), atomics);
            if (!cells) break;
            int upto[4];
            for (int k = 0; k < 4; ++k) upto[k] = below_pad(pad + k + 1);
            for (int k = 0; k < 4; ++k) {
                const int part = max(upto[k] - reached, 0);
                reached += part;
                if (!atomics.concurrent || part > 0)
                    atomics.add(cells[at.bin % 4 * 4 + k], static_cast<Wide>(part));
            }
        }
        return reached - start;
    }
};

struct CountCharges {
    Tiles tiles;
    Span<const Particle> particles;
    Span<int> counts;
    Span<Tally> tallies;

    void operator()(int slot, Atomics atomics) const {
        int count = 0;
        if (const Tile tile{tiles.keys[slot]}; tile.key) {
            Wide sum = 0;
            for (int k = 0; k < Tile::cells; ++k) {
                count += tiles.charges[slot * Tile::cells + k] != 0;
                sum += tiles.charges[slot * Tile::cells + k];
            }
            atomics.add(tallies[particles[tile.particle()].event].collected, sum);
        }
        counts[slot] = count;
    }
};

/// The keys sort by event, cell and track, in as few bits as will do.
struct KeyCharges {
    Tiles tiles;
    Span<const Particle> particles;
    Span<const int> offsets;
    int sectors, rows, pads, bins;
    Span<Wide> keys;
    Span<int> places;

    void operator()(int slot) const {
        int next = offsets[slot];
        if (next == offsets[slot + 1]) return;
        const Tile tile{tiles.keys[slot]};
        const Particle of = particles[tile.particle()];
        const Wide start = static_cast<Wide>(of.first) * sectors * rows * pads * bins +
                           (tile.particle() - of.first);
        const Wide pad_row = static_cast<Wide>(tile.sector()) * rows + tile.row();
        for (int k = 0; k < Tile::cells; ++k) {
            if (tiles.charges[slot * Tile::cells + k] == 0) continue;
            keys[next] = start + ((pad_row * pads + tile.pad(k)) * bins + tile.bin(k)) * of.count;
            places[next++] = slot * Tile::cells + k;
        }
    }
};

struct ListCharges {
    Tiles tiles;
    Span<const Particle> particles;
    Span<const int> places;
    Span<long long> cells, units;
    Span<int> tracks;

    void operator()(int i) const {
        const Tile tile{tiles.keys[places[i] / Tile::cells]};
        const Particle of = particles[tile.particle()];
        const int k = places[i] % Tile::cells;
        cells[i] = Cell::at(of.event, tile.sector(), tile.row(), tile.pad(k), tile.bin(k)).bits;
        units[i] = static_cast<long long>(tiles.charges[places[i]]);
        tracks[i] = of.track;
    }
};

struct ChargesOfEvents {
    Span<const long long> cells;
    Span<int> offsets;

    void operator()(int event) const {
        offsets[event] = first_from(cells, Cell::at(event, 0, 0, 0, 0).bits);
    }
};

struct WidestRow {
    Span<const PadRow> rows;
    Span<int> pads;

    void operator()(int row, Atomics atomics) const {
        atomics.max(pads[0], static_cast<int>(clamp(rows[row].pads, 1, 1025)));
    }
};

}  // namespace gna::tpc
