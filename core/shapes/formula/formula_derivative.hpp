#pragma once

#include "core/shapes/formula/formula.hpp"

/// The chain rule within one formula, to which it adds instructions. A null expression is a zero.
namespace gna {

/// Forward mode. `changes` has an entry for each instruction to be followed, and starts with those
/// of the inputs.
void push_forward(Formula& formula, Exprs& changes);

/// Reverse mode. `adjoints` starts with those of the results, and only instructions that depend on
/// the `wanted` inputs get one.
void pull_back(Formula& formula, Exprs& adjoints, const std::vector<bool>& wanted);

}  // namespace gna
