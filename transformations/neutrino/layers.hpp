#pragma once

#include "core/graph/registry.hpp"

/// States on their way through layers of matter, as arrays.
namespace gna::neutrino {

/// A complex array.
struct Parts {
    Output re, im;
};

/// The axes of a matrix. Kets and bras have the first.
inline constexpr const char* row_axis = "#row";
inline constexpr const char* column_axis = "#column";

/// The sum over an axis of the products.
Parts contract_parts(const Parts& a, const Parts& b, const std::string& over);
Parts rename_parts(const Parts& x, const std::string& from, const std::string& to);

struct Layers {
    /// From the attributes "over" and "mirrored". Without those, matter is uniform.
    explicit Layers(const Attributes& attributes);

    /// The axis of the layers, in the order in which they are entered.
    std::string over;

    /// After the last layer, all but the first are crossed again in reverse, as the shells of a
    /// sphere are under its air. That first layer must be vacuum.
    bool mirrored;
};

/// exp(-i H L), from one layer's entries of some arrays.
using Evolution = std::function<Parts(const Outputs& entries)>;

/// |bra S ket|^2, where S is the product of the layers' evolutions. The first of `arrays` has the
/// axis of the layers, and the others may.
Output cross_layers(const Layers& layers, const Outputs& arrays, const Evolution& evolution,
                    const Parts& ket, const Parts& bra);

}  // namespace gna::neutrino
