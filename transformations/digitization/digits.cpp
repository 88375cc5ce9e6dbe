// The steps that make and read digits.

#include "transformations/digitization/clusters.device.hpp"
#include "transformations/digitization/ports.hpp"
#include "transformations/digitization/shaping.device.hpp"

namespace gna::tpc {
namespace {

constexpr const char* digits_header =
#include "transformations/digitization/clusters.device.hpp.inc"
    ;

constexpr Setting least{"least_peak", 0, 1e30};
constexpr auto offsets = integers("cluster_offsets", "event_edge");
constexpr auto sector = integers("cluster_sector", "cluster");
constexpr auto row = integers("cluster_row", "cluster");
constexpr auto y = numbers("cluster_y", "cluster");
constexpr auto z = numbers("cluster_z", "cluster");
constexpr auto charge = numbers("cluster_charge", "cluster");
constexpr auto particle = integers("cluster_particle", "cluster");

Digits checked_digits(Work& work) {
    const int count = work.rows(port::digit_pad.name);
    const Span<int> event = work.scratch<int>(count);
    work.expand(port::digit_offsets.in(work), event);
    const AddressDigits addressed{event,
                                  port::digit_sector.in(work),
                                  port::digit_row.in(work),
                                  port::digit_pad.in(work),
                                  port::digit_bin.in(work),
                                  port::digit_amplitude.in(work),
                                  port::rows.in(work),
                                  2 * work.rows(port::sectors.name),
                                  work.scratch<long long>(count),
                                  {work.zeros<int>(1)},
                                  {work.zeros<int>(1)}};
    work.each(count, addressed);
    if (const int digit = addressed.unknown.fetch(work); digit >= 0) {
        throw RowError("digit", digit,
                       "the digit must lie on a pad of the geometry, in a bin from 0 to 4095, and "
                       "have a positive, finite amplitude.");
    }
    if (const int digit = addressed.disordered.fetch(work); digit >= 0)
        throw RowError("digit", digit,
                       "digits must be unique, and sorted by sector, row, pad, bin.");
    return {addressed.cells, addressed.amplitude};
}

void find_clusters(Work& work) {
    const Span<const int> digit_offsets = port::digit_offsets.in(work);
    const int events = checked_events(digit_offsets);
    const Digits digits = checked_digits(work);
    const MarkPeaks marked{digits, least.checked(work), work.scratch<int>(digits.cells.size)};
    work.each(digits.cells.size, marked);
    const Span<const int> peaks = work.compact(marked.counts);
    const int count = peaks.size;
    work.each(events + 1, PeaksOfEvents{digit_offsets, peaks, offsets.out(work, events + 1)});
    work.each(count,
              Centroids{digits, peaks, port::digit_track.in(work), port::rows.in(work),
                        setting::length.checked(work), setting::velocity.checked(work),
                        setting::bin_width.checked(work), work.rows(port::sectors.name),
                        sector.out(work, count), row.out(work, count), y.out(work, count),
                        z.out(work, count), charge.out(work, count), particle.out(work, count)});
}

const Registration clusters(
    "TpcClusters", "The local maxima among each row's digits, and the centroids around them.", {},
    [](const Attributes& /*none*/) {
        return stage(
            "TpcClusters",
            {port::all_digits(), port::rows, port::sectors, setting::length, setting::velocity,
             setting::bin_width, least},
            {offsets, sector, row, y, z, charge, particle},
            device_code<AddressDigits, MarkPeaks, PeaksOfEvents, Centroids>(digits_header) +
                Setting::code(),
            find_clusters);
    },
    {});

constexpr const char* shaping_header =
#include "transformations/digitization/shaping.device.hpp.inc"
    ;

void shape(Work& work, int bins) {
    const Pulses pulses{port::charge_cell.in(work),  port::charge_units.in(work),
                        port::charge_track.in(work), port::electronics.in(work),
                        port::pulse.in(work),        bins};
    const int charges = pulses.cells.size;
    const Span<int> offsets = work.scratch<int>(Index{charges} + 1);
    work.each(charges, CountDigits{pulses, offsets});
    const int digits = work.scan(offsets);
    work.each(charges,
              ListDigits{pulses, offsets, port::digit_sector.out(work, digits),
                         port::digit_row.out(work, digits), port::digit_pad.out(work, digits),
                         port::digit_bin.out(work, digits), port::digit_amplitude.out(work, digits),
                         port::digit_track.out(work, digits)});
    const Span<const int> events = port::charge_offsets.in(work);
    work.each(events.size,
              DigitsOfEvents{events, offsets, port::digit_offsets.out(work, events.size)});
}

const Registration shaping(
    "TpcShaping", "Digits above the threshold, each with the track that adds most to it.", {"bins"},
    [](const Attributes& attributes) {
        return stage("TpcShaping",
                     {port::charge_offsets, port::charge_cell, port::charge_units,
                      port::charge_track, port::electronics, port::pulse},
                     port::all_digits(),
                     device_code<CountDigits, ListDigits, DigitsOfEvents>(shaping_header),
                     [bins = bins_from(attributes)](Work& work) { shape(work, bins); });
    },
    {});

}  // namespace
}  // namespace gna::tpc
