#pragma once

#include "core/shapes/lines/lines.hpp"

namespace gna {

/// A `Lines` node in numbers. Its arrays are [lines / inner][length][inner] samples.
struct LineProgram {
    struct Stage : LineStage {
        int from_length = 0;
        int length = 0;
        int first_table = 0;      ///< among the node's inputs
        Index across_stride = 1;  ///< a functor's `line` is line / across_stride % across_size
        Index across_size = 1;

        Tables bound(const void* const* inputs) const {
            Tables result = {.memory = {}, .count = count};
            std::copy_n(inputs + first_table, tables.size(), result.memory);
            return result;
        }
    };

    DType precision;
    Index lines = 1;
    Index inner = 1;
    std::vector<Stage> stages = {};
    double scale = 1;  ///< what the inverse transforms owe
    std::string unless_finite = {};
    int shared_memory = 0;  ///< the bytes that a block of the GPU may take

    int from_length() const { return stages.front().from_length; }
    int length() const { return stages.back().length; }
    int longest() const {
        return std::max(from_length(), std::ranges::max(stages, {}, &Stage::length).length);
    }
};

std::unique_ptr<Call> lines_on_cpu(LineProgram program);
std::unique_ptr<Call> lines_on_gpu(LineProgram program);

}  // namespace gna
