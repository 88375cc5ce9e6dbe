#pragma once

#include "core/graph/source.hpp"
#include "core/shapes/lines.hpp"

/// Stripmap radar, in SI units. A step is a few tables along one axis each, in float64, and a
/// functor that combines them for every sample.
namespace gna::radar {

constexpr double light = 299792458;
constexpr double pi = 3.141592653589793;

/// The text of steps.device.hpp.
const char* header();

/// The settings that a step has ports for, as symbols.
struct Radar {
    const Names& names;
    const Expr* values;

    Expr operator[](const std::string& name) const;

    Expr wavelength() const { return light / (*this)["carrier"]; }
    Expr bandwidth() const { return abs((*this)["chirp_rate"]) * (*this)["pulse_length"]; }
    Expr range_spacing() const { return light / 2 / (*this)["sampling_rate"]; }
    Expr range(Expr sample) const { return (*this)["near_range"] + sample * range_spacing(); }
    Expr reference_range(Index samples) const;

    /// The sine of the angle forward from broadside at which a target has this Doppler frequency.
    Expr sine(Expr doppler) const { return wavelength() * doppler / (2 * (*this)["speed"]); }
    Expr cos_squint() const { return sqrt(1 - square(sine((*this)["doppler_centroid"]))); }
    Expr tan_squint() const { return sine((*this)["doppler_centroid"]) / cos_squint(); }
    Expr line_spacing(double presum) const { return (*this)["speed"] * presum / (*this)["prf"]; }

    /// Signed, for a bin of a transform along range.
    Expr range_frequency(Expr bin, Index bins) const;

    /// For a bin of a transform along azimuth: its alias nearest to the centroid.
    Expr doppler(Expr bin, Index bins, double presum) const;
};

/// A step as it is being wired.
class Step {
   public:
    using Formulas = std::function<Exprs(const Radar&, const Exprs&)>;
    using ComplexFormula = std::function<Complex(const Radar&, const Exprs&)>;

    Step(Outputs arrays, const Names& settings, Outputs values, double presum)
        : arrays_(std::move(arrays)),
          names_(settings),
          values_(std::move(values)),
          presum_(presum) {}

    const Output& samples() const { return arrays_[0]; }
    const Output& array(std::size_t k) const { return arrays_[k]; }
    const Axis& axis(const std::string& name) const { return samples().type().axis(name); }
    double presum() const { return presum_; }

    /// Each result has all the axes of `inputs`. Without inputs that come from the arrays, they are
    /// computed on the CPU, since a kernel would be compiled for one use.
    Outputs tables(Outputs inputs, const Formulas& formulas) const;
    Output complex_table(Outputs inputs, const ComplexFormula& formula) const;

    /// `table`, once a formula of the settings and `inputs` holds everywhere.
    Output demanding(const Output& table, const Outputs& inputs, const Formulas& holds,
                     std::string complaint) const;

   private:
    Placement placement_for(const Outputs& inputs) const;

    Outputs arrays_;
    const Names& names_;
    Outputs values_;
    double presum_;
};

/// Its ports are the arrays and then the settings. It takes the attribute "presum", and `others`.
Registration register_step(const std::string& kind, std::string summary, const Names& arrays,
                           const Names& settings, Names others,
                           const std::function<Output(const Step&, const Attributes&)>& wire);

}  // namespace gna::radar
