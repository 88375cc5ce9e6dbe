#include "transformations/tracking/tpc/ports.hpp"

namespace gna::tpc_tracking {
namespace {

template <class T>
struct Cut {
    const char* name;
    T Cuts::*member;
    double low, high;
};

constexpr Cut<float> real_cuts[] = {
    {"error_y", &Cuts::error_y, 1e-3, 10},
    {"error_z", &Cuts::error_z, 1e-3, 10},
    {"angle_error", &Cuts::angle_error, 0, 10},
    {"edge_error", &Cuts::edge_error, 0, 10},
    {"edge_width", &Cuts::edge_width, 0, 100},
    {"radiation_length", &Cuts::radiation_length, 1, 1e30},
    {"mass", &Cuts::mass, 1e-4, 1000},
    {"search", &Cuts::search, 0.01, 100},
    {"kink", &Cuts::kink, 0.01, 100},
    {"wide_slope", &Cuts::wide_slope, 0, 100},
    {"wide_kink", &Cuts::wide_kink, 0.01, 100},
    {"window", &Cuts::window, 0.1, 100},
    {"widest_window", &Cuts::widest_window, 0.01, 100},
    {"shared", &Cuts::shared, 0, 1},
    {"merge_window", &Cuts::merge_window, 0, 100},
    {"merge_slack", &Cuts::merge_slack, 0, 100},
    {"overlap_y", &Cuts::overlap_y, 0, 100},
    {"overlap_z", &Cuts::overlap_z, 0, 100},
    {"outlier_chi2", &Cuts::outlier_chi2, 1, 1e30},
};
constexpr Cut<int> whole_cuts[] = {
    {"chain_clusters", &Cuts::chain_clusters, 3, 1000},
    {"empty_rows", &Cuts::empty_rows, 0, 1000},
    {"segment_clusters", &Cuts::segment_clusters, 3, 1000},
    {"merge_rows", &Cuts::merge_rows, 0, 1000},
    {"clusters", &Cuts::clusters, 3, 1000},
    {"clusters_below_200", &Cuts::clusters_below_200, 3, 1000},
    {"clusters_below_100", &Cuts::clusters_below_100, 3, 1000},
};

bool flag(const Attributes& attributes, const std::string& name) {
    return attributes.has(name) && attributes.get<bool>(name);
}

}  // namespace

Ports port::chamber() { return {row_x, sectors}; }
Ports port::medium() { return {field, field_terms}; }
Ports port::clusters() { return {points, variances, places}; }
Ports port::row_index() { return {grids, cell_offsets}; }

Settings::Settings(const Attributes& attributes)
    : with_errors(flag(attributes, "with_errors")),
      with_material(flag(attributes, "with_material")),
      in_double(flag(attributes, "float64")) {
    for (const auto& [name, member, low, high] : real_cuts) {
        if (!attributes.has(name)) continue;
        const double value = attributes.get<double>(name);
        if (!(value >= low && value <= high))
            throw WiringError(
                text(name, " must be from ", low, " to ", high, ", not ", value, "."));
        cuts.*member = static_cast<float>(value);
    }
    for (const auto& [name, member, low, high] : whole_cuts)
        cuts.*member = tracking::whole_number(attributes, name, cuts.*member, int(low), int(high));
}

Names Settings::names() {
    Names all{"with_errors", "with_material", "float64"};
    for (const auto& cut : real_cuts) all.emplace_back(cut.name);
    for (const auto& cut : whole_cuts) all.emplace_back(cut.name);
    return all;
}

Chamber chamber_of(Work& work) {
    const Chamber chamber{port::row_x.in(work), port::sectors.in(work)};
    if (!chamber.row_x.size || !chamber.sectors.size || chamber.sectors.size % 2)
        throw EvaluationError("a chamber needs pad rows, and as many sectors on either side.");
    return chamber;
}

Medium medium_of(Work& work, const Cuts& cuts) {
    const Span<const FieldTerm> terms = port::field_terms.in(work);
    const auto size = [](Index degree) { return (degree + 1) * (degree + 2) * (degree + 3) / 6; };
    int degree = 0;
    while (size(degree) < terms.size) ++degree;
    if (size(degree) != terms.size)
        throw EvaluationError(text("no polynomial in x, y and z has ", terms.size, " terms."));
    return {port::field.in(work), terms, degree, 0.0136F * 0.0136F / cuts.radiation_length,
            cuts.mass};
}

Clusters clusters_of(Work& work) {
    return {port::points.in(work), port::variances.in(work), port::places.in(work)};
}

RowIndex row_index_of(Work& work) { return {port::grids.in(work), port::cell_offsets.in(work)}; }

int workers_for(const Work& work, int tracks) {
    if (work.device() == Device::cpu) return min((tracks + 255) / 256, 64);
    // Whole warps. A few tracks to a thread even their lengths out, unless that leaves too few
    // threads to hide the latency of memory.
    return (min(max(tracks / 4, min(tracks, 1024)), 1 << 16) + 31) / 32 * 32;
}

}  // namespace gna::tpc_tracking
