#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

/// Joins the products of one large fixed matrix with several vectors into one product.
///
/// A response matrix meets the prediction, and its slope along each parameter. Each such product
/// waits for the matrix to come from memory, and together they wait once.
/// `early_results` are as in `FoldOptions`.
Outputs share_matrices(const Outputs& outputs, const Outputs& vary, std::size_t early_results);

}  // namespace gna
