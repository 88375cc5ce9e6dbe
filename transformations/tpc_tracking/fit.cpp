#include "transformations/tpc_tracking/fit.device.hpp"
#include "transformations/tpc_tracking/ports.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* header =
#include "transformations/tpc_tracking/fit.device.hpp.inc"
    ;

template <class Real>
void fit(Work& work, const Cuts& cuts, int first_pass) {
    const Span<const int> members = port::members.in(work);
    const Span<const State<float>> seeds = port::seeds.in(work);
    const int size = seeds.size;
    const Fits fits{port::inner.out(work, size), port::outer.out(work, size),
                    port::fit_chi2.out(work, size), port::extents.out(work, size),
                    port::dropped.zeros(work, members.size)};
    work.each(workers_for(work, size),
              Fit<Real>{chamber_of(work), medium_of(work, cuts), clusters_of(work), cuts,
                        port::member_offsets.in(work), members, seeds, port::seed_sectors.in(work),
                        first_pass, fits, work.zeros<int>(1)});
}

template <class Real>
TransformationPtr fit_in(const char* kind, const Cuts& cuts, int first_pass) {
    return stage(kind,
                 {port::chamber(), port::medium(), port::clusters(), port::member_offsets,
                  port::members, port::seeds, port::seed_sectors},
                 {port::inner, port::outer, port::fit_chi2, port::extents, port::dropped},
                 device_code<Fit<Real>>(header),
                 [=](Work& work) { fit<Real>(work, cuts, first_pass); });
}

TransformationPtr fit_stage(const char* kind, const Settings& settings, int first_pass) {
    return (settings.in_double ? fit_in<double> : fit_in<float>)(kind, settings.cuts, first_pass);
}

// A tracklet has already been filtered inward.
const Registration segment_fit(
    "TpcSegmentFit", "Fits each segment outward and inward, for its states at both ends.",
    Settings::names(),
    [](const Attributes& attributes) { return fit_stage("TpcSegmentFit", Settings(attributes), 1); },
    {});

const Registration final_fit(
    "TpcFinalFit", "Fits each track inward, outward and inward again, and drops outliers.",
    Settings::names(),
    [](const Attributes& attributes) { return fit_stage("TpcFinalFit", Settings(attributes), 0); },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
