#pragma once

#include "core/graph/node.hpp"

namespace gna {

/// While it lives, the GPU kernels are queued that some nodes and their ancestors will need for
/// their first run. The first launch then compiles them all, where lazy evaluation would compile
/// one after another. It evaluates nothing, and lives under the graph's lock.
class Lookahead {
   public:
    explicit Lookahead(std::vector<Node*> open);
    ~Lookahead();
    Lookahead(const Lookahead&) = delete;
    Lookahead& operator=(const Lookahead&) = delete;

   private:
    std::vector<Index> visited_;
    std::vector<std::unique_ptr<Call>> calls_;
};

/// The nodes of those outputs that have yet to be computed for the first time.
std::vector<Node*> never_run(const Outputs& outputs);

}  // namespace gna
