#include "core/shapes/formula/fault_flag.hpp"

#include <utility>

#include "core/graph/errors.hpp"
#include "cugna/device.hpp"

namespace gna {
namespace {

class Watched : public Call {
   public:
    Watched(Device device, const std::function<std::unique_ptr<Call>(const FaultFlag*)>& make)
        : device_(device), call_(make(&fault_flag_)) {}

    void run(const void* const* inputs, void* const* outputs) override {
        // Not before the first run, so that a kernel can be compiled without a GPU.
        if (!fault_flag_.flag)
            fault_flag_.flag = device_ == Device::cpu ? &host_ : mapped_.emplace(1).data();
        call_->run(inputs, outputs);
    }

    void check() override {
        if (!fault_flag_.flag) return;
        if (device_ == Device::cuda) synchronize();
        if (std::exchange(*fault_flag_.flag, 0)) throw EvaluationError("a value is out of range.");
    }

    bool can_overlap() const override { return call_->can_overlap(); }

   private:
    Device device_;
    int host_ = 0;
    std::optional<Flags> mapped_;
    FaultFlag fault_flag_;
    std::unique_ptr<Call> call_;
};

}  // namespace

std::unique_ptr<Call> with_fault_flag(
    Device device, const std::function<std::unique_ptr<Call>(const FaultFlag*)>& make) {
    return std::make_unique<Watched>(device, make);
}

}  // namespace gna
