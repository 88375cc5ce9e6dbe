#pragma once

#include <sstream>
#include <string>

#include "cugna/types.hpp"

namespace gna {

/// The graph cannot be built as asked: axes, precisions, ports or attributes do not fit.
struct WiringError : Error {
    using Error::Error;
};

/// A node could not compute its outputs from the values that it was given.
struct EvaluationError : Error {
    using Error::Error;
};

/// Long work was stopped by the host program (see `HostHooks`).
struct Interrupted : Error {
    Interrupted() : Error("Interrupted.") {}
};

template <class... Parts>
std::string text(const Parts&... parts) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());  // kernels are written with this too
    (stream << ... << parts);
    return stream.str();
}

inline std::string quote(const std::string& name) { return '"' + name + '"'; }

/// One row is at fault. A stream reports it as a row of its whole input.
struct RowError : EvaluationError {
    RowError(std::string along, Index position, std::string why, std::string place = "")
        : EvaluationError(text(place, place.empty() ? "" : ", ", "row ", position, " of ",
                               quote(along), ": ", why)),
          axis(std::move(along)),
          row(position),
          cause(std::move(why)),
          where(std::move(place)) {}

    std::string axis;
    Index row;
    std::string cause;
    std::string where;  ///< the node
};

}  // namespace gna
