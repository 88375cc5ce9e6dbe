#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {
namespace {

Output respond(const Outputs& in, const Names& from, const Names& to, bool normalize) {
    const Output matrix = checked_non_negative(in[0], "an element of the response");
    Output spectrum = in[1];
    for (const std::string& name : from) {
        matrix.type().axis(name);
        spectrum.type().axis(name);
    }
    for (const std::string& name : to) {
        matrix.type().axis(name);
        if (!spectrum.type().has(name)) continue;
        throw WiringError(text("the spectrum has the reconstructed axis ", quote(name),
                               " already. Give the true axis another name."));
    }
    if (normalize) {
        spectrum =
            spectrum * map(
                           "Reciprocal", [](Expr sum) { return where(equal(sum, 0), 0, 1 / sum); },
                           contract({matrix}, to));
    }
    return contract({spectrum, matrix}, from);
}

const Registration registration(
    "TabulatedResponse", "A matrix on true and reconstructed axes, applied to a spectrum",
    {"true", "reconstructed", "normalize"},
    [](const Attributes& attributes) {
        return composite("TabulatedResponse", {"matrix", "spectrum"}, {"result"},
                         [from = attributes.names("true"), to = attributes.names("reconstructed"),
                          normalize = attributes.flag("normalize")](const Outputs& in) {
                             return Outputs{respond(in, from, to, normalize)};
                         });
    },
    {{{{{{"r", 3}, {"t", 4}}}, {{{"j", 2}, {"t", 4}}}},
      {{"true", "t"}, {"reconstructed", "r"}, {"normalize", true}}}});

}  // namespace
}  // namespace gna
