#include "transformations/tracking/straws/following/remains.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* remains_header =
#include "transformations/tracking/straws/following/remains.device.hpp.inc"
    ;

void claim_clusters(Work& work) {
    const Readings readings = readings_of(work);
    const Span<const int> root = port::root.in(work);
    const Span<const Ends> ends = port::ends.in(work);
    const Span<Claim> claims = port::claims.copy(work, port::claims.in(work));
    const SizeClusters size{work.scratch<int>(root.size), work.scratch<int>(root.size),
                            work.zeros<int>(root.size)};
    work.copy(root, size.parent);
    work.each(ends.size, UniteClusters{ends, port::tracklet_roots.in(work),
                                       port::blob_roots.in(work), size.parent});
    work.each(root.size, size);
    work.each(claims.size, DropClaimedClusters{claims, readings.cell, size.cluster, size.sizes});
    work.each(root.size, ClaimClusters{readings, size.cluster, size.sizes, claims});
}

const Registration remains(
    "StrawRemains", "Makes a piece of each cluster in which no track was followed.", {},
    [](const Attributes&) {
        return stage("StrawRemains",
                     {port::all_readings(), port::root, port::tracklet_roots, port::blob_roots,
                      port::ends, port::claims},
                     port::claims,
                     device_code<UniteClusters, SizeClusters, DropClaimedClusters, ClaimClusters>(
                         remains_header),
                     claim_clusters);
    },
    {});

}  // namespace
}  // namespace gna::stt
