#include "core/shapes/formula/alarm.hpp"

#include <utility>

#include "core/graph/errors.hpp"
#include "cugna/device.hpp"

namespace gna {
namespace {

class Watched : public Call {
   public:
    Watched(Device device, const std::function<std::unique_ptr<Call>(const Alarm*)>& make)
        : device_(device), call_(make(&alarm_)) {}

    void run(const void* const* inputs, void* const* outputs) override {
        // Not before the first run, so that a kernel can be compiled without a GPU.
        if (!alarm_.flag) alarm_.flag = device_ == Device::cpu ? &host_ : mapped_.emplace(1).data();
        call_->run(inputs, outputs);
    }

    void check() override {
        if (!alarm_.flag) return;
        if (device_ == Device::cuda) synchronize();
        if (std::exchange(*alarm_.flag, 0)) throw EvaluationError("a value is out of range.");
    }

    bool can_overlap() const override { return call_->can_overlap(); }

   private:
    Device device_;
    int host_ = 0;
    std::optional<Flags> mapped_;
    Alarm alarm_;
    std::unique_ptr<Call> call_;
};

}  // namespace

std::unique_ptr<Call> with_alarm(Device device,
                                 const std::function<std::unique_ptr<Call>(const Alarm*)>& make) {
    return std::make_unique<Watched>(device, make);
}

}  // namespace gna
