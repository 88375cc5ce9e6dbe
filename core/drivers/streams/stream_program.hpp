#pragma once

#include "core/graph/node.hpp"

namespace gna {

/// The nodes between some sources and some outputs, as a list of operations on numbered arrays.
/// It holds no values, so any number of workers can follow it.
struct StreamProgram {
    /// With a `device`, each node takes its function there if it has one, wherever it is placed.
    StreamProgram(const Outputs& outputs, const Outputs& sources, std::optional<Device> device);

    /// The two sides are arrays of their own, since both are filled without a GpuArray's copies.
    struct Input {
        std::shared_ptr<Node> node;
        Type type;  ///< row by row, as a chunk gives it
        int on_host;
        int on_device = -1;  ///< unless the GPU reads it
    };

    /// What does not depend on the sources, in the type that its reader wants.
    struct Fixed {
        Output output;
        Device device;
        int array;
    };

    struct Operation {
        std::shared_ptr<Node> node;
        std::string context;
        TransformationPtr transformation;  ///< null for a view, which only a profile notices
        Signature signature;
        Function function;
        std::vector<int> inputs;
        int first_output;
    };

    struct Result {
        Type type;
        int array;
    };

    std::vector<Type> arrays;
    std::vector<Input> inputs;
    std::vector<Fixed> fixed;
    std::vector<Operation> operations;
    std::vector<Result> results;
    bool uses_gpu = false;
};

}  // namespace gna
