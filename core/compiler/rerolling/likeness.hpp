#pragma once

#include "core/compiler/rerolling/grid.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna::rerolling {

/// Gives numbers to types and operations: the same to those that one node along an axis can serve.
class Likeness {
   public:
    using Key = std::vector<Index>;

    int of(const Key& key) {
        const auto [entry, added] = keys_.try_emplace(key, count_);
        return added ? unique() : entry->second;
    }
    int unique() { return count_++; }

    int of(const Type& type);

    /// Maps are alike whatever their numbers. A node of an unknown kind is like no other.
    int of(Node& node);

   private:
    struct Hash {
        std::size_t operator()(const Key& key) const;
    };

    int of(const std::string& word) {
        return words_.try_emplace(word, std::ssize(words_)).first->second;
    }
    void add(const Axes& axes, Key& key);
    bool add_settings(Node& node, Key& key);

    std::unordered_map<Key, int, Hash> keys_;
    std::unordered_map<std::string, int> words_;
    std::unordered_map<const void*, int> marks_;  ///< of labels and edges
    int count_ = 0;
};

/// The operation of like nodes, which are the entries of `axes`, on inputs along those.
Outputs apply_along(const std::vector<Node*>& like, const Axes& axes, Outputs inputs);

}  // namespace gna::rerolling
