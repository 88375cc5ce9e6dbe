#include "cugna/fourier.hpp"

#include <fftw3.h>

#include <map>
#include <mutex>

#include "cugna/immortal.hpp"
#include "cugna/memory.hpp"

namespace gna {

struct HostFourier::Plan {
    /// FFTW plans on one thread at a time, and runs a plan on any number.
    struct Known {
        std::recursive_mutex mutex;
        std::map<std::tuple<Index, DType, bool>, std::weak_ptr<Plan>> plans;
    };

    // By estimate, since measuring would give other bits from run to run.
    Plan(Index length, DType precision, bool inverse) {
        const auto from = allocate(Device::cpu, 2 * length * size_of(precision));
        const auto to = allocate(Device::cpu, 2 * length * size_of(precision));
        const int sign = inverse ? FFTW_BACKWARD : FFTW_FORWARD;
        const unsigned flags = FFTW_ESTIMATE | FFTW_DESTROY_INPUT;
        if (precision == DType::float32) {
            narrow =
                fftwf_plan_dft_1d(static_cast<int>(length), static_cast<fftwf_complex*>(from.get()),
                                  static_cast<fftwf_complex*>(to.get()), sign, flags);
        } else {
            wide =
                fftw_plan_dft_1d(static_cast<int>(length), static_cast<fftw_complex*>(from.get()),
                                 static_cast<fftw_complex*>(to.get()), sign, flags);
        }
    }
    ~Plan() {
        const std::lock_guard lock(immortal<Known>().mutex);
        narrow ? fftwf_destroy_plan(narrow) : fftw_destroy_plan(wide);
    }
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;

    fftwf_plan narrow = nullptr;
    fftw_plan wide = nullptr;
};

const char* host_fourier_library() { return "FFTW"; }

HostFourier::HostFourier(Index length, DType precision, bool inverse) {
    auto& known = immortal<Plan::Known>();
    const std::lock_guard lock(known.mutex);
    std::erase_if(known.plans, [](const auto& entry) { return entry.second.expired(); });
    auto& shared = known.plans[{length, precision, inverse}];
    plan_ = shared.lock();
    if (!plan_) shared = plan_ = std::make_shared<Plan>(length, precision, inverse);
}

void HostFourier::run(void* from, void* to) {
    if (plan_->narrow) {
        fftwf_execute_dft(plan_->narrow, static_cast<fftwf_complex*>(from),
                          static_cast<fftwf_complex*>(to));
    } else {
        fftw_execute_dft(plan_->wide, static_cast<fftw_complex*>(from),
                         static_cast<fftw_complex*>(to));
    }
}

}  // namespace gna
