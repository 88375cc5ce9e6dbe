#pragma once

#include "core/shapes/arrays/complex.hpp"
#include "core/shapes/columns/device_code.hpp"
#include "core/shapes/lines/samples.device.hpp"

/// Linear work along one axis of a complex array: Fourier transforms, factors and resampling. Each
/// line goes through all stages of a node while it is in the cache.
namespace gna {

/// The most samples in a line.
inline constexpr Index longest_line = Index{1} << 27;

struct LineStage {
    enum class Kind : std::uint8_t { fourier, inverse_fourier, scale, gather };

    /// From `from[0 .. tables' length)` to `to[0 .. length)`. A scale works on `to` alone.
    using HostLoop = void (*)(const Tables& tables, const void* from, int from_length, void* to,
                              int length, int line);

    Kind kind;
    Axis to = {};  ///< the axis of its result; without a name, that of its input

    Outputs tables = {};      ///< float64, except that a complex one is as precise as the samples
    std::string across = {};  ///< the axis whose position is a functor's `line`
    int count = 0;            ///< the taps of `resampling`

    /// The C++ name of a struct for the GPU, and the text that defines it. A scale's has `factor`,
    /// and a gather's has `gather`, as `Resized` does.
    std::string functor = {};
    const char* header = nullptr;
    std::array<HostLoop, 2> loops = {};  ///< for float32 and float64; none for the gathers below

    /// For a gather of one tap after a transform: entry k is a bin that is k modulo the new length,
    /// which divides the old.
    bool keeps_one_alias = false;

    /// For `resized`, which is a gather of one sample: entry k is the sample k - `lead`.
    bool resizes = false;
    int lead = 0;

    /// Set by `Lines`: its tables are those of the stage before, so they can share terms.
    bool repeats_tables = false;

    bool is_fourier() const { return kind < Kind::scale; }
};

inline LineStage fourier(Axis to = {}) { return {LineStage::Kind::fourier, std::move(to)}; }
inline LineStage inverse_fourier(Axis to = {}) {
    return {LineStage::Kind::inverse_fourier, std::move(to)};
}

/// The sum over the axis `taps` of `weights` times the samples from `first` on, which are zero
/// beyond the ends. `first` lies along the new axis.
LineStage resampling(const Output& first, const Output& weights, const std::string& taps);

/// The samples on a longer or shorter axis, with zeros where there are none. `lead` zeros come
/// first; if it is negative, so many samples are dropped.
LineStage resized(Axis to, Index lead = 0);

/// The least length from `samples` up that both devices transform fast: a power of two times 1, 3,
/// 5, 7, 9 or 15, and from 1024 on a multiple of 256.
Index fast_length(Index samples);

/// Multiplies each sample by what a struct computes, which the text `header` defines with
///
///     template <class T> static Sample<T> factor(const Tables&, int line, int k);
template <class Functor>
LineStage factor_stage(const char* header, std::string across, Outputs tables);

class Lines : public Transformation {
   public:
    /// `unless_finite` is what to throw if the first sample of any line of the result is not.
    Lines(std::string kind, std::string over, std::vector<LineStage> stages,
          std::string unless_finite = "");

    /// Both in one, with the tables of this one first. Null unless `next` works along the same
    /// axis.
    std::shared_ptr<Lines> then(const Lines& next) const;

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    ComplexRule complex_rule() const override { return ComplexRule::own(); }
    bool works_in_place(const Signature& signature) const override;
    bool passes(const std::string& axis) const override;
    double flops(const Signature& signature) const override;
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    Lines(std::string kind, std::size_t tables);
    Axis result_axis(Axis given) const;

    std::string over_;
    std::vector<LineStage> stages_;  ///< their tables are null, and only count
    std::vector<Axes> table_axes_;
    std::string unless_finite_;
};

Output along_lines(std::string kind, const Output& x, const std::string& over,
                   const std::vector<LineStage>& stages, std::string unless_finite = "");

template <class Functor, class T>
#ifndef __SANITIZE_ADDRESS__
[[gnu::flatten]]
#endif
void scale_line(const Tables& given, const void* /*from*/, int /*from_length*/, void* to, int length,
               int line) {
    const Tables tables = given;
    auto* __restrict samples = static_cast<Sample<T>*>(to);
    for (int k = 0; k < length; ++k) {
        const Sample<T> factor = Functor::template factor<T>(tables, line, k);
        const T re = samples[k].re, im = samples[k].im;
        samples[k].re = re * factor.re - im * factor.im;
        samples[k].im = re * factor.im + im * factor.re;
    }
}

template <class Functor>
LineStage factor_stage(const char* header, std::string across, Outputs tables) {
    return {.kind = LineStage::Kind::scale,
            .tables = std::move(tables),
            .across = std::move(across),
            .functor = device_code<Functor>(header)[0].name(),
            .header = header,
            .loops = {scale_line<Functor, float>, scale_line<Functor, double>}};
}

}  // namespace gna
