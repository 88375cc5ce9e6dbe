#pragma once

// The end of a pass of following, in which the candidates compete for the hits.

#include "transformations/tracking/straws/following/claims.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {

struct Following {
    Scales scales;
    int pass;
    int capacity;  ///< the most axial hits of a piece
    int least;     ///< and the fewest
    int least_score;

    static Names attributes() { return scales_and({"pass", "capacity", "least", "least_score"}); }
    explicit Following(const Attributes& given);
};

/// Writes the port "claims". The caller's device code has the functors of claims.device.hpp.
void award_hits(Work& work, const Candidates& candidates, Span<const int> seed_cell,
                const Following& settings);

}  // namespace gna::stt
