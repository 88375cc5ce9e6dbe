#pragma once

#include "cugna/types.hpp"

// Products of a matrix with a few columns, as in a Jacobian along a few parameters. A library
// first copies the matrix into panels, which then takes as long as the arithmetic. These read it
// once, where it lies.
namespace gna::dense {

template <class T>
struct Strided {
    T* data;
    Index row_step;
    Index column_step;

    T& operator()(Index i, Index j) const { return data[i * row_step + j * column_step]; }
    Strided transposed() const { return {data, column_step, row_step}; }
};

/// Whether `thin_product` takes these sizes, and is faster than Eigen.
bool is_thin(Index m, Index n, Index k);

/// c = a b, with a of m x k and b of k x n. One of a's steps is 1.
void thin_product(Index m, Index n, Index k, Strided<const double> a, Strided<const double> b,
                  Strided<double> c);

/// The same two for a small c, if a's rows and b's columns are contiguous.
bool is_few_long_sums(Index m, Index n, Index k);
void few_long_sums(Index m, Index n, Index k, Strided<const double> a, Strided<const double> b,
                   Strided<double> c);

}  // namespace gna::dense
