#pragma once

#include "core/graph/source.hpp"
#include "core/shapes/lines/lines.hpp"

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
    double side;  ///< 1 if it looks towards +y, and -1 towards -y

    Expr operator[](const std::string& name) const;

    Expr wavelength() const { return light / (*this)["carrier"]; }
    Expr bandwidth() const { return abs((*this)["chirp_rate"]) * (*this)["pulse_length"]; }
    Expr range_spacing() const { return light / 2 / (*this)["sampling_rate"]; }
    Expr range(Expr sample) const { return (*this)["near_range"] + sample * range_spacing(); }
    Expr reference_range(Index samples) const;
    /// Of the processed band, at a frequency that `doppler` gave.
    Expr in_band(Expr frequency) const {
        return abs(frequency - (*this)["doppler_centroid"]) <=
               (0.5 + 1e-12) * (*this)["doppler_bandwidth"];
    }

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

    Step(Outputs arrays, const Names& settings, Outputs values, const Attributes& attributes)
        : arrays_(std::move(arrays)),
          names_(settings),
          values_(std::move(values)),
          attributes_(attributes) {}

    const Output& samples() const { return arrays_[0]; }
    const Output& array(std::size_t k) const { return arrays_[k]; }
    const Axis& axis(const std::string& name) const { return samples().type().axis(name); }
    bool flag(const std::string& name) const { return attributes_.flag(name); }

    /// An attribute that is a whole number, from `least` up.
    Index count(const std::string& name, Index fallback, Index least = 0) const;
    double presum() const { return static_cast<double>(count("presum", 1, 1)); }

    /// Motion moves echoes across the edges of the swath, so lines have a guard of so many further
    /// samples on each side while it is being compensated.
    Index guard() const { return count("guard", 0); }
    /// The samples of the echoes themselves.
    Index swath() const { return axis("range").size - 2 * guard(); }

    /// Each result has all the axes of `inputs`. Without inputs that come from the arrays, they are
    /// computed on the CPU, since a kernel would be compiled for one use.
    Outputs tables(Outputs inputs, const Formulas& formulas) const;
    Output complex_table(Outputs inputs, const ComplexFormula& formula) const;

    /// `table`, once a formula of the settings and `inputs` holds everywhere.
    Output demanding(const Output& table, const Outputs& inputs, const Formulas& holds,
                     std::string complaint) const;

   private:
    Placement placement_for(const Outputs& inputs) const;
    Radar radar(const Expr* values) const {
        return {names_, values, flag("looks_right") ? -1.0 : 1.0};
    }

    Outputs arrays_;
    const Names& names_;
    Outputs values_;
    const Attributes& attributes_;
};

/// Multiplies the spectrum of a line of `given` samples, with zeros up to `length`, by `factor`.
/// The result has `more` further samples on each side.
std::vector<LineStage> filtering(Index given, Index length, LineStage factor, Index more);

/// The complaint that a setting has outgrown the zeros around the echoes.
std::string wraps(const char* what_reaches);

/// Its ports are the arrays and then the settings. It takes the attributes "presum", "guard"
/// and "looks_right", and `others`.
Registration register_step(const std::string& kind, std::string summary, const Names& arrays,
                           const Names& settings, Names others,
                           const std::function<Output(const Step&)>& wire);

}  // namespace gna::radar
