#pragma once

#include "core/shapes/columns/scratch.hpp"
#include "core/shapes/columns/step.hpp"

namespace gna {

/// The functors behind Work's own operations, which every step may use.
const DeviceCode& shared_code();

/// A step made ready for one device: what `Work` works on.
class StepCall : public ColumnCall {
   public:
    StepCall(std::shared_ptr<const StepDefinition> definition, Signature signature, Device device);

    void run_on(std::span<GpuArray* const> inputs, std::span<GpuArray> outputs) override;

   private:
    friend class Work;

    /// An open axis, as the first port to have it found it in this run.
    struct Length {
        const Port* port;
        const Type* type;
        Index rows;
    };

    /// Throws if another port on its axis has other rows.
    void note_length(const Port& port, const Type& type, Index rows);
    Index input_rows(std::size_t input) const;

    std::shared_ptr<const StepDefinition> definition_;
    Signature signature_;
    Device device_;
    DeviceCode code_;
    std::vector<Kernel> kernels_;  ///< on the GPU, one for each of `code_`
    std::shared_ptr<Scratch> scratch_;

    std::span<GpuArray* const> inputs_;
    std::span<GpuArray> outputs_;
    std::vector<Length> lengths_;
    std::vector<bool> written_;
};

}  // namespace gna
