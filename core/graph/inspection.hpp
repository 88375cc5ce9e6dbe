#pragma once

namespace gna {

/// Marks a transformation whose function runs even where its node shares the memory of its input
/// (see `Transformation::window`). The function's output is then null.
class Inspection {
   public:
    virtual ~Inspection() = default;
};

}  // namespace gna
