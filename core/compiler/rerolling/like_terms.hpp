#pragma once

#include "core/compiler/rerolling/likeness.hpp"

namespace gna {
class Demands;
}

namespace gna::rerolling {

/// A term of a sum, a factor of a product or the entries of a stack; or several like ones.
struct TermGroup {
    Outputs terms;
    bool inverse = false;  ///< subtracted, or divided by
};

/// A node that varies.
struct Vertex {
    /// A sum or a product stands for the whole chain of additions or multiplications that it ends.
    enum class Role : std::uint8_t { plain, sum, product, stack };

    Node* node;
    Outputs inputs = {};  ///< past aliases
    Role role = Role::plain;
    std::vector<TermGroup> groups = {};  ///< in the order in which they are taken, unless plain

    int operation = 0;  ///< the same for nodes that do the same to their inputs
    int shape = 0;      ///< and for those that also have inputs of the same shapes
    int level = -1;     ///< the longest path to an output; -1 if there is none

    int uses = 0;
    bool in_chain_rule = false;
    bool differentiated = false;  ///< the chain rule computes it, or reads it
    bool exact = false;           ///< it only passes an input on
    double nodes = 1;             ///< behind it, a shared one counting in part
    double size = 0;              ///< the elements of its output
    double largest = 0;           ///< and of the largest array among those nodes
    Output variable = {};         ///< behind it, if there is only one
    bool has_several = false;
};

/// The part of a graph that varies, with the sums, products and stacks that have like terms.
class LikeTerms {
   public:
    /// Axes of the `batch` do not count towards the size of an array.
    LikeTerms(const Outputs& outputs, const Outputs& variables, Names batch);
    ~LikeTerms();

    bool found_any() const { return found_any_; }
    const std::vector<Vertex>& vertices() const { return vertices_; }
    const Outputs& outputs() const { return outputs_; }  ///< past aliases

    bool is_variable(const Output& x) const { return subgraph_.is_source(x); }

    /// Null for a variable, and for what is fixed.
    const Vertex* vertex(const Output& x) const;

    /// The one variable that `x` depends on, or null.
    Output sole_variable(const Output& x) const;
    double size_of(const Output& x) const;

    /// Sets of nodes, by position, that are worth computing as one. They agree in their `classes`
    /// too. With `any`, a set need not spare nodes, as it would otherwise have to be stacked.
    std::vector<std::vector<Index>> like_sets(const std::vector<const Vertex*>& nodes,
                                              const std::vector<Index>& classes, bool any) const;

   private:
    struct Link;

    Vertex* find(const Output& x) { return const_cast<Vertex*>(vertex(x)); }
    Output past_aliases(Output x) const;
    void add_vertices();
    std::vector<Link> find_links();
    int shape_of(const Output& x);
    void describe(Vertex& own);
    bool keeps_its_order(Vertex& own);
    void group_terms(Vertex& last, const std::vector<Link>& links);
    void group_entries(Vertex& stack);
    void take_role(Vertex& own, Vertex::Role role, const Likeness::Key& key);
    void find_levels();

    Outputs given_;
    Outputs outputs_;
    Names batch_;
    DependentSubgraph subgraph_;
    Likeness likeness_;
    std::unique_ptr<Demands> demands_;
    std::vector<Vertex> vertices_;
    std::unordered_map<const Node*, std::size_t> positions_;
    bool found_any_ = false;
};

}  // namespace gna::rerolling
