#include "transformations/tracking/straws/following/clones.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* clones_header =
#include "transformations/tracking/straws/following/clones.device.hpp.inc"
    ;

void merge_clones(Work& work, Scales scales, bool merge, bool with_radius) {
    const Pieces pieces = pieces_of(work);
    const Span<int> leader = port::leader.out(work, pieces.size());
    if (!merge) return work.enumerate(leader);
    const Span<int> parent = work.scratch<int>(pieces.size());
    const Span<Key> best = work.zeros<Key>(pieces.size());
    work.enumerate(parent);
    work.each(pieces.size(), LinkClones{pieces, port::fits.in(work), scales, with_radius, parent});
    work.each(pieces.size(), RankClones{pieces, parent, leader, best});
    work.each(pieces.size(), LeadClones{best, leader});
}

const Registration clones("StrawCloneRemoval", "For each piece, the best one of the same particle.",
                          scales_and({"off", "with_radius"}),
                          [](const Attributes& attributes) {
                              return stage(
                                  "StrawCloneRemoval",
                                  {port::all_pieces(), port::piece_tube, port::wires, port::fits},
                                  port::leader,
                                  device_code<LinkClones, RankClones, LeadClones>(clones_header),
                                  [scales = scales_from(attributes), off = attributes.flag("off"),
                                   with_radius = attributes.flag("with_radius")](Work& work) {
                                      merge_clones(work, scales, !off, with_radius);
                                  });
                          },
                          {});

}  // namespace
}  // namespace gna::stt
