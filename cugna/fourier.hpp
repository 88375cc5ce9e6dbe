#pragma once

#include <memory>

#include "cugna/types.hpp"

/// Discrete Fourier transforms of complex lines, whose parts alternate in memory. Neither direction
/// divides by the length.
namespace gna {

/// "FFTW" or "Eigen", as the build chose.
const char* host_fourier_library();

/// For one thread at a time.
class HostFourier {
   public:
    HostFourier(Index length, DType precision, bool inverse);

    /// Between two lines that are aligned to 64 bytes. `from` may be overwritten.
    void run(void* from, void* to);

   private:
    struct Plan;
    std::shared_ptr<Plan> plan_;
};

/// cuFFT, on lines that lie end to end, on this thread's GPU.
class DeviceFourier {
   public:
    DeviceFourier(Index length, Index lines, DType precision);

    Index workspace_bytes() const { return workspace_bytes_; }

    /// In place if both are the same. It only launches.
    void run(const void* from, void* to, bool inverse, void* workspace) const;

   private:
    std::shared_ptr<int> plan_;
    DType precision_;
    Index workspace_bytes_ = 0;
};

}  // namespace gna
