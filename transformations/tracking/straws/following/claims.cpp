#include "transformations/tracking/straws/following/claims.hpp"

namespace gna::stt {

Following::Following(const Attributes& given)
    : scales(scales_from(given)),
      pass(pass_from(given)),
      capacity(whole_number(given, "capacity", 100, 8, 1 << 20)),
      least(whole_number(given, "least", 5, 4, 8)),
      least_score(score_unit * whole_number(given, "least_score", 7, 0, 100)) {}

void award_hits(Work& work, const Candidates& candidates, Span<const int> seed_cell,
                const Following& settings) {
    const int size = port::readings.in(work).size;
    const StandingBids bids{claims_of(work, settings.pass), work.scratch<Key>(size),
                            work.scratch<Key>(size), port::claims.out(work, size)};
    work.each(size, bids);
    work.each(seed_cell.size, Bid{candidates, bids.first});
    work.each(seed_cell.size, KeepWinners{candidates, bids.first, bids.second, settings.least,
                                          settings.least_score});
    work.each(seed_cell.size,
              WriteClaims{candidates, seed_cell, settings.pass, bids.second, bids.claims});
}

}  // namespace gna::stt
