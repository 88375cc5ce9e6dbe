#include "cugna/fourier.hpp"

#include <bit>
#include <functional>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace gna {
namespace {

/// Eigen's time grows with the square of a prime factor.
bool has_only_small_factors(Index length) {
    for (Index factor = 2; factor < 32; ++factor) {
        while (length % factor == 0) length /= factor;
    }
    return length == 1;
}

template <class T>
class Transform {
   public:
    using Line = std::vector<std::complex<T>>;

    Transform(Index length, bool inverse) : length_(length), inverse_(inverse) {
        fft_.SetFlag(Eigen::FFT<T>::Unscaled);
        if (!has_only_small_factors(length)) prepare_convolution();
    }

    void operator()(void* given, void* result) {
        const auto* from = static_cast<const std::complex<T>*>(given);
        auto* to = static_cast<std::complex<T>*>(result);
        if (length_ == 1) {
            *to = *from;
        } else if (chirp_.empty()) {
            inverse_ ? fft_.inv(to, from, length_) : fft_.fwd(to, from, length_);
        } else {
            convolve(from, to);
        }
    }

   private:
    // Bluestein: 2 n k = n^2 + k^2 - (k - n)^2 makes the transform a convolution with a chirp.
    void prepare_convolution() {
        const auto size = static_cast<Index>(std::bit_ceil(2 * static_cast<std::size_t>(length_)));
        const double step = (inverse_ ? 1 : -1) * std::numbers::pi / static_cast<double>(length_);
        padded_ = spectrum_ = response_ = Line(size);
        for (Index k = 0; k < length_; ++k) {
            chirp_.emplace_back(std::polar(1.0, step * static_cast<double>(k * k % (2 * length_))));
            padded_[k] = padded_[(size - k) % size] = conj(chirp_[k]) / static_cast<T>(size);
        }
        fft_.fwd(response_.data(), padded_.data(), size);
    }

    void convolve(const std::complex<T>* from, std::complex<T>* to) {
        const auto size = std::ssize(padded_);
        std::fill(padded_.begin() + length_, padded_.end(), T{0});
        for (Index k = 0; k < length_; ++k) padded_[k] = from[k] * chirp_[k];
        fft_.fwd(spectrum_.data(), padded_.data(), size);
        for (Index k = 0; k < size; ++k) spectrum_[k] *= response_[k];
        fft_.inv(padded_.data(), spectrum_.data(), size);
        for (Index k = 0; k < length_; ++k) to[k] = padded_[k] * chirp_[k];
    }

    Index length_;
    bool inverse_;
    Eigen::FFT<T> fft_;
    Line chirp_, response_, padded_, spectrum_;
};

}  // namespace

struct HostFourier::Plan {
    std::function<void(void*, void*)> run;
};

const char* host_fourier_library() { return "Eigen"; }

HostFourier::HostFourier(Index length, DType precision, bool inverse)
    : plan_(std::make_shared<Plan>()) {
    if (precision == DType::float32) {
        plan_->run = Transform<float>(length, inverse);
    } else {
        plan_->run = Transform<double>(length, inverse);
    }
}

void HostFourier::run(void* from, void* to) { plan_->run(from, to); }

}  // namespace gna
