#pragma once

#include <deque>

#include "core/compiler/rerolling/like_terms.hpp"

namespace gna::rerolling {

/// What a pack reads: an input of each of its nodes, or a group of the terms of each.
struct Operand {
    Grid grid;
    bool inverse = false;
    std::optional<Axis> along = {};  ///< the axis of a group's terms

    /// Where the nodes differ in the number of those, `along` is the grid's only axis, and these
    /// say whose each term is.
    std::vector<double> owners = {};
};

/// Like nodes that become one, as the entries of `axes`. A node by itself has none.
struct Pack {
    std::vector<const Vertex*> members;
    Axes axes = {};
    std::vector<Operand> operands = {};
};

/// Puts each node into one pack, from the outputs to the variables. The inputs of a pack become
/// packs along the same axes, where they are alike. Nodes of a pack have one level, so that none
/// depends on another.
class Packs {
   public:
    struct Place {
        int pack = -1;
        Index position = 0;
    };

    /// The names of new axes start with `stem`.
    Packs(const LikeTerms& graph, const Outputs& variables, std::string stem);

    const std::deque<Pack>& all() const { return packs_; }
    const Place& place(const Vertex& own) const { return places_[&own - graph_.vertices().data()]; }

    /// Each after those that it reads.
    const std::vector<int>& order() const { return order_; }

    /// The variables that packs read side by side. None is in two of these.
    const std::vector<Grid>& joined() const { return joined_; }

   private:
    Axis new_axis(Index size) { return {text(stem_, axes_made_++), size}; }
    void fill();
    void add_pack(std::vector<const Vertex*> members, Axes axes);
    Grid request(const Grid& given);
    void add_operands(Pack& pack);
    void add_terms(Pack& pack, std::size_t group);
    bool are_constraints(const Outputs& terms) const;
    void add_constraints(Pack& pack, const TermGroup& group);
    void join_variables();

    const LikeTerms& graph_;
    Outputs variables_;
    std::string stem_;
    int axes_made_ = 0;
    std::deque<Pack> packs_;
    std::vector<Place> places_;
    std::vector<int> order_;
    std::vector<Grid> read_together_;
    std::vector<Grid> joined_;

    /// For each variable, which of `joined_` the model makes of it. Unset while that is found out.
    std::optional<std::unordered_map<Output, int>> model_sets_;
    bool has_constraints_ = false;
};

}  // namespace gna::rerolling
